;;; Metrics: numbers that say how well the model does. loss is in model-tools.lisp.
;;; Wherever a text or a prompt is wanted, a list of tokens will do.

;; e to the loss: the number of equally likely tokens that would be as surprising.
(define (perplexity text)
  (exp (loss text)))

;; The loss at each token after the first, printing as the tinted tokens.
(define (token-losses text)
  (noting-conditions
   (token-strip (prompt-tokens text) (all-surprises text)
                'title "loss at each token" 'measure "nats")))

;; How far the model prefers one next token to another: the right one's logit
;; minus the wrong one's. An answer is a string of one token, or a token's id.
(define (logit-diff prompt right wrong)
  (mean-logit-diff (list (list prompt right wrong))))

;; The mean logit difference over a list of (prompt right wrong) cases.
(define (mean-logit-diff cases)
  (item (%total (%groups (encode-cases cases))
                (lambda (group) (%score group %logit-gap (gpt (%group-prompts group)))))))

;; Given the last position's logits. Only the two that it reads are ever computed.
(define (%logit-gap logits right wrong)
  (sub (column logits right) (column logits wrong)))

;; Cases whose prompts have one length form a group, and run as one batch.
(define-record-type %group
  (%make-group share prompts right wrong others)
  %group?
  (share %group-share)                  ; its fraction of all the cases
  (prompts %group-prompts)
  (right %group-right)
  (wrong %group-wrong)
  (others %group-others))               ; in patching, the prompts to take from

;; The groups of a list of (tokens right wrong) or (tokens right wrong others).
(define (%groups cases)
  (map (lambda (alike)
         (let ((part (lambda (pick) (batch (map pick alike)))))
           (%make-group (/ (length alike) (length cases))
                        (part first) (part second) (part third)
                        (and (pair? (cdddr (car alike))) (part cadddr)))))
       (%by-length car cases)))

;; The items sorted into lists, by the length of their tokens.
(define (%by-length tokens-of items)
  (let ((table (make-hash-table)))
    (for-each (lambda (one)
                (hash-table-update!/default table (length (tokens-of one))
                                            (lambda (alike) (cons one alike)) '()))
              items)
    (map reverse (hash-table-values table))))

;; A group's part of the metric's mean over all the cases.
(define (%score group metric logits)
  (batch-mean (scale (metric (last-row logits) (%group-right group) (%group-wrong group))
                     (%group-share group))))

(define (%total groups score)
  (reduce add 0 (map score groups)))

;; How far the live model's predictions are from the unedited model's, in nats:
;; KL(unedited || live), averaged over every position of the text.
(define (kl-from-unedited text)
  (let ((tokens (prompt-tokens text)))
    (let loop ((rest tokens) (left (length tokens)) (total 0))
      (if (zero? left)
          (/ total (length tokens))
          (let* ((count (min left ctx))
                 (before (unedited (log-softmax (gpt (take rest count)))))
                 (after (log-softmax (gpt (take rest count)))))
            (loop (drop rest count) (- left count)
                  (+ total (item (sum (mul (exp before) (sub before after)))))))))))

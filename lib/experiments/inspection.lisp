;;; Looking inside: what the model expects, where heads look, and what the
;;; residual stream holds. Each result is a tensor that prints as a picture.

;; A picture of the tokens that a text is made of.
(define (show-tokens text)
  (token-strip (prompt-tokens text)))

;; The probability of each token coming next, printing as the k likeliest.
(define (predictions prompt . k)
  (noting-conditions
   (let ((chances (detach (softmax (last-row (gpt (context-tokens prompt)))))))
     (%top-bars chances (argsort chances) k
                'title "the next token" 'measure "probability" 'percent #t))))

;; A vector over the vocabulary, printing as bars for the first of these tokens.
(define (%top-bars scores tokens k . options)
  (let ((count (if (null? k) 10 (car k))))
    (unless (and (exact-integer? count) (positive? count))
      (error "the number of tokens to show must be a whole number from 1, not" count))
    (let ((best (take tokens (min count (length tokens)))))
      (pictured scores (apply bar-chart (columns scores best) best options)))))

;; How alike each token's embedding is to this one's, or to a vector, by cosine.
;; It prints as the k nearest; argsort gives them all in order.
(define (neighbours token . k)
  (noting-conditions
   (let* ((own (and (not (tensor? token)) (%one-token token)))
          (target (if own (row tok-emb own) token))
          (lengths (maximum (mul (norm tok-emb 1) (norm target)) 1e-30))
          (cosines (detach (div (matmul tok-emb target) lengths))))
     (%top-bars cosines (delete own (argsort cosines)) k 'measure "cosine"
                'title (format "nearest to ~a" (if own (token-name own) "the vector"))))))

(define (%one-token token)
  (let ((tokens (if (string? token) (encode token) (prompt-tokens (list token)))))
    (unless (= (length tokens) 1)
      (error (format "~s must be one token, but is ~a:" token (length tokens))
             (map token-name tokens)))
    (car tokens)))

;; One head's weights, [time × time]: row i is where token i looks.
(define (attention-pattern prompt layer head)
  (noting-conditions
   (let ((tokens (context-tokens prompt)))
     (heat-map (capture `(weights layer ,layer head ,head) (gpt tokens))
               'title (format "attention of head ~a.~a" layer head)
               'rows tokens 'columns tokens 'row-axis "query" 'column-axis "key"))))

;; The residual stream after the embedding and after each block, computed.
(define (%streams tokens)
  (detach (map cdr (apply append (%capture-each '(embed block) (lambda () (gpt tokens)))))))

(define (%stream-names streams)
  (cons "embed" (map (lambda (n) (format "block ~a" n)) (iota (- (length streams) 1)))))

;; The logits if the last of so many blocks gave this stream. The live gpt
;; finishes the job, whatever it does after its blocks.
(define (%finish tokens blocks stream)
  (with-replaced 'block
                 (lambda (x) (set! blocks (- blocks 1)) (if (zero? blocks) stream x))
    (gpt tokens)))

;; What the model would predict if it stopped early: the last position's logits
;; after the embedding and after each block, [(layers + 1) × vocabulary].
(define (logit-lens prompt)
  (noting-conditions
   (let* ((tokens (context-tokens prompt))
          (streams (%streams tokens))
          (logits (unbatch (last-row (%finish tokens (- (length streams) 1) (batch streams)))))
          (chances (detach (softmax logits)))
          (final (argmax (last-row logits)))
          (guesses (map (lambda (name depth)
                          (let ((best (argmax (row logits depth))))
                            (list name (token-name best)
                                  (tensor-ref chances depth best)
                                  (tensor-ref chances depth final))))
                        (%stream-names streams)
                        (iota (length streams)))))
     (pictured logits
               (text-table (list "after" "best guess" "its probability"
                                 (format "that of ~a" (token-name final)))
                           guesses
                           'title "logit lens")))))

;; The length of the residual stream, [(layers + 1) × time].
(define (residual-norms prompt)
  (noting-conditions
   (let* ((tokens (context-tokens prompt))
          (streams (%streams tokens)))
     (heat-map (stack (map (lambda (stream) (norm stream 1)) streams))
               'title "norm of the residual stream"
               'rows (%stream-names streams) 'columns tokens))))

;; (before-and-after prompt [change])
;; How each next token's probability moves, printing with both texts from one
;; seed. With no change, the unedited model is compared with the live one. A
;; change is a with- form that lacks its body:
;; (before-and-after "to be" (with-ablated '((0 . 1))))
(define-syntax before-and-after
  (syntax-rules ()
    ((_ prompt) (%compare prompt call-unedited (lambda (run) (run))))
    ((_ prompt (change ...))
     (%compare prompt (lambda (run) (run)) (lambda (run) (change ... (run)))))))

(define (%compare prompt as-before as-after)
  (let ((tokens (context-tokens prompt))
        (start (random-state)))
    (define (run title)                 ; gives (chances . picture)
      (set-random-state! start)
      (let* ((written (drop (generate tokens 40) (length tokens)))
             (logits #f)
             (text (noting-conditions
                    ;; Every row, since reusing some would add rounding of its own.
                    (set! logits (detach (gpt tokens)))
                    (token-strip written #f 'title title))))
        (cons (softmax (last-row logits)) text)))
    (let* ((before (as-before (lambda () (run "before"))))
           (after (as-after (lambda () (run "after"))))
           (moves (detach (sub (car after) (car before)))))
      (pictured moves
                (picture-group "" (cdr before) (cdr after)
                               (%top-bars moves (argsort (abs moves)) '()
                                          'title "the next tokens whose probability moved most"
                                          'measure "change"))))))

;;; Kinds of head, known by where they look in a text that repeats.

;; n different tokens drawn at random, and then the same again.
(define (repeated-tokens n)
  (unless (and (exact-integer? n) (<= 1 n (config 'vocab)))
    (error (format "repeated-tokens: n must be from 1 to ~a, not" (config 'vocab)) n))
  (let ((once (take (shuffle (iota (config 'vocab))) n)))
    (append once once)))

;; How much each head looks at the token just before, [layers × heads].
;; Like the next two, it reads a text of your own or else repeated random tokens.
(define (previous-token-scores . text)
  (%head-scores "attention to the previous token" text
                (lambda (tokens query key) (equals key (sub query 1)))))

;; How much each head looks at earlier copies of its own token.
(define (duplicate-token-scores . text)
  (%head-scores "attention to earlier copies of a token" text
                (lambda (tokens query key)
                  (mul (%matches tokens tokens) (greater query key)))))

;; How much each head looks at what followed earlier copies of its own token.
;; Such an induction head lets the model continue a pattern: A B ... A, then B.
(define (induction-scores . text)
  (%head-scores "induction: attention to what followed earlier copies" text
                (lambda (tokens query key)
                  (mul (%matches tokens (cons -1 (take tokens (- (length tokens) 1))))
                       (greater (add query 1) key)))))

;; 1 where row i's query token equals column j's key token.
(define (%matches queries keys)
  (equals (tensor (map list queries)) (tensor keys)))

;; Each head's weight on the marked keys, averaged over the queries that have any.
(define (%head-scores title text mark)
  (noting-conditions
   (let* ((tokens (if (null? text)
                      (with-seed 0 (repeated-tokens (min 50 (quotient ctx 2) (config 'vocab))))
                      (context-tokens (car text))))
          (places (iota (length tokens)))
          (marked (detach (mark tokens (tensor (map list places)) (tensor places))))
          (queries (item (sum (amax marked 1))))
          (found (call-capturing `(weights id ,(head-ids)) (lambda () (gpt tokens))))
          (pattern-at (%by-place 'weights found)))
     (when (zero? queries)
       (error (format "~a: this text is too short, or repeats no token" title)))
     (head-map title (lambda (id) (/ (item (sum (mul (pattern-at id) marked))) queries))))))

;;; Direct logit attribution. The final stream is a sum: the embedding, and what
;;; each head and each MLP added. If the last norm's scale is held still, the
;;; logit difference is a sum over those same parts.

;; What each head writes straight to the mean logit difference, [layers × heads].
(define (head-attribution cases)
  (noting-conditions (%head-shares (%direct-shares cases))))

;; The whole of the mean logit difference as a vector of parts: the embedding,
;; each head, each layer's MLP, and last the rest, which is biases and steering.
(define (logit-attribution cases)
  (noting-conditions
   (let* ((share-of (%direct-shares cases))
          (by-head (%head-shares share-of))
          (numbers (iota (config 'layers)))
          (by-mlp (map share-of numbers))
          (whole (mean-logit-diff (%clean-cases cases)))
          (rest (- whole (share-of #f) (item (sum by-head)) (sum by-mlp))))
     (annotated
      (pictured (concat (list (tensor (list (share-of #f))) (flatten by-head)
                              (tensor (snoc by-mlp rest))))
                (picture-group
                 "" by-head
                 (bar-chart (tensor `(,(share-of #f) ,(item (sum by-head)) ,@by-mlp ,rest))
                            `("embed" "all heads" ,@(map (lambda (n) (format "mlp ~a" n)) numbers)
                              "biases and the rest")
                            'title "every part" 'measure "logit difference")))
      (format "logit difference ~,4f" whole)))))

(define (%head-shares share-of)
  (head-map "what each head writes to the logit difference" share-of))

;; A procedure from a place to its share: a head's id, a layer's number for its
;; MLP, or #f for the embedding.
(define (%direct-shares cases)
  (let ((shares (make-hash-table)))
    (for-each (lambda (entry)
                (hash-table-update!/default shares (car entry) (lambda (n) (+ n (cdr entry))) 0))
              (append-map %group-shares (%groups (%clean-cases cases))))
    (lambda (place) (hash-table-ref/default shares place 0))))

;; Run the model again with every part held at its value. No part then reads
;; another, so the gradient finds only each one's direct way to the last stream.
(define (%group-shares group)
  (let* ((tokens (%group-prompts group))
         (names (filter (lambda (name) (%comes-up? name tokens)) '(embed head mlp)))
         (value-at (%recorded names tokens))
         (parts '())
         (hold (lambda (x)
                 (set! parts (cons (cons (probe-place) (value-at (probe-place))) parts))
                 (cdar parts)))
         (run (fold (lambda (inner name) (lambda () (call-replacing name hold inner)))
                    (lambda () (gpt tokens))
                    names))
         (streams (map cdr (call-capturing 'block run #t)))
         (reading (%readout group (length streams) (last streams)))
         (slopes (gradient (batch-mean (sum (mul reading (last streams)))) (map cdr parts))))
    (map (lambda (part slope) (cons (car part) (item (sum (unbatch (dot (cdr part) slope))))))
         parts slopes)))

;; An edited model may have no MLPs, or every head may be ablated.
(define (%comes-up? name tokens)
  (guard (e ((and (error? e) (string-contains (error-object-message e) "matched nothing")) #f))
    (call-capturing name (lambda () (gpt tokens)) #t)))

;; The direction in the last stream that the logit difference reads.
;;
;; A norm scales its input by one number, which at a stream of zeros is constant.
;; So the gradient there is the direction, at the wrong scale. The right scale is
;; the one that gives the logits their true distance from those of zeros.
(define (%readout group blocks stream)
  (let* ((finish (lambda (x) (%finish (%group-prompts group) blocks x)))
         (final (detach stream))
         (origin (detach (scale final 0)))
         (moved (detach (sub (last-row (finish final)) (last-row (finish origin)))))
         (slope-of (lambda (score) (scale (gradient score origin) (batch-size origin))))
         (along (slope-of (batch-mean (dot moved (last-row (finish origin))))))
         (reach (maximum (sum (mul along final)) 1e-30)))
    (detach (mul (slope-of (%score group %logit-gap (finish origin)))
                 (div (dot moved moved) reach)))))

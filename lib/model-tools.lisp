;;; The few things that nearly every use of the page needs.

;; (with-ablated heads body ...)
;; Evaluate the body with these (layer . head) pairs ablated too.
(define-syntax with-ablated
  (syntax-rules ()
    ((_ heads body ...) (call-with-ablated heads (lambda () body ...)))))

;; Call the thunk with more heads ablated, and restore ablated however it ends.
(define (call-with-ablated more thunk)
  (let ((before ablated))
    (check-ablation more)
    (dynamic-wind
      (lambda () (set! ablated (append more before)))
      thunk
      (lambda () (set! ablated before)))))

;; (with-seed n body ...)
;; Evaluate the body with its own random numbers, leaving the others as they were.
(define-syntax with-seed
  (syntax-rules ()
    ((_ n body ...)
     (let ((seed n) (before (random-state)))
       (dynamic-wind
         (lambda () (seed! seed))
         (lambda () body ...)
         (lambda () (set-random-state! before)))))))

;; (unedited body ...)
;; Evaluate the body on the model as it was opened: no edit, ablation or probe.
(define-syntax unedited
  (syntax-rules ()
    ((_ body ...) (call-unedited (lambda () body ...)))))

;; The model's surprise, in nats, at each token after the first, as a tensor.
;; The tokens must fit the context, and may be a batch.
(define (surprises tokens)
  (cross-entropy (gpt (take tokens (- (length tokens) 1)))
                 (cdr tokens)))

;; Cut tokens into pieces that the model can score whole. Each starts with the
;; last token of the one before, so every token but the first is scored once.
(define (context-windows tokens)
  (let loop ((rest tokens) (left (length tokens)) (windows '()))
    (if (<= left (+ ctx 1))
        (reverse (cons rest windows))
        (loop (drop rest ctx) (- left ctx) (cons (take rest (+ ctx 1)) windows)))))

;; The surprise at each token after the first, for a text or tokens of any length.
(define (all-surprises text)
  (let ((tokens (if (string? text) (prompt-tokens text) text)))
    (when (< (length tokens) 2)
      (error "loss: needs at least 2 tokens, since the first is only given; got" tokens))
    (let* ((windows (reverse (context-windows tokens)))
           (ending (surprises (car windows))))
      (if (null? (cdr windows))
          ending
          (concat (list (flatten (unbatch (surprises (batch (reverse (cdr windows))))))
                        ending))))))

;; Mean next-token cross-entropy in nats. A long input is scored in windows.
(define (loss tokens)
  (item (mean (all-surprises tokens))))

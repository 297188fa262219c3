;;; A whole GPT. Nothing here is a sketch: these definitions are what runs.
;;;
;;; Reading Lisp: (f a b) calls f with a and b, and calls nest.
;;; (define (f a b) ...) makes a procedure. (let* ((name value) ...) ...) names
;;; values one after another. A semicolon starts a comment.
;;;
;;; A text is a list of tokens, each a number. The model keeps one row of
;;; numbers for each token; a comment like [time × width] gives such a shape.

;; Mix the columns of x by the weights w, and add the bias b (0 in a model
;; that has none). Nearly all of the model's work happens here.
(define (linear x w b)
  (add (matmul x w) b))

;; One attention head lets each token read from those before it. A token's
;; query says what it seeks, its key what it has, its value what it hands over.
;; Try: (attention-pattern (encode "to be or not") 0 0)
(define (head h x)
  (let* ((q (linear x (wq h) (bq h)))     ; [time × head-width]
         (k (linear x (wk h) (bk h)))
         (v (linear x (wv h) (bv h)))
         (scores (scale (matmul q (transpose k)) ; [time × time]
                        (/ 1.0 (sqrt (n-cols k)))))
         ;; Hide the future, then make each row sum to 1.
         (weights (softmax (causal-mask scores))))
    (matmul weights v)))

;; The heads that are switched off, as (layer . head) pairs counted from 0.
;; Try: (set! ablated '((0 . 1) (1 . 2)))
(define ablated '())

;; Run all of a layer's heads, set their answers side by side, and mix them.
;; layernorm first brings each row to a standard size.
(define (attention x layer)
  (let* ((xn (layernorm x (ln1 layer)))
         (answers (map (lambda (h)
                         (if (member (id h) ablated)
                             (zeros (n-rows xn) (n-cols (wv h)))
                             (head h xn)))
                       (heads layer))))
    (linear (concat answers) (wo layer) (bo layer))))

;; Each token by itself: widen its row, let some neurons fire, narrow it again.
;; Try: (define gelu relu)
(define (mlp x layer)
  (let* ((normed (layernorm x (ln2 layer)))
         (neurons (gelu (linear normed (w-up layer) (b-up layer)))))
    (linear neurons (w-down layer) (b-down layer))))

;; One layer. The rows that pass through it are the residual stream: attention
;; and the MLP each read the stream and add to it, and nothing overwrites it.
(define (block resid-pre layer)           ; [time × width] throughout
  (let* ((resid-mid (add resid-pre (attention resid-pre layer)))
         (resid-post (add resid-mid (mlp resid-mid layer))))
    resid-post))

;; The stream starts as a learned row for each token, plus one for its place.
(define (embed tokens)
  (add (rows tok-emb tokens)
       (rows pos-emb (iota (length tokens))))) ; (iota 3) is (0 1 2)

;; Score each token of the vocabulary by how well its embedding matches the
;; stream. The one table serves in and out: the embeddings are tied.
(define (unembed x)
  (matmul (layernorm x ln-f) (transpose tok-emb)))

;; The model: fold passes the stream through each layer in turn. Row t of the
;; result, the logits, scores every token that might follow token t.
;; Try: (gpt (encode "to be"))
(define (gpt tokens)                      ; [time × vocabulary]
  (unembed (fold block (embed tokens) layers)))

;; Low is cautious, high is wild, and 0 always takes the likeliest token.
;; Try: (set! temperature 1.5)
(define temperature 0.8)

;; Draw only from this many of the likeliest tokens; #f, false, for no limit.
(define sample-k #f)

;; Draw only from the likeliest tokens that together have this probability.
(define sample-p #f)

;; Choose one more token. The model sees no more than the last ctx of them.
(define (next-token tokens)
  (let ((logits (last-row (gpt (last-n ctx tokens)))))
    (if (zero? temperature)
        (argmax logits)
        (sample (top-p (top-k (scale logits (/ 1.0 temperature)) sample-k)
                       sample-p)))))

;; Write n more tokens: choose one, put it on the end, and go round again.
;; Try: (decode (generate (encode "to be") 40))
(define (generate tokens n)
  (let loop ((context tokens) (written '()) (n n))
    (if (<= n 0)
        (append tokens (reverse written))
        (let ((token (next-token context)))
          (loop (last-n ctx (snoc context token))
                (cons token written)
                (- n 1))))))

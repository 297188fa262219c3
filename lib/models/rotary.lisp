;;; Rotary positions, which Llama and GPT-NeoX have in place of pos-emb.
;;; This page is loaded over model.lisp, and says only what differs.
;;;
;;; Take a query's or a key's columns in pairs, each pair a point in a plane, and
;;; turn each point by an angle that grows with the token's position. A query's
;;; product with a key then depends only on how far apart their tokens are.

;; How far each column turns from one position to the next, [head-width].
;; Column i is paired with column i + half. Those past rotary-width stay still.
(define frequencies
  (let ((half (/ (config 'rotary-width) 2)))
    (tensor (map (lambda (i)
                   (if (< i (* 2 half))
                       (expt (config 'rope-base) (- (/ (modulo i half) half)))
                       0))
                 (iota (config 'head-width))))))

;; The matrix that turns every pair by a right angle: (a, b) becomes (-b, a).
(define quarter-turn
  (let ((half (/ (config 'rotary-width) 2))
        (columns (iota (config 'head-width))))
    (define (entry from to)
      (cond ((>= (min from to) half) 0)
            ((= to (+ from half)) 1)
            ((= from (+ to half)) -1)
            (else 0)))
    (tensor (map (lambda (from) (map (lambda (to) (entry from to)) columns))
                 columns))))

;; Turn each row of x by its own angles, given their cosines and sines.
(define (rotate x cosines sines)
  (add (mul x cosines) (mul (matmul x quarter-turn) sines)))

;; The head of model.lisp, with its queries and keys turned.
(define (head h x)
  (let* ((angles (mul (positions x) frequencies)) ; [time × head-width]
         (cosines (cos angles))
         (sines (sin angles))
         (q (rotate (linear x (wq h) (bq h)) cosines sines))
         (k (rotate (linear x (wk h) (bk h)) cosines sines))
         (v (linear x (wv h) (bv h)))
         (scores (scale (matmul q (transpose k)) ; [time × time]
                        (/ 1.0 (sqrt (n-cols k)))))
         (weights (softmax (causal-mask scores))))
    (matmul weights v)))

;; Positions enter in the heads, so the stream starts as the tokens alone.
(define (embed tokens)
  (rows tok-emb tokens))

;; Some of these models learn a second table for the way out.
(define (unembed x)
  (matmul (layernorm x ln-f)
          (if (config 'tied) (transpose tok-emb) w-out)))

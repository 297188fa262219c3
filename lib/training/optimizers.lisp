;;; Optimizers turn a gradient into a change of the weights.
;;;
;;; The weights w and their gradient g are each one long vector. An optimizer is
;;; a procedure of w, g, its memory (a list of tensors, empty at first), the
;;; step counted from 1, and a fraction of its full rate. It gives a list of the
;;; new weights and then its new memory.

;; Plain gradient descent: a small step downhill.
(define (sgd rate)
  (lambda (w g memory step fraction)
    (list (sub w (scale g (* rate fraction))))))

;; An average that keeps this much of itself, and takes the rest from x.
(define (moving-average average x keep)
  (add (scale average keep) (scale x (- 1 keep))))

;; Adam's memory: moving averages of the gradient and of its square.
(define (adam-moments g memory beta1 beta2)
  (list (moving-average (if (null? memory) 0 (car memory)) g beta1)
        (moving-average (if (null? memory) 0 (cadr memory)) (mul g g) beta2)))

;; The gradient's average over its typical size, so that every weight moves at
;; about the rate. The averages began at 0, and are corrected for that.
(define (adam-change moments step rate beta1 beta2)
  (let ((settled (sqrt (- 1 (expt beta2 step)))))
    (scale (div (car moments) (add (sqrt (cadr moments)) (* 1e-8 settled)))
           (/ (* rate settled) (- 1 (expt beta1 step))))))

;; Adam (Kingma and Ba, 2014).
(define (adam rate beta1 beta2)
  (lambda (w g memory step fraction)
    (let ((moments (adam-moments g memory beta1 beta2)))
      (cons (sub w (adam-change moments step (* rate fraction) beta1 beta2))
            moments))))

;; A vector like the weights, made of what (part name) gives for each weight.
(define (join-weights part)
  (concat (map (lambda (name) (flatten (part name))) (weight-names))))

;; Whether a weight is a matrix, and not a norm or a bias.
(define (matrix-weight? name)
  (let ((sizes (shape (weight name))))
    (and (= (length sizes) 2) (> (car sizes) 2))))

;; AdamW: Adam, while the matrices shrink a little at every step.
(define (adamw rate beta1 beta2 decay)
  (lambda (w g memory step fraction)
    (let* ((kept (- 1 (* rate fraction decay)))
           (shrunk (join-weights (lambda (name)
                                   (if (matrix-weight? name)
                                       (scale (weight-in w name) kept)
                                       (weight-in w name))))))
      ((adam rate beta1 beta2) shrunk g memory step fraction))))

;; A matrix with the same directions as m, all at about strength 1. Each round
;; is a polynomial that pushes every singular value towards 1.
(define (orthogonalize m)
  (if (> (n-rows m) (n-cols m))
      (transpose (orthogonalize (transpose m)))
      (do ((round 0 (+ round 1))
           (x (div m (add (norm m) 1e-7))
              (let ((a (matmul x (transpose x))))
                (add (scale x 3.4445)
                     (matmul (sub (scale (matmul a a) 2.0315) (scale a 4.775)) x)))))
          ((= round 5) x))))

;; Muon (Jordan and others, 2024): each matrix inside a layer moves along its
;; orthogonalized momentum, and shrinks by decay. Adam moves the other weights.
(define (muon rate decay adam-rate)
  (lambda (w g memory step fraction)
    (let ((moments (adam-moments g memory 0.9 0.99)))
      (define (moved name)
        (let ((old (weight-in w name))
              (own (map (lambda (moment) (weight-in moment name)) moments)))
          (if (and (matrix-weight? name) (char-numeric? (string-ref (symbol->string name) 0)))
              (let ((ahead (moving-average (car own) (weight-in g name) 0.9))
                    (size (sqrt (max 1.0 (/ (n-cols old) (n-rows old))))))
                (sub (scale old (- 1 (* rate fraction decay)))
                     (scale (orthogonalize ahead) (* rate fraction size))))
              (sub old (adam-change own step (* adam-rate fraction) 0.9 0.99)))))
      (cons (join-weights moved) moments))))

;; The optimizer, given gradients that are cut down to this length at most.
(define (clipped limit optimizer)
  (lambda (w g memory step fraction)
    (optimizer w (mul g (minimum 1 (div limit (sqrt (matmul g g))))) memory step fraction)))

;;; A schedule gives the fraction of the full rate, from how many steps are done
;;; and how many there will be.

;; From 1 straight down to 0.
(define (linear-decay done steps)
  (- 1.0 (/ done (inexact steps))))

;; From 1 down to 0, along half a cosine wave.
(define (cosine-decay done steps)
  (/ (+ 1 (cos (* (acos -1) (/ done (inexact steps))))) 2))

;; The schedule, eased in over the first count steps.
(define (with-warmup count schedule)
  (lambda (done steps)
    (* (min 1.0 (/ (+ done 1.0) count)) (schedule done steps))))

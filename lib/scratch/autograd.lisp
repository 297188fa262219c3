;;; Gradients one number at a time, in plain Scheme, after Andrej Karpathy's
;;; micrograd and microGPT. The builtin gradient does the same with tensors.
;;; Try: (scalar-gradient (lambda (x y) (v* x (v+ x y))) '(3 4))

;; A number that remembers its inputs, and how fast it changes with each.
(define-record-type value (make-value data grad inputs slopes) value?
  (data value-data)
  (grad value-grad set-value-grad!)     ; how fast the result changes with it
  (inputs value-inputs)
  (slopes value-slopes))

;; Every value computed so far, newest first: each comes before its inputs.
(define tape '())

;; An operation on values, from its result and its slopes on plain numbers.
(define (operation result slopes)
  (lambda inputs
    (let ((xs (map (lambda (x) (if (value? x) (value-data x) x)) inputs)))
      (set! tape (cons (make-value (apply result xs) 0 inputs (apply slopes xs)) tape))
      (car tape))))

(define v+ (operation + (lambda xs (map (lambda (x) 1) xs))))
(define v- (operation - (lambda (x y) (list 1 -1))))
(define v* (operation * (lambda (x y) (list y x))))
(define v/ (operation / (lambda (x y) (list (/ 1 y) (- (/ x y y))))))
(define vexp (operation exp (lambda (x) (list (exp x)))))
(define vlog (operation log (lambda (x) (list (/ 1 x)))))
(define vsqrt (operation sqrt (lambda (x) (list (/ 0.5 (sqrt x))))))
(define vrelu (operation (lambda (x) (max x 0)) (lambda (x) (list (if (> x 0) 1 0)))))

;; Add to a value's grad, since it may be used twice. A plain number has none.
(define (add-grad! v amount)
  (when (value? v) (set-value-grad! v (+ (value-grad v) amount))))

;; The chain rule: a value hands its grad to each input, times the slope.
(define (pass-back! v)
  (unless (zero? (value-grad v))
    (for-each (lambda (input slope) (add-grad! input (* slope (value-grad v))))
              (value-inputs v) (value-slopes v))))

;; How fast (f x ...) changes with each of the numbers xs.
(define (scalar-gradient f xs)
  (let ((inputs (map (lambda (x) (make-value x 0 '() '())) xs))
        (outer tape))
    (set! tape '())
    (add-grad! (apply f inputs) 1)
    (for-each pass-back! tape)
    (set! tape outer)
    (map value-grad inputs)))

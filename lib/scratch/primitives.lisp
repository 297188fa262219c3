;;; What the page's tensor operations compute, over plain lists. A matrix is a
;;; list of rows, and a row is a list of numbers.
;;; Try: (list-softmax (list-causal-mask '((1 2) (3 3))))

;; Multiply two rows entry by entry, and add up.
(define (list-dot a b)
  (unless (= (length a) (length b))
    (error "list-dot: the rows differ in length:" (length a) (length b)))
  (fold + 0 (map * a b)))

(define (list-mean row)
  (/ (fold + 0 row) (length row)))

;; The first entries of all the rows make the first column, and so on.
(define (list-transpose m)
  (apply map list m))

;; Each row of a meets each column of b.
(define (list-matmul a b)
  (let ((columns (list-transpose b)))
    (map (lambda (row) (map (lambda (column) (list-dot row column)) columns))
         a)))

;; Make each row positive, with sum 1. Taking away the largest score changes no
;; ratio, and keeps exp from overflowing.
(define (list-softmax m)
  (map (lambda (row)
         (let* ((top (apply max row))
                (odds (map (lambda (x) (exp (- x top))) row))
                (total (fold + 0 odds)))
           (map (lambda (x) (/ x total)) odds)))
       m))

;; Row i keeps its columns up to i. Softmax will turn the others into 0.
(define (list-causal-mask m)
  (map (lambda (row i)
         (map (lambda (x j) (if (> j i) -inf.0 x)) row (iota (length row))))
       m (iota (length m))))

;; Bring each row to mean 0 and variance 1, then apply the learned norm: a row
;; of gains, or a row of gains over a row of shifts. The 1e-5 is for a row whose
;; entries are all equal.
(define (list-layernorm m norm)
  (let* ((shifted? (pair? (car norm)))
         (gains (if shifted? (car norm) norm))
         (shifts (if shifted? (cadr norm) (make-list (length norm) 0))))
    (unless (= (length gains) (length (car m)))
      (error "list-layernorm: needs one gain for each column, not" (length gains)))
    (map (lambda (row)
           (let* ((centre (list-mean row))
                  (centred (map (lambda (x) (- x centre)) row))
                  (spread (sqrt (+ (list-mean (map square centred)) 1e-5))))
             (map (lambda (x gain shift) (+ (* gain (/ x spread)) shift))
                  centred gains shifts)))
         m)))

;; A smooth relu: x times a gate that opens from 0 to 1 as x passes 0. This is
;; GPT-2's form, with its (1 + tanh u) / 2 written as 1 / (1 + exp(-2u)).
(define (list-gelu m)
  (define (gate x)
    (let ((u (* (sqrt (/ 2 (acos -1))) (+ x (* 0.044715 x x x)))))
      (/ 1 (+ 1 (exp (* -2 u))))))
  (map (lambda (row) (map (lambda (x) (* x (gate x))) row)) m))

;; One of the above as a procedure on tensors, for the page to run on: slowly,
;; and with no gradients. Try: (define softmax (on-lists list-softmax))
(define (on-lists f)
  (lambda tensors (tensor (apply f (map tensor->list tensors)))))

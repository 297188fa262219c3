;;; Standard procedures that are as well said in Scheme.

;; The value itself.
(define (identity value) value)

;; The procedure that passes its arguments through these, last first: ((compose f g) x) is (f (g x)).
(define (compose . procedures)
  (reduce (lambda (outer inner) (lambda arguments (outer (apply inner arguments))))
          identity
          procedures))

;; Two values: the items that pass the test, and the items that fail it.
(define (partition test items)
  (let ((marked (map (lambda (item) (cons (test item) item)) items)))
    (values (map cdr (filter car marked))
            (map cdr (remove car marked)))))

;; The list of (procedure 0), (procedure 1) and so on, count long.
(define (list-tabulate count procedure)
  (map procedure (iota count)))

;; A hash table of these (key . value) pairs. The first pair for a key wins, as with assoc.
(define (alist->hash-table pairs)
  (let ((table (make-hash-table)))
    (for-each (lambda (pair) (hash-table-update!/default table (car pair) identity (cdr pair)))
              pairs)
    table))

;; What the thunk prints, as a string.
(define (with-output-to-string thunk)
  (call-with-output-string
   (lambda (port) (parameterize ((current-output-port port)) (thunk)))))

;; Calls the procedure with a port that reads a text file.
(define (call-with-input-file path procedure)
  (call-with-port (open-input-file path) procedure))

;;; The workbench's controls. Each is an ordinary variable: set! one in the REPL
;;; and its control moves; move the control and it evaluates the set!.

;; The first of these texts that the model's tokenizer can read, or else a text
;; made of its first few tokens.
(define (first-readable . texts)
  (cond ((null? texts) (decode (iota (min 8 (config 'vocab)))))
        ((guard (unreadable (#t #f)) (encode (car texts))) (car texts))
        (else (apply first-readable (cdr texts)))))

;; Whether the model's tokens are single characters rather than pieces of words.
(define (characters?)
  (< (config 'vocab) 1000))

;; The text that the workbench continues.
(define *prompt*
  (if (characters?)
      (first-readable "ROMEO:\n" "the " "a")
      "The best way to understand a neural network is to"))

;; Every text in the workbench is drawn from this seed.
(define *seed* 1)

;; How many tokens the workbench writes.
(define *length* (if (characters?) 200 60))

;; Tokens put in place of the drawn ones, as (step . token) pairs: a branch.
(define *choices* '())

;; The token whose neighbours the embedding view shows: its text, or its number.
(define *token* (if (characters?) (first-readable "a") " king"))

;; The fixed text on which the live and the unedited model's losses are compared.
(define *passage*
  (if (characters?)
      (first-readable "HAMLET:\nTo be, or not to be, that is the question:\nWhether"
                      "emma\nolivia\nava\n")
      "When Mary and John went to the store, John gave a drink to Mary."))

;; What the workbench's sweep measures. Redefine it to ask another question.
(define (sweep-metric)
  (loss *passage*))

;; Ablate this head, or bring it back if it is ablated already.
(define (toggle-head! layer head)
  (let ((pair (cons layer head)))
    (set! ablated
          (if (member pair ablated)
              (filter (lambda (other) (not (equal? other pair))) ablated)
              (append ablated (list pair))))))

;; Branch: at this step take this token, whatever is drawn, and go on from there.
(define (choose! step token)
  (set! *choices*
        (cons (cons step token)
              (filter (lambda (choice) (< (car choice) step)) *choices*))))

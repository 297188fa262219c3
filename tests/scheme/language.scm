;;; Each form is followed by => and its written value. The values are those that R7RS prescribes.

;; Truth, quotation and data
(map (lambda (x) (if x 'y 'n)) (list 0 "" '() 0.0 #f (vector))) => (y y y y n y)
'(a . (b . (c . ()))) => (a b c)
'(1 #;2 #| a #| nested |# comment |# [3] . 4) => (1 (3) . 4)
''a => (quote a)
(list #true #false #\a #\space #\x41 #\( "a\x41;\n\"" '|two words|) => (#t #f #\a #\space #\A #\( "aA\n\"" |two words|)
`(1 ,(+ 1 1) ,@(map abs '(3 -4)) . ,(* 2 3)) => (1 2 3 4 . 6)
`#(10 ,(sqrt 4) ,@(list 1 2)) => #(10 2 1 2)
`(a `(b ,(c ,(+ 1 2)))) => (a (quasiquote (b (unquote (c 3)))))
(let ((x '(1 2))) `(a `(b ,(c ,@x)))) => (a (quasiquote (b (unquote (c 1 2)))))

;; Binding
(let ((x 2) (y 3)) (let ((x 7) (z (+ x y))) (* z x))) => 35
(let ((x 2) (y 3)) (let* ((x 7) (z (+ x y))) (* z x))) => 70
(letrec ((e? (lambda (n) (or (zero? n) (o? (- n 1))))) (o? (lambda (n) (and (> n 0) (e? (- n 1)))))) (e? 88)) => #t
(let ((x 5)) (define (foo y) (bar x y)) (define (bar a b) (+ (* a b) a)) (foo (+ x 3))) => 45
((lambda (x y . z) z) 3 4 5 6) => (5 6)
((lambda x x)) => ()
(let ((a 'a) (b 'b) (x 'x) (y 'y)) (let-values (((a b) (values x y)) ((x y) (values a b))) (list a b x y))) => (x y a b)
(let ((a 'a) (b 'b) (x 'x) (y 'y)) (let*-values (((a b) (values x y)) ((x y) (values a b))) (list a b x y))) => (x y x y)
(let () (define-values (a b . c) (values 1 2 3 4)) (list a b c)) => (1 2 (3 4))
(call-with-values * -) => -1
(let ((loop 5)) (let loop ((n loop)) (if (= n 0) 'done (loop (- n 1))))) => done
(let loop ((a 1) (b 2) (n 3)) (if (= n 0) (list a b) (loop b a (- n 1)))) => (2 1)
(map (lambda (f) (f)) (do ((i 0 (+ i 1)) (fs '() (cons (lambda () i) fs))) ((= i 3) fs))) => (2 1 0)
(let ((n 0)) (define (next!) (set! n (+ n 1)) n) (list n (next!) n (next!))) => (0 1 1 2)
(let ((x 1)) (set! x (begin (set! x 5) (+ x 1))) x) => 6
(let ((+ *) (car cdr)) (list (+ 3 4) (car '(1 2)))) => (12 (2))
(let ((f (case-lambda ((a) 1) ((a b) 2) ((a . more) more)))) (list (f 0) (f 0 0) (f 0 0 0))) => (1 2 (0 0))

;; Conditionals and loops
(cond ((assv 'b '((a 1) (b 2))) => cadr) (else #f)) => 2
(cond (#f 1) (7) (else 2)) => 7
(case (* 2 3) ((2 3 5 7) 'prime) ((1 4 6 8 9) 'composite)) => composite
(case (car '(c d)) ((a e i o u) 'vowel) (else => (lambda (x) x))) => c
(list (and) (or) (and 1 2 'c) (or #f 2 (car '())) (when 1 2) (unless #f 3)) => (#t #f c 2 2 3)
(do ((vec (make-vector 5)) (i 0 (+ i 1))) ((= i 5) vec) (vector-set! vec i i)) => #(0 1 2 3 4)
(map (lambda (n) (+ 1 (cond ((= n 0) 0) ((= n 1) 10) ((= n 2) 20) ((= n 3) (or #f 30)) (else 40)))) (iota 5)) => (1 11 21 31 41)

;; Hygiene
(let ((=> #f)) (cond (#t => 'ok))) => ok
(let ((value 5)) (or #f value)) => 5
(let ((if list)) (when 1 2)) => 2
(let ((x 'outer)) (let-syntax ((m (syntax-rules () ((m) x)))) (let ((x 'inner)) (m)))) => outer
(letrec-syntax ((my-or (syntax-rules () ((_) #f) ((_ e r ...) (let ((temp e)) (if temp temp (my-or r ...))))))) (let ((x #f) (y 7) (temp 8) (let odd?) (if even?)) (my-or x (let temp) (if y) y))) => 7
(let () (define-syntax like-begin (syntax-rules () ((_ name) (define-syntax name (syntax-rules () ((_ e (... ...)) (begin e (... ...)))))))) (like-begin sequence) (sequence 1 2 3 4)) => 4
(let-syntax ((m (syntax-rules () ((_ (a b ...) ...) '((a ...) b ... ...))))) (m (1 2 3) (4) (5 6))) => ((1 4 5) 2 3 6)
(let-syntax ((m (syntax-rules () ((_ a ... z . r) '(z r a ...))))) (m 1 2 3 . 4)) => (3 4 1 2)
(let-syntax ((m (syntax-rules ::: () ((_ #(a :::)) (list a ::: '...))))) (m #(1 2))) => (1 2 ...)
(let-syntax ((m (syntax-rules () ((_ k (a ...)) '((k a) ...))))) (m 0 (1 2))) => ((0 1) (0 2))
(let ((x 1)) (define-syntax m (syntax-rules () ((_) (define x 2)))) (m) x) => 1

;; Control
(+ 1 (call/cc (lambda (k) (for-each (lambda (x) (if (negative? x) (k x))) '(54 -3 19)) 0))) => -2
(call-with-values (lambda () (call/cc (lambda (k) (k 1 2)))) list) => (1 2)
(let ((path '())) (define (add x) (lambda () (set! path (cons x path)))) (call/cc (lambda (k) (dynamic-wind (add 'in) (lambda () (k 0)) (add 'out)))) path) => (out in)
(apply + 1 2 '(3 4)) => 10
(apply + (iota 1000)) => 499500
(guard (c ((assq 'a c) => cdr) ((assq 'b c))) (raise (list (cons 'a 42)))) => 42
(guard (c ((symbol? c) 'outer)) (guard (c ((string? c) 'inner)) (raise 'x))) => outer
(guard (e (#t (list (error-object-message e) (error-object-irritants e)))) (error "bad" 1 "x")) => ("bad" (1 "x"))
(guard (e ((error-object? e) 'caught)) (vector-ref (vector) 0)) => caught
(guard (e ((read-error? e) 'read)) (read (open-input-string "(1"))) => read
(guard (e ((file-error? e) 'file)) (open-input-file "no such file")) => file
(with-exception-handler (lambda (c) 42) (lambda () (+ (raise-continuable "x") 23))) => 65
(call/cc (lambda (k) (with-exception-handler (lambda (e) (k 'escaped)) (lambda () (car 0))))) => escaped
(guard (e ((error? e) 'secondary)) (with-exception-handler (lambda (e) 1) (lambda () (raise 'x)))) => secondary
(guard (e (#t e)) (with-exception-handler (lambda (e) (raise (list e))) (lambda () (raise 'x)))) => (x)
(with-exception-handler (lambda (e) (* e 2)) (lambda () (with-exception-handler (lambda (e) (raise-continuable (+ e 1))) (lambda () (raise-continuable 1))))) => 4
(let ((n 0)) (guard (e (#t n)) (with-exception-handler (lambda (e) (set! n (+ n 1)) (car 0)) (lambda () (raise 1))))) => 1
(let ((p (make-parameter 10 (lambda (x) (* x 2))))) (list (p) (parameterize ((p 3)) (p)) (p))) => (20 6 20)
(let ((p (make-parameter 1))) (guard (e (#t (p))) (parameterize ((p 2)) (raise 0)))) => 1
(let* ((n 0) (p (delay (begin (set! n (+ n 1)) n)))) (force p) (list (force p) (promise? p) (force (make-promise 3)))) => (1 #t 3)
(force (let loop ((n 20000)) (if (= n 0) (delay 'end) (delay-force (loop (- n 1)))))) => end
(eval '(* 7 3) (environment '(scheme base))) => 21
(eval (list + 1 2)) => 3
(let () (import (scheme base) (only (scheme write) display)) 1) => 1

;; Numbers
(list (/ 3 4 5) (/ 6 3) (/ 2) (+ 1/2 1/2) (* 1/2 4.0) (- 3) (/ 1.0 0.0) (/ -1 0.0)) => (3/20 2 1/2 1 2.0 -3 +inf.0 -inf.0)
(list (expt 2 100) (expt 2 -2) (expt 4 0.5) (expt 0 0) (expt 1 (expt 10 20))) => (1267650600228229401496703205376 1/4 2.0 1 1)
(list (sqrt 16) (sqrt 1/4) (sqrt 2.25) (square 3) (exact 2.5) (inexact 1/4) (log 1) (log 8 2)) => (4 1/2 1.5 9 5/2 0.25 0.0 3.0)
(map exact? (map sqrt (list 0 2 (- (expt 2 48) 1) (expt 2 48) (+ (expt 2 48) 1) (+ (expt 2 60) 1)))) => (#t #f #f #t #f #f)
(list (round 2.5) (round 7/2) (floor -4.3) (ceiling -4.3) (truncate -4.3) (round 7)) => (2.0 4 -5.0 -4.0 -4.0 7)
(list (modulo -13 4) (remainder -13 4) (quotient -13 4) (modulo 13 -4) (remainder -13 -4.0)) => (3 -1 -3 -3 -1.0)
(list (call-with-values (lambda () (floor/ -5 2)) list) (call-with-values (lambda () (truncate/ -5 2)) list)) => ((-3 1) (-2 -1))
(list (max 3.9 4) (min 3 4) (gcd 32 -36) (lcm 32.0 -36) (gcd) (numerator 6/4) (denominator 0.5)) => (4.0 3 4 288.0 0 3 2.0)
(list (rationalize 3/10 1/10) (call-with-values (lambda () (exact-integer-sqrt 17)) list)) => (1/3 (4 1))
(list (integer? 3.0) (integer? 1/2) (number? #t) (rational? +inf.0) (exact-integer? 3.0) (nan? +nan.0)) => (#t #f #f #f #f #t)
(list (< 1 2 3) (< 1 3 2) (= 1 1.0) (>= 2 2 1/2)) => (#t #f #t #t)
(list #xff #b-101 #e1.5 #i1/2 1e3 .5 1e21 1e-7) => (255 -5 3/2 0.5 1000.0 0.5 1e21 1e-7)
(list (number->string 255 16) (string->number "100" 16) (string->number "abc") (string->number "1_0")) => ("ff" 256 #f #f)
(string-length (number->string (expt 10 5000))) => 5001

;; Equivalence
(list (eqv? 1 1.0) (eqv? 1 #t) (eqv? 0.0 -0.0) (eqv? 1/2 1/2) (eqv? #\a #\a) (eqv? (list 1) (list 1)) (eq? '() '())) => (#f #f #f #t #t #f #t)
(list (equal? '(1 #(2 "x")) '(1 #(2 "x"))) (equal? '(1 . 0) '(#t . #f)) (equal? "a" (string-copy "a")) (equal? 2 2.0)) => (#t #f #t #f)

;; Lists
(list (append '(a) '(b) 'c) (append) (reverse '(1 2)) (list-tail '(1 2 3) 2) (list-copy '(1 . 2))) => ((a b . c) () (2 1) (3) (1 . 2))
(list (member '(a) '(b (a) c)) (memq 'z '(a)) (member 2.0 '(1 2) =) (assoc 2.0 '((2 . a)) =) (assoc "b" '(("b" 1)))) => (((a) c) #f (2) (2 . a) ("b" 1))
(map + '(1 2 3) '(10 20)) => (11 22)
(let ((ring (list 10 100))) (set-cdr! (cdr ring) ring) (list (list? ring) (map * ring '(1 2 3)))) => (#f (10 200 30))
(list (fold list 0 '(1 2)) (fold-right list 0 '(1 2)) (reduce - 0 '(9 1 2)) (fold + 0 '(1) '(2))) => (((0 1) 2) (1 (2 0)) 6 3)
(list (nth 1 '(a b)) (last-n 2 '(1 2 3)) (last-n 5 '(1)) (last-n 0 '(1)) (snoc '(1) 2) (iota 3 1) (iota 2 0 0.5)) => (b (2 3) (1) () (1 2) (1 2 3) (0.0 0.5))
(list (take '(1 2 3) 2) (drop '(1 2 3) 2) (last '(1 2)) (filter odd? '(1 2 3)) (remove odd? '(1 2)) (delete 1 '(1 2 1))) => ((1 2) (3) 2 (1 3) (2) (2))
(list (any odd? '(2 3)) (every odd? '()) (count odd? '(1 3)) (find even? '(1 2)) (list-index even? '(2)) (delete-duplicates '(1 1.0 1))) => (#t #t 2 2 0 (1 1.0))
(list (append-map list '(1 2) '(3 4)) (filter-map (lambda (x) (and (odd? x) x)) '(1 2)) (zip '(1) '(2))) => ((1 3 2 4) (1) ((1 2)))
(sort '((2 . a) (1 . b) (2 . c) (1 . d)) (lambda (a b) (< (car a) (car b)))) => ((1 . b) (1 . d) (2 . a) (2 . c))
(list (call-with-values (lambda () (partition odd? (iota 4))) list) ((compose - +) 1 2) (list-tabulate 3 -)) => (((1 3) (0 2)) -3 (0 -1 -2))

;; Text
(list (string-append "a" "bc") (substring "hello" 1 3) (string-upcase "straße") (string<? "a" "b" "c") (string-ci=? "A" "a")) => ("abc" "el" "STRASSE" #t #t)
(let ((s (make-string 3 #\*))) (string-set! s 0 #\?) (string-copy! s 1 "ab" 1) (list s (string-length s) (string->symbol s))) => ("?b*" 3 ?b*)
(list (string->list "abc" 1) (list->string '(#\a)) (string-map char-upcase "ab") (char->integer #\A) (digit-value #\0)) => ((#\b #\c) "a" "AB" 65 0)
(list (string-split " a b ") (string-join '("a" "b") ",") (string-contains "ab" "a") (string-pad "12" 3)) => (("a" "b") "a,b" 0 " 12")
(format "~a ~s ~6,2f~~" "a" "b" 1/3) => "a \"b\"   0.33~"
(let ((p (open-input-string "(a b) 12 x\nyz"))) (list (read p) (read p) (read-line p) (peek-char p) (read-string 5 p) (eof-object? (read-char p)))) => ((a b) 12 " x" #\y "yz" #t)
(with-output-to-string (lambda () (write '("a" #\b)) (display '("a" #\b)) (newline))) => "(\"a\" #\\b)(a b)\n"
(let ((x (list 1))) (call-with-output-string (lambda (p) (write-shared (list x x) p) (write (list x x) p)))) => "(#0=(1) #0#)((1) (1))"

;; Vectors, tables and records
(let ((v (vector 1 2 3 4 5))) (vector-copy! v 1 v 0 2) (vector-fill! v 'x 4) (list v (vector-map + v #(1 1)) (vector->list v 3))) => (#(1 1 2 4 x) #(2 2) (4 x))
(let ((t (make-hash-table))) (for-each (lambda (k) (hash-table-update!/default t k (lambda (n) (+ n 1)) 0)) '(1 #t 1.0 (a) (a) "s" 1)) (hash-table->alist t)) => ((1 . 2) (#t . 1) (1.0 . 1) ((a) . 2) ("s" . 1))
(let ((t (alist->hash-table '((a . 1) (a . 2))))) (list (hash-table-ref t 'a) (hash-table-ref t 'b (lambda () 0)))) => (1 0)
(let () (define-record-type <pare> (kons y x) pare? (x kar set-kar!) (y kdr)) (let ((p (kons 1 2))) (set-kar! p 3) (list (kar p) (kdr p) (pare? p) (pare? 1)))) => (3 1 #t #f)

;;; The derived forms of Scheme, each a macro over lambda, if, let, set! and begin.
;;; A name that starts with % is a builtin that exists only for these macros.

;; (let* ((name value) ...) body ...)
;; Like let, but each value can use the names before it.
(define-syntax let*
  (syntax-rules ()
    ((_ () body more ...) (let () body more ...))
    ((_ ((name value)) body more ...) (let ((name value)) body more ...))
    ((_ ((name value) binding ...) body more ...)
     (let ((name value)) (let* (binding ...) body more ...)))))

;; (letrec* ((name value) ...) body ...)
;; Like let*, but procedures among the values can call one another.
(define-syntax letrec*
  (syntax-rules ()
    ((_ ((name value) ...) body more ...)
     (let () (define name value) ... (let () body more ...)))))

;; (letrec ((name value) ...) body ...)
;; Like let, but procedures among the values can call one another.
(define-syntax letrec
  (syntax-rules ()
    ((_ ((name value) ...) body more ...) (letrec* ((name value) ...) body more ...))))

;; (and test ...)
;; #f as soon as a test is #f, or else the last test's value.
(define-syntax and
  (syntax-rules ()
    ((_) #t)
    ((_ test) test)
    ((_ test more ...) (if test (and more ...) #f))))

;; (or test ...)
;; The first value that is not #f, or else #f.
(define-syntax or
  (syntax-rules ()
    ((_) #f)
    ((_ test) test)
    ((_ test more ...) (let ((value test)) (if value value (or more ...))))))

;; (when test body ...)
;; Evaluates the body if the test is true.
(define-syntax when
  (syntax-rules ()
    ((_ test body more ...) (if test (let () body more ...)))))

;; (unless test body ...)
;; Evaluates the body if the test is #f.
(define-syntax unless
  (syntax-rules ()
    ((_ test body more ...) (if test (begin) (let () body more ...)))))

;; (cond (test body ...) ... (else body ...))
;; The body of the first true test. (test => procedure) hands the test's value on.
(define-syntax cond
  (syntax-rules (else =>)
    ((_ (else body more ...)) (let () body more ...))
    ((_ (else . body) clause ...) (syntax-error "cond: else comes last, and needs a body"))
    ((_ (test => receiver) clause ...)
     (let ((value test)) (if value (receiver value) (cond clause ...))))
    ((_ (test) clause ...) (or test (cond clause ...)))
    ((_ (test body ...) clause ...) (if test (let () body ...) (cond clause ...)))
    ((_) (begin))))

;; (case key ((datum ...) body ...) ... (else body ...))
;; The body of the first clause that lists the key.
(define-syntax case
  (syntax-rules (else =>)
    ((_ (operator operand ...) clause ...)
     (let ((key (operator operand ...))) (case key clause ...)))
    ((_ key (else => receiver)) (receiver key))
    ((_ key (else body more ...)) (let () body more ...))
    ((_ key ((datum ...) => receiver) clause ...)
     (if (memv key '(datum ...)) (receiver key) (case key clause ...)))
    ((_ key ((datum ...) body more ...) clause ...)
     (if (memv key '(datum ...)) (let () body more ...) (case key clause ...)))
    ((_ key) (begin))))

;; (do ((name start step) ...) (done? result ...) body ...)
;; A loop: until done? is true, evaluates the body and gives each name its step.
(define-syntax do
  (syntax-rules ()
    ((_ ((name start step ...) ...) (done? result ...) body ...)
     (let loop ((name start) ...)
       (if done?
           (begin result ...)
           (begin (let () (begin) body ...)
                  (loop (begin name step ...) ...)))))))

;; (let*-values (((name ...) values) ...) body ...)
;; Like let*, for expressions that give several values.
(define-syntax let*-values
  (syntax-rules ()
    ((_ () body more ...) (let () body more ...))
    ((_ ((names expression) binding ...) body more ...)
     (call-with-values (lambda () expression)
       (lambda names (let*-values (binding ...) body more ...))))))

;; (let-values (((name ...) values) ...) body ...)
;; Like let, for expressions that give several values.
(define-syntax let-values
  (syntax-rules ()
    ((_ (binding ...) body more ...) (%let-values (binding ...) () body more ...))))

;; Wraps each expression in a thunk first, so that none sees the names of another.
(define-syntax %let-values
  (syntax-rules ()
    ((_ () ((names thunk) ...) body ...) (let*-values ((names (thunk)) ...) body ...))
    ((_ ((names expression) binding ...) (done ...) body ...)
     (let ((thunk (lambda () expression)))
       (%let-values (binding ...) (done ... (names thunk)) body ...)))))

;; (receive (name ...) values body ...)
;; Names the values of one expression for the body.
(define-syntax receive
  (syntax-rules ()
    ((_ names expression body more ...) (let*-values ((names expression)) body more ...))))

;; (define-values (name ...) values)
;; Defines a name for each value of an expression.
(define-syntax define-values
  (syntax-rules ()
    ((_ (name ...) expression) (%define-values (name ...) (name ...) expression))
    ((_ (name ... . rest) expression) (%define-values (name ... rest) (name ... . rest) expression))))

;; The first name holds all the values until the others have taken theirs.
(define-syntax %define-values
  (syntax-rules ()
    ((_ () names expression) (receive names expression (begin)))
    ((_ (first name ...) names expression)
     (begin (define first (receive names expression (list first name ...)))
            (define name (let ((value (cadr first))) (set-cdr! first (cddr first)) value))
            ...
            (set! first (car first))))))

;; (case-lambda ((parameter ...) body ...) ...)
;; A procedure that runs the first clause that takes as many arguments as it is given.
(define-syntax case-lambda
  (syntax-rules ()
    ((_ (parameters body more ...) ...) (%case-lambda (lambda parameters body more ...) ...))))

;; (parameterize ((parameter value) ...) body ...)
;; Evaluates the body with each parameter giving a new value.
(define-syntax parameterize
  (syntax-rules ()
    ((_ ((parameter value) ...) body more ...)
     (%parameterize (list parameter ...) (list value ...) (lambda () body more ...)))))

;; (guard (name (test body ...) ...) body ...)
;; Evaluates the body. If it raises a value, names that and chooses a clause as cond does.
(define-syntax guard
  (syntax-rules (else)
    ((_ (name clause ... (else . result)) body more ...)
     (%guard (lambda () body more ...)
             (lambda (name raise-again) (cond clause ... (else . result)))))
    ((_ (name clause ...) body more ...)
     (%guard (lambda () body more ...)
             (lambda (name raise-again) (cond clause ... (else (raise-again))))))))

;; (assert test)
;; An error that shows the test, unless it is true.
(define-syntax assert
  (syntax-rules ()
    ((_ test) (unless test (error "assertion failed:" 'test)))))

;; (delay expression)
;; A promise to evaluate the expression once, when force asks for it.
(define-syntax delay
  (syntax-rules ()
    ((_ expression) (delay-force (%promise-of #t expression)))))

;; (delay-force expression)
;; Like delay, for an expression that gives a promise. A chain of these takes no stack.
(define-syntax delay-force
  (syntax-rules ()
    ((_ expression) (%promise-of #f (lambda () expression)))))

;; (define-record-type type (constructor field ...) predicate (field accessor [modifier]) ...)
;; Defines a new kind of value with named fields, and the procedures that go with it.
(define-syntax define-record-type
  (syntax-rules ()
    ((_ type (make argument ...) is? (field accessor modifier ...) ...)
     (begin
       (define type (%record-type 'type '(field ...)))
       (define is? (%record-procedure 'predicate 'is? type '()))
       (%define-field type field accessor modifier ...)
       ...
       (define make (%record-procedure 'constructor 'make type '(argument ...)))))))

(define-syntax %define-field
  (syntax-rules ()
    ((_ type field get set ...)
     (begin (define get (%record-procedure 'accessor 'get type '(field)))
            (define set (%record-procedure 'modifier 'set type '(field)))
            ...))))

;; (quasiquote template)
;; Written `template. Like quote, but ,x puts in the value of x and ,@x the items of x.
(define-syntax quasiquote
  (syntax-rules ()
    ((_ template) (%quasi template ()))))

;; The second argument has an item for each enclosing quasiquote that is itself quoted.
(define-syntax %quasi
  (syntax-rules (quasiquote unquote unquote-splicing)
    ((_ (unquote x) ()) x)
    ((_ (unquote x) (level . outer)) (cons 'unquote (%quasi (x) outer)))
    ((_ (quasiquote x) depth) (cons 'quasiquote (%quasi (x) (level . depth))))
    ((_ ((unquote-splicing x) . rest) ()) (append x (%quasi rest ())))
    ((_ (unquote-splicing x) (level . outer)) (cons 'unquote-splicing (%quasi (x) outer)))
    ((_ (first . rest) depth) (cons (%quasi first depth) (%quasi rest depth)))
    ((_ #(item ...) depth) (list->vector (%quasi (item ...) depth)))
    ((_ datum depth) 'datum)))

;; (unquote expression)
;; Written ,expression. Inside a quasiquote, puts in the expression's value.
(define-syntax unquote
  (syntax-rules ()
    ((_ x) (syntax-error "a comma belongs inside a quasiquote; items are separated by spaces"))))

;; (unquote-splicing expression)
;; Written ,@expression. Inside a quasiquote, puts in the items of a list.
(define-syntax unquote-splicing
  (syntax-rules ()
    ((_ x) (syntax-error ",@ belongs inside a quasiquote"))))

;; (define-library name declaration ...)
;; An error: libraries cannot be defined.
(define-syntax define-library
  (syntax-rules ()
    ((_ . rest) (syntax-error "define-library is not supported; put the code in a file and load it"))))

;; (time expression)
;; The expression's value, after printing how long it took.
(define-syntax time
  (syntax-rules ()
    ((_ expression) (%time (lambda () expression)))))

;; (help [name])
;; Explains a name, or lists every name.
(define-syntax help
  (syntax-rules ()
    ((_) (%help))
    ((_ (operator operand ...)) (%help (operator operand ...)))
    ((_ name) (%help 'name))))

;; (source name)
;; Prints the text of a definition.
(define-syntax source
  (syntax-rules ()
    ((_ (operator operand ...)) (%source (operator operand ...)))
    ((_ name) (%source 'name))))

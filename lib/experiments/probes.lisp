;;; Probes. Every name on the page is a place to look, or to step in.
;;;
;;; A point is a name: one bound in a definition, such as q, or a procedure's,
;;; such as mlp, for its result. Selectors narrow it: (q layer 1 head (0 2)).
;;; They are layer, head, id, position, column, step, in and occurrence.

;; (capture point body ...)
;; The value that the body has at the point, which it must pass just once.
;; Try: (capture '(q layer 0 head 1) (gpt (encode "to be")))
(define-syntax capture
  (syntax-rules ()
    ((_ point body ...)
     (let ((where point)) (%only-value where (capture-all where body ...))))))

(define (%only-value point found)
  (if (null? (cdr found))
      (car found)
      (error (format "capture: ~s came up ~a times. Add selectors, or use capture-all"
                     point (length found)))))

;; (capture-all point body ...)
;; Every value that the body has at the point, in order, as a list.
(define-syntax capture-all
  (syntax-rules ()
    ((_ point body ...) (map cdr (call-capturing point (lambda () body ...))))))

;; (with-replaced point replacement body ...)
;; Evaluate the body with another value at the point: the replacement, or if
;; that is a procedure, what it makes of the old value.
;; Try: (with-replaced '(mlp layer 1) (lambda (x) (scale x 2)) (say "to be"))
(define-syntax with-replaced
  (syntax-rules ()
    ((_ point replacement body ...)
     (call-replacing point replacement (lambda () body ...)))))

;; (with-steering point vector body ...)
;; Evaluate the body with a vector added at the point. A number for the point
;; means the residual stream after that layer.
(define-syntax with-steering
  (syntax-rules ()
    ((_ point vector body ...)
     (let ((push vector))
       (call-replacing (%layer-or-point point) (lambda (x) (add x push))
                       (lambda () body ...) "steered")))))

(define (%layer-or-point point)
  (if (number? point) `(block layer ,point) point))

;; A direction to steer in: the last row at the point for one prompt, minus
;; that for another. A number means the residual stream after that layer.
(define (steering-vector point toward away)
  (define (at prompt)
    (last-row (capture (%layer-or-point point) (gpt (context-tokens prompt)))))
  (detach (sub (at toward) (at away))))

;; (trace body ...)
;; A picture of the calls that the body makes, with the shape of each name.
;; Try: (trace (gpt (encode "to be")))
(define-syntax trace
  (syntax-rules ()
    ((_ body ...) (call-tracing (lambda () body ...)))))

;; (noting-conditions body ...)
;; The body's result, with notes under its picture: the ablations and edits in
;; force, and whether the model was fed a start token.
(define-syntax noting-conditions
  (syntax-rules ()
    ((_ body ...) (call-noting-conditions (lambda () body ...)))))

;; Every head of the model, as (layer . head) pairs.
(define (head-ids)
  (append-map (lambda (layer) (map (lambda (h) (cons layer h)) (iota (config 'heads))))
              (iota (config 'layers))))

;; A layers × heads tensor of the numbers that (measure id) gives, printing as a
;; map with a ranked list. An ablated head is not measured: it is 0, and marked.
(define (head-map title measure)
  (let* ((off (%ablated))
         (numbers (%in-turn title (lambda (id) (if (member id off) 0 (measure id)))
                            (head-ids) (config 'heads))))
    (heat-map (reshape (tensor numbers) (config 'layers) (config 'heads))
              'title title 'row-axis "layer" 'column-axis "head" 'marked off 'ranked 10)))

;; A page need not define ablated.
(define (%ablated)
  (guard (undefined (#t '())) ablated))

;; Like map, for a procedure that gives numbers, and showing progress. Where it
;; gives lazy tensors, so many at a time are computed together.
(define (%in-turn job measure cells together)
  (let ((total (length cells)))
    (let loop ((cells cells) (done 0) (waiting '()) (numbers '()))
      (if (or (= (length waiting) together) (and (null? cells) (pair? waiting)))
          (loop cells done '() (append (item-each waiting) numbers))
          (begin
            (progress job done total)
            (if (null? cells)
                (reverse numbers)
                (loop (cdr cells) (+ done 1) (cons (measure (car cells)) waiting) numbers)))))))

;; Call the thunk, and give what passed each point as a list of (place . value)
;; lists. The tensors are still lazy, so they can be computed together.
(define (%capture-each points thunk)
  (if (null? points)
      (begin (thunk) '())
      (let* ((rest '())
             (found (call-capturing (car points)
                                    (lambda () (set! rest (%capture-each (cdr points) thunk)))
                                    #t)))
        (cons found rest))))

;; A procedure from a place to its value, given (place . value) pairs.
(define (%by-place point found)
  (let ((table (alist->hash-table found)))
    (unless (= (hash-table-size table) (length found))
      (error "this needs a point that comes up once in each layer or head, unlike" point))
    (lambda (place)
      (hash-table-ref table place
                      (lambda () (error (format "the model never comes to ~s at" point) place))))))

;;; Where weights come from. A new model knows nothing: its matrices are small
;;; random numbers, and its norms change nothing.

;; Normal random numbers with this spread.
(define (random-weights spread . sizes)
  (scale (apply randn sizes) spread))

;; Give every layer the four matrices that attention and the MLP read. Those
;; that write to the stream have a spread of their own.
(define (init-layers! spread writing-spread)
  (let ((width (config 'width)))
    (for-each (lambda (layer)
                (set-weight! 'w-qkv (random-weights spread width (* 3 width)) layer)
                (set-weight! 'wo (random-weights writing-spread width width) layer)
                (set-weight! 'w-up (random-weights spread width (* 4 width)) layer)
                (set-weight! 'w-down (random-weights writing-spread (* 4 width) width) layer))
              layers)))

;; New weights for model.lisp, with no biases. The more layers add to the
;; stream, the smaller each one starts, so that their sum stays the same size.
(define (init-gpt! spread)
  (let ((width (config 'width)))
    (set-weight! 'tok-emb (random-weights spread (config 'vocab) width))
    (set-weight! 'pos-emb (random-weights spread ctx width))
    (init-layers! spread (/ spread (sqrt (* 2 (length layers)))))
    (for-each (lambda (layer)
                (set-weight! 'ln1 (ones width) layer)
                (set-weight! 'ln2 (ones width) layer))
              layers)
    (set-weight! 'ln-f (ones width))))

;; The weights that define-weight has added, as (name . thunk) pairs.
(define %added-weights '())

;; (define-weight name value)
;; Add a weight that training will change. The name always holds its latest
;; value, and a new model gets it by evaluating the value again.
(define-syntax define-weight
  (syntax-rules ()
    ((_ name value) (%add-weight! 'name (lambda () (set-weight! 'name value))))))

;; (define-layer-weight name value)
;; The same, with one for each layer. (weight 'name layer) reads it.
(define-syntax define-layer-weight
  (syntax-rules ()
    ((_ name value)
     (%add-weight! 'name (lambda ()
                           (for-each (lambda (layer) (set-weight! 'name value layer))
                                     layers))))))

(define (%add-weight! name add!)
  (add!)
  (set! %added-weights
        (cons (cons name add!)
              (remove (lambda (added) (eq? (car added) name)) %added-weights))))

;; Give a new model the added weights, in the order that they were defined.
(define (%init-added-weights!)
  (for-each (lambda (added) ((cdr added))) (reverse %added-weights)))

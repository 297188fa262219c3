;;; A GPT as one expression: 4,043 weights, no positions. It goes over model.lisp.

;; Each step in turn.
(define (chain . steps) (lambda (x) (fold (lambda (x step) (step x)) x steps)))
;; What the steps make of x, added to x.
(define (residual . steps) (lambda (x) (add x ((apply chain steps) x))))
;; A linear step.
(define (dense w b) (lambda (x) (linear x w b)))
;; A learned row for each token.
(define (embed tokens) (rows tok-emb tokens))
;; A layer's heads, side by side, then mixed.
(define (attention x layer)
  (define (answer h) (if (member (id h) ablated) (zeros (n-rows x) (n-cols (wv h))) (head h x)))
  (matmul (concat (map answer (heads layer))) (wo layer)))
;; The model.
(define (gpt tokens)
  (let ((l (car layers)))
    ((chain embed
            (residual rmsnorm (lambda (x) (attention x l)))
            (residual rmsnorm (dense (w-up l) (b-up l)) relu (dense (w-down l) (b-down l)))
            rmsnorm (dense w-out b-out))
     tokens)))
(define temperature 0.5)
(list 'layers 1 'heads 4 'width 16 'context 16 'lines #t 'batch 1 'steps 1000 'reports 1
      'init (lambda ()
              (init-layers! 0.08 0.08)
              (for-each set-weight! '(tok-emb w-out b-out 0.b-up 0.b-down)
                        (list (random-weights 0.08 (config 'vocab) 16) (random-weights 0.08 16 (config 'vocab))
                              (zeros (config 'vocab)) (zeros 64) (zeros 16))))
      'optimizer (adam 0.01 0.85 0.99) 'schedule linear-decay)

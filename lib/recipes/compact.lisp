;;; A GPT as one expression: 4,043 weights, no positions. It goes over model.lisp.
(define (chain . steps) (lambda (x) (fold (lambda (x step) (step x)) x steps)))
(define (residual . steps) (lambda (x) (add x ((apply chain steps) x))))
(define (dense w b) (lambda (x) (linear x w b)))
(define (embed tokens) (rows tok-emb tokens))

(define (attention x layer)
  (define (answer h)
    (if (member (id h) ablated) (zeros (n-rows x) (n-cols (wv h))) (head h x)))
  (matmul (concat (map answer (heads layer))) (wo layer)))

(define (gpt tokens)
  (define l (car layers))
  ((chain embed
          (residual rmsnorm (lambda (x) (attention x l)))
          (residual rmsnorm (dense (w-up l) (b-up l)) relu (dense (w-down l) (b-down l)))
          rmsnorm
          (dense w-out b-out))
   tokens))

(define temperature 0.5)

(list 'layers 1 'heads 4 'width 16 'context 16 'lines #t 'batch 1 'steps 1000 'reports 1
      'optimizer (adam 0.01 0.85 0.99) 'schedule linear-decay
      'init (lambda ()
              (define vocab (config 'vocab))
              (init-layers! 0.08 0.08)
              (for-each set-weight! '(tok-emb w-out b-out 0.b-up 0.b-down)
                        (list (random-weights 0.08 vocab 16) (random-weights 0.08 16 vocab)
                              (zeros vocab) (zeros 64) (zeros 16)))))

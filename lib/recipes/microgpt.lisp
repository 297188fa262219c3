;;; Andrej Karpathy's microGPT: 4,192 weights that learn to invent names, from
;;; one name a step. These definitions go over model.lisp.

;; Its only norm scales each row, and has no weights.
(define (attention x layer)
  (let* ((xn (rmsnorm x))
         (answers (map (lambda (h)
                         (if (member (id h) ablated)
                             (zeros (n-rows xn) (n-cols (wv h)))
                             (head h xn)))
                       (heads layer))))
    (matmul (concat answers) (wo layer))))

;; Each token by itself, through ReLU neurons.
(define (mlp x layer)
  (let ((neurons (relu (matmul (rmsnorm x) (w-up layer)))))
    (matmul neurons (w-down layer))))

;; The stream is normed once as it starts.
(define (embed tokens)
  (rmsnorm (add (rows tok-emb tokens)
                (rows pos-emb (iota (length tokens))))))

;; The way out has weights of its own, and no norm.
(define (unembed x)
  (matmul x w-out))

;; Low is cautious, high is wild.
(define temperature 0.5)

(list 'layers 1 'heads 4 'width 16 'context 16 'lines #t 'examples 'lines
      'init (lambda ()
              (set-weight! 'tok-emb (random-weights 0.08 (config 'vocab) (config 'width)))
              (set-weight! 'pos-emb (random-weights 0.08 ctx (config 'width)))
              (init-layers! 0.08 0.08)
              (set-weight! 'w-out (random-weights 0.08 (config 'width) (config 'vocab))))
      'steps 1000 'reports 1 'optimizer (adam 0.01 0.85 0.99) 'schedule linear-decay)

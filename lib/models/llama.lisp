;;; Llama: model.lisp with rotary positions, a simpler norm and a gated MLP.
;;;
;;; Its attention is grouped-query: neighbouring heads share their keys and
;;; values. That takes no code, since (wk h) and (wv h) give such heads the same
;;; weights. Try: (map (lambda (h) (item (sum (wk h)))) (heads (nth 0 layers)))

;; Scale each row without first moving its mean to 0.
(define layernorm rmsnorm)

;; SwiGLU: each neuron is one projection of the row times a gate made of another.
(define (mlp x layer)
  (let* ((normed (layernorm x (ln2 layer)))
         (gate (silu (matmul normed (w-gate layer))))
         (neurons (mul gate (matmul normed (w-up layer)))))
    (matmul neurons (w-down layer))))

;;; GPT-NeoX, the shape of the Pythia models: model.lisp with rotary positions on
;;; part of each head, the exact GELU, and attention and the MLP side by side.

;; x times the chance that a normal random number is below x. GPT-2's gelu is an
;; approximation of this.
(define (gelu x)
  (mul x (scale (add (erf (scale x (sqrt 0.5))) 1) 0.5)))

;; The MLP reads the stream as it came in, and so never sees what this layer's
;; attention adds.
(define (block resid-pre layer)           ; [time × width] throughout
  (let* ((resid-mid (add resid-pre (attention resid-pre layer)))
         (resid-post (add resid-mid (mlp resid-pre layer))))
    resid-post))

;;; A tour of the page, written for the bundled model. F7 in the workbench shows
;;; it a lesson at a time; it is also a program that runs from top to bottom.
;;; A heading names, in brackets, the definitions that its lesson lights up.

;;;; Reading Lisp (linear)
;;; Lisp has one rule: (f a b) calls f with a and b. Calls nest, so read from
;;; the inside out. define gives something a name, and a quote marks a list as
;;; data rather than a call. That is enough to read the whole model.
(+ 1 (* 2 3))                           ; one plus two times three
(map (lambda (n) (* n n)) '(1 2 3))     ; lambda makes a procedure
(linear (tensor '((1 2))) (eye 2) 10)   ; times a matrix, plus a bias

;;;; Tokens and loss (gpt)
;;; The model reads numbered pieces of text, called tokens, and scores every
;;; token that could come next. Its loss is its average surprise at the ones
;;; that do. Training is nothing but making that number small.
(encode "to be")                        ; text as tokens
(loss (encode "to be or not to be"))    ; familiar, so a low loss
(loss (encode "ot eb ro ton ot eb"))    ; the same letters, a high one

;;;; Embeddings (embed)
;;; Each token looks up a row of learned numbers, and adds another row for its
;;; position. Nobody chose the numbers, yet tokens that are used alike end up
;;; with rows that point alike. F5 lets you wander among them.
(embed (encode "to be"))                ; a row for each token
(neighbours "a")                        ; whose rows are most like a's?
pos-emb                                 ; a row for each position

;;;; Attention (head attention)
;;; Only here do tokens hear from one another. In each head, a token's query is
;;; matched against the keys of the tokens so far, and it takes a blend of
;;; their values. Each row of a pattern shows where one token looked.
(attention-pattern (encode "to be or") 0 0) ; layer 0, head 0
(softmax (causal-mask (zeros 4 4)))     ; the mask hides the future
(shape (wq (car (heads (car layers))))) ; a head is a narrow slice

;;;; The MLP (mlp)
;;; After attention, each token is worked on alone. Its row is widened into
;;; neurons, gelu silences the negative ones, and the rest are mixed back. Any
;;; name can be redefined, and the model's text follows at once.
(gelu (tensor '(-3 -1 0 1 3)))          ; nearly zero below zero
(define gelu abs)                       ; now negative neurons fire too
(revert 'gelu)

;;;; The residual stream (block)
;;; A block never replaces a token's row; it only adds to it. So the rows form
;;; a stream that every layer can read, and we can stop at any depth and ask
;;; what the model would guess so far. That is the logit lens.
(logit-lens (encode "to be or not to b")) ; the guess, layer by layer
(define (block x layer) (add x (attention x layer))) ; no MLPs
(revert 'block)

;;;; Ablation (ablated attention)
;;; To learn what a part does, switch it off and see what breaks. A sweep does
;;; that to each head in turn, and shows how much the loss rises. F4 has the
;;; same as a grid, where a click switches a head off.
(head-sweep sweep-metric)               ; which heads matter?
(set! ablated '((0 . 0) (0 . 1)))       ; compare the two texts
(set! ablated '())

;;;; Temperature (temperature next-token)
;;; The scores, called logits, are divided by the temperature before a token is
;;; drawn. A low one widens the gaps, so the favourite nearly always wins. F3
;;; shows every draw, and lets you take another.
(set! temperature 0)                    ; always the favourite
(set! temperature 2)                    ; nearly anything goes
(revert 'temperature)

;;;; The whole model (gpt generate)
;;; Embed, pass through each block, score, draw a token, and go round again.
;;; The page re-reads the whole text for every token; the evaluator notices
;;; which rows cannot have changed and reuses them. That is the KV cache.
(param-count)                           ; all that it knows
(say "JULIET:" 80)
(decode (generate (encode "to be") 20))

;;;; What larger models add (head mlp)
;;; Mostly size: GPT-2 runs on this very page. Llama swaps in a simpler norm,
;;; gates its MLP and rotates queries and keys in place of position rows; each
;;; is a few lines in lib/models. Ctrl+O opens gpt2 or HuggingFaceTB/SmolLM2-135M.
(map config '(layers heads width context)) ; GPT-2: 12 12 768 1024
(define layernorm rmsnorm)              ; Llama's norm, with no retraining
(revert 'layernorm)

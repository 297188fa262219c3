;; Which tokens does the model treat alike? Project its embeddings onto their two main axes.
;;
;;     lispllm run notebooks/embeddings.hy               (needs lispllm[plot])
;;     lispllm run notebooks/embeddings.hy --model gpt2

(import
  numpy :as np
  matplotlib.figure [Figure])

(setv KINDS {"vowel" (fn [c] (in c "aeiou"))
             "consonant" str.islower
             "capital" str.isupper
             "digit" str.isdigit
             "other" (fn [c] True)})

(defn kind-of [letter]
  (next (gfor [kind fits?] (.items KINDS) :if (fits? letter) kind)))

;; Lisp gives the tokens and their embeddings, and numpy does the rest.
(setv letters (lfor code (range 33 127) (chr code))
      tokens (lisp (append-map encode ~letters))
      vectors (lisp (rows tok-emb ~tokens))                ; [letters × width]
      centred (- vectors (.mean vectors :axis 0))
      [u sizes _] (np.linalg.svd centred :full-matrices False)
      points (get (* u sizes) #((slice None) (slice 2)))  ; [letters × 2]
      shares (/ (** sizes 2) (.sum (** sizes 2))))

(setv figure (Figure :figsize #(8 7) :layout "constrained")
      axes (.subplots figure))

(for [kind KINDS]
  (setv chosen (lfor letter letters (= (kind-of letter) kind)))
  (.scatter axes #* (. (get points chosen) T) :s 200 :alpha 0.35 :label kind))
(for [[letter point] (zip letters points)]
  (.text axes #* point letter :ha "center" :va "center" :parse-math False))

(.set axes :title "Token embeddings, by their first two principal components"
      :xlabel f"{(get shares 0) :.0%} of the variance"
      :ylabel f"{(get shares 1) :.0%} of the variance")
(.legend axes)
(.savefig figure "embeddings.png")
(print f"Wrote embeddings.png. Two axes hold {(.sum (cut shares 2)) :.0%} of the variance.")

"Scheme inline in Hy. After (require lispllm.hy [lisp]), (lisp form ...) runs in the variable `image`."

(import
  hy.models :as m
  lispllm.image.python [to-lisp to-python]
  lispllm.scheme [NIL Pair Symbol read to-form to-lisp-list])

(defmacro lisp [#* forms]
  "Evaluate Scheme forms, and give the last value as Python's. ~x puts in a Hy value, ~@xs several."
  `(hy.I.lispllm/hy.evaluate image [~@(gfor form forms (template form 0 False))]))

(defn template [form depth quoted]
  "Hy code that builds a form's Scheme datum. `depth` counts the Scheme quasiquotes around it."
  (setv head (and (isinstance form m.Expression) form (get form 0)))
  (cond
    (and (= depth 0) (= head 'unquote))
      `(hy.I.lispllm/hy.splice image ~(get form 1) ~quoted)
    (and (= depth 0) (= head 'unquote-splice))
      `(unpack-iterable (lfor x ~(get form 1) (hy.I.lispllm/hy.splice image x ~quoted)))
    (and (= head '.) (all (gfor part form (isinstance part m.Symbol))))  ; Hy splits a name at its dots
      `(hy.I.lispllm/hy.atom ~(.join "." (cut form 1 None)))
    (isinstance form #(m.Expression m.List m.Tuple))
      (do
        (setv depth (+ depth (= head 'quasiquote) (- (in head '[unquote unquote-splice])))
              vector (isinstance form m.Tuple)  ; both languages write #(1 2)
              quoted (or vector (= head 'quote) (= head 'quasiquote)
                         (and quoted (not-in head '[unquote unquote-splice])))
              items (lfor item form :if (!= item '.) (template item depth quoted)))
        (if vector
            `[~@items]
            `(hy.I.lispllm/hy.join [~@items] ~(in '. form))))
    (isinstance form #(m.Symbol m.Keyword))
      `(hy.I.lispllm/hy.atom ~(str form))
    (isinstance form #(m.Integer m.Float m.String))
      form
    True
      (raise (SyntaxError f"Scheme has nothing like {(hy.repr form)}; put ~ before a Hy value"))))

(setv SPELLINGS {"True" "#t"  "False" "#f"  "unquote-splice" "unquote-splicing"})

(defn atom [name]
  "A symbol, or whatever else Scheme reads this name as: 1/3 is a number."
  (. (read (.get SPELLINGS name name)) [0] datum))

(defn join [items dotted]
  (if dotted
      (to-lisp-list (cut items -1) (get items -1))
      (to-lisp-list items)))

(defn splice [image value quoted]
  "A Hy value as part of a form. A list is data, not a call."
  (setv value (to-lisp image value))
  (if (and (not quoted) (or (is value NIL) (isinstance value Pair)))
      (to-lisp-list [(Symbol "quote") value])
      value))

(defn evaluate [image data]
  (setv value None)
  (for [datum data]
    (setv value (.evaluate-form image (.call image.lisp to-form datum "<hy>"))))
  (to-python image value))

;;; The bundled model. Its vocabulary has every printable ASCII character, so
;;; that it takes any prompt typed in English.

(list 'layers 4 'heads 4 'width 128 'context 128
      'characters (list->string (map integer->char (iota 95 32)))
      'init (lambda () (init-gpt! 0.04))
      'batch 24 'steps 3200 'seed 1 'reports 16
      ;; The corpus is seen ten times over, and the decay keeps it from being learned by heart.
      'optimizer (clipped 1.0 (muon 0.012 0.15 0.005))
      'schedule (with-warmup 50 linear-decay))

;;; The page as it stands, on the characters of the corpus, in seconds.

(list 'layers 2 'heads 4 'width 96 'context 64
      'init (lambda () (init-gpt! 0.08))
      'batch 16 'steps 500
      'optimizer (clipped 1.0 (muon 0.025 0.0 0.02))
      'schedule (with-warmup 10 linear-decay))

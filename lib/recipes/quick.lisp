;;; The page as it stands, on the characters of the corpus, in seconds.

(list 'layers 2 'heads 4 'width 96 'context 64
      'init (lambda () (init-gpt! 0.05))
      'batch 16 'steps 460
      'optimizer (clipped 1.0 (muon 0.03 0.0 0.03))
      ;; The full rate for the first three eighths of the run, then straight down.
      'schedule (with-warmup 10 (lambda (done steps)
                                  (min 1.0 (* 1.6 (linear-decay done steps))))))

;;; Gentle further training of the open weights: the default for 'weights 'open.
;;; A wider model sums more weights into each number, so it takes a lower rate.

(list 'weights 'open 'context 128 'batch 8 'steps 200
      'optimizer (clipped 1.0 (adamw (/ 0.04 (config 'width)) 0.9 0.99 0.01))
      'schedule (with-warmup 10 linear-decay))

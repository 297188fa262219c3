;;; Patching: run the model on a corrupted prompt, hand one part what it computed
;;; on the clean prompt, and see how much of the right answer comes back.
;;;
;;; Each procedure takes a list of clean (prompt right wrong) cases and a list of
;;; corrupted prompts, or one of each. It gives the change in the mean logit
;;; difference. Options may follow:
;;;   'name 'q       patch this name, in place of a head's result or the stream
;;;   'position -1   patch only there; for heads
;;;   'into 'clean   the other way round: corrupt one part of the clean run
;;;   'metric f      measure (f logits right wrong), given the last row of logits

;; The effect of patching each head, [layers × heads].
(define (patch-heads cases corrupted . options)
  (%patching cases corrupted options '(name position)
   (lambda (groups metric baseline)
     (let* ((name (%option options 'name 'head))
            (patch (%patcher groups metric (list name))))
       (head-map (format "change when each head's ~a is patched" (if (eq? name 'head) 'result name))
                 (lambda (id) (- (patch `(,name id ,id ,@(%only-at options))) baseline)))))))

;; The effect of patching the stream that enters each layer at each position,
;; [layers × time]. With 'name 'mlp or 'name 'attention, what those add to it.
(define (patch-layers cases corrupted . options)
  (%patching cases corrupted options '(name)
   (lambda (groups metric baseline)
     (let* ((time (%one-length groups))
            (points (%layer-points options))
            (patch (%patcher groups metric (delete-duplicates (map car points))))
            (cells (append-map (lambda (point)
                                 (map (lambda (t) `(,@point position ,t)) (iota time)))
                               points)))
       (%layer-map "change when ~a is patched" cases options
                   (reshape (tensor (%in-turn "patching" (lambda (cell) (- (patch cell) baseline))
                                              cells time))
                            (length points) time))))))

;; A procedure from a point to the metric when that point is patched.
(define (%patcher groups metric names)
  (let ((sources (map (lambda (group) (cons group (%recorded names (%group-others group))))
                      groups)))
    (lambda (point)
      (%total groups
              (lambda (group)
                (%score group metric (%run-patched group point (cdr (assq group sources)))))))))

(define (%run-patched group point source-at)
  (with-replaced point (lambda (x) (source-at (probe-place)))
    (gpt (%group-prompts group))))

;; A procedure from a place to what one of these names held there on the prompts.
(define (%recorded names prompts)
  (let ((found (apply append (%capture-each names (lambda () (gpt prompts))))))
    (%by-place (car names) (map cons (map car found) (detach (map cdr found))))))

;; Path patching: the effect of patching each head along just its paths to the
;; receivers that pass through no other head, [layers × heads]. The receivers are
;; 'logits, or a point such as '(q id ((9 . 9) (10 . 0))).
(define (patch-paths cases corrupted receivers . options)
  (%patching cases corrupted options '(position)
   (lambda (groups metric baseline)
     (let ((runs (map (lambda (group) (cons group (%path-runner group receivers options)))
                      groups)))
       (head-map (format "change when each head's paths to ~s are patched" receivers)
                 (lambda (sender)
                   (define (score group)
                     (%score group metric ((cdr (assq group runs)) sender)))
                   (- (%total groups score) baseline)))))))

;; A procedure from a sender to the logits. Later heads are held at their own
;; values, so the patch reaches the receivers only by the stream and the MLPs.
(define (%path-runner group receivers options)
  (let ((own-at (%recorded '(head) (%group-prompts group)))
        (source-at (%recorded '(head) (%group-others group))))
    (lambda (sender)
      (define (hold x)
        (if (> (car (probe-place)) (car sender)) (own-at (probe-place)) x))
      (define (held-run)
        (with-replaced 'head hold
          (%run-patched group `(head id ,sender ,@(%only-at options)) source-at)))
      (if (eq? receivers 'logits)
          (held-run)
          (%run-patched group receivers
                        (%by-place receivers (call-capturing (%whole receivers) held-run #t)))))))

;; Attribution patching: an estimate of patch-heads from one backward pass. It
;; is how far each head's value would move, times the metric's gradient there.
(define (attribution-patch-heads cases corrupted . options)
  (%patching cases corrupted options '(name)
   (lambda (groups metric baseline)
     (let ((estimate-at (%estimates groups metric (list (%option options 'name 'head)))))
       (head-map "estimated change when each head is patched" (compose sum estimate-at))))))

;; The same estimate of patch-layers, [layers × time].
(define (attribution-patch-layers cases corrupted . options)
  (%patching cases corrupted options '(name)
   (lambda (groups metric baseline)
     (%one-length groups)
     (let* ((points (%layer-points options))
            (estimate-at (%estimates groups metric (delete-duplicates (map car points)))))
       (%layer-map "estimated change when ~a is patched" cases options
                   (stack (map (lambda (point) (estimate-at (%option (cdr point) 'layer #f)))
                               points)))))))

;; A procedure from a place to the estimate at each position, group after group.
(define (%estimates groups metric names)
  (define (estimate group)
    (let* ((source-at (%recorded names (%group-others group)))
           (score #f)
           (run (lambda () (set! score (%score group metric (gpt (%group-prompts group))))))
           (found (apply append (%capture-each names run)))
           (slopes (gradient score (map cdr found))))
      (%by-place (car names)
                 (map (lambda (entry slope)
                        (let ((move (sub (source-at (car entry)) (cdr entry))))
                          (cons (car entry) (sum (unbatch (dot move slope)) 0))))
                      found slopes))))
  (let ((each (map estimate groups)))
    (lambda (place) (concat (map (lambda (estimate-at) (estimate-at place)) each)))))

;;; What all of them share.

;; Pair the prompts up, measure both, and call (tabulate groups metric baseline).
(define (%patching cases corrupted options more-options tabulate)
  (%check-options options (append '(into metric) more-options))
  (let* ((into (%option options 'into 'corrupted))
         (metric (%option options 'metric %logit-gap))
         (groups (%groups (%paired cases corrupted into))))
    (define (measure prompts-of)
      (item (%total groups (lambda (group) (%score group metric (gpt (prompts-of group)))))))
    (noting-conditions
     (call-sharing
      (lambda () (measure %group-prompts))
      (lambda (baseline)
        (annotated (tabulate groups metric baseline)
                   (format "~a ~,4f" into baseline)
                   (format "~a ~,4f" (if (eq? into 'clean) 'corrupted 'clean)
                           (measure %group-others))))))))

;; Each case as (tokens-to-run right wrong tokens-to-take-from).
(define (%paired cases corrupted into)
  (let ((clean (%clean-cases cases))
        (prompts (if (%one-case? cases) (list corrupted) corrupted)))
    (unless (and (list? prompts) (= (length prompts) (length clean)))
      (error (format "patching needs a list of ~a corrupted prompts, one for each case, not"
                     (length clean))
             corrupted))
    (map (lambda (one other)
           (%require-same-length (car one) other)
           (case into
             ((corrupted) `(,other ,@(cdr one) ,(car one)))
             ((clean) `(,@one ,other))
             (else (error "patching goes into 'corrupted or 'clean, not" into))))
         clean (map context-tokens prompts))))

(define (%one-case? cases)
  (and (list? cases) (= (length cases) 3) (not (pair? (cadr cases)))))

(define (%clean-cases cases)
  (encode-cases (if (%one-case? cases) (list cases) cases)))

(define (%require-same-length clean corrupted)
  (define (spelled tokens)
    (format "~a tokens: ~a" (length tokens) (string-join (map token-name tokens) "│")))
  (unless (= (length clean) (length corrupted))
    (error (format "patching needs prompts of equal length~%  clean, ~a~%  corrupted, ~a"
                   (spelled clean) (spelled corrupted)))))

(define (%one-length groups)
  (let ((lengths (map (compose length %group-prompts) groups)))
    (unless (null? (cdr lengths))
      (error "patching by position needs cases of one length; these have" lengths))
    (car lengths)))

;; A point for each layer. The stream that enters one is what left the one before.
(define (%layer-points options)
  (let ((name (%option options 'name #f)))
    (map (lambda (n)
           (cond (name `(,name layer ,n))
                 ((zero? n) '(embed))
                 (else `(block layer ,(- n 1)))))
         (iota (config 'layers)))))

(define (%layer-map title cases options effects)
  (heat-map effects 'title (format title (%option options 'name "the stream into each layer"))
            'columns (caar (%clean-cases cases)) 'row-axis "layer" 'column-axis "position"
            'ranked 5))

(define (%only-at options)
  (let ((position (%option options 'position #f)))
    (if position `(position ,position) '())))

(define (%option options key default)
  (cond ((null? options) default)
        ((eq? (car options) key) (cadr options))
        (else (%option (cddr options) key default))))

(define (%check-options options known)
  (unless (null? options)
    (unless (and (memq (car options) known) (pair? (cdr options)))
      (error (format "the options here are ~a, each with a value; got" known) options))
    (%check-options (cddr options) known)))

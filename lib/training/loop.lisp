;;; Training: show the model some text, measure its surprise, find how each
;;; weight bears on that, and move them all a little. Repeat.

;; One step on a text or a batch of them. It gives the loss before the step,
;; the new weights, and then the optimizer's new memory.
(define (training-step tokens optimizer memory step fraction)
  (let* ((w (all-weights))
         (surprise (batch-mean (mean (surprises tokens))))
         (g (gradient surprise w)))
    (cons (item surprise) (detach (optimizer w g memory step fraction)))))

;; The mean loss over every predicted token of a list of batches.
(define (loss-over batches)
  (let ((scored (map (lambda (texts) (flatten (unbatch (surprises texts)))) batches)))
    (item (mean (concat scored)))))

;; Train on a text file, or on "shakespeare" or "names", and give the loss on
;; its last tenth, which is never trained on. Options go over the recipe's:
;; (train "shakespeare" 'recipe 'quick 'steps 200 'out "mine.image")
;; 'weights 'open trains the open weights; 'resume #t finishes a stopped run.
(define (train corpus . options)
  (let* ((given (%settings options))
         (out (%lookup given 'out))
         (text (read-corpus corpus)))
    (when out (%check-image-destination out (and (%lookup given 'resume) #t)))
    (when (and (pair? ablated) (not (%lookup given 'keep-ablated)))
      (error "train: heads are ablated. Clear them, or give 'keep-ablated #t (--keep-ablated):"
             ablated))
    (apply %finish-run out
           (%or-nothing
            (lambda ()
              (let* ((run (if (%lookup given 'resume)
                              (%stopped-run text given)
                              (%new-run corpus text given)))
                     (parts (split-corpus text (%window run))))
                (%try-step run (first parts))
                (cons run parts)))))))

;; A page that cannot be trained fails here, before anything is changed or saved.
(define (%try-step run corpus)
  (let* ((tokens (with-seed 0 ((%examples run corpus) 0)))
         (w (all-weights))
         (surprise (batch-mean (mean (surprises tokens)))))
    (unless (finite? (item (add surprise (amax (abs (gradient surprise w))))))
      (error "train: the loss or its gradient is NaN before the first step; look at the page"))))

;;; Settings are written as a list of names and values, and kept as pairs.

(define %defaults
  '((recipe . #f) (weights . new) (out . #f) (resume . #f) (keep-ablated . #f)
    (seed . #f) (reports . 5) (characters . "") (lines . #f) (examples . windows)
    ;; The quick recipe gives these, where another recipe does not.
    (layers) (heads) (width) (context) (init) (batch) (steps) (optimizer) (schedule)))

(define (%settings options)
  (cond ((null? options) '())
        ((and (pair? options) (pair? (cdr options)) (assq (car options) %defaults))
         (cons (cons (first options) (second options)) (%settings (cddr options))))
        (else (error (format "train: expected a value after one of ~a, not" (map car %defaults))
                     options))))

(define (%lookup settings name)
  (cdr (or (assq name settings) (assq name %defaults))))

;; A run is all that decides the next step, but for the weights.
(define-record-type %run
  (%make-run settings checksum done memory losses held-out)
  %run?
  (settings %run-settings)
  (checksum %run-checksum)              ; of the corpus
  (done %run-done)                      ; how many steps
  (memory %run-memory)                  ; the optimizer's
  (losses %run-losses)                  ; each step's, newest first
  (held-out %run-held-out))             ; (step . loss) pairs, newest first

(define (%setting run name)
  (%lookup (%run-settings run) name))

(define (%window run)
  (min ctx (%setting run 'context)))

;; The loss at each step of the latest training, as a list.
(define training-losses '())

;; The latest run, if it stopped early, as a list of its fields. Saved images
;; hold this, so the fields must keep their order.
(define %stopped #f)

(define (%new-run corpus text given)
  (let* ((open? (eq? (%lookup given 'weights) 'open))
         (name (or (%lookup given 'recipe) (if open? 'fine-tune 'quick)))
         (recipe (%settings (append (%load-recipe name (not open?)) (%load-recipe 'quick #f))))
         (seed (or (%lookup given 'seed) (%lookup recipe 'seed) (random 1000000000)))
         (run (%make-run `((seed . ,seed) (recipe . ,name) ,@given ,@recipe)
                         (%checksum text) 0 '() '() '())))
    (define (setting name) (%setting run name))
    (define (require name test wanted)
      (unless (test (setting name))
        (error (format "train: ~a must be ~a, not" name wanted) (setting name))))
    (require 'weights (lambda (x) (memq x '(new open))) "'new or 'open")
    (require 'examples (lambda (x) (memq x '(windows lines))) "'windows or 'lines")
    (require 'reports (lambda (n) (and (exact-integer? n) (>= n 0))) "a whole number")
    (for-each (lambda (name)
                (require name (lambda (n) (and (exact-integer? n) (> n 0))) "1 or more"))
              '(steps batch context))
    (for-each (lambda (name) (require name procedure? "a procedure"))
              '(optimizer schedule))
    (when (eq? (setting 'weights) 'open)
      (when (zero? (param-count))
        (error "train: this recipe goes on from a model's weights, so give --model"))
      (for-each (lambda (name)
                  (when (assq name given) (error "train: only new weights take the option" name)))
                '(layers heads width characters lines init)))
    (when (eq? (setting 'weights) 'new)
      (require 'init procedure? "a procedure")
      (new-model! corpus (string-append (setting 'characters) (%alphabet text)) (setting 'lines)
                  (setting 'layers) (setting 'heads) (setting 'width) (setting 'context))
      (with-seed seed ((setting 'init)) (%init-added-weights!)))
    run))

(define (%stopped-run text given)
  (unless %stopped
    (error "train: there is no run to resume; the last one finished, or there was none"))
  (let ((run (apply %make-run %stopped)))
    (unless (equal? (%run-checksum run) (%checksum text))
      (error "train: the stopped run was on another corpus, or this one has changed"))
    (for-each (lambda (option)
                (unless (or (memq (car option) '(out resume keep-ablated))
                            (equal? (format "~a" (cdr option))
                                    (format "~a" (%setting run (car option)))))
                  (error (format "train: a resumed run keeps its ~a, which is" (car option))
                         (%setting run (car option)))))
              given)
    run))

;; A procedure from the number of steps done to the next step's text or batch.
(define (%examples run corpus)
  (let ((window (%window run)) (count (%setting run 'batch)))
    (if (eq? (%setting run 'examples) 'lines)
        (let ((order (permutation (document-count corpus))))
          (lambda (done)
            (document corpus (vector-ref order (modulo done (vector-length order))) window)))
        (lambda (done) (random-windows corpus count window)))))

(define (%batches run corpus most)
  ((if (eq? (%setting run 'examples) 'lines) all-documents all-windows)
   corpus (%window run) most))

;; Take the remaining steps. However that ends, the image is left with the last
;; good weights and what it takes to go on from them.
(define (%finish-run out start seen held-out)
  (let ((steps (%setting start 'steps))
        (reports (%setting start 'reports))
        (seed (%setting start 'seed))
        (optimizer (%setting start 'optimizer))
        (schedule (%setting start 'schedule))
        (now (cons start (all-weights))) ; a run and its weights, always changed together
        (saved-at (current-second)))
    (define (keep!)
      (%keep! (car now) (cdr now) out)
      (set! saved-at (current-second)))
    (define (require-finite surprise good)
      (unless (finite? surprise)
        (set! now good)
        (error (format "train: the loss became ~a. The weights of step ~a are kept; try a lower rate"
                       surprise (%run-done (car good))))))
    (define (take-steps example)
      (let loop ((good now))            ; the latest weights whose loss was a number
        (let* ((run (car now)) (done (%run-done run)) (step (+ done 1)))
          ;; Each step has its own random numbers, so a resumed run draws the same.
          (set-random-state! (list seed 0 (* step 1000000)))
          (if (= done steps)
              (let ((final (and (> reports 0) (loss-over (%batches run held-out #f)))))
                (when final
                  (require-finite final good)
                  (%report (%with-held-out run final)))
                final)
              (let ((result (training-step (example done) optimizer (%run-memory run)
                                           step (schedule done steps)))
                    (before now))
                (require-finite (car result) good)
                (set-all-weights! (cadr result))
                (set! now (cons (%after run result) (all-weights)))
                (cond ((= step steps))
                      ((< (modulo (* step reports) steps) reports) ; evenly spaced
                       (let ((estimate (loss-over (%batches run held-out 4000))))
                         (require-finite estimate before)
                         (set! now (cons (%with-held-out (car now) estimate) (cdr now)))
                         (%report (car now))))
                      (else (progress "training" step steps (format "loss ~,3f" (car result)))))
                (when (and out (> (current-second) (+ saved-at 60))) (keep!))
                (loop before))))))
    (dynamic-wind
      (lambda () #f)
      (lambda () (with-seed seed (take-steps (%examples start seen))))
      (lambda ()
        (keep!)
        (when %stopped
          (display (format "; stopped after step ~a, which is kept; 'resume #t or --resume goes on\n"
                           (%run-done (car now)))
                   (current-error-port)))))))

(define (%after run result)
  (%make-run (%run-settings run) (%run-checksum run) (+ (%run-done run) 1) (cddr result)
             (cons (car result) (%run-losses run)) (%run-held-out run)))

(define (%with-held-out run estimate)
  (%make-run (%run-settings run) (%run-checksum run) (%run-done run) (%run-memory run)
             (%run-losses run) (cons (cons (%run-done run) estimate) (%run-held-out run))))

;; Leave the image as of this run and these weights, and save it if asked to.
(define (%keep! run weights out)
  (set-all-weights! weights)
  (%accept-weights!)
  (set! training-losses (reverse (%run-losses run)))
  (set! %stopped (and (< (%run-done run) (%setting run 'steps))
                      (list (%run-settings run) (%run-checksum run) (%run-done run)
                            (%run-memory run) (%run-losses run) (%run-held-out run))))
  (when (and out (> (%run-done run) 0))
    (when %stopped (%keep-previous-image out))
    (save-image out)))

;; Show the curve so far, and what the model now writes.
(define (%report run)
  (let* ((done (%run-done run))
         (held-out (reverse (%run-held-out run)))
         (recent (take (%run-losses run) (min done 100)))
         (prompt (if bos (list bos) (encode "\n"))))
    (progress "training" done (%setting run 'steps)
              (format "loss ~,3f  held-out ~,3f" (mean recent) (cdr (last held-out)))
              (line-chart "loss"
                          (list "training" (iota done 1) (reverse (%run-losses run)))
                          (list "held-out" (map car held-out) (map cdr held-out)))
              (if (%setting run 'lines)
                  (string-join (list-tabulate 5 (lambda (i) (continuation "" ctx))) "\n")
                  (decode (cdr (generate prompt (min 100 (- ctx 1)))))))))

;;; Ablation: take a part's work away, and see what the model can no longer do.
;;;
;;; A kind of ablation says what goes in the part's place: 'zero, or what the
;;; part gives on other texts, the references. Zero is simplest, but the model
;;; has never seen it, so it can do harm beyond losing the part.

(define-record-type %ablation
  (%make-ablation label prepare)
  %ablation?
  (label %ablation-label)
  ;; Given a point, this gives a replacement for with-replaced.
  (prepare %ablation-prepare))

(define (%as-ablation kind)
  (cond ((%ablation? kind) kind)
        ((eq? kind 'zero) (%make-ablation "zero-ablated" (lambda (point) 0)))
        (else (error (string-append "an ablation is 'zero, (mean-over texts), "
                                    "(mean-by-position texts) or (resampled-from texts), not")
                     kind))))

;; (with-ablation kind point body ...)
;; Evaluate the body with the point ablated, or a list of (layer . head) pairs.
;; Try: (with-ablation 'zero '(neurons layer 0 column (3 7)) (loss "to be"))
(define-syntax with-ablation
  (syntax-rules ()
    ((_ kind point body ...) (%call-with-ablation kind point (lambda () body ...)))))

(define (%call-with-ablation kind where thunk)
  (let ((ablation (%as-ablation kind))
        (point (if (and (pair? where) (pair? (car where))) `(head id ,where) where)))
    (if (null? point)
        (thunk)
        (call-replacing point ((%ablation-prepare ablation) point) thunk
                        (%ablation-label ablation)))))

;; Mean ablation: every row becomes the mean over all tokens of the references.
(define (mean-over references)
  (let* ((texts (%references references))
         (count (sum (map length texts))))
    (define (means point alike)         ; this group's part of each mean
      (%activations point alike
                    (lambda (x) (batch-mean (scale (sum x 0) (/ (length alike) count))))))
    (%make-ablation
     "mean-ablated"
     (lambda (point)
       (let* ((parts (map (lambda (alike) (means point alike)) (%by-length identity texts)))
              (totals (detach (apply map (lambda found (reduce add 0 (map cdr found))) parts)))
              (mean-at (%by-place point (map cons (map car (car parts)) totals))))
         (lambda (x) (mean-at (probe-place))))))))

;; Mean ablation for prompts from one template: each row becomes the mean of the
;; references' rows at its position.
(define (mean-by-position references)
  (%aligned-ablation "mean-ablated by position" (%references references)
                     (lambda (texts size) texts)
                     batch-mean))

;; Resample ablation: the part does what it did on a reference drawn at random.
;; The draws are made here, so every run that uses this value sees the same.
(define (resampled-from references)
  (%aligned-ablation "resampled" (shuffle (%references references))
                     (lambda (texts size)
                       (let ((rounds (+ (quotient size (length texts)) 1)))
                         (take (apply append (make-list rounds texts)) size)))
                     (lambda (x) (if (= (batch-size x) 1) (batch-mean x) x))))

;; An ablation that lines references up with the prompt, row by row. They are
;; run once for each length and size of batch that comes up.
(define (%aligned-ablation label texts choose summary)
  (%make-ablation
   label
   (lambda (point)
     (let ((known (make-hash-table)))
       (lambda (x)
         (let ((key (cons (n-rows x) (batch-size x))))
           (unless (hash-table-contains? known key)
             (let ((chosen (choose (%of-length (car key) texts) (cdr key))))
               (hash-table-set! known key (%by-place point (%activations point chosen summary)))))
           ((hash-table-ref known key) (probe-place))))))))

;; The texts of n tokens, or if there are none, the first n of the longer ones.
(define (%of-length n texts)
  (let ((exact (filter (lambda (text) (= (length text) n)) texts))
        (longer (filter (lambda (text) (> (length text) n)) texts)))
    (cond ((pair? exact) exact)
          ((pair? longer) (map (lambda (text) (take text n)) longer))
          (else (error (format "the model reads ~a tokens, and no reference is that long" n))))))

(define (%references texts)
  (unless (and (list? texts) (pair? texts))
    (error "the references must be a list of texts, not" texts))
  (map context-tokens texts))

;; (place . summary) pairs for a batch of texts, with no probe in force.
(define (%activations point texts summary)
  (call-unprobed
   (lambda ()
     (let ((found (call-capturing (%whole point) (lambda () (gpt (batch texts))) #t)))
       (map cons (map car found) (detach (map (compose summary cdr) found)))))))

;; The point with all its rows and columns, at any step.
(define (%whole point)
  (if (pair? point)
      (let loop ((selectors (cdr point)) (kept (list (car point))))
        (cond ((not (and (pair? selectors) (pair? (cdr selectors)))) (append kept selectors))
              ((memq (car selectors) '(position column step)) (loop (cddr selectors) kept))
              (else (loop (cddr selectors) (append kept (take selectors 2))))))
      point))

;; How the thunk's number changes when each head in turn is ablated, as a
;; layers × heads tensor. A kind of ablation may follow, and then selectors of
;; position, column or step:
;; (head-sweep thunk (mean-over texts) 'position -1)
(define (head-sweep thunk . how)
  (%sweep 'head thunk how
          (lambda (title change)
            (head-map title (lambda (id) (change id `(id ,id)))))))

;; The same for each layer's MLP, as a vector.
(define (mlp-sweep thunk . how)
  (%sweep 'mlp thunk how
          (lambda (title change)
            (let ((numbers (iota (config 'layers))))
              (bar-chart (tensor (%in-turn title (lambda (n) (change n `(layer ,n))) numbers 1))
                         (map (lambda (n) (format "mlp ~a" n)) numbers)
                         'title title 'measure "change")))))

;; Measure the thunk as it is, then let tabulate ask for the change at each place.
;; Every run starts from the same random state.
(define (%sweep name thunk how tabulate)
  (unless (procedure? thunk)
    (error "a sweep needs a procedure of no arguments, like (lambda () (loss text)), not" thunk))
  (when (any (lambda (word) (memq word '(layer head id))) how)
    (error "a sweep goes through every layer and head, so takes no selector of those:" how))
  (let* ((ablation (%as-ablation (if (null? how) 'zero (car how))))
         (label (%ablation-label ablation))
         (selectors (if (null? how) '() (cdr how)))
         (replacement ((%ablation-prepare ablation) name))
         (by-switch? (and (eq? name 'head) (member how '(() (zero)))))
         (start (random-state)))
    (define (measure)
      (set-random-state! start)
      (let ((value (call-lazily thunk)))
        (if (or (number? value) (and (tensor? value) (= (apply * (shape value)) 1)))
            value
            (error "a sweep needs a thunk that gives one number, not" value))))
    (define (measure-without place where)
      (if by-switch?
          (with-ablated (list place) (measure))
          (call-replacing `(,name ,@where ,@selectors) replacement measure label)))
    (noting-conditions
     (call-sharing
      (compose item measure)
      (lambda (baseline)
        (annotated (tabulate (format "change when each ~a is ~a~a" name label
                                     (if (null? selectors) "" (format " at ~s" selectors)))
                             (lambda (place where) (- (measure-without place where) baseline)))
                   (format "baseline ~,4f" baseline)))))))

;; What `lispllm sweep` runs: a head sweep of the loss on a text file, or of the
;; logit difference on a file of cases. A second name is a CSV file to write.
(define (sweep-file path . csv)
  (for-each %check-csv-destination csv)
  (let* ((contents (read-sweep-file path))
         (swept (if (string? contents)
                    (%text-sweep (prompt-tokens contents))
                    (%case-sweep (encode-cases contents)))))
    (for-each (lambda (file) (export swept file)) csv)
    swept))

(define (%text-sweep tokens)
  (annotated (head-sweep (lambda () (loss tokens)))
             (format "the loss on ~a tokens, so a head above 0 was helping" (length tokens))))

(define (%case-sweep cases)
  (let* ((pairs (hash-table-keys (alist->hash-table (map (lambda (c) (list (cdr c))) cases))))
         (shown (map (lambda (pair) (string-join (map token-name pair) " − "))
                     (take pairs (min 8 (length pairs))))))
    (annotated (head-sweep (lambda () (mean-logit-diff cases)))
               (format "the logit difference on ~a cases, so a head below 0 was helping"
                       (length cases))
               (format "compared ~a~a" (string-join shown ", ")
                       (if (> (length pairs) 8) (format " and ~a more" (- (length pairs) 8)) "")))))

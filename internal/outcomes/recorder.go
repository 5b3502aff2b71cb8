// Package outcomes records what happened, mostly in the background: each decision,
// each provider reply and each event. They go to metrics, minute slices, campaigns, people's
// decision history, send records, the decision log and provider feedback.
package outcomes

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pacegate/pacegate/internal/campaigns"
	"github.com/pacegate/pacegate/internal/control"
	"github.com/pacegate/pacegate/internal/decisionlog"
	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/internal/queue"
	"github.com/pacegate/pacegate/internal/sleep"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/limiter"
	"github.com/pacegate/pacegate/profile/people"
	"github.com/pacegate/pacegate/profile/sends"
)

// flushTimeout bounds how long a failing store can delay Flush.
const flushTimeout = 5 * time.Second

// Config is what a Recorder writes to.
type Config struct {
	// Policy returns the policy in force.
	Policy    func() *evaluate.Policy
	Limits    limiter.Store
	People    *people.Directory
	Sends     *sends.Tracker
	Controls  *control.State
	Campaigns *campaigns.Tracker
	// DecisionLog is nil if there is no decision log.
	DecisionLog *decisionlog.Writer
	Registry    prometheus.Registerer
	Log         *slog.Logger
}

// Recorder is safe for concurrent use. Its methods that take a context may wait
// for a store. The others never block.
type Recorder struct {
	config  Config
	metrics *metrics
	slices  sliceCounts

	history         *queue.Queue[*historyEntry]
	historyRetries  *queue.Queue[*historyEntry]
	complaints      *queue.Queue[undatedComplaints]
	sendOutcomes    *queue.Queue[sends.OutcomeReport]
	failures        *queue.Queue[*loggedFailure]
	marks           *queue.Queue[*mark]
	markRetries     *queue.Queue[*mark]
	deliveries      *queue.Queue[*delivery]
	eventsWithoutID *queue.Queue[*eventWithoutID]

	lastStoreError atomic.Pointer[error]
}

// NewRecorder returns a recorder. What it queues is written by Run.
func NewRecorder(config Config) *Recorder {
	metrics := newMetrics(config.Registry, config.Sends)
	history := queue.Options{Capacity: historyCapacity, MaxBatch: historyBatch, Interval: historyInterval, Dropped: metrics.historyDropped}
	historyRetries := history
	historyRetries.MaxBatch = historyRetryBatch
	r := &Recorder{
		config:          config,
		metrics:         metrics,
		history:         queue.New[*historyEntry](history),
		historyRetries:  queue.New[*historyEntry](historyRetries),
		complaints:      queue.New[undatedComplaints](queue.Options{Capacity: complaintCapacity, MaxBatch: complaintCapacity, Dropped: metrics.storeFailures}),
		sendOutcomes:    queue.New[sends.OutcomeReport](queue.Options{Capacity: outcomeCapacity, MaxBatch: outcomeBatch, Delay: outcomeDelay, Dropped: metrics.outcomesDropped}),
		failures:        queue.New[*loggedFailure](queue.Options{Capacity: markCapacity, MaxBatch: markBatch, Dropped: config.DecisionLog.Dropped()}),
		marks:           queue.New[*mark](queue.Options{Capacity: markCapacity, MaxBatch: markBatch, Dropped: metrics.outcomesDropped}),
		markRetries:     queue.New[*mark](queue.Options{Capacity: markCapacity, MaxBatch: markBatch, Interval: markRetryInterval, Dropped: metrics.outcomesDropped}),
		deliveries:      queue.New[*delivery](queue.Options{Capacity: outcomeCapacity, MaxBatch: sends.MaxReactions, Dropped: metrics.learningDropped}),
		eventsWithoutID: queue.New[*eventWithoutID](queue.Options{Capacity: eventCapacity, MaxBatch: eventLookups, Dropped: metrics.eventsUntraced}),
	}
	config.Controls.OnSlowdown(r.EmptyChannel)
	return r
}

// Run writes in the background until ctx ends, and then writes what is still queued.
func (r *Recorder) Run(ctx context.Context) {
	var writers sync.WaitGroup
	writeHistory := r.historyWriter(func() bool { return ctx.Err() == nil })
	writers.Go(func() { r.history.Run(ctx, writeHistory) })
	writers.Go(func() { r.historyRetries.Run(ctx, writeHistory) })
	writers.Go(func() { r.complaints.Run(ctx, r.writeComplaints) })
	writeMarks := r.markWriter(func() bool { return ctx.Err() == nil })
	writers.Go(func() { r.marks.Run(ctx, writeMarks) })
	writers.Go(func() { r.markRetries.Run(ctx, writeMarks) })
	writers.Go(func() { r.sendOutcomes.Run(ctx, r.writeOutcomes) })
	writers.Go(func() { r.deliveries.Run(ctx, r.learnFromDeliveries) })
	writers.Go(func() { r.eventsWithoutID.Run(ctx, r.countEventsWithoutID) })
	writers.Go(func() { r.failures.Run(ctx, r.logFailures) })
	writers.Go(func() { r.runSlices(ctx) })
	writers.Go(func() {
		for sleep.For(ctx, writeBackInterval) {
			r.StoreFailed(r.config.Sends.WriteBack(ctx, timebudget.Decision()))
		}
	})
	writers.Wait()
	r.Flush(context.WithoutCancel(ctx))
}

// Flush writes everything that is waiting. It must not be called during Run.
func (r *Recorder) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	writeHistory := r.historyWriter(func() bool { return false })
	r.history.Flush(ctx, writeHistory)
	r.historyRetries.Flush(ctx, writeHistory)
	r.complaints.Flush(ctx, r.writeComplaints)
	writeMarks := r.markWriter(func() bool { return false })
	r.marks.Flush(ctx, writeMarks)
	r.markRetries.Flush(ctx, writeMarks)
	r.sendOutcomes.Flush(ctx, r.writeOutcomes)
	r.failures.Flush(ctx, r.logFailures)
	r.deliveries.Flush(ctx, r.learnFromDeliveries)
	r.eventsWithoutID.Flush(ctx, r.countEventsWithoutID)
	r.StoreFailed(r.config.Sends.WriteBack(ctx, timebudget.Background(outcomeTimeout)))
	r.writeSlices(ctx, r.config.Limits.Now())
}

// StoreFailed counts a store call that failed. It ignores a nil error, and a
// call that failed only because its caller left.
func (r *Recorder) StoreFailed(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		r.metrics.storeFailures.Inc()
		r.lastStoreError.Store(new(err))
	}
}

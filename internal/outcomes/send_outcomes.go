package outcomes

import (
	"context"
	"slices"
	"time"

	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/sends"
)

const (
	outcomeCapacity = 100_000
	outcomeBatch    = 1000
	outcomeTimeout  = time.Second
	// outcomeDelay lets the outcomes of one message of Envoy's access log be written together.
	outcomeDelay = 5 * time.Millisecond
	// writeBackInterval is how often local sends and deferred outcomes are tried again.
	writeBackInterval = 100 * time.Millisecond
)

// RecordOutcome stores whether the provider took the messages on a receipt. A
// failure frees their ids and gives their caps back.
func (r *Recorder) RecordOutcome(receipt string, outcome profile.Outcome) {
	for report := range readReceipt(receipt, outcome) {
		r.queueOutcome(report)
	}
}

func (r *Recorder) queueOutcome(report sends.OutcomeReport) {
	if r.config.DecisionLog != nil && report.Outcome.IsFailure() {
		r.failures.Add(&loggedFailure{report, r.config.Limits.Now()})
	}
	switch {
	case report.MessageID == "" && !report.Outcome.IsFailure():
		// A message without an id has no send record, and keeps its cap.
	case r.config.Sends.RecordLocalOutcome(&report):
	case report.Local:
		// Another replica has the send, and may not have written it to Redis yet.
		r.deferOutcomes(report)
	default:
		r.sendOutcomes.Add(report)
	}
}

// Withdraw undoes the records on a receipt whose request was refused after all.
// Otherwise its retry would be taken for a duplicate. It waits for the store as
// long as the budget allows, and then leaves the rest to the background.
func (r *Recorder) Withdraw(ctx context.Context, budget timebudget.Budget, receipt string) {
	reports := slices.DeleteFunc(slices.Collect(readReceipt(receipt, profile.Failed)), func(report sends.OutcomeReport) bool {
		return r.config.Sends.RecordLocalOutcome(&report)
	})
	r.storeOutcomes(ctx, budget, reports)
}

func (r *Recorder) writeOutcomes(ctx context.Context, reports []sends.OutcomeReport) {
	r.storeOutcomes(ctx, timebudget.Background(outcomeTimeout), reports)
}

// storeOutcomes defers the reports that fail, so that one dead shard does not
// delay the outcomes of the others.
func (r *Recorder) storeOutcomes(ctx context.Context, budget timebudget.Budget, reports []sends.OutcomeReport) {
	failures := r.config.Sends.RecordOutcomes(ctx, budget, reports)
	r.StoreFailed(failures.First())
	for i, err := range failures {
		if err != nil {
			r.deferOutcomes(reports[i])
		}
	}
}

func (r *Recorder) deferOutcomes(reports ...sends.OutcomeReport) {
	r.metrics.outcomesDropped.Add(float64(r.config.Sends.Defer(reports)))
}

package decide

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/outcomes"
	"github.com/pacegate/pacegate/internal/redisconn"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/sends"
	"github.com/pacegate/pacegate/profile/store"
)

var (
	contended = decision.Decision{Reason: decision.InFlight, Sentence: "Another message to the same people is being decided."}
	abandoned = decision.Decision{Reason: decision.Outage, Sentence: "The caller left before the answer."}
)

// recording is the result of the step that records the sends.
type recording struct {
	messages []*message
	// attempt and receipt identify the records. They are empty if there are none.
	attempt profile.Attempt
	receipt string
}

// record writes the message ids and caps of a request that has paid. If a
// message is refused after all, record undoes its writes and gives the tokens back.
func (p *Pipeline) record(ctx context.Context, policy *activePolicy, paid payment) recording {
	if !paid.taken.Allowed {
		return recording{messages: paid.messages}
	}
	out := recording{messages: slices.Clone(paid.messages)}
	budget, attempt := paid.budget, profile.NewAttempt()
	for i := 0; i < len(out.messages) && allAllowed(out.messages); i++ {
		m := out.messages[i]
		if len(m.recipients) > 0 && m.Send.LeavesRecord() {
			var local bool
			m, local, budget = p.recordMessage(ctx, budget, policy, m, attempt)
			out.attempt = attempt
			out.receipt += outcomes.ReceiptLine(attempt, m.Message.ID, m.recipients, local)
		}
		if ctx.Err() != nil {
			m = m.merged(abandoned)
		}
		out.messages[i] = m
	}
	if !allAllowed(out.messages) {
		p.Outcomes.Withdraw(ctx, budget, out.receipt)
		p.giveBack(ctx, budget, paid.taken)
	}
	return out
}

// recordMessage writes a record for each recipient who is unchanged since the
// lookup. The others are checked again and, if they still may get the message,
// written again. local is true if any record is on this replica only.
func (p *Pipeline) recordMessage(ctx context.Context, budget timebudget.Budget, policy *activePolicy, m *message, attempt profile.Attempt) (_ *message, local bool, _ timebudget.Budget) {
	pending := positions(len(m.recipients))
	for {
		recipients := make([]sends.Recipient, len(pending))
		for n, i := range pending {
			recipients[n] = sends.Recipient{Lookup: m.recipients[i], Details: m.sharedDetails(policy).AddTo(m.Details[i])}
		}
		result, err := p.sends.Record(ctx, budget, &m.Send, attempt, recipients)
		failure := cmp.Or(err, result.Failure)
		budget = budget.After(errors.Is(failure, redisconn.ErrTimeout))
		local = local || result.Local
		if result.Local || failure != nil {
			m = m.merged(decision.Decision{Degraded: true})
			m.unrecorded += result.Lost
		}
		if err != nil {
			return m.merged(p.outage(err).WaivedIf(m.Identified.Line.Shadow)), local, budget
		}
		if result.Failure != nil {
			m = m.merged(m.Identified.Line.OnOutage(p.outage(result.Failure)))
		}
		if len(result.Changed) == 0 {
			return m, local, budget
		}

		pending = store.Pick(pending, result.Changed)
		var checked *message
		checked, budget = p.recheck(ctx, budget, policy, m, pending)
		if checked.Reason == decision.Cap && len(pending) < len(m.recipients) {
			// Two batches may each have recorded some of the same people. Both will
			// withdraw, so the cap is not really used and a retry can succeed soon.
			return m.merged(contended), local, budget
		}
		if !checked.Allowed() {
			return checked, local, budget
		}
		m = checked
	}
}

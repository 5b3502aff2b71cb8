package decide

import (
	"context"
	"time"

	"github.com/pacegate/pacegate/internal/decide/hold"
	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/internal/rules"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/limiter"
)

// payment is the result of the step that takes tokens.
type payment struct {
	progress
	// taken.Allowed is true if the tokens were taken.
	taken hold.Result
	plain plainReadings
}

// plainReadings are the limiter's readings for a request's plain rules.
type plainReadings struct {
	// available is false if the request was refused before its plain rules were read.
	available bool
	readings  []limiter.Reading
}

// takeTokens pays for all messages and plain rules of a request, or for none.
// If tokens are short and mayHold is true, it releases the lock and waits for them.
func (p *Pipeline) takeTokens(ctx context.Context, in progress, plain *rules.Matches, mayHold bool, lock *recipientLock) payment {
	if !allAllowed(in.messages) {
		return payment{progress: in}
	}
	messages := copies(in.messages)
	taken, err := p.holds.Take(ctx, in.budget, allCharges(messages, plain.Charges), rankOf(messages))
	budget := in.budget.After(taken.TimedOut)
	if p.logs {
		noteTake(ctx, messages, taken.At, mayHold)
	}
	if err == nil && !taken.Allowed && mayHold && plain.AllowWaiting(taken.Readings[len(taken.Readings)-len(plain.Charges):]) {
		lock.release()
		messages, taken, err = p.wait(ctx, messages, plain.Charges, taken)
	}
	if err != nil {
		outage := p.outage(err)
		for i, m := range messages {
			messages[i] = m.merged(outage.WaivedIf(m.Identified.Line.Shadow && len(plain.Charges) == 0))
		}
		return payment{progress: progress{messages, budget}}
	}
	if taken.Source == hold.Withdrawn {
		return payment{progress: progress{messages, budget}}
	}

	messages, readings := withReadings(messages, taken.Verdict)
	for _, m := range messages {
		m.Decision = p.moveToOffPeak(m, p.exhaustion.Extend)
	}
	// The hold queue refuses without the store, and then knows only the limit that it blames.
	read := plainReadings{available: taken.Source == hold.FromStore || allAllowed(messages), readings: readings}
	if taken.Allowed && taken.Held {
		return payment{p.recheckAfterWait(ctx, messages), taken, read}
	}
	return payment{progress{messages, budget}, taken, read}
}

// noteTake keeps, for the decision log, when the messages first asked for tokens and whether they could have waited.
func noteTake(ctx context.Context, messages []*message, at time.Time, mayHold bool) {
	cannotHold := !mayHold || maxWait(ctx, messages) <= 0
	for _, m := range messages {
		m.cannotHold = cannotHold && m.Identified.Line.MaxWait > 0
		if !at.IsZero() {
			m.triedMicros = at.UnixMicro()
		}
	}
}

// allCharges lists the messages' charges in order, and then the plain rules'.
func allCharges(messages []*message, plain []limiter.Charge) (charges []limiter.Charge) {
	if len(messages) == 1 && len(plain) == 0 {
		return messages[0].Charges
	}
	for i := range messages {
		charges = append(charges, messages[i].Charges...)
	}
	return append(charges, plain...)
}

// withReadings gives each message its part of the verdict on allCharges, in
// place. It also returns the remaining readings, which are the plain rules'.
func withReadings(messages []*message, verdict limiter.Verdict) ([]*message, []limiter.Reading) {
	readings, degraded := verdict.Readings, verdict.Degraded()
	for _, m := range messages {
		tokens := evaluate.Tokens(m.Identified.Line, m.Charges, readings[:len(m.Charges)])
		tokens.Degraded = degraded
		m.Decision = m.Merge(tokens.Decision)
		m.status, m.tightest = tokens.Status, tokens.Tightest
		readings = readings[len(m.Charges):]
	}
	return messages, readings
}

// giveBack returns the tokens of a request that was refused after paying. Once
// the budget is spent, the caller does not wait for that.
func (p *Pipeline) giveBack(ctx context.Context, budget timebudget.Budget, taken hold.Result) {
	refunds := limiter.Reverse(taken.Charges, taken.Verdict)
	if len(refunds) == 0 {
		return
	}
	give := func() {
		_, err := p.limits.Take(context.WithoutCancel(ctx), timebudget.Decision(), refunds)
		p.Outcomes.StoreFailed(err)
	}
	if budget.IsSpent() {
		go give()
	} else {
		give()
	}
}

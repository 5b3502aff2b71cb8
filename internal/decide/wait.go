package decide

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/internal/decide/hold"
	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/limiter"
)

// A hold leaves 60% of the caller's time, within these bounds, for paying,
// checking the recipients again and recording. Envoy's default timeout of 20 ms
// therefore allows no hold.
const minMargin, maxMargin = 20 * time.Millisecond, 250 * time.Millisecond

// kindsByRank lists the kinds in the order in which they leave the hold queue.
var kindsByRank = [hold.Ranks]descriptors.KindName{descriptors.Service, descriptors.Activity, descriptors.Marketing}

// rankOf returns the rank and the campaign of a request, which are those of its first least urgent message.
func rankOf(messages []*message) (flow hold.Flow) {
	for i := range messages {
		if own := FlowOf(messages[i].Identified.Line, messages[i].campaign); i == 0 || own.Rank > flow.Rank {
			flow = own
		}
	}
	return flow
}

// FlowOf returns the flow in which a campaign's messages on a line wait.
func FlowOf(line *evaluate.Line, campaign string) hold.Flow {
	rank := hold.Rank(slices.Index(kindsByRank[:], line.Kind.Name))
	return hold.Flow{Rank: rank, Campaign: limiter.Campaign{Line: line.Name, Name: campaign}}
}

func newHoldQueue(store limiter.Store, registry prometheus.Registerer) *hold.Queue {
	holds := hold.NewQueue(store)
	for rank, kind := range kindsByRank {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
			Name: "pacegate_holding", Help: "Calls that are waiting for tokens.", ConstLabels: prometheus.Labels{"kind": string(kind)},
		}, func() float64 { return float64(holds.Waiting(hold.Rank(rank))) })
	}
	return holds
}

// ReleaseHolds answers `later` to all held messages, and holds no more.
func (p *Pipeline) ReleaseHolds() { p.holds.Close() }

// maxWait returns how long a request may be held: no longer than any of its
// lines allows, and not too close to the caller's deadline.
func maxWait(ctx context.Context, messages []*message) time.Duration {
	longest := messages[0].Identified.Line.MaxWait
	for i := range messages {
		longest = min(longest, messages[i].Identified.Line.MaxWait)
	}
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		return min(longest, left-min(max(left*6/10, minMargin), maxMargin))
	}
	return longest
}

// wait holds a request that lacked tokens. It returns the messages with the
// charges that the final result is about, since the policy may have changed.
func (p *Pipeline) wait(ctx context.Context, messages []*message, plain []limiter.Charge, refused hold.Result) ([]*message, hold.Result, error) {
	ticket := hold.Ticket{Flow: rankOf(messages), MaxWait: maxWait(ctx, messages)}
	if ticket.MaxWait <= 0 {
		return messages, refused, nil
	}
	// Until Wait returns, only the queue's goroutine uses waiting.
	waiting := copies(messages)
	ticket.Charges = func() ([]limiter.Charge, bool) {
		for i := range waiting {
			waiting[i] = p.reprice(waiting[i])
		}
		return allCharges(waiting, plain), allAllowed(waiting)
	}
	start := time.Now()
	result, err := p.holds.Wait(ctx, refused, ticket)
	if result.Held {
		for i := range waiting {
			waiting[i].held, waiting[i].heldFor = true, time.Since(start)
		}
	}
	return waiting, result, err
}

// reprice charges a held message by the current policy and channel speed. It
// refuses the message if its line or campaign is now paused, or the line has changed too much.
func (p *Pipeline) reprice(m *message) *message {
	before := m.Identified.Line
	line := p.policy.Load().Lines[before.Name]
	if line == nil || line.Kind.Name != before.Kind.Name || line.Shadow != before.Shadow || line.Meters.Group() != before.Meters.Group() {
		return m.merged(decision.Decision{Reason: decision.Rate, Sentence: "The line was changed while the message waited."})
	}
	m = new(*m)
	if line != before {
		m.identifiedMessage = new(*m.identifiedMessage)
		m.Identified.Line = line
	}
	m.Result = m.ChargedTo(line, p.Conditions(line))
	return m
}

// recheckAfterWait checks the recipients of held messages again, because they
// may have opted out or had another message meanwhile. A caller that could be
// held has time to wait for Redis again, so the budget starts afresh.
func (p *Pipeline) recheckAfterWait(ctx context.Context, messages []*message) progress {
	out := progress{slices.Clone(messages), timebudget.Decision()}
	for i, m := range messages {
		if count := len(m.Message.Recipients); count > 0 {
			out.messages[i], out.budget = p.recheck(ctx, out.budget, p.policy.Load(), m, positions(count))
		}
	}
	return out
}

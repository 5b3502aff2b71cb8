package decide

import (
	"context"
	"slices"

	"github.com/pacegate/pacegate/internal/evaluate"
)

// claimProbes refuses each message that was allowed only as a probe of a spent quota, unless this
// replica gets the probe for it.
func (p *Pipeline) claimProbes(ctx context.Context, in progress) progress {
	if !slices.ContainsFunc(in.messages, func(m *message) bool { return m.NeedsProbe }) || !allAllowed(in.messages) {
		return in
	}
	out := progress{slices.Clone(in.messages), in.budget}
	for i, m := range in.messages {
		if line := m.Identified.Line; m.NeedsProbe && !p.claimProbe(ctx, in, line) {
			out.messages[i] = m.merged(evaluate.QuotaRefusal(line, p.Conditions(line)))
		}
	}
	return out
}

func (p *Pipeline) claimProbe(ctx context.Context, in progress, line *evaluate.Line) bool {
	if in.budget.IsSpent() {
		return false
	}
	claimed, err := p.controls.ClaimProbe(ctx, line.Channel.Name)
	p.Outcomes.StoreFailed(err)
	return claimed
}

package decide

import (
	"context"

	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/limiter"
	"github.com/pacegate/pacegate/profile"
)

// Quote answers ext_authz. It runs the pipeline's first three steps, and spends nothing. It reports only a refusal,
// because an allowed message goes on to Admit.
func (p *Pipeline) Quote(ctx context.Context, asked decision.Message) decision.Quote {
	policy := p.policy.Load()
	budget, overload := p.enter(func() bool { return policy.inShadow(asked.Line) })
	defer p.leave()
	identified := []identifiedMessage{{Identified: evaluate.Identified{Refusal: overload}}}
	if overload.Allowed() {
		identified[0].Identified = evaluate.Identify(policy.Policy, asked)
	}
	m := &identified[0].Identified
	sealed := sealsLookup(m) && p.people.CanSeal()
	found := p.lookUpOne(ctx, budget, policy, m, !sealed)
	if sealed && len(found.People) > 0 {
		// As with a cached profile, it is the ratelimit call that refuses for an id, a cap or a dead address.
		found.People[0].History = profile.History{}
	}
	messages := p.evaluate(policy, identified, []lookup{found})

	quote := decision.Quote{Decision: messages[0].Decision, Slice: limiter.SliceName(p.limits.Now())}
	if quote.Allowed() {
		quote.ProviderKey = m.Message.ProviderKey()
		if sealed {
			quote.Lookup = p.people.Seal(found.recipients[0].Resolution)
		}
	} else {
		p.trackCampaigns(identified)
		p.report(policy, messages, &decision.Answer{Decision: quote.Decision})
	}
	return quote
}

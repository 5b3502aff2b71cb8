package decide

import (
	"context"
	"time"

	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/internal/timebudget"
)

// previewTimeout is how long a preview waits for each store call.
const previewTimeout = 2 * time.Second

// Preview is how a request would be decided now.
type Preview struct {
	decision.Decision
	// Messages has each message's evaluation, by the index of its descriptor.
	Messages map[int]evaluate.Result
}

// Preview runs the steps of Admit up to the tokens, which it only looks at. It
// spends, records and counts nothing, and does not consider waiting.
func (p *Pipeline) Preview(ctx context.Context, request *decision.Request) Preview {
	policy := p.policy.Load()
	return p.preview(ctx, policy, request, identify(policy, request))
}

// PreviewMessage is Preview for a request with one message.
func (p *Pipeline) PreviewMessage(ctx context.Context, asked decision.Message) decision.Decision {
	policy := p.policy.Load()
	request := &decision.Request{Descriptors: make([]decision.Descriptor, 1)}
	return p.preview(ctx, policy, request, []identifiedMessage{{Identified: evaluate.Identify(policy.Policy, asked)}}).Decision
}

func (p *Pipeline) preview(ctx context.Context, policy *activePolicy, request *decision.Request, identified []identifiedMessage) Preview {
	plain := policy.rules.Match(request)
	lookups, _ := p.lookUp(ctx, timebudget.Background(previewTimeout), policy, identified)
	messages := p.evaluate(policy, identified, lookups)

	preview := Preview{Messages: map[int]evaluate.Result{}}
	for _, m := range messages {
		preview.Messages[m.index] = m.Result
	}
	var read plainReadings
	if charges := allCharges(messages, plain.Charges); allAllowed(messages) && len(charges) > 0 {
		// While the store is unavailable, the preview says nothing about tokens.
		if verdict, err := p.limits.Preview(ctx, charges); err == nil {
			read.available = true
			messages, read.readings = withReadings(messages, verdict)
			for _, m := range messages {
				m.Decision = p.moveToOffPeak(m, p.exhaustion.peek)
			}
		}
	}
	preview.Decision = answerOf(request, messages, &plain, read).Decision
	return preview
}

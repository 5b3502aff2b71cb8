package decide

import (
	"time"

	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/internal/outcomes"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/sends"
)

// message is one message of a request, with what the steps so far have found. A step changes only its own copies.
type message struct {
	*identifiedMessage
	// recipients has their stored state, if it was read for this message.
	recipients []sends.Lookup
	// people are those whom the message was evaluated for.
	people []profile.Person
	evaluate.Result

	// status and tightest describe the limit that had the fewest tokens to spare.
	status           decision.Status
	tightest         profile.Limit
	held, cannotHold bool
	heldFor          time.Duration
	// triedMicros is when the message was evaluated or, with a decision log, first asked for tokens.
	triedMicros int64
	// unrecorded counts the recipients for whom no send record could be kept.
	unrecorded int
}

// merged returns a copy of the message with another decision merged into its own.
func (m *message) merged(other decision.Decision) *message {
	out := new(*m)
	out.Decision = m.Merge(other)
	return out
}

// copies returns messages that a step may change.
func copies(messages []*message) []*message {
	out := make([]*message, len(messages))
	for i, m := range messages {
		out[i] = new(*m)
	}
	return out
}

func (m *message) sharedDetails(policy *activePolicy) outcomes.SharedDetails {
	shared := outcomes.SharedDetails{Policy: policy.Version, Limit: m.tightest, Held: m.held, Degraded: m.Degraded, Campaign: m.campaign}
	// In a batch, any other reason may be about only some of the recipients.
	if !m.Message.Batch || m.Waived == decision.Rate || m.Waived == decision.Quota {
		shared.Waived = m.Waived
	}
	return shared
}

// progress is a request's messages after a step, and the time budget that is
// left for the next step.
type progress struct {
	messages []*message
	budget   timebudget.Budget
}

func allAllowed(messages []*message) bool {
	for _, m := range messages {
		if !m.Allowed() {
			return false
		}
	}
	return true
}

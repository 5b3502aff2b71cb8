package decide

import (
	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/outcomes"
	"github.com/pacegate/pacegate/internal/rules"
)

// answerOf combines the decisions on a request's messages and plain rules.
func answerOf(request *decision.Request, messages []*message, plain *rules.Matches, read plainReadings) decision.Answer {
	var answer decision.Answer
	if read.available {
		answer = plain.Answer(read.readings)
	} else {
		answer.Statuses = make([]decision.Status, len(request.Descriptors))
	}
	for _, m := range messages {
		answer.Decision = answer.Merge(m.Decision)
		answer.Statuses[m.index] = m.status
		answer.Statuses[m.index].Over = !m.Allowed()
	}
	return answer
}

// admissionOf describes a request that was allowed.
func (p *Pipeline) admissionOf(recorded recording) decision.Admission {
	first := recorded.messages[0]
	admission := decision.Admission{Attempt: recorded.attempt, Receipt: recorded.receipt, Campaign: first.campaign}
	if first.Message.Lookup == "" {
		admission.ProviderKey = first.Message.ProviderKey()
	}
	for _, m := range recorded.messages {
		if m.Identified.Line.DatesReplies {
			admission.AdmittedMillis = p.limits.Now().UnixMilli()
		}
	}
	return admission
}

// report hands one event for each message to the background writers.
func (p *Pipeline) report(policy *activePolicy, messages []*message, answer *decision.Answer) {
	for _, m := range messages {
		p.Outcomes.Decided(&outcomes.Decided{
			Line: m.Identified.Line, Message: &m.Message, Recipients: m.Recipients, Result: &m.Result, Answer: *answer,
			Shared: m.sharedDetails(policy), HeldFor: m.heldFor, UnrecordedSends: m.unrecorded,
			People: m.people, TriedMicros: m.triedMicros, CannotHold: m.cannotHold,
		})
	}
}

// reportPlain counts a request's plain descriptors in the rules' metrics.
func (p *Pipeline) reportPlain(plain *rules.Matches, read plainReadings, allowed bool) {
	p.ruleMetrics.CountMisses(plain)
	if read.available {
		p.ruleMetrics.CountHits(plain, read.readings, allowed)
	}
}

package decide

import (
	"context"
	"slices"

	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/limiter"
)

// Admit decides a request. If it is allowed, its tokens are taken and its
// messages are recorded. That happens for all of its descriptors or for none.
func (p *Pipeline) Admit(ctx context.Context, request *decision.Request) decision.Answer {
	policy := p.policy.Load()
	budget, overload := p.enter(func() bool { return allInShadow(policy, request) })
	defer p.leave()
	refusal := request.CheckSize().Merge(overload)
	if !refusal.Allowed() {
		p.Outcomes.RefusedWithoutLine(refusal)
		return decision.Answer{Decision: refusal, Statuses: slices.Repeat([]decision.Status{{Over: true}}, len(request.Descriptors))}
	}
	for i := range request.Descriptors {
		if request.IsMessage(i, policy.Domain) {
			return p.admitMessages(ctx, budget, policy, request)
		}
	}
	return p.admitPlain(ctx, policy, request)
}

// admitMessages is the whole life of a message. Each step returns new values
// and leaves its input unchanged. After a refusal the steps that spend do
// nothing, so a refused message is answered and reported like any other.
//
// People and buckets live in different Redis slots, so taking tokens and
// recording the send are separate steps. In this order, a crash between them
// wastes tokens and loses no message.
func (p *Pipeline) admitMessages(ctx context.Context, budget timebudget.Budget, policy *activePolicy, request *decision.Request) decision.Answer {
	// Identify: check each message and find its line. Match the other descriptors to plain rules.
	identified := identify(policy, request)
	p.trackCampaigns(identified)
	plain := policy.rules.Match(request)

	// Look up: read the recipients' profiles, caps and send records.
	lookups, budget := p.lookUp(ctx, budget, policy, identified)

	// Evaluate: price each message, or refuse it. On a channel whose quota is spent, only a rare probe goes on.
	evaluated := p.claimProbes(ctx, progress{p.evaluate(policy, identified, lookups), budget})

	// Take tokens, or wait for them. Messages to one person do this one at a time.
	locked, lock := p.lockRecipient(ctx, policy, evaluated)
	defer lock.release()
	paid := p.takeTokens(ctx, locked, &plain, request.Hold, &lock)

	// Record: write the message ids and caps. If that fails, give the tokens back.
	recorded := p.record(ctx, policy, paid)

	// Report: hand the decision to the background writers.
	answer := answerOf(request, recorded.messages, &plain, paid.plain)
	if answer.Allowed() {
		answer.Admission = p.admissionOf(recorded)
	}
	p.report(policy, recorded.messages, &answer)
	p.reportPlain(&plain, paid.plain, answer.Allowed())
	return answer
}

// admitPlain decides a request that has no message. It only takes tokens.
func (p *Pipeline) admitPlain(ctx context.Context, policy *activePolicy, request *decision.Request) decision.Answer {
	plain := policy.rules.Match(request)
	verdict := limiter.Verdict{Allowed: true}
	var err error
	if len(plain.Charges) > 0 {
		verdict, err = p.limits.Take(ctx, timebudget.Decision(), plain.Charges)
	}
	read := plainReadings{available: err == nil, readings: verdict.Readings}
	p.reportPlain(&plain, read, verdict.Allowed)

	answer := answerOf(request, nil, &plain, read)
	answer.Plain = true
	answer.Degraded = verdict.Degraded()
	if err != nil {
		answer.Decision = p.outage(err)
	}
	return answer
}

package decide

import (
	"context"
	"errors"

	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/internal/redisconn"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/sends"
)

// lookup is the result of reading a message's recipients.
type lookup struct {
	evaluate.Found
	// recipients has the stored state that the record step compares with. It is
	// empty for a cached lookup.
	recipients []sends.Lookup
	timedOut   bool
}

// lookUp reads the recipients of each message, and returns the budget that is left.
func (p *Pipeline) lookUp(ctx context.Context, budget timebudget.Budget, policy *activePolicy, messages []identifiedMessage) ([]lookup, timebudget.Budget) {
	lookups := make([]lookup, len(messages))
	for i := range messages {
		m := &messages[i].Identified
		if lookups[i] = p.lookUpSealed(ctx, policy, m); lookups[i].recipients != nil {
			continue
		}
		// A service message that is checked against no history only needs to know of a block,
		// for which the cache is recent enough.
		cached := m.Refusal.Allowed() && m.Line.IsService() && !m.Send.ReadsHistory()
		lookups[i] = p.lookUpOne(ctx, budget, policy, m, cached)
		budget = budget.After(lookups[i].timedOut)
	}
	return lookups, budget
}

// lookUpOne reads one message's recipients. A batch never uses the cache, so
// that its refusal lists everyone who must be removed.
func (p *Pipeline) lookUpOne(ctx context.Context, budget timebudget.Budget, policy *activePolicy, m *evaluate.Identified, cached bool) lookup {
	switch {
	case !m.Refusal.Allowed() || len(m.Recipients) == 0:
		return lookup{}
	case !cached || m.Message.Batch:
		return p.readFresh(ctx, budget, policy, m)
	}
	person, err := p.people.FindRecipient(ctx, budget, m.Recipients[0])
	return p.completeLookup(ctx, policy, m, []profile.Person{person}, err)
}

// sealsLookup reports whether ext_authz reads the recipient for both of the request's calls. It does so for a message
// that leaves a record, because the record step notices if the person's own record has changed in between. A change to an
// address, or lost consent, is seen once the sealed lookup expires. A line that goes on in an outage uses the cache
// instead, which it needs then.
func sealsLookup(m *evaluate.Identified) bool {
	return m.Refusal.Allowed() && len(m.Recipients) == 1 && !m.Message.Batch && m.Send.LeavesRecord() && !m.Send.Local
}

// lookUpSealed uses what ext_authz read. The result has no recipients if that is not possible.
func (p *Pipeline) lookUpSealed(ctx context.Context, policy *activePolicy, m *evaluate.Identified) (result lookup) {
	if m.Message.Lookup == "" || !sealsLookup(m) {
		return result
	}
	if recipients := p.sends.LookSealed(m.Message.Lookup, &m.Send, m.Recipients[0]); recipients != nil {
		result = p.completeLookup(ctx, policy, m, personsOf(recipients), nil)
		result.recipients = recipients
	}
	return result
}

// readFresh reads people from the store, with their caps and send records.
func (p *Pipeline) readFresh(ctx context.Context, budget timebudget.Budget, policy *activePolicy, m *evaluate.Identified) lookup {
	recipients, err := p.sends.Look(ctx, budget, &m.Send, m.Recipients)
	result := p.completeLookup(ctx, policy, m, personsOf(recipients), err)
	result.recipients = recipients
	return result
}

// completeLookup applies the kind's `on_outage` to a store error, and adds what
// the profile service knows. After an error, found is what this replica last knew.
func (p *Pipeline) completeLookup(ctx context.Context, policy *activePolicy, m *evaluate.Identified, found []profile.Person, storeErr error) lookup {
	result := lookup{timedOut: errors.Is(storeErr, redisconn.ErrTimeout)}
	if storeErr != nil {
		result.Refusal = p.outage(storeErr)
		if ctx.Err() == nil {
			result.Refusal = m.Line.OnOutage(result.Refusal)
		}
		result.Refusal.Degraded = true
		if !result.Refusal.Allowed() {
			return result
		}
	}
	var err error
	if result.People, err = policy.withProfileService(ctx, found); err != nil {
		result.Refusal = result.Refusal.Merge(m.Line.OnOutage(p.outage(err)))
	}
	return result
}

// ReadPeople reads people as a decision on the send would see them, for a dry
// run. Unlike a decision, it never falls back on what this replica last knew.
func (p *Pipeline) ReadPeople(ctx context.Context, budget timebudget.Budget, send profile.Send, named []profile.Recipient) ([]profile.Person, error) {
	recipients, err := p.sends.Look(ctx, budget, &send, named)
	if err != nil {
		return nil, err
	}
	return p.policy.Load().withProfileService(ctx, personsOf(recipients))
}

func personsOf(recipients []sends.Lookup) []profile.Person {
	persons := make([]profile.Person, len(recipients))
	for i := range recipients {
		persons[i] = recipients[i].Person
	}
	return persons
}

package decide

import (
	"context"
	"slices"

	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile/store"
)

// evaluate prices each message or refuses it. The rules are in package evaluate.
func (p *Pipeline) evaluate(policy *activePolicy, identified []identifiedMessage, lookups []lookup) []*message {
	messages := make([]*message, len(identified))
	earlier := evaluate.EarlierMessages{}
	for i := range identified {
		m := &identified[i]
		found, conditions := lookups[i].Found, p.Conditions(m.Line)
		if len(identified) > 1 {
			found = earlier.Count(&m.Identified, found, conditions.Now)
		}
		result := evaluate.Message(policy.Policy, &m.Identified, found, conditions)
		messages[i] = &message{identifiedMessage: m, recipients: lookups[i].recipients, people: lookups[i].People, Result: result, triedMicros: conditions.Now.UnixMicro()}
	}
	return messages
}

// Conditions returns the time, and the state of the line now. The line may be nil.
func (p *Pipeline) Conditions(line *evaluate.Line) evaluate.Conditions {
	conditions := evaluate.Conditions{Now: p.limits.Now(), Speed: 1}
	if line == nil {
		return conditions
	}
	conditions.Paused = p.controls.Paused(line.Name)
	conditions.PausedCampaigns = p.Campaigns.Refusals(line.Name)
	if line.Channel != nil {
		account := p.controls.Account(line.Channel.Name)
		conditions.Speed = p.controls.Share(line.Channel.Name)
		conditions.QuotaWait = max(0, account.QuotaUntil.Sub(conditions.Now))
		conditions.ProbeDue = conditions.QuotaWait > 0 && p.controls.ProbeDue(line.Channel.Name)
		conditions.Distrusted = account.Distrusted
	}
	return conditions
}

// recheck reads some recipients of an allowed message again, given by their
// positions, and refuses the message if one of them must no longer get it. The
// message keeps its price. recheck also returns the budget that is left.
func (p *Pipeline) recheck(ctx context.Context, budget timebudget.Budget, policy *activePolicy, m *message, positions []int) (*message, timebudget.Budget) {
	some := m.Identified
	some.Recipients = store.Pick(some.Recipients, positions)
	again := p.readFresh(ctx, budget, policy, &some)
	details, refusal := evaluate.Recipients(policy.Policy, &some, again.Found, p.Conditions(m.Identified.Line))

	m = m.merged(refusal)
	m.Details, m.recipients = slices.Clone(m.Details), slices.Clone(m.recipients)
	m.people = slices.Clone(m.people)
	for n := range details {
		m.Details[positions[n]] = details[n]
		m.people[positions[n]] = again.People[n]
		// A message that was looked up in the cache has no stored state.
		if len(m.recipients) > 0 {
			m.recipients[positions[n]] = again.recipients[n]
		}
	}
	return m, budget.After(again.timedOut)
}

// positions returns 0 to n-1.
func positions(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

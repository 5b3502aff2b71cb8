package outcomes

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pacegate/pacegate/internal/control"
	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/internal/history"
	"github.com/pacegate/pacegate/internal/provider"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/limiter"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/sends"
)

// ProviderReply is a provider's answer to an admitted request, from Envoy's access log.
type ProviderReply struct {
	provider.Reply
	Line string
	Pool profile.Pool
	// Campaign is the name that the request was counted under.
	Campaign string
	// Receipt is empty if the request left no send record.
	Receipt string
	// Recipients is empty if the access log does not name them.
	Recipients []string
	// Age is about how long ago the request was sent to the provider. It leaves out the access log's own delay.
	Age time.Duration
	// Admitted is exactly when the request was allowed, on the store's clock, if HasAdmitted is true.
	Admitted    time.Time
	HasAdmitted bool
	// RetryAfter is what remains of the provider's Retry-After.
	RetryAfter time.Duration
}

// storedOutcomes has the number that a send record keeps for each of the classifier's outcomes.
var storedOutcomes = map[provider.Outcome]profile.Outcome{
	provider.Delivered:          profile.Delivered,
	provider.Unknown:            profile.Inconclusive,
	provider.Failed:             profile.Failed,
	provider.Rejected:           profile.Rejected,
	provider.Throttled:          profile.Throttled,
	provider.RecipientThrottled: profile.RecipientThrottled,
	provider.Quota:              profile.QuotaSpent,
	provider.Unauthorized:       profile.Unauthorized,
	provider.DeadAddress:        profile.DeadAddress,
	provider.OptedOut:           profile.OptedOut,
}

// replyPart is the recipients of one reply who share an outcome. It has none if they are not known.
type replyPart struct {
	outcome    provider.Outcome
	recipients []string
	reports    []sends.OutcomeReport
}

// ObserveReply classifies a provider's reply, and acts on its outcome for each recipient.
func (r *Recorder) ObserveReply(reply ProviderReply) {
	policy := r.config.Policy()
	line := policy.Lines[reply.Line]
	if line == nil {
		// The line was removed while the request was on its way, so only the default rules are known.
		r.RecordOutcome(reply.Receipt, storedOutcomes[new(provider.Provider).Classify(reply.Reply).Outcome])
		return
	}
	now := r.config.Limits.Now()
	if !reply.HasAdmitted {
		reply.Admitted = now.Add(-reply.Age)
	}
	for _, part := range splitReply(policy, line, &reply) {
		r.countReply(line, reply.Pool, &part)
		r.config.Campaigns.CountOutcome(line.Name, reply.Campaign, part.outcome, part.messages())
		if line.Channel != nil {
			r.informControls(line, &reply, &part, now)
		}
		r.recordPart(line, &part, reply.Admitted, now)
		if policy.Profiles.Scoring.Learn && part.outcome == provider.Delivered && !line.IsService() {
			r.queueDeliveries(policy, line, &part, reply.Admitted)
		}
	}
}

// ObserveUnsent acts on an admitted request of which no part reached the provider. The reply has no answer in it.
func (r *Recorder) ObserveUnsent(request ProviderReply) {
	r.RecordOutcome(request.Receipt, profile.Failed)
	if line := r.config.Policy().Lines[request.Line]; line != nil {
		r.config.Campaigns.CountOutcome(line.Name, request.Campaign, provider.Failed, max(1, len(request.Recipients)))
	}
}

// splitReply separates the recipients whom the reply names from the rest.
func splitReply(policy *evaluate.Policy, line *evaluate.Line, reply *ProviderReply) []replyPart {
	verdict := line.ReplyRules.Classify(reply.Reply)
	rest, named := replyPart{outcome: verdict.Outcome}, replyPart{outcome: verdict.NamedOutcome}
	if len(reply.Recipients) > 1 && (rest.outcome == provider.DeadAddress || rest.outcome == provider.OptedOut) {
		// The reply does not say which recipient of the batch it means.
		rest.outcome = provider.Rejected
	}
	normalize := func(written string) string {
		recipient, _ := policy.ReadRecipient(line.Provider(), written)
		if line.ReplyRules.IgnoreCase {
			return strings.ToLower(cmp.Or(recipient.ID, written))
		}
		return cmp.Or(recipient.ID, written)
	}
	parts := make(map[string]*replyPart, len(verdict.Named))
	for _, id := range verdict.Named {
		parts[normalize(id)] = &named
	}
	partOf := func(id string) *replyPart {
		if len(parts) == 0 {
			return &rest
		}
		return cmp.Or(parts[normalize(id)], &rest)
	}

	for _, id := range reply.Recipients {
		part := partOf(id)
		part.recipients = append(part.recipients, id)
	}
	for report := range readReceipt(reply.Receipt, profile.Unknown) {
		part := partOf(sentTo(&report))
		report.Outcome = storedOutcomes[part.outcome]
		part.reports = append(part.reports, report)
	}
	switch {
	case len(named.recipients)+len(named.reports) == 0:
		return []replyPart{rest}
	case len(rest.recipients)+len(rest.reports) == 0:
		return []replyPart{named}
	}
	return []replyPart{rest, named}
}

func (p *replyPart) messages() int { return max(1, len(p.recipients)) }

// countReply adds a reply to the metrics and to its line's slices.
func (r *Recorder) countReply(line *evaluate.Line, pool profile.Pool, part *replyPart) {
	r.metrics.replies.WithLabelValues(line.ChannelName(), string(part.outcome)).Add(float64(part.messages()))
	field := sliceField{line: line, name: history.ReplyFailed}
	if part.outcome == provider.Delivered {
		field.name = history.ReplyOK
	}
	if i := slices.Index(profile.Pools, pool); i >= 0 {
		field.pool = profile.Pools[i]
	}
	r.slices.add(field, part.messages())
}

// informControls counts a reply towards its channel's speed, and towards the state of its account.
func (r *Recorder) informControls(line *evaluate.Line, reply *ProviderReply, part *replyPart, now time.Time) {
	r.config.Controls.ObserveReply(line.Channel.Name, control.Reply{
		Recipients: part.recipients, Sent: now.Add(-reply.Age), RetryAt: now.Add(reply.RetryAfter),
		Throttled: part.outcome == provider.Throttled, Delivered: part.outcome == provider.Delivered,
	})
	account := control.AccountReply{Outcome: storedOutcomes[part.outcome], Messages: part.messages(), Admitted: reply.Admitted}
	if part.outcome == provider.Quota {
		account.DayEnd = line.Channel.DayEnd(reply.Admitted)
	}
	r.config.Controls.ObserveAccountReply(line.Channel.Name, account)
}

// recordPart queues the outcomes of the send records, and any marks on the recipients.
func (r *Recorder) recordPart(line *evaluate.Line, part *replyPart, admitted, now time.Time) {
	channel := line.ChannelName()
	marksRecipients := part.outcome == provider.OptedOut || part.outcome == provider.DeadAddress && !r.config.Controls.Account(channel).MostlyDead
	if !marksRecipients || channel == "" {
		for _, report := range part.reports {
			r.queueOutcome(report)
		}
		return
	}
	reports := map[string][]sends.OutcomeReport{}
	for _, report := range part.reports {
		id := sentTo(&report)
		reports[id] = append(reports[id], report)
	}
	for _, written := range part.recipients {
		recipient, err := r.config.Policy().ReadRecipient(line.Provider(), written)
		// On a line in shadow, a request passes even if its recipient is not a valid id.
		if err == nil && profile.CheckID(written) == nil {
			r.marks.Add(&mark{recipient: recipient, channel: channel, outcome: storedOutcomes[part.outcome], admitted: admitted, observed: now, reports: reports[recipient.ID]})
			delete(reports, recipient.ID)
		}
	}
	for _, unmarked := range reports {
		for _, report := range unmarked {
			r.queueOutcome(report)
		}
	}
}

func (r *Recorder) informChannel(lineName string, reply control.Reply) {
	if line := r.config.Policy().Lines[lineName]; line != nil && line.Channel != nil {
		r.config.Controls.ObserveReply(line.Channel.Name, reply)
	}
}

// EmptyChannel empties a channel's bucket and keeps it empty for the pause. The
// replica that slows a channel calls it.
func (r *Recorder) EmptyChannel(ctx context.Context, name string, pause time.Duration) error {
	policy := r.config.Policy()
	channel := policy.Channels[name]
	if channel == nil {
		return nil
	}
	_, err := r.config.Limits.Take(ctx, timebudget.Decision(), []limiter.Charge{policy.ChannelBudget(channel).Bucket.DrainFor(pause)})
	return err
}

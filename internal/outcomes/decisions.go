package outcomes

import (
	"cmp"
	"strings"
	"time"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/decisionlog"
	"github.com/pacegate/pacegate/internal/evaluate"
	"github.com/pacegate/pacegate/internal/history"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/sends"
)

// Decided is the event that the pipeline reports for each message.
type Decided struct {
	// Line is nil if the request was refused before its line was known.
	Line    *evaluate.Line
	Message *decision.Message
	// Recipients is empty if they could not be read.
	Recipients []profile.Recipient
	// Result is the message's own evaluation.
	Result *evaluate.Result
	// People has a person for each of Result.Details.
	People []profile.Person
	// Answer is the decision on the whole request, which is what the sender got.
	Answer decision.Answer
	// Shared has the details that are the same for all recipients.
	Shared  SharedDetails
	HeldFor time.Duration
	// TriedMicros is when the message was evaluated or first asked for tokens, in Unix microseconds.
	TriedMicros int64
	// CannotHold says that its line holds messages, but its caller could not wait.
	CannotHold bool
	// UnrecordedSends counts the recipients of a service message for whom no
	// send record could be kept.
	UnrecordedSends int
}

// SharedDetails are the parts of profile.DecisionDetails that describe the message.
type SharedDetails struct {
	Policy         string
	Limit          profile.Limit
	Held, Degraded bool
	// Campaign is the name that the message is counted under.
	Campaign string
	// Waived is what a line in shadow waived for the whole message.
	Waived decision.Reason
}

// AddTo returns one recipient's details with the shared ones filled in.
func (s SharedDetails) AddTo(details profile.DecisionDetails) profile.DecisionDetails {
	details.Policy, details.Limit, details.Held, details.Degraded = s.Policy, s.Limit, s.Held, s.Degraded
	details.Campaign = s.Campaign
	details.Waived = cmp.Or(details.Waived, s.Waived.String())
	return details
}

// RefusedWithoutLine counts a refusal that was made before any line was known.
func (r *Recorder) RefusedWithoutLine(refusal decision.Decision) {
	r.metrics.messages.WithLabelValues("", "", refusal.Reason.Verdict(), refusal.Reason.String()).Inc()
}

// Decided records the decision on one message.
func (r *Recorder) Decided(event *Decided) {
	messages := max(1, len(event.Message.Recipients))
	if event.Shared.Held {
		r.metrics.held.WithLabelValues(event.Line.Name).Add(float64(messages))
	}
	if event.UnrecordedSends > 0 {
		r.metrics.localSendsDropped.Add(float64(event.UnrecordedSends))
	}
	if event.Answer.Allowed() && event.Line.Channel != nil {
		r.config.Controls.Admitted(event.Line.Channel.Name, messages)
	}
	r.countByPool(event)
	// An allowed message with an id is in the history already, as its send record.
	needsHistory := !event.Answer.Allowed() || event.Message.ID == ""
	if needsHistory || r.config.DecisionLog != nil {
		r.recordRecipients(event, needsHistory)
	}
}

// countByPool adds the message to the metrics, its campaign and its line's slices.
func (r *Recorder) countByPool(event *Decided) {
	if event.Line == nil {
		r.RefusedWithoutLine(event.Answer.Decision)
		return
	}
	r.slices.markActive(event.Line)
	shares := event.Result.Shares
	if len(shares) == 0 {
		shares = []descriptors.Share{{Messages: min(max(1, len(event.Message.Recipients)), decision.MaxBatch)}}
	}
	reason, waived := event.Answer.Reason, event.Result.Waived
	for _, share := range shares {
		line, pool := event.Line.Name, string(share.Pool)
		r.metrics.messages.WithLabelValues(line, pool, reason.Verdict(), reason.String()).Add(float64(share.Messages))
		r.config.Campaigns.CountDecision(line, event.Shared.Campaign, reason, share.Messages)
		if reason != decision.None {
			r.slices.add(sliceField{event.Line, share.Pool, history.Refused, reason}, share.Messages)
			continue
		}
		r.metrics.tokens.WithLabelValues(line, pool).Add(share.Tokens.Tokens())
		if waived != decision.None {
			r.metrics.waived.WithLabelValues(line, pool, waived.String()).Add(float64(share.Messages))
			r.slices.add(sliceField{event.Line, share.Pool, history.Waived, waived}, share.Messages)
		}
	}
}

// recordRecipients writes each recipient's own decision to their history and to the decision log.
func (r *Recorder) recordRecipients(event *Decided, needsHistory bool) {
	answer, recipients := &event.Answer, event.Recipients
	// The ids of a malformed request may be any text, so they are not kept.
	if event.Line == nil || answer.Reason == decision.BadRequest || len(recipients) == 0 {
		recipients, needsHistory = []profile.Recipient{{}}, false
	}
	removals := map[string]decision.Removal{}
	for _, removal := range answer.Remove {
		removals[removal.ID] = removal
	}
	// The queues keep copies, so that they do not keep a large request in memory.
	messageID := strings.Clone(event.Message.ID)
	now := r.config.Limits.Now()
	if answer.AdmittedMillis != 0 {
		// An opted_out reply is dated to this time, and must find this message and not an earlier one.
		now = time.UnixMilli(answer.AdmittedMillis).In(now.Location())
	}
	var shared decisionlog.Entry
	if r.config.DecisionLog != nil {
		shared = r.messageEntry(event, now)
	}
	for i, recipient := range recipients {
		own := decision.Removal{Decision: answer.Reason.Verdict(), Reason: answer.Reason.String()}
		if removal, listed := removals[recipient.Written]; listed {
			own.Decision, own.Reason = removal.Decision, removal.Reason
		} else if len(removals) > 0 {
			own.Reason = decision.BatchCode
		}
		details, scored := event.detailsOf(i, recipient.ID)
		if !scored && recipient.ID != "" {
			person := r.config.People.LastKnownRecipient(recipient)
			details.PersonID, details.Address, details.Erased = person.ID, person.Address, person.Erased()
		}
		details.PersonID, details.Address = strings.Clone(details.PersonID), strings.Clone(details.Address)
		if needsHistory && !details.Erased {
			past := sends.PastDecision{At: now, Line: event.Line.Name, MessageID: messageID, Address: details.Address, Reason: own.Reason, Details: details}
			r.history.Add(&historyEntry{recipient: details.PersonID, decision: past})
		}
		if r.config.DecisionLog != nil {
			entry := shared
			entry.Pool, entry.Cost, entry.Limit = string(details.Pool), details.Cost.Tokens(), details.Limit.String()
			entry.Decision, entry.Reason = own.Decision, own.Reason
			// The log never names or describes an erased person. Their message's id may contain theirs.
			if details.PersonID != "" && !details.Erased {
				entry.Recipient, entry.Address, entry.MessageID = details.PersonID, addressTag(details.Address), messageID
				if scored {
					r.addInputs(&entry, event, &event.People[i], &details)
				}
			}
			if scored {
				entry.Score = new(details.Score)
			}
			r.config.DecisionLog.Add(entry)
		}
	}
}

// detailsOf returns the details of recipient i. scored is false for a recipient
// who was not looked up.
func (event *Decided) detailsOf(i int, id string) (details profile.DecisionDetails, scored bool) {
	scored = id != "" && i < len(event.Result.Details)
	switch {
	case scored:
		details = event.Result.Details[i]
	case event.Message.Batch:
		details = profile.DecisionDetails{Stranger: true}
	default:
		details = profile.DecisionDetails{Stranger: true, Pool: event.Result.Pool, Cost: event.Result.Cost}
	}
	details = event.Shared.AddTo(details)
	if !event.Answer.Allowed() {
		details.Limit = event.Answer.Limit
	}
	return details, scored
}

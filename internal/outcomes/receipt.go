package outcomes

import (
	"iter"
	"strings"

	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/address"
	"github.com/pacegate/pacegate/profile/sends"
)

// A receipt lists the send records that an allowed request wrote. It travels
// through Envoy's dynamic metadata to the access log. It has a line for each
// message: the attempt, the message id and the recipients, separated by tabs.
// A recipient is a person's id, followed by addressSeparator and the key of the
// address if the message went to one. No id or key contains these separators.

const (
	// localPrefix starts the line of a message that was recorded without Redis.
	localPrefix      = "~"
	addressSeparator = "\x1e"
)

// ReceiptLine returns the receipt's line for one message.
func ReceiptLine(attempt profile.Attempt, messageID string, recipients []sends.Lookup, local bool) string {
	line := make([]byte, 0, 128)
	if local {
		line = append(line, localPrefix...)
	}
	line = append(line, attempt.String()+"\t"+messageID...)
	for i := range recipients {
		line = append(append(line, '\t'), recipients[i].ID...)
		if key := recipients[i].Address; key != "" {
			line = append(append(line, addressSeparator...), key...)
		}
	}
	return string(append(line, '\n'))
}

// ReceiptRecipients lists the ids and addresses that the messages on a receipt went to.
func ReceiptRecipients(receipt string) (recipients []string) {
	for report := range readReceipt(receipt, profile.Unknown) {
		recipients = append(recipients, sentTo(&report))
	}
	return recipients
}

// sentTo returns the id or address that the report's message named, in its canonical spelling.
func sentTo(report *sends.OutcomeReport) string {
	if to, isAddress := address.FromKey(report.Address); isAddress {
		return address.CanonicalID(to.Value)
	}
	return report.Recipient
}

func readReceipt(receipt string, outcome profile.Outcome) iter.Seq[sends.OutcomeReport] {
	return func(yield func(sends.OutcomeReport) bool) {
		for line := range strings.Lines(receipt) {
			line, local := strings.CutPrefix(strings.TrimSuffix(line, "\n"), localPrefix)
			first, rest, _ := strings.Cut(line, "\t")
			messageID, recipients, complete := strings.Cut(rest, "\t")
			attempt, err := profile.ParseAttempt(first)
			if err != nil || !complete {
				continue
			}
			for recipient := range strings.SplitSeq(recipients, "\t") {
				id, key, _ := strings.Cut(recipient, addressSeparator)
				if !yield(sends.OutcomeReport{Recipient: id, Address: key, MessageID: messageID, Attempt: attempt, Outcome: outcome, Local: local}) {
					return
				}
			}
		}
	}
}

package envoy

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/pacegate/pacegate/internal/outcomes"
	"github.com/pacegate/pacegate/internal/provider"
)

// reply extracts the provider's reply from an entry that has one. now is on Envoy's clock, so the result does not
// depend on the clock difference between Envoy and the store.
func (e *logEntry) reply(now time.Time) outcomes.ProviderReply {
	reply := decodeReceipt(e.receipt)
	// A body that no filter reported on is unreadable. The classifier minds that only under body rules.
	reply.Reply = provider.Reply{Status: e.status, Fields: e.bodyFields, Unreadable: e.bodyUnreadable || e.hasBody && !e.bodyRead}
	reply.Recipients = e.recipientList(reply.Receipt)
	reply.Age = now.Sub(e.start.Add(e.toFirstSent))
	reply.RetryAfter = retryTime(e.retryAfter, e.responseTime()).Sub(now)
	return reply
}

// latestResponseTime returns the time of the batch's last response, which is the best estimate of Envoy's current
// time.
func latestResponseTime(entries []logEntry) (last time.Time) {
	for i := range entries {
		if at := entries[i].responseTime(); at.After(last) {
			last = at
		}
	}
	return last
}

func (e *logEntry) responseTime() time.Time { return e.start.Add(e.toFirstReceived) }

// recipientList prefers ext_authz's metadata, because a message with neither an id nor a cap has no send record.
func (e *logEntry) recipientList(receipt string) []string {
	if e.recipient != "" {
		return []string{e.recipient}
	}
	if e.recipients != "" {
		var ids []string
		if json.Unmarshal([]byte(e.recipients), &ids) == nil {
			return ids
		}
	}
	return outcomes.ReceiptRecipients(receipt)
}

// retryTime parses a Retry-After header. An absent or malformed header means no wait.
func retryTime(header string, answered time.Time) time.Time {
	if header = strings.TrimSpace(header); header == "" {
		return answered
	}
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil || errors.Is(err, strconv.ErrRange) {
		return answered.Add(time.Duration(seconds) * time.Second)
	}
	if date, err := http.ParseTime(header); err == nil && date.After(answered) {
		return date
	}
	return answered
}

package decision

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/pacegate/pacegate/limiter"
)

// Reply is a Decision in the form that senders see. Both filters and /json use it.
type Reply struct {
	Decision string  `json:"decision"`
	Reason   string  `json:"reason,omitempty"`
	Message  string  `json:"message,omitempty"`
	Pool     string  `json:"pool,omitempty"`
	Cost     float64 `json:"cost,omitempty"`
	// PausedBy is set if the reason is paused.
	PausedBy PausedBy `json:"paused_by,omitempty"`
	// RetryAfter is in whole seconds.
	RetryAfter int64     `json:"retry_after,omitempty"`
	Remove     []Removal `json:"remove,omitempty"`

	cost limiter.Amount
	line string
}

// Reply returns the decision for the sender, with a randomised retry-after.
func (d Decision) Reply() Reply {
	reply := Reply{
		Decision: d.Reason.Verdict(), Reason: d.Reason.String(), Message: d.Sentence,
		Pool: string(d.Pool), Cost: d.Cost.Tokens(), cost: d.Cost, line: d.Line, Remove: d.Remove, PausedBy: d.PausedBy,
	}
	if d.Later() {
		reply.RetryAfter = RetryAfter(d.Wait)
	}
	return reply
}

// RetryAfter returns the seconds until a retry. It is never less than the wait,
// and has jitter so that refused senders do not all return at once.
func RetryAfter(wait time.Duration) int64 { return RetryAfterWith(wait, rand.Int64N) }

// RetryAfterWith is RetryAfter with the given source of numbers from 0 to n-1.
func RetryAfterWith(wait time.Duration, random func(n int64) int64) int64 {
	if wait <= 0 {
		return 1 + random(5)
	}
	seconds := WholeSeconds(wait)
	return seconds + random(1+min(max(seconds/20, 2), 60))
}

// WholeSeconds rounds up, since Envoy and retry-after drop fractions.
func WholeSeconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// ReceiptKey is the key of the dynamic metadata that carries an allowed request's details to the access log.
const ReceiptKey = "receipt"

// ProviderKeyKey is the key of the dynamic metadata from which a gateway without ext_authz sets the provider's
// idempotency-key header. The ratelimit filter itself can add a request header, but cannot replace one.
const ProviderKeyKey = "idempotency_key"

// Field is one value of a reply. It is sent as a response header, unless Header is empty. A refusal's fields are also
// dynamic metadata.
type Field struct {
	Header, Key, Value string
}

// Fields yields the fields that have a value.
func (r *Reply) Fields(yield func(Field) bool) {
	var cost, retryAfter string
	if r.Cost != 0 {
		cost = r.cost.String()
	}
	if r.RetryAfter != 0 {
		retryAfter = strconv.FormatInt(r.RetryAfter, 10)
	}
	for _, field := range [...]Field{
		{"x-pacegate-decision", "decision", r.Decision},
		{"x-pacegate-reason", "reason", r.Reason},
		{"x-pacegate-paused-by", "paused_by", string(r.PausedBy)},
		{"x-pacegate-pool", "pool", r.Pool},
		{"x-pacegate-cost", "cost", cost},
		{"retry-after", "retry_after", retryAfter},
		{"", EntryLine, r.line},
	} {
		if field.Value != "" && !yield(field) {
			return
		}
	}
}

// Status is the HTTP status of a refusal, where the filter can choose one.
func (r *Reply) Status() int {
	if r.RetryAfter != 0 {
		return 429
	}
	return 403
}

// Body is the JSON body of a refusal.
func (r Reply) Body() []byte {
	body, _ := json.Marshal(r) // strings and finite numbers cannot fail
	return append(body, '\n')
}

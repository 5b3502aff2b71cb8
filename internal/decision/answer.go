package decision

import (
	"time"

	"github.com/pacegate/pacegate/limiter"
	"github.com/pacegate/pacegate/profile"
)

// Answer is the decision on a request, with a Status for each descriptor.
type Answer struct {
	Decision
	Admission
	Statuses []Status
	// Plain is true if the request had no message. Its only reply header is retry-after.
	Plain bool
	// Metadata comes from the plain rules that passed. It must not be changed.
	Metadata map[string]any
}

// Admission describes the messages of an allowed request. It is empty for any other.
type Admission struct {
	// Attempt identifies their send records, and Receipt lists those. Both are empty if there are none.
	Attempt profile.Attempt
	Receipt string
	// Campaign is the name that the first message is counted under.
	Campaign string
	// ProviderKey is the first message's Message.ProviderKey. It is empty if ext_authz is known to have set it.
	ProviderKey string
	// AdmittedMillis is the Unix time of the decision. It is set only if a reply may be about the day's quota or an opt-out.
	AdmittedMillis int64
}

// Quote is what a message would cost, or why it cannot be sent.
type Quote struct {
	Decision
	// Slice is the minute that the message is charged to.
	Slice string
	// Lookup, if set, lets the ratelimit call do without reading the recipient again.
	Lookup string
	// ProviderKey is an allowed message's Message.ProviderKey.
	ProviderKey string
}

// Status describes the limit that is closest to refusing a descriptor.
type Status struct {
	Over bool
	// Meter has no Limit if the descriptor met none.
	limiter.Meter
	Left  limiter.Amount
	Reset time.Duration
	// Name is the name of a plain rule, if it has one.
	Name string
}

// Tighter returns the status of the charge's limit if that is closer to
// refusing than s, and otherwise s. Among limits that are over, the longest
// wait is closest. Among the others, the one with the fewest tokens left is.
func (s Status) Tighter(charge *limiter.Charge, reading limiter.Reading) Status {
	wait := reading.Wait
	if charge.Amount > charge.Limit.Capacity && !charge.Limit.Lasting {
		// No wait is long enough, but Envoy needs one.
		wait = max(reading.Reset, time.Second)
	}
	switch {
	case reading.Short && (!s.Over || wait > s.Reset):
		return Status{Over: true, Meter: charge.Meter, Reset: wait}
	case !s.Over && (s.Limit == nil || reading.Left < s.Left):
		return Status{Meter: charge.Meter, Left: reading.Left, Reset: reading.Reset}
	}
	return s
}

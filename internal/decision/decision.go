// Package decision defines what Pacegate is asked and what it answers: requests,
// messages, decisions and the reasons for a refusal. It does no I/O.
package decision

import (
	"fmt"
	"slices"
	"time"

	"github.com/pacegate/pacegate/limiter"
	"github.com/pacegate/pacegate/profile"
)

// Decision is the answer to a message or a request. The zero value allows.
type Decision struct {
	Reason Reason
	// Waived is the reason for which a line in shadow would have refused.
	Waived Reason
	// Limit is the limit that refused, if one did.
	Limit profile.Limit
	// Degraded is true if this replica decided without Redis.
	Degraded bool
	// Sentence explains a refusal to a person.
	Sentence string
	// PausedBy is set if Reason is Paused.
	PausedBy PausedBy
	// Wait is the least time before a retry can succeed, or 0 if that is unknown.
	Wait time.Duration
	// Remove lists the recipients because of whom a batch is refused.
	Remove []Removal
	Price
}

// Price is what a message costs, and who pays. Unknown parts are empty.
type Price struct {
	Line string
	Pool profile.Pool
	Cost limiter.Amount
}

// Removal is a recipient without whom a batch might pass.
type Removal struct {
	ID       string `json:"id"`
	Decision string `json:"decision"`
	Reason   string `json:"reason"`
}

// Refuse returns a refusal with no known wait.
func Refuse(reason Reason, format string, args ...any) Decision {
	return Decision{Reason: reason, Sentence: fmt.Sprintf(format, args...)}
}

// OverLimit returns the refusal for a limit that lacks tokens until wait has passed.
func OverLimit(which profile.Limit, limit *limiter.Limit, wait time.Duration) Decision {
	if limit.Shape == limiter.Bucket {
		return Decision{Reason: Rate, Wait: wait, Limit: which, Sentence: "The rate limit has been reached."}
	}
	if which.IsPerDay() {
		return Decision{Reason: Quota, Wait: wait, Limit: which, Sentence: "Too little is left of today's quota."}
	}
	return Decision{Reason: Quota, Wait: wait, Limit: which, Sentence: "The quota is used up for now."}
}

// Allowed reports whether the message may be sent.
func (d Decision) Allowed() bool { return d.Reason == None }

// Later reports whether a retry can succeed.
func (d Decision) Later() bool { return d.Reason >= InFlight }

// WaivedIf turns a refusal into an allowance that remembers the reason, if
// shadow is true.
func (d Decision) WaivedIf(shadow bool) Decision {
	if shadow {
		return Decision{Waived: d.Reason}
	}
	return d
}

// Merge combines two decisions. The result refuses if either does, with the
// reason that takes precedence and the longer wait. It keeps d's price, if d has one.
func (d Decision) Merge(other Decision) Decision {
	if d.Price == (Price{}) {
		d.Price = other.Price
	}
	d.Degraded = d.Degraded || other.Degraded
	if other.Waived != None && (d.Waived == None || other.Waived.rank() < d.Waived.rank()) {
		d.Waived = other.Waived
	}
	if other.Allowed() {
		return d
	}
	rank, otherRank := d.Reason.rank(), other.Reason.rank()
	if d.Allowed() || otherRank < rank || otherRank == rank && other.Wait > d.Wait {
		d.Reason, d.Sentence, d.Limit = other.Reason, other.Sentence, other.Limit
		d.PausedBy = other.PausedBy
	}
	d.Wait = max(d.Wait, other.Wait)
	if len(other.Remove) > 0 {
		d.Remove = slices.Concat(d.Remove, other.Remove)
	}
	return d
}

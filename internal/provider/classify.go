package provider

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Outcome is what became of a message at its provider.
type Outcome string

// The outcomes. Only after Delivered and Unknown may the recipient have the message.
const (
	Delivered          Outcome = "delivered"
	Unknown            Outcome = "unknown"
	Failed             Outcome = "failed"
	Rejected           Outcome = "rejected"
	Throttled          Outcome = "throttled"
	RecipientThrottled Outcome = "recipient_throttled"
	Quota              Outcome = "quota"
	Unauthorized       Outcome = "unauthorized"
	DeadAddress        Outcome = "dead_address"
	OptedOut           Outcome = "opted_out"
)

// Outcomes lists every outcome.
var Outcomes = []Outcome{Delivered, Unknown, Failed, Rejected, Throttled, RecipientThrottled, Quota, Unauthorized, DeadAddress, OptedOut}

// errcodeField is the field that the default rules read.
const errcodeField = "errcode"

// Rule gives the outcome of the replies that meet all of its conditions.
type Rule struct {
	// Status is 0 for a rule that applies to any status.
	Status int
	// JSON, if set, is the path of a field that the reply must have. If Is or Contains is set too, the field must
	// equal one of Is, or contain one of Contains.
	JSON     string
	Is       []string
	Contains []string
	// Recipients are fields of the reply that name some recipients of a batch. A rule that has them gives the outcome
	// of those recipients only, and the other rules give the outcome of the rest.
	Recipients []Source
	Outcome    Outcome
}

// Verdict is the classification of a reply.
type Verdict struct {
	// Outcome applies to every recipient who is not in Named.
	Outcome Outcome
	// Named are the recipients of a batch whom the reply names, in its spelling. NamedOutcome applies to them.
	Named        []string
	NamedOutcome Outcome
}

// Classify applies the provider's rules to a reply, and the default rules if none of them matches.
func (p *Provider) Classify(reply Reply) Verdict {
	if reply.Unreadable {
		if isSuccess(reply.Status) && p.HasBodyRules() {
			return Verdict{Outcome: Unknown}
		}
		reply.Fields = nil
	}
	verdict := Verdict{Outcome: p.outcome(reply)}
	for _, rule := range p.Replies {
		if named := rule.named(reply); len(named) > 0 && rule.matches(reply) {
			verdict.Named = named
			verdict.NamedOutcome = rule.Outcome
			break
		}
	}
	return verdict
}

// HasBodyRules reports whether any of the provider's own rules reads the body.
func (p *Provider) HasBodyRules() bool { return slices.ContainsFunc(p.Replies, Rule.readsBody) }

func (p *Provider) outcome(reply Reply) Outcome {
	expectsFields := false
	for _, rule := range p.Replies {
		switch {
		case len(rule.Recipients) > 0:
		case !rule.matches(reply):
			expectsFields = expectsFields || rule.hasStatus(reply.Status)
		case expectsFields && len(reply.Fields) == 0 && isSuccess(reply.Status) && rule.Outcome != Delivered:
			// The body may have been empty, which the access log does not show. That is no evidence of a failure.
			return Unknown
		default:
			return rule.Outcome
		}
	}
	return defaultOutcome(reply)
}

func defaultOutcome(reply Reply) Outcome {
	switch status := reply.Status; {
	case isSuccess(status):
		return errcodeOutcome(reply.Fields[errcodeField])
	case status == 429 || status == 503:
		return Throttled
	case status == 401:
		return Unauthorized
	case status == 408 || status == 500 || status == 502:
		return Failed
	case status >= 300 && status < 500:
		return Rejected
	}
	return Unknown
}

// errcodeOutcome gives Unknown for a code that is not a number, since a word such as OK may mean success.
func errcodeOutcome(codes []string) Outcome {
	switch {
	case len(codes) == 0 || len(codes) == 1 && (codes[0] == "" || codes[0] == "0"):
		return Delivered
	case len(codes) > 1 || !number.MatchString(codes[0]):
		return Unknown
	case sameValue(codes[0], "0"):
		return Delivered
	}
	return Failed
}

func isSuccess(status int) bool { return status >= 200 && status < 300 }

func (r Rule) readsBody() bool { return r.JSON != "" || len(r.Recipients) > 0 }

func (r Rule) hasStatus(status int) bool { return r.Status == 0 || r.Status == status }

func (r Rule) matches(reply Reply) bool {
	return r.hasStatus(reply.Status) && (r.JSON == "" || slices.ContainsFunc(reply.Fields[r.JSON], r.accepts))
}

func (r Rule) accepts(text string) bool {
	if len(r.Is) == 0 && len(r.Contains) == 0 {
		return text != ""
	}
	return slices.ContainsFunc(r.Is, func(wanted string) bool { return sameValue(text, wanted) }) ||
		slices.ContainsFunc(r.Contains, func(part string) bool { return strings.Contains(text, part) })
}

func (r Rule) named(reply Reply) (named []string) {
	for _, source := range r.Recipients {
		named = append(named, splitAll(reply.Fields[source.JSON], source.Split)...)
	}
	return slices.DeleteFunc(named, func(id string) bool { return id == "" })
}

var number = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)

// sameValue compares numbers by value, because Envoy's metadata keeps a number and not its spelling.
func sameValue(a, b string) bool {
	if a == b {
		return true
	}
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return errA == nil && errB == nil && x == y && number.MatchString(a) && number.MatchString(b)
}

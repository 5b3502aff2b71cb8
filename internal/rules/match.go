// Package rules applies plain rules: the envoyproxy/ratelimit style limits on
// descriptors that are not messages. It finds each descriptor's rule and
// charges, interprets the limiter's readings, and keeps the rules' metrics.
package rules

import (
	"slices"
	"sync/atomic"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/limiter"
)

// Set is a policy's plain rules, prepared ahead of any request.
type Set struct {
	policy  *descriptors.Policy
	domains map[string]*domain
}

type domain struct {
	root      *descriptors.Node
	rules     map[*descriptors.Node]*rule
	overrides *counters
	unmatched *atomic.Uint64
}

type rule struct {
	*descriptors.Rule
	// node is nil for a limit that the descriptor itself carries.
	node     *descriptors.Node
	limits   []descriptors.NamedLimit
	counters *counters
	// labelsVary is true if the metric label includes the request's values.
	labelsVary bool
}

// NewSet prepares the policy's rules.
func NewSet(policy *descriptors.Policy) *Set {
	set := &Set{policy: policy, domains: map[string]*domain{}}
	for name, root := range policy.Rules {
		d := &domain{root: root, rules: map[*descriptors.Node]*rule{}}
		for node := range root.Walk {
			if node.Rule != nil {
				d.rules[node] = &rule{Rule: node.Rule, node: node, limits: policy.RuleLimits(node.Rule), labelsVary: node.LabelsVary()}
			}
		}
		set.domains[name] = d
	}
	return set
}

// Result says how a descriptor met the rules. `explain` prints these values.
type Result string

// The results. Only Limited costs anything.
const (
	Limited   Result = "limited"
	Unlimited Result = "unlimited"
	// Replaced: another descriptor's rule replaces this one's.
	Replaced Result = "replaced"
	// NoRule: the descriptor ends at a leaf without a limit, which exempts it.
	NoRule Result = "no_rule"
	// NoMatch: no node matches one of the entries.
	NoMatch Result = "no_match"
	// TooShort and TooLong: the descriptor's depth is not the rules' depth.
	TooShort      Result = "too_short"
	TooLong       Result = "too_long"
	UnknownDomain Result = "unknown_domain"
)

// Match is what one descriptor met.
type Match struct {
	// Index is the descriptor's position in the request.
	Index  int
	Result Result
	// Node is the last node that matched, and Depth is how many entries led to it.
	Node  *descriptors.Node
	Depth int
	// ReplacedBy is the index of the descriptor whose rule replaces this one's.
	ReplacedBy int

	rule *rule
	// start and end locate the descriptor's charges in Matches.Charges.
	start, end int
}

// Matches is the plain descriptors of one request, and what they must pay.
type Matches struct {
	Descriptors []Match
	Charges     []limiter.Charge

	request *decision.Request
	domain  *domain
}

// ChargesOf returns the charges of one of the descriptors.
func (m *Matches) ChargesOf(match *Match) []limiter.Charge { return m.Charges[match.start:match.end] }

// Match finds the rule of each descriptor that is not a message.
func (s *Set) Match(request *decision.Request) Matches {
	m := Matches{request: request, domain: s.domains[request.Domain]}
	for i := range request.Descriptors {
		if !request.IsMessage(i, s.policy.Domain) {
			match := s.find(m.domain, &request.Descriptors[i])
			match.Index = i
			m.Descriptors = append(m.Descriptors, match)
		}
	}
	markReplaced(m.Descriptors)

	// A quota in shadow is never over, so the request's quotas can never all be over.
	quotasInShadow := slices.ContainsFunc(m.Descriptors, func(match Match) bool {
		return match.Result == Limited && match.rule.Quota && match.rule.Shadow
	})
	for i := range m.Descriptors {
		if match := &m.Descriptors[i]; match.Result == Limited {
			match.start = len(m.Charges)
			m.Charges = appendCharges(m.Charges, request, match, quotasInShadow)
			match.end = len(m.Charges)
		}
	}
	return m
}

func (s *Set) find(domain *domain, descriptor *decision.Descriptor) Match {
	if domain == nil {
		return Match{Result: UnknownDomain}
	}
	if override := descriptor.Override; override != nil && override.Unit != 0 {
		own := &descriptors.Rule{Window: descriptors.NewWindow(override.Requests, override.Unit), Shadow: s.policy.Shadow}
		return Match{Result: Limited, rule: &rule{Rule: own, limits: s.policy.RuleLimits(own), counters: domain.overrides}}
	}
	node, depth := domain.root.Match(descriptor.Entries)
	match := Match{Node: node, Depth: depth}
	isLeaf := depth > 0 && len(node.Children) == 0
	switch {
	case depth < len(descriptor.Entries) && isLeaf:
		match.Result = TooLong
	case depth < len(descriptor.Entries):
		match.Result = NoMatch
	case node.Rule == nil && isLeaf:
		match.Result = NoRule
	case node.Rule == nil:
		match.Result = TooShort
	case node.Rule.Unlimited():
		match.Result, match.rule = Unlimited, domain.rules[node]
	default:
		match.Result, match.rule = Limited, domain.rules[node]
	}
	return match
}

// markReplaced applies `replaces`. A rule that is itself replaced still replaces others.
func markReplaced(matches []Match) {
	for _, other := range matches {
		if other.rule == nil || len(other.rule.Replaces) == 0 {
			continue
		}
		for i := range matches {
			if match := &matches[i]; match.Result == Limited && slices.Contains(other.rule.Replaces, match.rule.Name) {
				match.Result, match.ReplacedBy = Replaced, other.Index
			}
		}
	}
}

func appendCharges(charges []limiter.Charge, request *decision.Request, match *Match, quotasInShadow bool) []limiter.Charge {
	descriptor, rule := &request.Descriptors[match.Index], match.rule
	charge := limiter.Charge{Amount: hits(request, descriptor), Shadow: rule.Shadow || rule.Quota && quotasInShadow}
	if rule.Quota {
		charge.Quota = uint8(match.Index + 1)
	}
	group := rule.node.Counter(make(limiter.Group, 0, 128).Add(request.Domain), descriptor.Entries)
	for i, limit := range rule.limits {
		isRateLimit := i == 0 && rule.Window != nil
		charge.Meter = limiter.Meter{Key: group.Key(limit.Name), Limit: limit.Limit}
		charge.Mode = limiter.Spend
		// Envoy does not mark a charge that it sends after the response. Any
		// addend on the descriptor itself may be one, so it is always recorded.
		if charge.Amount < 0 || charge.Amount > 0 && descriptor.HasAddend && isRateLimit {
			charge.Mode = limiter.Record
		}
		charges = append(charges, charge)
	}
	return charges
}

// hits returns what a descriptor pays. It is negative for a refund.
func hits(request *decision.Request, descriptor *decision.Descriptor) limiter.Amount {
	count := max(request.Addend, 1)
	if descriptor.HasAddend {
		count = descriptor.Addend
	}
	amount := limiter.Amount(min(count, uint64(limiter.MaxAmount/limiter.Token))) * limiter.Token
	if descriptor.Negative {
		return -amount
	}
	return amount
}

package explain

import (
	"context"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/internal/rules"
	"github.com/pacegate/pacegate/limiter"
)

// Request says how the descriptors of one request would be decided.
type Request struct {
	Policy      string       `json:"policy"`
	Domain      string       `json:"domain"`
	Descriptors []Descriptor `json:"descriptors"`
	// Answer, and each descriptor's Quote and State, are set only by a running service.
	Answer *decision.Reply `json:"answer,omitempty"`
}

// Descriptor says what one descriptor meets.
type Descriptor struct {
	Descriptor string `json:"descriptor"`
	// Outcome is a rules.Result, "message" or "unknown_line".
	Outcome  string `json:"outcome"`
	Sentence string `json:"sentence"`
	// Path has the nodes that matched, from the top.
	Path []Step `json:"path,omitempty"`
	// FailedLevel counts from 1. Offers are what would have matched there.
	FailedLevel int             `json:"failed_level,omitempty"`
	Offers      []Step          `json:"offers,omitempty"`
	MoreOffers  int             `json:"more_offers,omitempty"`
	Name        string          `json:"name,omitempty"`
	Limits      []string        `json:"limits,omitempty"`
	Shadow      bool            `json:"shadow,omitempty"`
	Quota       bool            `json:"quota,omitempty"`
	Quote       *decision.Reply `json:"quote,omitempty"`
	State       *State          `json:"state,omitempty"`
}

// Step is a node of the rules, and its place in the policy's files.
type Step struct {
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
	File  string `json:"file"`
	Line  int    `json:"line"`
	// Shared is true if all matching values share one counter.
	Shared bool `json:"share_threshold,omitempty"`
}

// State describes the limit that is closest to refusing.
type State struct {
	Over         bool    `json:"over"`
	Left         float64 `json:"left"`
	Capacity     float64 `json:"capacity"`
	ResetSeconds int64   `json:"reset_seconds"`
}

// Offline says what a policy alone can say about descriptors written as k=v,k=v.
func Offline(policy *descriptors.Policy, domain string, written []string) (*Request, error) {
	request, err := parseRequest(policy, domain, written)
	if err != nil {
		return nil, err
	}
	plain := rules.NewSet(policy).Match(request)
	return describe(policy, request, &plain), nil
}

// Request adds the present state, and the answer that the request would get
// now. It returns an error only for a malformed question.
func (e *Explainer) Request(ctx context.Context, domain string, written []string) (*Request, error) {
	policy := e.Pipeline.Policy()
	request, err := parseRequest(policy, domain, written)
	if err != nil {
		return nil, err
	}
	plain := rules.NewSet(policy).Match(request)
	explained := describe(policy, request, &plain)
	for _, match := range plain.Descriptors {
		explained.Descriptors[match.Index].State = e.tightest(ctx, plain.ChargesOf(&match))
	}
	preview := e.Pipeline.Preview(ctx, request)
	for i, result := range preview.Messages {
		if d := &explained.Descriptors[i]; d.Outcome == outcomeMessage {
			d.Quote = new(result.Reply())
			d.Limits = lineLimits(policy.Lines[decision.ReadMessage(&request.Descriptors[i], 0).Line], result.Pool)
			d.State = e.tightest(ctx, result.Charges)
		}
	}
	explained.Answer = new(preview.Reply())
	explained.Answer.RetryAfter = 0
	return explained, nil
}

// tightest describes the limit that is closest to refusing the charges. It
// returns nil if there is none, or if the store is unavailable.
func (e *Explainer) tightest(ctx context.Context, charges []limiter.Charge) *State {
	if len(charges) == 0 {
		return nil
	}
	verdict, err := e.Limits.Preview(ctx, charges)
	var status decision.Status
	for i, reading := range verdict.Readings {
		if reading.Short || reading.Paid {
			status = status.Tighter(&charges[i], reading)
		}
	}
	if err != nil || status.Limit == nil || status.Limit.Capacity > limiter.MaxLimit {
		return nil
	}
	// The preview says what would be left afterwards. Users ask what is left now.
	left, err := e.Limits.Peek(ctx, []limiter.Meter{status.Meter})
	if err != nil {
		return nil
	}
	return &State{
		Over: status.Over, Left: left[0].Tokens(), Capacity: status.Limit.Capacity.Tokens(),
		ResetSeconds: decision.WholeSeconds(status.Limit.Reset(left[0], e.Limits.Now())),
	}
}

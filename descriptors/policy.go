// Package descriptors defines the policy, and finds the limits that apply to a descriptor. Package descriptors/load
// builds a policy from YAML.
package descriptors

import (
	"cmp"
	_ "embed"
	"net/url"
	"slices"
	"time"

	"github.com/pacegate/pacegate/internal/provider"
	"github.com/pacegate/pacegate/limiter"
	"github.com/pacegate/pacegate/profile"
)

// Policy is a validated policy with every default filled in. It is immutable.
type Policy struct {
	// Version is a short digest of the policy's files.
	Version string
	// Rules has the root of each domain's plain rules, even if it has none.
	Rules map[string]*Node
	// Shadow is true if no limit is enforced, not even one that a descriptor carries itself.
	Shadow bool
	// CalendarMonth is true if a plain rule's month is the calendar month in UTC, instead of 30 days.
	CalendarMonth bool
	// Domain is the rate-limit domain that has the lines, if any does.
	Domain   string
	Channels map[string]*Channel
	Lines    map[string]*Line
	// Providers are those that the policy describes itself. Presets are not among them.
	Providers map[string]*provider.Provider
	Recipient RecipientSource
	Profiles  Profiles
	// Timezone is for people, channels and daily quotas without one of their own.
	Timezone *time.Location
	// PhoneRegion is the country of phone numbers in national form. It may be empty.
	PhoneRegion string
	// Kinds has every kind, including those that no line uses.
	Kinds map[KindName]*Kind
	// Warnings describe settings that are valid but probably unintended.
	Warnings Diagnostics
}

// Channel is the rate limit of a provider account, counted in messages.
type Channel struct {
	Name   string
	Bucket Bucket
	// Reserve is the share of the capacity, per_minute and per_day that only
	// service lines may use.
	Reserve float64
	// Upstream is the provider's URL, with no user, query, fragment or trailing slash. It is nil if the policy has none.
	Upstream *url.URL
	// Provider is nil for a channel that names none.
	Provider *provider.Provider
	// HostProvider is the provider whose well-known host the upstream has, or nil. Only its reply rules apply.
	HostProvider *provider.Provider
	// Timezone is where the provider's day begins and ends.
	Timezone *time.Location
	// Webhook is nil for a channel that takes no callbacks from its provider.
	Webhook *Webhook
}

// Webhook says how the signatures of a provider's callbacks are checked.
type Webhook struct {
	SecretFile string
	// URL is where the provider calls. It may be nil if the provider does not sign it.
	URL *url.URL
}

// Line is a business line. Its buckets are counted in tokens.
type Line struct {
	Name string
	Kind *Kind
	// Channel is nil for a line that has none.
	Channel *Channel
	// Host, if set, is the only host at which the line is served. It is in lower case, and has no port.
	Host string
	// Path is the route prefix: it starts with a slash and does not end in one. It is empty for a line that its Host
	// alone selects.
	Path string
	// Broadcasts allows requests that reach more people than they name.
	Broadcasts bool
	// Bucket is shared by all pools. It is nil where each pool has its own.
	Bucket *Bucket
	Pools  map[profile.Pool]*Bucket
	// MaxWait is how long a message may be held for tokens.
	MaxWait time.Duration
	// Guarantee is the share of its bucket that each pool keeps for itself. The
	// rest is common to the line's pools.
	Guarantee float64
	// Shadow stops enforcing the line's own buckets, caps, quiet hours and the low pool's rule. It
	// also lets a message pass that cannot be checked.
	Shadow bool
}

// defaultReplyRules has no rules of its own, so the default rules apply.
var defaultReplyRules = new(provider.Provider)

// ReplyRules returns the provider that classifies the replies to a line's messages: its channel's provider, else the
// one whose well-known host the channel's upstream has, else one with only the default rules. The line may be nil.
func (p *Policy) ReplyRules(line *Line) *provider.Provider {
	if line == nil || line.Channel == nil {
		return defaultReplyRules
	}
	return cmp.Or(line.Channel.Provider, line.Channel.HostProvider, defaultReplyRules)
}

// Provider returns the provider of the line's channel, or nil if there is none.
func (l *Line) Provider() *provider.Provider {
	if l.Channel == nil {
		return nil
	}
	return l.Channel.Provider
}

// Bucket is a token bucket as the policy states it.
type Bucket struct {
	Rate     limiter.Amount
	Per      time.Duration
	Capacity limiter.Amount
	// PerMinute limits each clock minute; 0 means no such limit.
	PerMinute limiter.Amount
	// PerDay limits each calendar day; 0 means no such limit.
	PerDay limiter.Amount
	// Warmup is how long a cold bucket takes to reach its rate; 0 for no warm-up.
	Warmup time.Duration
	// MaxRate makes refill elastic, and is at least Rate; 0 for even refill.
	MaxRate limiter.Amount
}

// KindName names a kind of message.
type KindName string

// The kinds, from most to least urgent.
const (
	Service   KindName = "service"
	Activity  KindName = "activity"
	Marketing KindName = "marketing"
)

// Kind holds the per-person rules that all lines of one kind share.
type Kind struct {
	Name  KindName
	Pools []profile.Pool
	// Weighted says that a message costs its recipient's cost, not one token.
	Weighted bool
	// Caps are rolling limits for each person.
	Caps []profile.Cap
	// LocalOnOutage allows a message whose recipient cannot be looked up.
	LocalOnOutage bool
	// QuietHours, in the recipient's time zone, is nil where there are none.
	QuietHours *profile.Hours
	// MaxWait is the default of this kind's lines.
	MaxWait time.Duration
	// OffPeak is nil where the kind has no such window.
	OffPeak *OffPeak
	// Brake is nil where campaigns do not pause themselves.
	Brake *Brake

	// MaxCost is the top of the cost curve.
	MaxCost limiter.Amount
}

// Brake has the shares of a campaign's messages that may lead to a complaint, and to an unsubscribe.
type Brake struct {
	Complaints   float64 `json:"complaints"`
	Unsubscribes float64 `json:"unsubscribes"`
}

// OffPeak is the window that refusals tell senders to retry in, once a line has been out of tokens for After.
type OffPeak struct {
	After time.Duration
	// Window is in the policy's time zone.
	Window profile.Hours
}

// Reaches reports whether this kind of message may go to the pool.
func (k *Kind) Reaches(pool profile.Pool) bool { return slices.Contains(k.Pools, pool) }

// DearestCost returns the highest cost that one message of this kind can have.
func (k *Kind) DearestCost() limiter.Amount {
	if k.Weighted {
		return max(k.MaxCost, limiter.Token) // An unknown recipient always costs 1.
	}
	return limiter.Token
}

// DefaultRecipientHeader names the recipient unless the policy says otherwise.
const DefaultRecipientHeader = "x-pacegate-recipient"

// RecipientSource says where a request names its recipients.
type RecipientSource struct {
	// Header is a header name in lower case. It is empty if JSON is set.
	Header string
	// JSON is the dotted path of a field in the request's body.
	JSON string
	// Split, if set, separates several ids in one string of the body.
	Split string
}

// Profiles holds the settings about people.
type Profiles struct {
	// Required refuses all but service messages until an import has completed.
	Required bool
	// Cache is how long a replica may keep a profile.
	Cache time.Duration
	// URL, if set, is a company's own profile service, with {id} in it.
	URL     string
	Scoring profile.Scoring
}

// String says where a sender must put the recipient.
func (s RecipientSource) String() string {
	if s.JSON != "" {
		return "the body's field " + s.JSON
	}
	return "the header " + s.Header
}

// Schema is the JSON Schema of a policy file, for editors.
//
//go:embed policy.schema.json
var Schema string

// Example is the YAML of the built-in policy, which is used when no policy file is given.
//
//go:embed example.yaml
var Example string

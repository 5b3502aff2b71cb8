package gateway

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rlconfigv3 "github.com/envoyproxy/go-control-plane/envoy/config/ratelimit/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	extauthzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/internal/decision"
)

// callTimeout is far above Pacegate's usual latency, because a timeout gives the sender a 503. A burst of thousands
// of calls can queue for over a second on a busy machine.
const callTimeout = 5 * time.Second

// idleTimeout is Envoy's default stream idle timeout. A held request is idle, so its hold time is added to this.
const idleTimeout = 5 * time.Minute

// maxBodyBytes bounds a body that names recipients. It fits 10,000 recipients, or a mail with about 7 MiB of
// attachments. Envoy answers 413 past it.
const maxBodyBytes = 10 << 20

var unavailable = &typev3.HttpStatus{Code: typev3.StatusCode_ServiceUnavailable}

// filters returns the filters that go before the router. Each is disabled until a route's filterConfig enables it.
// The markers come first, because a mesh inserts the filters from the last to the first.
func (g *gateway) filters() []*hcmv3.HttpFilter {
	var markers, authz, rateLimit []*hcmv3.HttpFilter
	filterSets, holds := g.filterSets()
	for _, set := range filterSets {
		markers = append(markers, g.markerFilter(set))
		rateLimit = append(rateLimit, disabledFilter(set.rateLimit, g.rateLimit(holds[set], set.failOpen)))
		if !g.rateLimitOnly && !slices.ContainsFunc(authz, func(f *hcmv3.HttpFilter) bool { return f.Name == set.authz }) {
			authz = append(authz, disabledFilter(set.authz, g.authz(set.failOpen)))
		}
	}
	return append(slices.Concat(markers, authz, rateLimit), g.replyFilter())
}

// filterConfig is the typed_per_filter_config of a line's route.
func (g *gateway) filterConfig(line *descriptors.Line) map[string]*anypb.Any {
	set := g.filterSetOf(line)
	// An empty config only turns a filter on.
	enabled := mustAny(&routev3.FilterConfig{Config: &anypb.Any{}})
	config := map[string]*anypb.Any{g.markerName(set): enabled, replyFilterName: g.replyConfig(line)}
	if g.rateLimitOnly {
		config[set.rateLimit] = mustAny(&ratelimitv3.RateLimitPerRoute{
			RateLimits: []*routev3.RateLimit{g.headerDescriptor(line)},
		})
		return config
	}
	config[set.authz] = mustAny(&extauthzv3.ExtAuthzPerRoute{Override: &extauthzv3.ExtAuthzPerRoute_CheckSettings{
		CheckSettings: &extauthzv3.CheckSettings{
			ContextExtensions:           map[string]string{"line": line.Name},
			DisableRequestBodyBuffering: !g.needsBody(line),
		},
	}})
	config[set.rateLimit] = mustAny(&ratelimitv3.RateLimitPerRoute{})
	return config
}

func (g *gateway) needsBody(line *descriptors.Line) bool {
	if format := providerOf(line); format != nil {
		return format.NeedsBody()
	}
	return g.policy.Recipient.JSON != ""
}

// authzHeaders returns the only headers that are sent to Pacegate. The others include the provider's credentials.
func (g *gateway) authzHeaders() []string {
	headers := []string{messageIDHeader, sliceHeader, decision.CampaignHeader}
	for _, line := range g.policy.Lines {
		if g.needsBody(line) {
			// A compressed body could hide recipients.
			headers = append(headers, "content-encoding")
		}
		if format := providerOf(line); format != nil {
			headers = append(headers, format.RequestHeaders()...)
		} else if g.policy.Recipient.JSON == "" {
			headers = append(headers, g.policy.Recipient.Header)
		}
	}
	slices.Sort(headers)
	return slices.Compact(headers)
}

// authz configures the ext_authz filter. When it fails open it sets no metadata, so the ratelimit filter makes no
// call and the message waits for only one timeout.
func (g *gateway) authz(failOpen bool) *extauthzv3.ExtAuthz {
	service := grpcService(authzCluster)
	service.Timeout = durationpb.New(callTimeout)
	authz := &extauthzv3.ExtAuthz{
		Services:            &extauthzv3.ExtAuthz_GrpcService{GrpcService: service},
		TransportApiVersion: corev3.ApiVersion_V3,
		StatusOnError:       unavailable,
		FailureModeAllow:    failOpen,
		EncodeRawHeaders:    true,
	}
	if slices.ContainsFunc(g.lines(), g.needsBody) {
		// A partial body could hide recipients, so Pacegate needs the whole body.
		authz.WithRequestBody = &extauthzv3.BufferSettings{MaxRequestBytes: maxBodyBytes, PackAsBytes: true, AllowPartialMessage: g.shadow}
	}
	authz.AllowedHeaders = &matcherv3.ListStringMatcher{}
	for _, header := range g.authzHeaders() {
		authz.AllowedHeaders.Patterns = append(authz.AllowedHeaders.Patterns, exactMatcher(header))
	}
	return authz
}

func (g *gateway) rateLimit(hold time.Duration, failOpen bool) *ratelimitv3.RateLimit {
	var limits []*routev3.RateLimit
	if !g.rateLimitOnly {
		limits = append(limits, authzDescriptor())
	}
	return &ratelimitv3.RateLimit{
		Domain:          g.policy.Domain,
		Timeout:         durationpb.New(hold + callTimeout),
		FailureModeDeny: !failOpen,
		StatusOnError:   unavailable,
		RateLimitService: &rlconfigv3.RateLimitServiceConfig{
			GrpcService:         grpcService(rateLimitCluster),
			TransportApiVersion: corev3.ApiVersion_V3,
		},
		RateLimits: limits,
	}
}

// longestHold is how long Pacegate may keep a ratelimit call waiting for tokens.
func (g *gateway) longestHold() (longest time.Duration) {
	for _, line := range g.policy.Lines {
		longest = max(longest, line.MaxWait)
	}
	return longest
}

func httpFilter(name string, config proto.Message) *hcmv3.HttpFilter {
	return &hcmv3.HttpFilter{Name: name, ConfigType: &hcmv3.HttpFilter_TypedConfig{TypedConfig: mustAny(config)}}
}

func disabledFilter(name string, config proto.Message) *hcmv3.HttpFilter {
	filter := httpFilter(name, config)
	filter.Disabled = true
	return filter
}

func grpcService(cluster string) *corev3.GrpcService {
	return &corev3.GrpcService{TargetSpecifier: &corev3.GrpcService_EnvoyGrpc_{
		EnvoyGrpc: &corev3.GrpcService_EnvoyGrpc{ClusterName: cluster, SkipEnvoyHeaders: true},
	}}
}

func exactMatcher(text string) *matcherv3.StringMatcher {
	return &matcherv3.StringMatcher{MatchPattern: &matcherv3.StringMatcher_Exact{Exact: text}}
}

// filterSet names the filters that run on a line's route. Envoy sets the timeout and the failure mode per filter, so
// lines that differ in them need separate filters.
type filterSet struct {
	authz, rateLimit string
	failOpen         bool
}

func (g *gateway) filterSetOf(line *descriptors.Line) filterSet {
	const authz, rateLimit = "pacegate.ext_authz", "pacegate.ratelimit"
	switch {
	case g.shadow || slices.Contains(g.failOpen, line.Name):
		// The line's name is not last, or the filter of a line "a.seal" would have the name of line "a"'s marker
		// filter.
		return filterSet{authz + ".fail_open", rateLimit + "." + line.Name + ".fail_open", true}
	case line.Kind.Name == descriptors.Service:
		return filterSet{authz, rateLimit + ".service", false}
	}
	return filterSet{authz, rateLimit, false}
}

// filterSets returns the filter sets in use, and the longest max_wait among the lines of each.
func (g *gateway) filterSets() (ordered []filterSet, holds map[filterSet]time.Duration) {
	holds = map[filterSet]time.Duration{}
	for _, line := range g.policy.Lines {
		set := g.filterSetOf(line)
		holds[set] = max(holds[set], line.MaxWait)
	}
	return slices.SortedFunc(maps.Keys(holds), func(a, b filterSet) int { return strings.Compare(a.rateLimit, b.rateLimit) }), holds
}

func checkFailOpen(policy *descriptors.Policy, names []string) error {
	for _, name := range names {
		if policy.Lines[name] == nil {
			return fmt.Errorf("--fail-open %q: the policy has no such line; it has %s", name, strings.Join(slices.Sorted(maps.Keys(policy.Lines)), ", "))
		}
	}
	return nil
}

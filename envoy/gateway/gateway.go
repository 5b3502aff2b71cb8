// Package gateway generates the Envoy configuration that routes a policy's lines through Pacegate: either a complete
// bootstrap, or patches to an existing Istio or Envoy Gateway deployment.
package gateway

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/internal/provider"
)

// DefaultUpstreamCA is where Debian, Ubuntu, Alpine and Envoy's own images keep
// their trusted certificates.
const DefaultUpstreamCA = "/etc/ssl/certs/ca-certificates.crt"

// Options holds the addresses and settings that the generated configuration uses.
type Options struct {
	// Listen is the ip:port that senders call. Only Bootstrap reads it.
	Listen string
	// ListenTLS is the listener's certificate. Without one, senders use plain text. Only Bootstrap reads it.
	ListenTLS KeyPair
	// Upstream is the provider's http or https URL, for the lines whose channel has no upstream.
	Upstream string
	// UpstreamCerts has the client certificates that Envoy presents to providers, by channel.
	UpstreamCerts map[string]KeyPair
	// UpstreamCA is the file, on Envoy's machine, of the certificates that an
	// https provider is verified against. Empty means DefaultUpstreamCA.
	UpstreamCA string
	// Service is the host:port of Pacegate's gRPC listener.
	Service    string
	ServiceTLS ServiceTLS
	// FailOpen names the lines whose messages pass when Pacegate gives no answer.
	FailOpen []string
	// Shadow makes every line fail open, and lets a body pass that is too large to check.
	Shadow bool
	// RateLimitOnly leaves out the ext_authz filter.
	RateLimitOnly bool
}

// gateway is a policy with its checked options.
type gateway struct {
	policy        *descriptors.Policy
	service       endpoint
	upstreams     map[string]upstream // by line
	rateLimitOnly bool
	serviceTLS    ServiceTLS
	failOpen      []string
	shadow        bool
	// joinedHeaders are the request headers whose repeated values Envoy joins with commas.
	joinedHeaders []string
}

type endpoint struct {
	host string
	port uint32
}

func newGateway(policy *descriptors.Policy, options Options) (*gateway, error) {
	if len(policy.Lines) == 0 {
		return nil, errors.New("the policy has no lines, and this command generates configuration for lines only: " +
			"for plain rules, keep the rate_limits of your own Envoy configuration")
	}
	if options.RateLimitOnly {
		if err := checkRateLimitOnly(policy); err != nil {
			return nil, err
		}
	}
	service, serviceErr := parseEndpoint("--service", options.Service)
	upstreams, upstreamErr := resolveUpstreams(policy, options)
	if err := errors.Join(serviceErr, upstreamErr, options.ServiceTLS.check(), checkFailOpen(policy, options.FailOpen)); err != nil {
		return nil, err
	}
	return &gateway{
		policy: policy, service: service, upstreams: upstreams,
		rateLimitOnly: options.RateLimitOnly, serviceTLS: options.ServiceTLS, failOpen: options.FailOpen, shadow: options.Shadow,
	}, nil
}

// checkRateLimitOnly refuses a policy whose requests only ext_authz can read.
func checkRateLimitOnly(policy *descriptors.Policy) error {
	for _, name := range slices.Sorted(maps.Keys(policy.Lines)) {
		if providerOf(policy.Lines[name]) != nil {
			return fmt.Errorf("--ratelimit-only: line %s has a provider, whose paths and recipients only ext_authz can check: leave the flag out", name)
		}
	}
	if policy.Recipient.JSON != "" {
		return errors.New("--ratelimit-only: the policy reads recipients from the body, which only ext_authz sees: " +
			"leave the flag out, or name the recipient in a header with `recipient: {header: x-pacegate-recipient}`")
	}
	return nil
}

// providerOf returns the provider of a line's channel, or nil if there is none.
func providerOf(line *descriptors.Line) *provider.Provider {
	if line.Channel == nil {
		return nil
	}
	return line.Channel.Provider
}

func parseListen(addr string) (endpoint, error) {
	if strings.HasPrefix(addr, ":") {
		addr = "0.0.0.0" + addr
	} else if port, ok := strings.CutPrefix(addr, "localhost:"); ok {
		addr = "127.0.0.1:" + port
	}
	listen, err := parseEndpoint("--listen", addr)
	if err == nil && !listen.isIP() {
		err = fmt.Errorf("--listen %q: Envoy listens on an IP address, such as 127.0.0.1:10000", addr)
	}
	return listen, err
}

var dnsName = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?$`)

func parseEndpoint(flag, addr string) (endpoint, error) {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return endpoint{}, fmt.Errorf("%s %q: want host:port, such as 127.0.0.1:8081", flag, addr)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return endpoint{}, fmt.Errorf("%s %q: the port must be a number from 1 to 65535", flag, addr)
	}
	at := endpoint{host, uint32(port)}
	if !at.isIP() && !dnsName.MatchString(host) {
		return endpoint{}, fmt.Errorf("%s %q: the host must be an IP address or a DNS name in ASCII", flag, addr)
	}
	return at, nil
}

func (e endpoint) isIP() bool {
	_, err := netip.ParseAddr(e.host)
	return err == nil
}

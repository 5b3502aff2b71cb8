package gateway

import (
	"fmt"
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	exprv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/rate_limit_descriptors/expr/v3"
	metadatav3 "github.com/envoyproxy/go-control-plane/envoy/type/metadata/v3"

	"github.com/pacegate/pacegate/descriptors"
	"github.com/pacegate/pacegate/envoy/filtermeta"
	"github.com/pacegate/pacegate/internal/decision"
)

const (
	messageIDHeader = "idempotency-key"
	sliceHeader     = "x-pacegate-slice"
)

// If a descriptor lacks an entry, Envoy by default drops it and allows the request without calling Pacegate. Every
// action here therefore skips only its own entry, and Pacegate decides on the remaining entries.

// authzDescriptor builds the descriptor from the metadata that ext_authz returned.
func authzDescriptor() *routev3.RateLimit {
	limit := &routev3.RateLimit{
		HitsAddend: &routev3.RateLimit_HitsAddend{Format: "%DYNAMIC_METADATA(" + filtermeta.ExtAuthz + ":hits_addend)%"},
	}
	for _, key := range decision.AuthzEntries {
		limit.Actions = append(limit.Actions, fromMetadata(key))
	}
	return limit
}

// headerDescriptor builds the descriptor from request headers, for gateways without ext_authz.
func (g *gateway) headerDescriptor(line *descriptors.Line) *routev3.RateLimit {
	return &routev3.RateLimit{Actions: []*routev3.RateLimit_Action{
		constant(decision.EntryLine, line.Name),
		g.fromHeader(decision.EntryRecipient, g.policy.Recipient.Header),
		g.fromHeader(decision.EntryMessageID, messageIDHeader),
		g.fromHeader(decision.EntrySlice, sliceHeader),
		g.fromHeader(decision.EntryCampaign, decision.CampaignHeader),
	}}
}

func constant(key, value string) *routev3.RateLimit_Action {
	return &routev3.RateLimit_Action{ActionSpecifier: &routev3.RateLimit_Action_GenericKey_{
		GenericKey: &routev3.RateLimit_Action_GenericKey{DescriptorKey: key, DescriptorValue: value},
	}}
}

func fromMetadata(key string) *routev3.RateLimit_Action {
	return &routev3.RateLimit_Action{ActionSpecifier: &routev3.RateLimit_Action_Metadata{
		Metadata: &routev3.RateLimit_Action_MetaData{
			DescriptorKey: key,
			SkipIfAbsent:  true,
			MetadataKey: &metadatav3.MetadataKey{
				Key:  filtermeta.ExtAuthz,
				Path: []*metadatav3.MetadataKey_PathSegment{{Segment: &metadatav3.MetadataKey_PathSegment_Key{Key: key}}},
			},
		},
	}}
}

// fromHeader shows Pacegate all values of a repeated header, joined with commas. The request_headers action shows only
// the first value unless Envoy has joined them, so other headers need an expression, which is slower.
func (g *gateway) fromHeader(key, header string) *routev3.RateLimit_Action {
	if slices.Contains(g.joinedHeaders, header) {
		return &routev3.RateLimit_Action{ActionSpecifier: &routev3.RateLimit_Action_RequestHeaders_{
			RequestHeaders: &routev3.RateLimit_Action_RequestHeaders{DescriptorKey: key, HeaderName: header, SkipIfAbsent: true},
		}}
	}
	return &routev3.RateLimit_Action{ActionSpecifier: &routev3.RateLimit_Action_Extension{
		Extension: &corev3.TypedExtensionConfig{
			Name: "envoy.rate_limit_descriptors.expr",
			TypedConfig: mustAny(&exprv3.Descriptor{
				DescriptorKey: key,
				SkipIfError:   true,
				ExprSpecifier: &exprv3.Descriptor_Text{Text: fmt.Sprintf("request.headers[%q]", header)},
			}),
		},
	}}
}

package gateway

import (
	"time"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	grpclogv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/grpc/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/pacegate/pacegate/envoy/filtermeta"
	"github.com/pacegate/pacegate/internal/decision"
)

const (
	// logFlushInterval is roughly how long a retry of a failed message is still refused as in_flight.
	logFlushInterval = 100 * time.Millisecond
	// logBufferBytes is how much Envoy buffers while the stream is slow. Envoy drops entries beyond it.
	logBufferBytes = 1 << 20
)

// accessLog configures Envoy to report the outcome of each request that Pacegate allowed.
func accessLog() *accesslogv3.AccessLog {
	return &accesslogv3.AccessLog{
		Name:   "pacegate.access_log",
		Filter: hasReceipt(),
		ConfigType: &accesslogv3.AccessLog_TypedConfig{TypedConfig: mustAny(&grpclogv3.HttpGrpcAccessLogConfig{
			CommonConfig: &grpclogv3.CommonGrpcAccessLogConfig{
				LogName:             "pacegate",
				GrpcService:         grpcService(accessLogCluster),
				TransportApiVersion: corev3.ApiVersion_V3,
				BufferFlushInterval: durationpb.New(logFlushInterval),
				BufferSizeBytes:     wrapperspb.UInt32(logBufferBytes),
			},
			AdditionalResponseHeadersToLog: []string{"retry-after"},
		})},
	}
}

func hasReceipt() *accesslogv3.AccessLogFilter {
	return &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_MetadataFilter{
		MetadataFilter: &accesslogv3.MetadataFilter{
			MatchIfKeyNotFound: wrapperspb.Bool(false),
			Matcher: &matcherv3.MetadataMatcher{
				Filter: filtermeta.RateLimit,
				Path:   []*matcherv3.MetadataMatcher_PathSegment{{Segment: &matcherv3.MetadataMatcher_PathSegment_Key{Key: decision.ReceiptKey}}},
				Value:  &matcherv3.ValueMatcher{MatchPattern: &matcherv3.ValueMatcher_PresentMatch{PresentMatch: true}},
			},
		},
	}}
}

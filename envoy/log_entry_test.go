package envoy

import (
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	alsv3 "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/pacegate/pacegate/envoy/filtermeta"
)

func decodeEntry(t *testing.T, entry *datav3.HTTPAccessLogEntry) *logEntry {
	raw, _ := proto.Marshal(&alsv3.StreamAccessLogsMessage{LogEntries: &alsv3.StreamAccessLogsMessage_HttpLogs{
		HttpLogs: &alsv3.StreamAccessLogsMessage_HTTPAccessLogEntries{LogEntry: []*datav3.HTTPAccessLogEntry{{}, entry}},
	}})
	var batch logBatch
	if batch.Decode(raw); batch.Malformed || len(batch.entries) != 2 {
		t.Fatalf("got %+v", batch)
	}
	return &batch.entries[1]
}

// The generated type is the oracle, for everything that it can read.
func FuzzDecodeLogEntry(f *testing.F) {
	limit, _ := structpb.NewStruct(map[string]any{"receipt": "d", "recipient": "no"})
	authz, _ := structpb.NewStruct(map[string]any{"recipient": "e", "recipients": "[]", "line": "no"})
	seed, _ := proto.Marshal(&datav3.HTTPAccessLogEntry{
		CommonProperties: &datav3.AccessLogCommon{
			StartTime:                 timestamppb.New(time.Unix(1750000000, 5)),
			TimeToFirstUpstreamTxByte: durationpb.New(0), TimeToFirstUpstreamRxByte: durationpb.New(1500 * time.Millisecond),
			UpstreamRequestAttemptCount: 2, AccessLogType: datav3.AccessLogType_DownstreamEnd,
			Metadata: &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{filtermeta.RateLimit: limit, filtermeta.ExtAuthz: authz}},
		},
		Response: &datav3.HTTPResponseProperties{
			ResponseCode: wrapperspb.UInt32(429), ResponseBodyBytes: 3, ResponseCodeDetails: "via_upstream",
			ResponseHeaders: map[string]string{"retry-after": "7", "other": "8"},
		},
	})
	f.Add(seed)
	f.Fuzz(func(t *testing.T, raw []byte) {
		new(logBatch).readEntry(raw, new(logEntry))
		var want datav3.HTTPAccessLogEntry
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(raw, &want) != nil {
			return
		}
		got, common, response := decodeEntry(t, &want), want.GetCommonProperties(), want.GetResponse()
		text := func(filter, key string) string {
			return common.GetMetadata().GetFilterMetadata()[filter].GetFields()[key].GetStringValue()
		}
		// A time.Duration holds under 300 years.
		fits := func(seconds int64) bool { return seconds > 0 && seconds < 9e9 }
		start, received := common.GetStartTime(), common.GetTimeToFirstUpstreamRxByte()
		for name, same := range map[string]bool{
			"type":        got.logType == common.GetAccessLogType(),
			"start":       !fits(start.GetSeconds()) || got.start.Equal(start.AsTime()),
			"sent":        got.sent == (common.GetTimeToFirstUpstreamTxByte() != nil),
			"received":    got.received == (received != nil) && (!fits(received.GetSeconds()) || got.toFirstReceived == received.AsDuration()),
			"tries":       got.tries == uint64(common.GetUpstreamRequestAttemptCount()),
			"status":      got.status == int(response.GetResponseCode().GetValue()),
			"body":        got.hasBody == (response.GetResponseBodyBytes() > 0),
			"details":     got.details == response.GetResponseCodeDetails(),
			"retry-after": got.retryAfter == response.GetResponseHeaders()["retry-after"],
			"receipt":     got.receipt == text(filtermeta.RateLimit, "receipt"),
			"recipient":   got.recipient == text(filtermeta.ExtAuthz, "recipient"),
			"recipients":  got.recipients == text(filtermeta.ExtAuthz, "recipients"),
		} {
			if !same {
				t.Errorf("%s: got %+v, want %v", name, got, &want)
			}
		}
	})
}

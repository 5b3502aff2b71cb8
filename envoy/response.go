package envoy

import (
	"fmt"
	"strconv"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/pacegate/pacegate/envoy/wire"
	"github.com/pacegate/pacegate/internal/decision"
)

// Field numbers of RateLimitResponse and of the types that it uses.
const (
	responseCode, responseStatuses, responseHeaders, responseBody, responseMetadata = 1, 2, 3, 5, 6

	statusCode, statusLimit, statusRemaining, statusReset = 1, 2, 3, 4
	limitPerUnit, limitUnit, limitName                    = 1, 2, 3
)

// These sizes spare most responses a second allocation.
const typicalStatusSize, typicalReplySize = 32, 320

func (s *RateLimit) encodeResponse(answer *decision.Answer) *wire.Encoded {
	size := typicalStatusSize * len(answer.Statuses)
	if !answer.Plain {
		size += typicalReplySize
	}
	w := make(wire.Message, 0, size).Number(responseCode, code(!answer.Allowed()))
	for i := range answer.Statuses {
		w = appendStatus(w, &answer.Statuses[i])
	}
	if s.LimitHeaders {
		w = appendLimitHeaders(w, answer.Statuses)
	}
	metadata := make(wire.Message, 0, 192)
	switch {
	case !answer.Plain && answer.Allowed():
		w, metadata = appendAdmission(w, metadata, answer)
	case !answer.Plain:
		reply := answer.Reply()
		for field := range reply.Fields {
			if field.Header != "" {
				w = w.Pair(responseHeaders, field.Header, field.Value)
			}
			metadata = metadata.StructText(field.Key, field.Value)
		}
		w = w.Pair(responseHeaders, "content-type", "application/json").Bytes(responseBody, reply.Body())
	case !answer.Allowed():
		w = w.Pair(responseHeaders, "retry-after", strconv.FormatInt(decision.RetryAfter(answer.Wait), 10))
	}
	if len(answer.Metadata) > 0 {
		// Neither call can fail, because the policy loader accepts only metadata that a Value can hold.
		value, _ := structpb.NewValue(answer.Metadata)
		encoded, _ := proto.Marshal(value)
		metadata = metadata.Bytes(wire.StructFields, wire.Message{}.Text(wire.PairKey, "metadata").Bytes(wire.PairValue, encoded))
	}
	if len(metadata) > 0 {
		w = w.Bytes(responseMetadata, metadata)
	}
	return wire.Encode(w)
}

// appendAdmission describes allowed messages. It sets few keys of metadata, because Envoy copies and logs each one.
func appendAdmission(w, metadata wire.Message, answer *decision.Answer) (_, _ wire.Message) {
	reply := answer.Reply()
	for field := range reply.Fields {
		if field.Header != "" {
			w = w.Pair(responseHeaders, field.Header, field.Value)
		}
	}
	if answer.Attempt != 0 {
		w = w.Pair(responseHeaders, "x-pacegate-attempt", answer.Attempt.String())
	}
	return w, metadata.StructText("decision", reply.Decision).
		StructText(decision.ReceiptKey, encodeReceipt(answer)).
		StructText(decision.ProviderKeyKey, answer.ProviderKey)
}

// appendLimitHeaders describes the limit that is closest to refusing the request.
func appendLimitHeaders(w wire.Message, statuses []decision.Status) wire.Message {
	var closest *decision.Status
	for i := range statuses {
		status := &statuses[i]
		if status.Limit != nil && (closest == nil || status.Left < closest.Left || status.Over && (!closest.Over || status.Reset > closest.Reset)) {
			closest = status
		}
	}
	if closest == nil {
		return w
	}
	perUnit, _ := currentLimit(closest.Limit)
	return w.Pair(responseHeaders, "RateLimit-Limit", fmt.Sprint(perUnit)).
		Pair(responseHeaders, "RateLimit-Remaining", fmt.Sprint(clampUint32(closest.Left.Tokens()))).
		Pair(responseHeaders, "RateLimit-Reset", fmt.Sprint(decision.WholeSeconds(closest.Reset)))
}

func code(over bool) uint64 {
	if over {
		return uint64(rlsv3.RateLimitResponse_OVER_LIMIT)
	}
	return uint64(rlsv3.RateLimitResponse_OK)
}

func appendStatus(w wire.Message, status *decision.Status) wire.Message {
	inner := make(wire.Message, 0, 64).Number(statusCode, code(status.Over)).Number(statusRemaining, uint64(clampUint32(status.Left.Tokens())))
	if status.Limit != nil {
		perUnit, unit := currentLimit(status.Limit)
		limit := make(wire.Message, 0, 32).Number(limitPerUnit, uint64(perUnit)).Number(limitUnit, unit)
		if status.Name != "" {
			limit = limit.Text(limitName, status.Name)
		}
		inner = inner.Bytes(statusLimit, limit)
		inner = inner.Bytes(statusReset, make(wire.Message, 0, 16).Number(wire.TimeSeconds, uint64(decision.WholeSeconds(status.Reset))))
	}
	return w.Bytes(responseStatuses, inner)
}

package extauthz

import (
	"encoding/json"
	"strconv"

	"google.golang.org/grpc/codes"

	"github.com/pacegate/pacegate/envoy/wire"
	"github.com/pacegate/pacegate/internal/decision"
	"github.com/pacegate/pacegate/limiter"
)

// Field numbers of CheckResponse and of the types that it uses. Both kinds of response have their headers in field 2.
const (
	checkStatus, checkDenied, checkOK, checkMetadata = 1, 2, 3, 4

	statusCode, statusMessage                 = 1, 2
	deniedStatus, responseHeaders, deniedBody = 1, 2, 3
	optionHeader, optionAppend                = 1, 2
)

// fieldsSize covers the tags and lengths of a CheckResponse's own fields.
const fieldsSize = 16

// AddendKey is the dynamic metadata that the ratelimit filter's hits_addend reads.
const AddendKey = "hits_addend"

var scale = strconv.FormatInt(int64(limiter.Token), 10)

// allow returns the descriptor's entries as dynamic metadata. They are all strings, because the ratelimit filter's
// metadata action reads no other type.
func allow(message *decision.Message, quote *decision.Quote) *wire.Encoded {
	entries := make(wire.Message, 0, 512).
		StructText(decision.EntryLine, message.Line).
		StructText(decision.EntryPool, string(quote.Pool)).
		StructText(decision.EntryMessageID, message.ID).
		StructText(decision.EntrySlice, quote.Slice).
		StructText(decision.EntryBroadcast, message.Broadcast).
		StructText(decision.EntryLookup, quote.Lookup).
		StructText(decision.EntryScale, scale).
		StructText(AddendKey, strconv.FormatInt(int64(quote.Cost), 10))
	// On a line in shadow, a message with an invalid name goes on without it.
	if message.Campaign != "" && decision.CheckCampaign(message.Campaign) == nil {
		entries = entries.StructText(decision.EntryCampaign, message.Campaign)
	}
	if quote.Waived == decision.BadRequest {
		// A line in shadow waived unreadable recipients. An empty id stands for them,
		// so that the ratelimit call waives the same, and counts it.
		readable := message.ReadableRecipients()
		ids, _ := json.Marshal(append(readable[:min(len(readable), decision.MaxBatch-1)], "")) // strings always marshal
		entries = entries.StructText(decision.EntryRecipients, string(ids))
	} else if message.Batch {
		ids, _ := json.Marshal(message.Recipients) // strings always marshal
		entries = entries.StructText(decision.EntryRecipients, string(ids))
	} else if len(message.Recipients) == 1 {
		entries = entries.StructText(decision.EntryRecipient, message.Recipients[0])
	}
	headers := make(wire.Message, 0, 128)
	if quote.ProviderKey != "" {
		headers = appendHeader(headers, messageIDHeader, quote.ProviderKey)
	}
	return ok(headers, entries)
}

// ok lets the request go on, with headers that replace the sender's. An empty status is OK.
func ok(headers, metadata wire.Message) *wire.Encoded {
	return withMetadata(make(wire.Message, 0, len(headers)+len(metadata)+fieldsSize).Bytes(checkStatus, nil).Bytes(checkOK, headers), metadata)
}

func deny(reply decision.Reply) *wire.Encoded {
	headers := appendHeader(make(wire.Message, 0, 512), "content-type", "application/json")
	metadata := make(wire.Message, 0, 512)
	for field := range reply.Fields {
		if field.Header != "" {
			headers = appendHeader(headers, field.Header, field.Value)
		}
		metadata = metadata.StructText(field.Key, field.Value)
	}
	return denied(reply.Reason, reply.Status(), headers, reply.Body(), metadata)
}

// denied has Envoy answer the sender itself.
func denied(reason string, httpStatus int, headers wire.Message, body []byte, metadata wire.Message) *wire.Encoded {
	status := wire.Message{}.Number(statusCode, uint64(codes.PermissionDenied)).Text(statusMessage, reason)
	response := headers.Bytes(deniedStatus, wire.Message{}.Number(statusCode, uint64(httpStatus))).Bytes(deniedBody, body)
	return withMetadata(make(wire.Message, 0, len(status)+len(response)+len(metadata)+fieldsSize).Bytes(checkStatus, status).Bytes(checkDenied, response), metadata)
}

func withMetadata(response, metadata wire.Message) *wire.Encoded {
	if len(metadata) > 0 {
		response = response.Bytes(checkMetadata, metadata)
	}
	return wire.Encode(response)
}

// appendHeader adds a header that replaces any other of its name. An empty `append` is false. ext_authz goes by that
// field, and not by `append_action`.
func appendHeader(headers wire.Message, name, value string) wire.Message {
	return headers.Bytes(responseHeaders, make(wire.Message, 0, 128).Pair(optionHeader, name, value).Bytes(optionAppend, nil))
}

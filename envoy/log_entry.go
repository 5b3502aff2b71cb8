package envoy

import (
	"math"
	"strconv"
	"time"

	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"

	"github.com/pacegate/pacegate/envoy/filtermeta"
	"github.com/pacegate/pacegate/envoy/wire"
	"github.com/pacegate/pacegate/internal/decision"
)

// Field numbers of StreamAccessLogsMessage and of the types that it uses.
const (
	batchHTTPLogs, logsEntries = 2, 1
	entryCommon, entryResponse = 1, 4

	commonStart, commonFirstSent, commonFirstReceived = 5, 7, 9
	commonMetadata, commonTries, commonLogType        = 17, 24, 33
	metadataByFilter                                  = 1

	replyStatus, replyBodyBytes, replyHeaders, replyDetails = 1, 3, 4, 6
)

// logEntry is what Pacegate uses of an HTTPAccessLogEntry. Its strings are copies, so a queued outcome does not keep
// its whole batch in memory.
type logEntry struct {
	logType datav3.AccessLogType
	start   time.Time
	// The times are from start, and are those of the router's last try alone.
	toFirstSent, toFirstReceived time.Duration
	sent, received               bool
	tries                        uint64

	status              int
	hasBody             bool
	details, retryAfter string

	// receipt is from the ratelimit filter's metadata.
	receipt string
	// These are from the ext_authz filter's.
	recipient, recipients string
	// These are from the reply filter's. bodyRead is false if there is none.
	bodyRead, bodyUnreadable bool
	bodyFields               map[string][]string
}

// logBatch is one StreamAccessLogsMessage.
type logBatch struct {
	wire.Reader
	entries []logEntry
}

// Decode implements wire.Decoder.
func (b *logBatch) Decode(raw []byte) {
	clear(b.entries)
	b.Reader, b.entries = wire.Reader{}, b.entries[:0]
	for f := range b.Fields(b.Field(raw, batchHTTPLogs).Bytes) {
		if f.Number == logsEntries {
			b.entries = append(b.entries, logEntry{})
			b.readEntry(f.Bytes, &b.entries[len(b.entries)-1])
		}
	}
}

func (b *logBatch) readEntry(raw []byte, entry *logEntry) {
	for f := range b.Fields(raw) {
		switch f.Number {
		case entryCommon:
			b.readCommon(f.Bytes, entry)
		case entryResponse:
			b.readResponse(f.Bytes, entry)
		}
	}
}

func (b *logBatch) readCommon(raw []byte, entry *logEntry) {
	for f := range b.Fields(raw) {
		switch f.Number {
		case commonStart:
			entry.start = time.Unix(0, 0).Add(b.duration(f.Bytes))
		case commonFirstSent:
			entry.toFirstSent, entry.sent = b.duration(f.Bytes), true
		case commonFirstReceived:
			entry.toFirstReceived, entry.received = b.duration(f.Bytes), true
		case commonTries:
			entry.tries = f.Value
		case commonLogType:
			entry.logType = datav3.AccessLogType(f.Value)
		case commonMetadata:
			b.readMetadata(f.Bytes, entry)
		}
	}
}

// duration reads a Duration, or a Timestamp as the time since 1970.
func (b *logBatch) duration(raw []byte) time.Duration {
	return time.Duration(b.Field(raw, wire.TimeSeconds).Value)*time.Second + time.Duration(b.Field(raw, wire.TimeNanos).Value)
}

func (b *logBatch) readResponse(raw []byte, entry *logEntry) {
	for f := range b.Fields(raw) {
		switch f.Number {
		case replyStatus:
			entry.status = int(b.Field(f.Bytes, wire.WrapperValue).Value)
		case replyBodyBytes:
			entry.hasBody = f.Value > 0
		case replyDetails:
			entry.details = string(f.Bytes)
		case replyHeaders:
			if name, value := b.Pair(f.Bytes); string(name) == "retry-after" {
				entry.retryAfter = string(value)
			}
		}
	}
}

func (b *logBatch) readMetadata(raw []byte, entry *logEntry) {
	for f := range b.Fields(raw) {
		if f.Number != metadataByFilter {
			continue
		}
		filter, values := b.Pair(f.Bytes)
		for f := range b.Fields(values) {
			key, value := b.Pair(f.Bytes)
			if string(filter) == filtermeta.Reply {
				b.readBodyField(key, value, entry)
			} else if text := entry.metadataField(filter, key); text != nil {
				*text = string(b.Field(value, wire.ValueString).Bytes)
			}
		}
	}
}

// metadataField returns the place for one value of a filter's metadata, or nil if it is not used.
func (e *logEntry) metadataField(filter, key []byte) *string {
	switch {
	case string(filter) == filtermeta.RateLimit && string(key) == decision.ReceiptKey:
		return &e.receipt
	case string(filter) == filtermeta.ExtAuthz && string(key) == decision.EntryRecipient:
		return &e.recipient
	case string(filter) == filtermeta.ExtAuthz && string(key) == decision.EntryRecipients:
		return &e.recipients
	}
	return nil
}

// readBodyField reads one field that the gateway copied from the reply's body.
func (b *logBatch) readBodyField(path, value []byte, entry *logEntry) {
	entry.bodyRead = true
	if string(path) == filtermeta.ReplyUnreadable {
		entry.bodyUnreadable = b.Field(value, wire.ValueBool).Value != 0
		return
	}
	texts := b.appendScalar(nil, value)
	for item := range b.Fields(b.Field(value, wire.ValueList).Bytes) {
		texts = b.appendScalar(texts, item.Bytes)
	}
	if len(texts) == 0 {
		return
	}
	if entry.bodyFields == nil {
		entry.bodyFields = map[string][]string{}
	}
	entry.bodyFields[string(path)] = texts
}

// appendScalar appends a google.protobuf.Value as text, if it is a scalar.
func (b *logBatch) appendScalar(texts []string, value []byte) []string {
	for f := range b.Fields(value) {
		switch f.Number {
		case wire.ValueString:
			return append(texts, string(f.Bytes))
		case wire.ValueNumber:
			return append(texts, strconv.FormatFloat(math.Float64frombits(f.Value), 'f', -1, 64))
		case wire.ValueBool:
			return append(texts, strconv.FormatBool(f.Value != 0))
		}
	}
	return texts
}

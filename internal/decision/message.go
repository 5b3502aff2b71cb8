package decision

import (
	"cmp"
	"encoding/json"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pacegate/pacegate/limiter"
	"github.com/pacegate/pacegate/profile"
)

// The entries of a message's descriptor.
const (
	EntryLine       = "line"
	EntryPool       = "pool"
	EntryRecipient  = "recipient"
	EntryRecipients = "recipients"
	EntryMessageID  = "message_id"
	EntrySlice      = "slice"
	EntryScale      = "scale"
	EntryCampaign   = "campaign"
	// EntryBroadcast names the field that sends the message to people whom it does not list.
	EntryBroadcast = "broadcast"
	// EntryLookup has the records that ext_authz read for the recipient, encrypted.
	EntryLookup = "lookup"
)

// AuthzEntries lists every entry that ext_authz may return as dynamic metadata. A gateway forwards all of them in the
// ratelimit call. It must not be changed.
var AuthzEntries = [...]string{EntryLine, EntryPool, EntryRecipient, EntryRecipients, EntryMessageID, EntrySlice, EntryScale, EntryBroadcast, EntryCampaign, EntryLookup}

// Message is something that a sender wants delivered.
type Message struct {
	Line string
	// Pool is set if the message was priced upstream.
	Pool       profile.Pool
	Recipients []string
	// Batch is true if each recipient's cost is charged to that recipient's pool.
	Batch bool
	// Broadcast, if set, names the field that sends the message to more people than Recipients.
	Broadcast string
	// ID is the sender's idempotency key.
	ID string
	// Campaign is the sender's label for the message, if it has one. CheckCampaign says whether it is valid.
	Campaign string
	// Slice is the minute that the message is meant for, if it names one.
	Slice string
	// Lookup is the Lookup of the request's Quote, if the gateway passed it on.
	Lookup string
	// Addend / Scale multiplies the cost. A zero Addend leaves the cost as it is.
	Addend, Scale uint64
	// Malformed, if set, says why the request could not be read.
	Malformed string
	// BadRecipient, if set, says why its recipients could not be read. A line in shadow waives that.
	BadRecipient string
}

// ReadMessage reads a descriptor's entries by key, in any order.
func ReadMessage(descriptor *Descriptor, requestAddend uint64) Message {
	message := Message{Addend: requestAddend, Scale: 1}
	if descriptor.HasAddend {
		message.Addend = descriptor.Addend
	}
	if descriptor.Negative {
		message.Malformed = "A message cannot give tokens back."
	}
	var seen [len(AuthzEntries)]bool
	for _, entry := range descriptor.Entries {
		i := slices.Index(AuthzEntries[:], entry.Key)
		if i < 0 {
			continue
		}
		if seen[i] {
			message.reject(entry.Key, "The descriptor has more than one "+entry.Key+".")
		}
		seen[i] = true
		message.Set(entry.Key, entry.Value)
	}
	if message.Batch {
		message.Pool, message.Addend = "", 0
		if descriptor.Has(EntryRecipient) {
			message.BadRecipient = "The descriptor has both recipient and recipients."
		}
	}
	return message
}

// Set reads one descriptor entry, or the request header that stands for it.
func (m *Message) Set(key, value string) {
	// Envoy joins the values of a repeated header with commas.
	if key != EntryRecipients && key != EntryBroadcast && key != EntryCampaign && strings.Contains(value, ",") {
		m.reject(key, "The "+key+" is given more than once, or has a comma in it.")
		return
	}
	switch key {
	case EntryLine:
		m.Line = value
	case EntryPool:
		m.Pool = profile.Pool(value)
	case EntrySlice:
		m.Slice = value
	case EntryRecipient:
		if value != "" {
			m.Recipients = append(m.Recipients, value)
		}
	case EntryRecipients:
		m.setBatch(value)
	case EntryBroadcast:
		m.Broadcast = value
	case EntryCampaign:
		m.Campaign = value
	case EntryLookup:
		m.Lookup = value
	case EntryMessageID:
		m.ID = value
	case EntryScale:
		var err error
		if m.Scale, err = strconv.ParseUint(value, 10, 32); err != nil || m.Scale == 0 {
			m.Malformed = "The scale must be a whole number from 1, such as 1000."
		}
	}
}

func (m *Message) reject(key, sentence string) {
	if key == EntryRecipient || key == EntryRecipients {
		m.BadRecipient = sentence
	} else {
		m.Malformed = sentence
	}
}

func (m *Message) setBatch(list string) {
	m.Batch = true
	// Decoding into the field would move every message to the heap.
	var ids []string
	err := json.Unmarshal([]byte(list), &ids)
	if m.Recipients = ids; err != nil || len(ids) == 0 || !utf8.ValidString(list) {
		m.BadRecipient = `The recipients must be a JSON array of ids, such as ["a","b"].`
	}
}

// Check refuses a message that is malformed in anything but its recipients.
func (m *Message) Check() Decision {
	if m.Malformed != "" {
		return Decision{Reason: BadRequest, Sentence: m.Malformed}
	}
	if m.Pool != "" && m.Pool != profile.Blocked && !slices.Contains(profile.Pools, m.Pool) {
		return Refuse(BadRequest, "There is no pool %.40q; use high, normal, low or risk.", m.Pool)
	}
	if m.ID != "" {
		if err := profile.CheckID(m.ID); err != nil {
			return Refuse(BadRequest, "The message %v.", err)
		}
	}
	if _, scheduled := m.Due(); m.Slice != "" && !scheduled {
		return Refuse(BadRequest, "The slice %.40q is not a UTC minute such as 20250615-10:00.", m.Slice)
	}
	return Decision{}
}

// Due returns the start of the minute that the message is scheduled for.
func (m *Message) Due() (due time.Time, scheduled bool) {
	if m.Slice == "" {
		return time.Time{}, false
	}
	due, err := limiter.ParseSlice(m.Slice)
	return due, err == nil
}

// CheckRecipients refuses a message whose recipients cannot all be read.
func (m *Message) CheckRecipients() Decision {
	if m.BadRecipient != "" {
		return Decision{Reason: BadRequest, Sentence: m.BadRecipient}
	}
	if len(m.Recipients) > MaxBatch {
		return Refuse(BadRequest, "A batch may have %d recipients; this one has %d.", MaxBatch, len(m.Recipients))
	}
	for _, id := range m.Recipients {
		if refusal := checkRecipient(id); !refusal.Allowed() {
			return refusal
		}
	}
	if m.Batch && len(slices.Compact(slices.Sorted(slices.Values(m.Recipients)))) < len(m.Recipients) {
		return Refuse(BadRequest, "The batch names someone twice.")
	}
	return Decision{}
}

func checkRecipient(id string) Decision {
	if err := profile.CheckID(id); err != nil {
		return Refuse(BadRequest, "The recipient's %v.", err)
	}
	if strings.EqualFold(id, "@all") {
		return Refuse(BadRequest, "A message to @all cannot be priced; list its recipients.")
	}
	return Decision{}
}

// ReadableRecipients returns as many of the recipients as CheckRecipients would accept.
func (m *Message) ReadableRecipients() []string {
	ids := slices.Compact(slices.Sorted(slices.Values(m.Recipients)))
	ids = slices.DeleteFunc(ids, func(id string) bool { return !checkRecipient(id).Allowed() })
	return ids[:min(len(ids), MaxBatch)]
}

// Tokens returns addend / scale x cost, rounded up so that no message is free.
func (m *Message) Tokens(cost limiter.Amount) limiter.Amount {
	if m.Addend == 0 {
		return cost
	}
	scale := cmp.Or(m.Scale, 1)
	high, low := bits.Mul64(m.Addend, uint64(cost))
	if high != 0 || low/scale >= uint64(limiter.MaxAmount) {
		return limiter.MaxAmount
	}
	return limiter.Amount((low-1)/scale + 1)
}

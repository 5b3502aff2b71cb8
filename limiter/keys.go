package limiter

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"
)

// Key names a meter as {group}:part:part. The group is a Redis hash tag: keys
// of one group live in one slot, so one script can take from them all.
type Key string

// maxGroup is the length past which a group is replaced by its digest, so that
// no request decides how much memory a key takes.
const maxGroup = 400

// NewKey joins parts so that different parts never give the same key.
func NewKey(group string, parts ...string) Key { return Group(nil).Add(group).Key(parts...) }

// Group is the group of a key while it is put together from parts.
type Group []byte

// Add appends a part.
func (g Group) Add(part string) Group {
	if len(g) == 0 {
		return appendEscaped(append(g, '{'), part)
	}
	return appendEscaped(append(g, ':'), part)
}

// Key names one meter of the group.
func (g Group) Key(parts ...string) Key {
	key := make([]byte, 0, 128)
	if len(g) > maxGroup {
		digest := sha256.Sum256(g)
		key = hex.AppendEncode(append(key, "{%%"...), digest[:16])
	} else {
		key = append(key, g...)
	}
	key = append(key, '}')
	for _, part := range parts {
		key = appendEscaped(append(key, ':'), part)
	}
	return Key(key)
}

// appendEscaped keeps users' text from passing for a separator or a hash tag.
func appendEscaped(key []byte, text string) []byte {
	const digits = "0123456789ABCDEF"
	for i := range len(text) {
		if c := text[i]; c == '%' || c == ':' || c == '{' || c == '}' {
			key = append(key, '%', digits[c>>4], digits[c&15])
		} else {
			key = append(key, c)
		}
	}
	return key
}

// With returns the key of another meter in the same group, which has one more part.
func (k Key) With(part string) Key { return Key(appendEscaped([]byte(k+":"), part)) }

// Group is the key's hash tag, with its braces.
func (k Key) Group() string { return string(k[:strings.IndexByte(string(k), '}')+1]) }

// MeterID tells a bucket from the slices that share its key.
type MeterID struct {
	Key   Key
	Shape Shape
}

// ID stays the same when the meter's limit changes.
func (m Meter) ID() MeterID { return MeterID{m.Key, m.Limit.Shape} }

// Place says where a meter's state is stored at one moment.
type Place struct {
	Key Key
	// Minute counts from the Unix epoch for a slice, and is 0 for other shapes.
	Minute int64
}

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

// SliceAt returns the place of the slice that contains t.
func SliceAt(key Key, t time.Time) Place { return Place{key, minuteOf(t)} }

// Place returns where the charge is paid. A refund goes to the minute that was paid.
func (c *Charge) Place(now time.Time) Place {
	switch {
	case c.Limit.Shape != Slice:
		return Place{Key: c.Key}
	case !c.IsRefund():
		return SliceAt(c.Key, now)
	default:
		return SliceAt(c.Key, time.UnixMicro(c.paidAt))
	}
}

// Start returns the start of a slice's minute.
func (p Place) Start() time.Time { return time.Unix(p.Minute*60, 0).UTC() }

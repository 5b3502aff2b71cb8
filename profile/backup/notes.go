package backup

import (
	"slices"
	"strings"
	"time"

	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/store"
)

// mergeNotes merges the backup's notes into the record, which has the stored notes of the same names.
func mergeNotes(record *store.Record, saved []store.Note, now time.Time) error {
	m, err := newNoteMerger(record, now)
	if err != nil {
		return err
	}
	for i, note := range saved {
		if store.Unexpired(note.Data, now) {
			record.Notes[i] = m.merge(note.Name, record.Notes[i], note.Data)
		}
	}
	return nil
}

// dropErasedNotes removes the named notes if the record is an erased person's. The records of sends after the erasure
// stay, so that restoring again lets no message be sent twice.
func dropErasedNotes(record *store.Record, names []string, now time.Time) error {
	m, err := newNoteMerger(record, now)
	if err != nil || !m.erased {
		return err
	}
	for i, name := range names {
		sent, found := store.DecodeSendRecord(record.Notes[i], now)
		if !strings.HasPrefix(name, store.MessageNote) || !found || m.wasErased(sent.At) {
			record.Notes[i] = nil
		}
	}
	return nil
}

// noteMerger merges one person's notes. It brings back nothing from before their erasure.
type noteMerger struct {
	now      time.Time
	erased   bool
	erasedAt time.Time
}

func newNoteMerger(record *store.Record, now time.Time) (noteMerger, error) {
	if !store.IsErased(record.Value) {
		return noteMerger{now: now}, nil
	}
	person, err := store.DecodeProfile("", record.Value)
	if err != nil {
		return noteMerger{}, err
	}
	return noteMerger{now: now, erased: true, erasedAt: person.ConsentAt}, nil
}

func (m noteMerger) wasErased(at time.Time) bool { return m.erased && at.Before(m.erasedAt) }

func (m noteMerger) merge(name string, stored, saved []byte) []byte {
	switch {
	case name == store.CapsNote:
		return m.mergeCaps(stored, saved)
	case name == store.DecisionsNote:
		return m.mergeDecisions(stored, saved)
	case strings.HasPrefix(name, store.MessageNote):
		return m.mergeSendRecords(stored, saved)
	case strings.HasPrefix(name, store.DeadAddressNote) && !m.erased && store.DecodeDeadMark(saved, m.now).At.After(store.DecodeDeadMark(stored, m.now).At):
		return saved
	case m.erased || store.Unexpired(stored, m.now):
		return stored
	}
	return saved
}

// mergeCaps keeps the sends of both. A send that failed after the backup therefore counts again, which errs towards
// sending less.
func (m noteMerger) mergeCaps(stored, saved []byte) []byte {
	sends := store.DecodeCaps(stored, m.now)
	known := len(sends)
	for _, send := range store.DecodeCaps(saved, m.now) {
		same := func(other profile.Admission) bool { return other.Attempt == send.Attempt }
		if !m.wasErased(send.At) && !slices.ContainsFunc(sends, same) {
			sends = append(sends, send)
		}
	}
	if len(sends) == known {
		return stored
	}
	return store.EncodeCaps(sends)
}

func (m noteMerger) mergeDecisions(stored, saved []byte) []byte {
	added := store.DecodeTrail(saved, m.now)
	if m.erased {
		added = added.After(m.erasedAt)
	}
	if len(added.Decisions) == 0 {
		return stored
	}
	return store.DecodeTrail(stored, m.now).Merge(added).Encode()
}

// mergeSendRecords keeps the record that says more about one attempt. Of two attempts it keeps a delivered one, or
// else the later.
func (m noteMerger) mergeSendRecords(stored, saved []byte) []byte {
	theirs, valid := store.DecodeSendRecord(saved, m.now)
	if !valid || m.wasErased(theirs.At) {
		return stored
	}
	ours, found := store.DecodeSendRecord(stored, m.now)
	var replace bool
	switch {
	case !found:
		replace = true
	case ours.Attempt == theirs.Attempt:
		replace = !ours.ByEvent && (theirs.ByEvent || ours.Outcome == profile.Unknown)
	case (ours.Outcome == profile.Delivered) != (theirs.Outcome == profile.Delivered):
		replace = theirs.Outcome == profile.Delivered
	default:
		replace = theirs.At.After(ours.At)
	}
	if found && ours.Attempt == theirs.Attempt {
		// The restored counts have what either record had counted.
		learned := ours.Learned | theirs.Learned
		if replace {
			ours = theirs
		}
		ours.Learned = learned
		return ours.Encode()
	}
	if replace {
		return saved
	}
	return stored
}

// Package sends tracks the messages that people were sent: message ids, the
// sends that count against caps, outcomes and past decisions. While the store
// is unavailable it keeps records in memory, and writes them back afterwards.
package sends

import (
	"context"
	"slices"
	"time"

	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/people"
	"github.com/pacegate/pacegate/profile/store"
)

// Tracker reads and records sends. It is safe for concurrent use.
type Tracker struct {
	directory *people.Directory
	store     store.Store
	local     localRecords
	now       func() time.Time
}

// New returns a tracker on the directory's store. now should follow the store's clock.
func New(directory *people.Directory, now func() time.Time) *Tracker {
	return &Tracker{directory: directory, store: directory.Store(), now: now}
}

// Lookup is a person as Look found them.
type Lookup struct {
	*people.Resolution
	// own is the person's own record, which Record expects the store to hold still.
	own *people.Reading
}

// Look reads recipients from the store, bypassing the cache, with the history
// that the send is checked against. It returns everyone, even with an error:
// those whom it could not read are as this replica last knew them.
func (t *Tracker) Look(ctx context.Context, budget timebudget.Budget, send *profile.Send, recipients []profile.Recipient) (found []Lookup, err error) {
	resolved := t.directory.Resolve(ctx, budget, recipients, notesFor(send, recipients))
	for i := range resolved {
		err = people.WorseFailure(err, resolved[i].Err())
	}
	return t.withHistory(send, recipients, resolved), err
}

// LookSealed is Look for one recipient whose Resolution an earlier Look found for the same request. It returns nil if
// the sealed text cannot be used.
func (t *Tracker) LookSealed(sealed string, send *profile.Send, recipient profile.Recipient) []Lookup {
	recipients := []profile.Recipient{recipient}
	resolved, ok := t.directory.ResolveSealed(sealed, recipient, notesFor(send, recipients))
	if !ok {
		return nil
	}
	return t.withHistory(send, recipients, resolved)
}

func notesFor(send *profile.Send, recipients []profile.Recipient) people.NoteNames {
	names := historyNotes(send, "")
	return func(i int, key string, isOwner bool) []string {
		recipient := &recipients[i]
		switch {
		case isOwner && key != recipient.ID:
			return historyNotes(send, recipient.Key)
		case key == recipient.Key && key != recipient.ID:
			return deadNotes(send)
		case key == recipient.Key && send.MarkedChannel != "":
			return slices.Concat(names, deadNotes(send))
		}
		return names
	}
}

func (t *Tracker) withHistory(send *profile.Send, recipients []profile.Recipient, resolved []people.Resolution) []Lookup {
	now := t.now()
	found := make([]Lookup, len(recipients))
	for i := range resolved {
		found[i] = Lookup{Resolution: &resolved[i], own: resolved[i].Own()}
		found[i].History = t.historyOf(send, recipients[i], &resolved[i], now)
	}
	return found
}

// historyOf returns the history on the person's own record. It adds what was recorded under the address itself, before
// it was linked or while its owner could not be read, and what the released version recorded under its spelling.
func (t *Tracker) historyOf(send *profile.Send, recipient profile.Recipient, found *people.Resolution, now time.Time) profile.History {
	own := found.Own()
	history := decodeHistory(send, found.Address, t.local.withLocalSends(own, now), now)
	for i := range found.Readings {
		other := &found.Readings[i]
		isTypedAddress := other.ID == recipient.Key && recipient.Key != recipient.ID
		isSomeoneElse := found.Address != "" && recipient.Key != recipient.ID && !other.Profile.IsStranger()
		if other != own && !isTypedAddress && !isSomeoneElse {
			history = history.Including(decodeHistory(send, "", t.local.withLocalSends(other, now), now))
		}
	}
	if send.MarkedChannel != "" {
		history.Dead = DeadMarkOf(&found.Readings[0], send.MarkedChannel, now)
	}
	return history
}

// historyNotes names the notes that a send to a person's address reads and writes. The send
// record comes first and the caps second. Each may be absent.
func historyNotes(send *profile.Send, address string) []string {
	names := make([]string, 0, 2)
	if send.MessageID != "" {
		names = append(names, store.MessageNote+profile.ScopeID(send.MessageID, address))
	}
	if len(send.Caps) > 0 {
		names = append(names, store.CapsNote)
	}
	return names
}

func deadNotes(send *profile.Send) []string {
	if send.MarkedChannel == "" {
		return nil
	}
	return []string{store.DeadAddressNote + send.MarkedChannel}
}

// decodeHistory reads notes that start with those that historyNotes named.
func decodeHistory(send *profile.Send, address string, notes [][]byte, now time.Time) profile.History {
	history := profile.History{Address: address}
	if send.MessageID != "" {
		if record, found := store.DecodeSendRecord(notes[0], now); found {
			history.Message = profile.MessageRecord{ID: send.MessageID, At: record.At, Outcome: record.Outcome}
		}
		notes = notes[1:]
	}
	if len(send.Caps) > 0 {
		history.Counted = store.DecodeCaps(notes[0], now)
	}
	return history
}

func worstOf(failures store.Failures) (worst error) {
	for _, err := range failures {
		worst = people.WorseFailure(worst, err)
	}
	return worst
}

package people

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/pacegate/pacegate/internal/redisconn"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/store"
)

// Reading is one record that was read for a recipient.
type Reading struct {
	profile.Person
	// NoteNames names the notes in Stored.
	NoteNames []string
	Stored    store.Record
	// Err is the store's failure. Person is then what this replica last knew, and the notes are empty.
	Err error
}

// Note returns the note with the name, or nil if it is missing or was not asked for.
func (r *Reading) Note(name string) []byte {
	if i := slices.Index(r.NoteNames, name); i >= 0 {
		return r.Stored.Notes[i]
	}
	return nil
}

// Resolution is the person whom a recipient stands for, and the records that say so.
type Resolution struct {
	profile.Person
	// Readings starts with the record of the address. See profile.Recipient.Person for the rest.
	Readings []Reading
}

// Own returns the reading of the person's own record, which has their send history.
func (r *Resolution) Own() *Reading {
	i := len(r.Readings) - 1
	for r.Readings[i].ID != r.ID {
		i--
	}
	return &r.Readings[i]
}

// Err returns the failure of any of the readings.
func (r *Resolution) Err() (err error) {
	for i := range r.Readings {
		err = WorseFailure(err, r.Readings[i].Err)
	}
	return err
}

// WorseFailure prefers any other error to ErrUnavailable, which gives no cause. Either may be nil.
func WorseFailure(first, second error) error {
	if second != nil && (first == nil || errors.Is(first, redisconn.ErrUnavailable)) {
		return second
	}
	return first
}

// NoteNames names the notes to read for recipient i from the record with the key. isOwner is true for the record of
// the person who has the address.
type NoteNames func(i int, key string, isOwner bool) []string

// NoNotes reads only profiles.
func NoNotes(int, string, bool) []string { return nil }

// Resolve reads recipients from the store, bypassing the cache. It takes one step, and a second if any of them is an
// address that somebody has. A record that cannot be read is as this replica last knew it.
func (d *Directory) Resolve(ctx context.Context, budget timebudget.Budget, recipients []profile.Recipient, notes NoteNames) []Resolution {
	return d.resolve(recipients, notes, func(queries []store.Query) []Reading {
		readings := d.readFresh(ctx, budget, queries)
		budget = budget.After(timedOut(readings))
		return readings
	})
}

// FindRecipient is Resolve for one recipient, through the cache. After an error it returns what this replica last knew.
func (d *Directory) FindRecipient(ctx context.Context, budget timebudget.Budget, recipient profile.Recipient) (profile.Person, error) {
	read := d.readFresh
	if d.cache.usable() {
		read = d.readCached
	}
	found := d.resolve([]profile.Recipient{recipient}, NoNotes, func(queries []store.Query) []Reading {
		readings := read(ctx, budget, queries)
		budget = budget.After(timedOut(readings))
		return readings
	})
	return found[0].Person, found[0].Err()
}

// LastKnownRecipient is LastKnown for a recipient. It does not ask the store.
func (d *Directory) LastKnownRecipient(recipient profile.Recipient) profile.Person {
	return d.resolve([]profile.Recipient{recipient}, NoNotes, func(queries []store.Query) []Reading {
		readings := make([]Reading, len(queries))
		for i, query := range queries {
			readings[i].Person = d.LastKnown(query.ID)
		}
		return readings
	})[0].Person
}

// resolve calls read once for the recipients' own records, and once more for any owners.
func (d *Directory) resolve(recipients []profile.Recipient, notes NoteNames, read func([]store.Query) []Reading) []Resolution {
	var keys [3]string
	queries := make([]store.Query, 0, len(recipients))
	for i, recipient := range recipients {
		for _, key := range recipient.AppendKeys(keys[:0]) {
			queries = append(queries, store.Query{ID: key, Notes: notes(i, key, false)})
		}
	}
	readings := read(queries)

	found := make([]Resolution, len(recipients))
	var owned []int
	var owners []store.Query
	for i, recipient := range recipients {
		count := len(recipient.AppendKeys(keys[:0]))
		found[i].Readings, readings = readings[:count:count], readings[count:]
		if owner := found[i].Readings[0].Owner(); owner != "" {
			owned = append(owned, i)
			owners = append(owners, store.Query{ID: owner, Notes: notes(i, owner, true)})
		}
	}
	if len(owned) > 0 {
		for n, owner := range read(owners) {
			resolution := &found[owned[n]]
			resolution.Readings = append(resolution.Readings, owner)
			link := &resolution.Readings[0]
			if owner.Profile.Restricted() && len(link.Stored.Value) > 0 {
				// In an outage, the owner's restriction is found only through this link.
				d.lastKnown.keep(link.ID, link.Stored.Value)
			}
		}
	}

	for i, recipient := range recipients {
		found[i].Person = personIn(found[i].Readings, recipient)
	}
	return found
}

func personIn(readings []Reading, recipient profile.Recipient) profile.Person {
	if len(readings) == 1 {
		return readings[0].Person
	}
	records := make([]profile.Person, len(readings))
	for i := range readings {
		records[i] = readings[i].Person
	}
	return recipient.Person(records)
}

// readFresh reads all shards at once, so that one that fails does not fail the others.
func (d *Directory) readFresh(ctx context.Context, budget timebudget.Budget, queries []store.Query) []Reading {
	readings := make([]Reading, len(queries))
	failures := store.ByShard(d.store, len(queries), func(i int) string { return queries[i].ID }, func(indices []int) error {
		records, err := d.store.Read(ctx, budget, store.Pick(queries, indices))
		for n := 0; n < len(indices) && err == nil; n++ {
			i := indices[n]
			readings[i] = Reading{NoteNames: queries[i].Notes, Stored: records[n]}
			readings[i].Person, err = d.Observe(queries[i].ID, records[n])
		}
		return err
	})
	for i, err := range failures {
		if err != nil {
			readings[i] = d.failedReading(queries[i], err)
		}
	}
	return readings
}

// readCached loads the records that the cache lacks at the same time, so that they take one step.
func (d *Directory) readCached(ctx context.Context, budget timebudget.Budget, queries []store.Query) []Reading {
	readings := make([]Reading, len(queries))
	find := func(i int) {
		var err error
		if readings[i].Person, err = d.Find(ctx, budget, queries[i].ID); err != nil {
			readings[i] = d.failedReading(queries[i], err)
		}
	}
	var loads sync.WaitGroup
	for i := 1; i < len(queries); i++ {
		var current bool
		if readings[i].Person, current = d.cache.peek(queries[i].ID); !current {
			loads.Go(func() { find(i) })
		}
	}
	find(0)
	loads.Wait()
	return readings
}

func (d *Directory) failedReading(query store.Query, err error) Reading {
	return Reading{Person: d.LastKnown(query.ID), NoteNames: query.Notes, Stored: store.Record{Notes: make([][]byte, len(query.Notes))}, Err: err}
}

func timedOut(readings []Reading) bool {
	return slices.ContainsFunc(readings, func(r Reading) bool { return errors.Is(r.Err, redisconn.ErrTimeout) })
}

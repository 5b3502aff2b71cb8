package sends

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/store"
)

// Recipient is a person whom Look found, and the reasons for allowing the send to them.
type Recipient struct {
	Lookup
	Details profile.DecisionDetails
}

// RecordResult says what Record did.
type RecordResult struct {
	// Changed has the positions of the recipients who changed after Look, and so got no record.
	Changed []int
	// Local says that some records were kept on this replica instead of in the store.
	Local bool
	// Failure is the store's error behind Local. It is nil if Look met the error.
	Failure error
	// Lost counts the people for whom this replica had no room either.
	Lost int
}

// Record records the attempt for each recipient who is still as Look found them
// for this send. After an error, the attempt may have been recorded for any of them.
func (t *Tracker) Record(ctx context.Context, budget timebudget.Budget, send *profile.Send, attempt profile.Attempt, recipients []Recipient) (result RecordResult, err error) {
	now := t.now()
	persons := groupByPerson(recipients)
	if send.MessageID == "" && len(persons) < len(recipients) {
		send = send.WithDigest(profile.Digest(1 + rand.Uint32N(1<<32-1)))
	}
	states := make([]struct{ recorded, inStore bool }, len(recipients))
	failures := store.ByShard(t.store, len(persons), func(p int) string { return recipients[persons[p][0]].ID }, func(indices []int) error {
		unread := func(p int) bool {
			return slices.ContainsFunc(persons[p], func(i int) bool { return recipients[i].own.Err != nil })
		}
		if slices.ContainsFunc(indices, unread) {
			indices = slices.DeleteFunc(slices.Clone(indices), unread)
		}
		if len(indices) == 0 {
			return nil
		}
		changes := make([]store.Change, len(indices))
		for n, p := range indices {
			changes[n] = changeOf(send, attempt, recipients, persons[p], now)
		}
		swapped, err := t.store.Swap(ctx, budget, changes)
		if err != nil {
			return err
		}
		for n, p := range indices {
			for _, i := range persons[p] {
				states[i].recorded, states[i].inStore = swapped[n], true
			}
		}
		return nil
	})
	if result.Failure = worstOf(failures); result.Failure != nil && !send.Local {
		return RecordResult{}, result.Failure
	}

	for i := range recipients {
		if !states[i].inStore {
			result.Local = true
			states[i].recorded, err = t.local.add(send, attempt, &recipients[i], now)
			if err != nil && !send.Resend {
				return result, err
			}
			if err != nil {
				result.Lost++
				continue
			}
		}
		if !states[i].recorded {
			result.Changed = append(result.Changed, i)
		}
	}
	return result, nil
}

// groupByPerson returns the positions of each person's addresses among the recipients.
func groupByPerson(recipients []Recipient) [][]int {
	if len(recipients) == 1 {
		return [][]int{{0}}
	}
	persons := make([][]int, 0, len(recipients))
	index := make(map[string]int, len(recipients))
	for i := range recipients {
		p, seen := index[recipients[i].ID]
		if !seen {
			p = len(persons)
			index[recipients[i].ID] = p
			persons = append(persons, nil)
		}
		persons[p] = append(persons[p], i)
	}
	return persons
}

// changeOf adds the attempt to one person's notes, for each of their addresses at the positions. It is one change,
// because a second compare-and-swap on the same caps would always fail.
func changeOf(send *profile.Send, attempt profile.Attempt, recipients []Recipient, positions []int, now time.Time) store.Change {
	first := &recipients[positions[0]]
	change := store.Change{Query: store.Query{ID: first.ID}, Old: first.own.Stored, New: first.own.Stored}
	change.Old.Notes, change.New.Notes = make([][]byte, 0, 2), make([][]byte, 0, 2)
	change.Notes = make([]string, 0, 2)
	replace := func(name string, old, next []byte) {
		change.Notes = append(change.Notes, name)
		change.Old.Notes = append(change.Old.Notes, old)
		change.New.Notes = append(change.New.Notes, next)
	}
	counted := make([]profile.Admission, 0, 1)
	for _, i := range positions {
		r := &recipients[i]
		admission := send.Admit(r.History, attempt, now)
		if admission.CountsFor > 0 {
			counted = append(counted, admission)
		}
		if send.MessageID != "" {
			record := store.NewSendRecord(admission, send.Line, &r.Details)
			replace(r.own.NoteNames[0], r.own.Stored.Notes[0], record.Encode())
		}
	}
	if len(counted) > 0 {
		caps := first.own.Note(store.CapsNote)
		replace(store.CapsNote, caps, store.EncodeCaps(append(store.DecodeCaps(caps, now), counted...)))
	}
	return change
}

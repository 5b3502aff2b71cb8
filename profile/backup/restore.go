package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/address"
	"github.com/pacegate/pacegate/profile/people"
	"github.com/pacegate/pacegate/profile/store"
)

const (
	// A chunk is stored when it reaches any of these sizes. A Redis script cannot take 4,000 notes of one person.
	chunkRecords = 8000
	chunkNotes   = 3500
	chunkBytes   = 4 << 20
	// chunksAtOnce lets the store work on one chunk while the next is merged.
	chunksAtOnce = 3
	// erasuresPerCall bounds one addition to the restored set.
	erasuresPerCall = 1000
)

// ErrNoTempFile says that there was nowhere to keep a backup while it is checked.
var ErrNoTempFile = errors.New("cannot keep the backup in a temporary file while it is checked; " +
	"set the service's TMPDIR to a writable directory with room for it")

// Restore merges a backup into the directory's store. It first copies the backup to a temporary file and checks it, so an invalid one
// changes nothing. Only the backup of a complete store counts as a completed import.
func Restore(ctx context.Context, directory *people.Directory, in io.Reader, now func() time.Time) (Summary, error) {
	file, err := os.CreateTemp("", "pacegate-restore-")
	if err != nil {
		return Summary{}, fmt.Errorf("%w: %w", ErrNoTempFile, err)
	}
	// Without a name, the file is gone even if the process is killed. Windows can remove it only once it is closed.
	if os.Remove(file.Name()) != nil {
		defer os.Remove(file.Name())
	}
	defer file.Close()

	var erasures store.ErasureTable
	r := &restorer{people: directory, store: directory.Store(), now: now}
	summary, err := read(io.TeeReader(in, tempWriter{file}), visitor{
		entry: func(entry store.Entry) error {
			r.hasLinks = r.hasLinks || store.HasLinks(entry.Value)
			r.hasOldSpellings = r.hasOldSpellings || address.CanonicalID(entry.ID) != entry.ID
			return nil
		},
		erasure: func(erasure store.Erasure) error { erasures.Add(erasure); return nil },
	})
	if err != nil {
		return Summary{}, fmt.Errorf("%w; nothing was changed", err)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return Summary{}, fmt.Errorf("%w: %w", ErrNoTempFile, err)
	}
	if err := r.restore(ctx, file, &erasures, summary.Complete); err != nil {
		return Summary{}, fmt.Errorf("%w; the restore is not complete, and running it again is safe", store.Failure(err))
	}
	return summary, nil
}

// tempWriter marks the errors of the temporary file, which are not the backup's fault.
type tempWriter struct{ file *os.File }

func (w tempWriter) Write(data []byte) (int, error) {
	n, err := w.file.Write(data)
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrNoTempFile, err)
	}
	return n, err
}

type restorer struct {
	people *people.Directory
	store  store.Store
	now    func() time.Time
	// If either is true, the restore scans the store once more. The scan for erased people can also set hasLinks.
	hasLinks, hasOldSpellings bool
}

// restore applies the erasures first, so that it never stores the profile of someone who was erased.
func (r *restorer) restore(ctx context.Context, backup io.Reader, erasures *store.ErasureTable, complete bool) error {
	markComplete, err := r.store.BeginImport(ctx, store.Background, store.ImportOptions{AcceptLoss: complete})
	if err != nil {
		return err
	}
	if err := r.applyErasures(ctx, erasures); err != nil {
		return err
	}
	if err := r.store.Durably(ctx, store.EveryGroup(), func() error { return r.mergeAll(ctx, backup) }); err != nil {
		return err
	}
	// An old spelling is restored as it is written first, so that it meets an erasure under the hash of that spelling.
	if r.hasOldSpellings {
		if err := r.people.MergeAllSpellings(ctx); err != nil {
			return err
		}
	}
	if r.hasLinks {
		if err := r.alignLists(ctx); err != nil {
			return err
		}
	}
	if !complete {
		return nil
	}
	return markComplete(ctx)
}

func (r *restorer) applyErasures(ctx context.Context, erasures *store.ErasureTable) error {
	if erasures.Len() == 0 {
		return nil
	}
	if err := r.addErasures(ctx, erasures); err != nil {
		return err
	}
	if err := r.store.PublishRestored(ctx); err != nil {
		return err
	}
	return r.store.ScanPeople(ctx, func(entries []store.Entry) error { return r.eraseAmong(ctx, entries, erasures) })
}

func (r *restorer) addErasures(ctx context.Context, erasures *store.ErasureTable) error {
	var members []string
	for erasure := range erasures.All() {
		members = append(members, string(erasure.Encode()))
		if len(members) == erasuresPerCall {
			if err := r.store.AddRestored(ctx, members); err != nil {
				return err
			}
			members = nil
		}
	}
	if len(members) == 0 {
		return nil
	}
	return r.store.AddRestored(ctx, members)
}

// eraseAmong removes the profiles and notes of those stored people whom the backup has as erased.
func (r *restorer) eraseAmong(ctx context.Context, entries []store.Entry, erasures *store.ErasureTable) error {
	var queries []store.Query
	for _, entry := range entries {
		r.hasLinks = r.hasLinks || store.HasLinks(entry.Value)
		if erasures.Find(entry.ID) == nil {
			continue
		}
		if len(entry.Value) > 0 {
			queries = append(queries, store.Query{ID: entry.ID})
		}
		// Someone without a profile can have notes too, such as a refusal.
		for notes := range slices.Chunk(entry.Notes, chunkNotes) {
			queries = append(queries, queryFor(entry.ID, notes))
		}
	}
	if len(queries) == 0 {
		return nil
	}
	return r.edit(ctx, queries, func(i int, record *store.Record) error {
		if len(queries[i].Notes) > 0 {
			return dropErasedNotes(record, queries[i].Notes, r.now())
		}
		err := mergeValue(record, erasures.Find(queries[i].ID), r.now())
		record.Forget = store.IsErased(record.Value)
		return err
	})
}

func (r *restorer) mergeAll(ctx context.Context, backup io.Reader) error {
	merging, ctx := errgroup.WithContext(ctx)
	merging.SetLimit(chunksAtOnce)
	next := newChunk()
	flush := func() {
		full := next
		next = newChunk()
		merging.Go(func() error { return r.merge(ctx, full) })
	}
	_, err := read(backup, visitor{erasure: skip[store.Erasure], entry: func(entry store.Entry) error {
		next.add(entry)
		if next.records >= chunkRecords || next.notes >= chunkNotes || next.bytes >= chunkBytes {
			flush()
		}
		return context.Cause(ctx)
	}})
	if err == nil && next.records > 0 {
		flush()
	}
	if mergeErr := merging.Wait(); mergeErr != nil {
		return mergeErr
	}
	return err
}

// chunk gathers records into one entry for each person.
type chunk struct {
	entries               []store.Entry
	indexOf               map[string]int
	records, notes, bytes int
}

func newChunk() *chunk { return &chunk{indexOf: make(map[string]int, chunkRecords)} }

func (c *chunk) add(entry store.Entry) {
	c.records++
	c.notes += len(entry.Notes)
	c.bytes += len(entry.Value)
	for _, note := range entry.Notes {
		c.bytes += len(note.Name) + len(note.Data)
	}
	i, seen := c.indexOf[entry.ID]
	// A scan may list a person twice. The second value then gets an entry of its own, and is merged after the first.
	if !seen || len(entry.Value) > 0 && len(c.entries[i].Value) > 0 {
		c.indexOf[entry.ID] = len(c.entries)
		c.entries = append(c.entries, entry)
		return
	}
	if len(entry.Value) > 0 {
		c.entries[i].Value = entry.Value
	}
	c.entries[i].Notes = append(c.entries[i].Notes, entry.Notes...)
}

func (r *restorer) merge(ctx context.Context, c *chunk) error {
	entries, err := r.createPlain(ctx, c)
	if err != nil {
		return err
	}
	queries := make([]store.Query, len(entries))
	for i, entry := range entries {
		queries[i] = queryFor(entry.ID, entry.Notes)
	}
	now := r.now()
	return store.Edit(ctx, store.Background, r.store, queries, func(i int, record *store.Record) error {
		if err := mergeValue(record, entries[i].Value, now); err != nil {
			return err
		}
		return mergeNotes(record, entries[i].Notes, now)
	})
}

// createPlain stores the profiles that hold no consent and that the store lacks, as an import does, which is several
// times faster than an edit. It returns what is left to merge. Consent needs an edit, so that it counts as acknowledged.
func (r *restorer) createPlain(ctx context.Context, c *chunk) (rest []store.Entry, err error) {
	plain := make([]store.Entry, 0, len(c.entries))
	for i, entry := range c.entries {
		if len(entry.Value) > 0 && c.indexOf[entry.ID] == i && !store.HoldsConsent(entry.Value) {
			plain = append(plain, entry)
		} else {
			rest = append(rest, entry)
		}
	}
	found, err := r.store.Create(ctx, plain)
	if err != nil {
		return nil, err
	}
	for i, entry := range plain {
		if len(found[i]) == 0 {
			entry.Value = nil
		}
		if len(entry.Value) > 0 || len(entry.Notes) > 0 {
			rest = append(rest, entry)
		}
	}
	return rest, nil
}

func (r *restorer) edit(ctx context.Context, queries []store.Query, edit store.Editor) error {
	ids := make([]string, len(queries))
	for i := range queries {
		ids[i] = queries[i].ID
	}
	return r.store.Durably(ctx, ids, func() error { return store.Edit(ctx, store.Background, r.store, queries, edit) })
}

// queryFor asks for a person, and for their stored notes that have the names of these.
func queryFor(id string, notes []store.Note) store.Query {
	query := store.Query{ID: id}
	for _, note := range notes {
		query.Notes = append(query.Notes, note.Name)
	}
	return query
}

// mergeValue merges a value from the backup, which may be empty, into the record.
func mergeValue(record *store.Record, value []byte, now time.Time) error {
	if len(value) == 0 {
		return nil
	}
	if len(record.Value) == 0 {
		record.Value = value
		return nil
	}
	stored, storedErr := store.DecodeProfile("", record.Value)
	saved, savedErr := store.DecodeProfile("", value)
	if err := errors.Join(storedErr, savedErr); err != nil {
		return err
	}
	record.Value = store.EncodeProfile(new(profile.Restore(*stored, *saved, now)))
	return nil
}

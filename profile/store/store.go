// Package store defines how people are stored: the Store interface, the
// encoding of its contents, and the compare-and-swap loop that edits them.
//
// A store holds one value for each person, which is their encoded profile, and
// any number of notes. A note is a small named record that expires, such as
// the record of one message id. The packages redisstore and filestore
// implement Store.
package store

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"
	"unsafe"

	"github.com/pacegate/pacegate/internal/timebudget"
)

// Store keeps one value for each person, and named notes that expire. Apart from SetOutcomes it knows
// no rules about people, so those are the same on every store.
type Store interface {
	// Read returns a record for each query, in order.
	Read(ctx context.Context, budget timebudget.Budget, queries []Query) ([]Record, error)
	// Notes returns a person's notes by name. If there are more than most, it
	// returns any of them. It may take up to BackgroundTimeout.
	Notes(ctx context.Context, id string, most int) (map[string][]byte, error)
	// Swap makes each change whose person still has the Old value and notes, and
	// says which it made. After an error any of them may have been made.
	Swap(ctx context.Context, budget timebudget.Budget, changes []Change) (swapped []bool, err error)
	// SetOutcomes gives each send record its outcome, as OutcomeUpdate.Apply would. It is what follows nearly every
	// message, so a store may do it without a Read and a Swap.
	SetOutcomes(ctx context.Context, budget timebudget.Budget, outcomes []KeptOutcome) error
	// Create stores each entry's value unless its id has one, and returns the values that were there. It counts as a
	// change by an import. The ids with values must differ, and no value may hold a block or an erasure. An entry without a value
	// is only looked up, and notes are ignored.
	Create(ctx context.Context, entries []Entry) (found [][]byte, err error)
	// IDsAreCanonical reports whether MarkIDsCanonical has recorded that no old spelling of an id is left.
	IDsAreCanonical(ctx context.Context) (bool, error)
	MarkIDsCanonical(ctx context.Context) error
	// ShardOf names the server that has the person. Calls about people on one
	// shard succeed or fail together, whatever happens to the other shards.
	ShardOf(id string) string
	// Durably calls write, and returns once its changes to these people would survive a crash.
	Durably(ctx context.Context, ids []string, write func() error) error
	// BeginImport returns the function that marks the import complete. That
	// fails if the store may have lost any of its contents in between.
	BeginImport(ctx context.Context, budget timebudget.Budget, options ImportOptions) (complete func(context.Context) error, err error)
	// Watch tells the watcher of other replicas' changes, until ctx ends.
	Watch(ctx context.Context, watcher Watcher)
	Scanner
	RestoredSet
	Close() error
}

// Watcher learns when values change.
type Watcher interface {
	Changed(id string)
	// Reset says that anything may have changed, and whether changes are
	// reported from now on.
	Reset(watching bool)
}

// Query names a person, and those of their notes that are wanted.
type Query struct {
	ID    string
	Notes []string
}

// Record is what a store has for one query. What is missing is empty.
type Record struct {
	Value []byte
	// Notes start with their expiry, and may be read some time after it.
	Notes [][]byte
	// Imported says that the id's group has the mark of a completed import.
	Imported bool
	// ConsentLost says that the id's group may have lost acknowledged consent.
	ConsentLost bool
	// ByImport, in a Change's New, says that repeating an import would make the
	// change again. Any other change of consent counts as acknowledged consent.
	ByImport bool
	// Forget, in a Change's New, drops all of the person's notes.
	Forget bool
	// Restored is the version of the store's RestoredSet.
	Restored RestoredVersion
	// own is for WithRestoredErasures, which must swap against what the store really has.
	own shadowedValue
}

// Change replaces a record, or deletes its value if the new one is empty. A store keeps an erased person's value under a
// keyed hash of the id.
type Change struct {
	Query
	Old, New Record
}

// ImportOptions say what completing an import means.
type ImportOptions struct {
	// AcceptLoss ends the state of lost consent. Without it, completing an import
	// in that state fails with ErrConsentLost.
	AcceptLoss bool
	// SuppressionList says that the import has only a part of the opt-outs, and is no export of all people.
	SuppressionList bool
}

// MarksImported reports whether the import lets non-service messages pass in a store that has had no import.
func (o ImportOptions) MarksImported() bool { return o.AcceptLoss || !o.SuppressionList }

// ErrConsentLost says that an import stored its rows, but that the state of lost consent continues.
var ErrConsentLost = errors.New("the store may have lost opt-outs, blocks, complaints or erasures that no import gave it, " +
	"so only service messages pass; run `pacegate restore FILE` with a backup, or `pacegate profiles import --accept-loss FILE` to go on without them")

// ErrEmptied says that an import cannot count as complete.
var ErrEmptied = errors.New("the store was emptied during the import")

// ErrFailed is in every error that is the store's fault and not the input's.
var ErrFailed = errors.New("the profile store failed")

// Failure wraps a store's error in ErrFailed. It returns nil for nil.
func Failure(err error) error {
	if err == nil || errors.Is(err, ErrFailed) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrFailed, err)
}

// BackgroundTimeout limits one call that no decision waits for.
const BackgroundTimeout = 5 * time.Second

// Background is the budget of calls that no decision waits for.
var Background = timebudget.Background(BackgroundTimeout)

// Groups is the number of groups that people are spread over. In Redis a group
// is a hash tag, so a person and their group's import mark share a slot and
// are lost together or not at all. The number and the hash are part of the
// stored format.
const Groups = 256

// GroupOf returns the group of the person with the id.
func GroupOf(id string) int {
	// A conversion to bytes would allocate, and a message needs its person's group several times.
	return int(crc32.ChecksumIEEE(unsafe.Slice(unsafe.StringData(id), len(id))) % Groups)
}

// GroupProbes returns one query for each group, in order, to read the groups' states with. No person
// has these ids, because they start with a control character.
func GroupProbes() []Query {
	probes := make([]Query, Groups)
	for n, found := 0, 0; found < Groups; n++ {
		id := "\x01" + strconv.Itoa(n)
		if probe := &probes[GroupOf(id)]; probe.ID == "" {
			probe.ID = id
			found++
		}
	}
	return probes
}

// EveryGroup returns an id in each group, for a call of Durably that may write to anyone.
func EveryGroup() (ids []string) {
	for _, probe := range GroupProbes() {
		ids = append(ids, probe.ID)
	}
	return ids
}

package redisstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile/store"
)

// swap is one item of swap.lua.
type swap struct {
	keys    personKeys
	change  *store.Change
	refused bool
}

func (s *redisStore) Swap(ctx context.Context, budget timebudget.Budget, changes []store.Change) ([]bool, error) {
	swaps := make([]*swap, len(changes))
	for i := range changes {
		swaps[i] = &swap{keys: s.keys.of(changes[i].ID), change: &changes[i]}
	}
	if err := inChunks(ctx, budget, s.swaps, swaps); err != nil {
		return nil, err
	}
	swapped := make([]bool, len(changes))
	for i, s := range swaps {
		swapped[i] = !s.refused
	}
	return swapped, nil
}

// typicalChangeSize fits the record of a send to someone with a short history.
const typicalChangeSize = 224

func (s *redisStore) encodeSwaps(swaps []*swap, now time.Time) (keys []string, args []any) {
	keys = make([]string, 2*len(swaps))
	changes := make([]byte, 0, typicalChangeSize*len(swaps))
	for i, swap := range swaps {
		keys[i], keys[len(swaps)+i] = swap.keys.person, swap.keys.notes
		if needsGroup(swap.change) {
			keys = append(keys, swap.keys.group)
		}
		changes = s.appendChange(changes, swap.change, now)
	}
	return keys, []any{s.witness.ofStore(), rand.Text(), s.keys.changes, len(swaps), changes}
}

// needsGroup is false for a change of only the notes of someone who has a key, such as the record of a send.
func needsGroup(change *store.Change) bool {
	return change.ChangesValue() || change.New.Forget || len(change.Old.Value) == 0 || store.IsErased(change.Old.Value)
}

func (s *redisStore) appendChange(to []byte, change *store.Change, now time.Time) []byte {
	hasValueChange := needsGroup(change)
	to = appendFlag(appendSized(to, change.Old.Value), hasValueChange)
	to = appendSized(to, strconv.AppendInt(make([]byte, 0, 20), secondsToKeep(change, now), 10))
	to = binary.LittleEndian.AppendUint32(to, uint32(len(change.Notes)))
	if hasValueChange {
		to = appendFlag(appendSized(to, change.New.Value), change.New.Forget)
		if field := consentTimeField(change); field == "" {
			to = appendSized(appendSized(to, ""), "")
		} else {
			to = appendSized(appendSized(to, field), s.witness.of(store.GroupOf(change.ID)))
		}
	}
	for i, name := range change.Notes {
		to = appendSized(appendSized(appendSized(to, name), change.Old.Notes[i]), change.New.Notes[i])
	}
	return to
}

// secondsToKeep returns how long the notes that a change writes must live.
func secondsToKeep(change *store.Change, now time.Time) int64 {
	seconds := int64(1)
	for i := range change.Notes {
		if note := change.New.Notes[i]; len(note) > 0 && !bytes.Equal(note, change.Old.Notes[i]) {
			seconds = max(seconds, store.Expiry(note).Unix()-now.Unix()+1)
		}
	}
	return seconds
}

func appendSized[T string | []byte](to []byte, text T) []byte {
	return append(binary.LittleEndian.AppendUint32(to, uint32(len(text))), text...)
}

func appendFlag(to []byte, flag bool) []byte {
	if flag {
		return append(to, 1)
	}
	return append(to, 0)
}

// consentTimeField names the group's time that a change advances. It is empty if consent stays as it is.
func consentTimeField(change *store.Change) string {
	switch {
	case !change.ChangesValue() || !store.ConsentDiffers(change.Old.Value, change.New.Value):
		return ""
	case change.New.ByImport:
		return "by_import"
	}
	return "acknowledged"
}

func (s *redisStore) decodeSwaps(swaps []*swap, now time.Time, reply []any) error {
	for _, i := range reply[0].([]any) {
		swaps[i.(int64)].refused = true
	}
	for _, swap := range swaps {
		change := swap.change
		if state := store.BlockStateOf(change.New.Value); !swap.refused && state != store.BlockStateOf(change.Old.Value) {
			s.blocks[store.GroupOf(change.ID)].noteWrite(change.ID, state, now)
		}
	}
	return nil
}

package redisstore

import (
	"context"
	_ "embed"
	"encoding/binary"
	"time"

	"github.com/pacegate/pacegate/internal/redisconn"
	"github.com/pacegate/pacegate/internal/redisconn/batch"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile/store"
)

//go:embed outcome.lua
var outcomeSource string

// outcome is one item of outcome.lua.
type outcome struct {
	key, note, attempt string
	outcome            byte
}

func newOutcomeBatcher(conn *redisconn.Conn) *batch.Batcher[*outcome] {
	return batch.New(conn, batch.Script[*outcome]{
		Source: outcomeSource, Writes: true, MaxItems: maxPerRun, Encode: encodeOutcomes,
		Decode: func([]*outcome, time.Time, []any) error { return nil },
		Key:    func(o *outcome) string { return o.key },
	})
}

func (s *redisStore) SetOutcomes(ctx context.Context, budget timebudget.Budget, given []store.KeptOutcome) error {
	items, outcomes := make([]outcome, len(given)), make([]*outcome, len(given))
	for i, o := range given {
		attempt := binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64), uint64(o.Attempt))
		items[i] = outcome{s.keys.notesPrefix[store.GroupOf(o.ID)] + o.ID, store.MessageNote + o.MessageID, string(attempt), byte(o.Outcome)}
		outcomes[i] = &items[i]
	}
	return inChunks(ctx, budget, s.outcomes, outcomes)
}

func encodeOutcomes(outcomes []*outcome, _ time.Time) (keys []string, args []any) {
	codes := make([]byte, len(outcomes))
	keys, args = make([]string, len(outcomes)), append(make([]any, 0, 1+2*len(outcomes)), codes)
	for i, o := range outcomes {
		keys[i], codes[i], args = o.key, o.outcome, append(args, &o.note, &o.attempt)
	}
	return keys, args
}

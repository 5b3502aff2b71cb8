package redisstore

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile/store"
)

// read is one item of read.lua.
type read struct {
	store.Query
	group int
	keys  personKeys
	// Unless the reply has news, there is no cause of lost consent, and the marks are those of the witness that was sent.
	cause  string
	marks  groupMarks
	record store.Record
}

func (s *redisStore) Read(ctx context.Context, budget timebudget.Budget, queries []store.Query) ([]store.Record, error) {
	reads := make([]*read, len(queries))
	for i, query := range queries {
		reads[i] = &read{Query: query, group: store.GroupOf(query.ID)}
		reads[i].keys = s.keys.inGroup(reads[i].group, query.ID)
	}
	if err := inChunks(ctx, budget, s.reads, reads); err != nil {
		return nil, err
	}
	records := make([]store.Record, len(queries))
	for i, r := range reads {
		records[i] = r.record
	}
	return records, nil
}

func (s *redisStore) Notes(ctx context.Context, id string, most int) (map[string][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, store.BackgroundTimeout)
	defer cancel()
	key := s.keys.of(id).notes
	shard, _ := s.conn.Route(key)
	fields, err := shard.Client.HRandFieldWithValues(ctx, key, most).Result()
	notes := make(map[string][]byte, len(fields))
	for _, field := range fields {
		notes[field.Key] = []byte(field.Value)
	}
	return notes, err
}

// typicalQuerySize fits a witness, a message id and the caps.
const typicalQuerySize = 144

func (s *redisStore) encodeReads(reads []*read, _ time.Time) (keys []string, args []any) {
	keys = make([]string, 2*len(reads), 3*len(reads))
	queries := make([]byte, 0, typicalQuerySize*len(reads))
	for i, r := range reads {
		known := s.witness.group(r.group)
		r.marks = known.marks
		keys[i], keys[len(reads)+i] = r.keys.person, r.keys.group
		if len(r.Notes) > 0 {
			keys = append(keys, r.keys.notes)
		}
		queries = binary.LittleEndian.AppendUint32(appendSized(queries, known.arg), uint32(len(r.Notes)))
		for _, name := range r.Notes {
			queries = appendSized(queries, name)
		}
	}
	return keys, []any{s.witness.ofStore(), len(reads), queries}
}

func (s *redisStore) decodeReads(reads []*read, now time.Time, reply []any) error {
	values, news, notes := reply[0].([]any), reply[1].([]any), reply[2:]
	for _, item := range news {
		fields := item.([]any)
		r := reads[fields[0].(int64)]
		r.cause, r.marks = textOf(fields[1]), groupMarks{imported: textOf(fields[2]), restored: textOf(fields[3])}
	}
	for i, r := range reads {
		if s.witness.observeRead(r.group, r.cause, r.marks) {
			s.checkSoon()
		}
		r.record = store.Record{
			ConsentLost: isLoss(r.cause), Imported: r.marks.imported != "" && r.cause != causeImports,
			Value: []byte(textOf(values[i])), Restored: parseRestoredVersion(r.marks.restored), Notes: make([][]byte, len(r.Notes)),
		}
		if state := store.BlockStateOf(r.record.Value); state.Blocked || state.Erased {
			s.blocks[r.group].noteRead(r.ID, state, now)
		}
		if len(r.Notes) > 0 {
			for n, note := range notes[0].([]any) {
				r.record.Notes[n] = []byte(textOf(note))
			}
			notes = notes[1:]
		}
	}
	return nil
}

// textOf returns a string of a reply, or "" for a nil.
func textOf(value any) string {
	text, _ := value.(string)
	return text
}

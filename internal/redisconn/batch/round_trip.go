package batch

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/pacegate/pacegate/internal/redisconn"
)

// redirectPause gives a slot that is moving the time to arrive.
const redirectPause = 2 * time.Millisecond

// errRetry is the outcome of a call that wrote nothing, and may be sent again.
var errRetry = errors.New("send it again")

// roundTrip is one pipeline, with one run of the script for each slot.
type roundTrip[T any] struct {
	queue *shardQueue[T]
	// calls are in the order of their slots. Their waiters belong to the shardQueue.
	calls    []call[T]
	outcomes []error
}

// run is the calls of one slot that need Redis.
type run[T any] struct {
	items   []T
	indexes []int
	// first is the earliest deadline.
	first time.Time
	reply *redis.Cmd
}

func (trip *roundTrip[T]) send() {
	defer trip.queue.finish(trip)
	shard, sent := trip.queue.shard, time.Now()
	runs, last := trip.plan(sent)
	if len(runs) == 0 {
		return
	}

	// A caller's shorter deadline does not end the round trip, because it says nothing about the shard's
	// health. The queue answers each call at its deadline, and the connection waits on for the reply.
	limit := max(last.Sub(sent), trip.queue.options.Timeout)
	ctx, cancel := context.WithTimeout(context.Background(), limit+redisconn.LateReplyGrace)
	defer cancel()
	pipeline, now := shard.Client.Pipeline(), shard.Now()
	for i := range runs {
		r := &runs[i]
		keys, args := trip.queue.script.Encode(r.items, now)
		r.reply = pipeline.Do(ctx, trip.queue.command(keys, args, now, r.first.Sub(sent))...)
	}
	_, failure := pipeline.Exec(ctx)
	if observe := trip.queue.options.RoundTrip; observe != nil {
		observe(time.Since(sent).Seconds())
	}

	var unloaded, moved, failed bool
	for _, r := range runs {
		outcome := trip.read(&r, failure, time.Since(sent))
		switch {
		case outcome == nil || outcome == errRetry:
		case redis.HasErrorPrefix(outcome, "NOSCRIPT"):
			unloaded, outcome = true, errRetry
		case redisconn.IsRedirect(outcome):
			moved, outcome = true, errRetry
		case redisconn.IsWriteRefusal(outcome):
			shard.RecordWriteRefusal(sent, outcome)
			outcome = redisconn.ErrReadOnly
		default:
			// The socket may time out before the queue does. Both mean the same to a caller.
			failed, failure = true, outcome
			if timedOut(failure) {
				outcome = redisconn.ErrTimeout
			}
		}
		for _, i := range r.indexes {
			trip.outcomes[i] = outcome
		}
	}
	if unloaded && !failed {
		failure = trip.queue.lua.Load(ctx, shard.Client).Err()
		failed = failure != nil
	}
	switch {
	case failed:
		shard.RecordFailure(sent, failure)
	case time.Since(sent) > limit:
		shard.RecordFailure(sent, redisconn.ErrTimeout)
	default:
		shard.RecordSuccess(sent)
	}
	if moved {
		trip.queue.conn.Refresh()
		time.Sleep(redirectPause)
	}
}

// plan groups the calls by slot, and returns the latest deadline.
func (trip *roundTrip[T]) plan(now time.Time) (runs []run[T], last time.Time) {
	trip.outcomes = make([]error, len(trip.calls))
	items, indexes := make([]T, 0, len(trip.calls)), make([]int, 0, len(trip.calls))
	start, slot := 0, -1
	for i := range trip.calls {
		c := &trip.calls[i]
		if !now.Before(c.deadline) {
			trip.outcomes[i] = redisconn.ErrUnavailable
			continue
		}
		if settle := trip.queue.script.Settle; settle != nil && settle(c.item) {
			continue
		}
		if c.slot != slot {
			runs, start, slot = append(runs, run[T]{first: c.deadline}), len(items), c.slot
		}
		items, indexes = append(items, c.item), append(indexes, i)
		r := &runs[len(runs)-1]
		r.items, r.indexes = items[start:], indexes[start:]
		if c.deadline.Before(r.first) {
			r.first = c.deadline
		}
		if c.deadline.After(last) {
			last = c.deadline
		}
	}
	return runs, last
}

func (trip *roundTrip[T]) read(r *run[T], failure error, elapsed time.Duration) error {
	reply, err := r.reply.Slice()
	if err != nil {
		if r.reply.Err() == nil && failure != nil {
			return failure
		}
		return err
	}
	now := time.UnixMicro(reply[0].(int64))
	trip.queue.shard.Clock.Set(now, elapsed)
	if len(reply) == 1 {
		return errRetry
	}
	return trip.queue.script.Decode(r.items, now, reply[1:])
}

func timedOut(err error) bool {
	socket, is := errors.AsType[net.Error](err)
	return is && socket.Timeout()
}

// command returns the EVALSHA of one run, which may take the time that is left. It allocates far less than redis.Script.
func (b *Batcher[T]) command(keys []string, args []any, now time.Time, left time.Duration) []any {
	command := append(make([]any, 0, 6+len(keys)+len(args)), "evalsha", b.lua.Hash(), len(keys))
	for i := range keys {
		command = append(command, &keys[i])
	}
	// These are the arguments of prelude.lua.
	minute := now.Truncate(time.Minute)
	until := min(minute.Add(time.Minute).UnixMicro(), now.Add(left).UnixMicro())
	var testTime any = ""
	if b.options.Now != nil {
		testTime = now.UnixMicro()
	}
	return append(append(command, minute.UnixMicro(), until, testTime), args...)
}

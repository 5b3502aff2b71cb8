package batch

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/pacegate/pacegate/internal/redisconn"
)

const (
	// maxInFlight bounds the round trips in flight, and so the connections.
	maxInFlight = 8
	// maxWaiting bounds the calls that wait to be sent.
	maxWaiting = 1 << 16
)

// shardQueue carries one script's calls to one shard. Its goroutine keeps every
// deadline, so that a call needs no timer of its own.
type shardQueue[T any] struct {
	*Batcher[T]
	shard *redisconn.Shard
	wake  chan struct{}
	// idle hands a round trip to an idle worker.
	idle chan *roundTrip[T]

	mu          sync.Mutex
	waiting     []call[T]
	spare       []call[T]
	inFlight    []*roundTrip[T]
	flushPolicy flushPolicy
	// wakeAt is when the goroutine wakes by itself; zero for never.
	wakeAt time.Time
	closed bool
}

func newShardQueue[T any](b *Batcher[T], shard *redisconn.Shard) *shardQueue[T] {
	q := &shardQueue[T]{Batcher: b, shard: shard, wake: make(chan struct{}, 1), idle: make(chan *roundTrip[T])}
	if !shard.Go(q.dispatch) {
		q.closed = true
	}
	return q
}

// add queues calls that have the same deadline.
func (q *shardQueue[T]) add(calls []call[T]) (added bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || len(q.waiting)+len(calls) > maxWaiting {
		return false
	}
	before := len(q.waiting)
	if before == 0 {
		q.flushPolicy.firstAt = time.Now()
	}
	q.waiting = append(q.waiting, calls...)
	reached := func(n int) bool { return before < n && n <= len(q.waiting) }
	if before == 0 || reached(q.flushPolicy.minBatch()) || reached(q.script.MaxItems) || calls[0].deadline.Before(q.wakeAt) {
		q.notify()
	}
	return true
}

func (q *shardQueue[T]) notify() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *shardQueue[T]) dispatch() {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for closed := false; !closed; {
		select {
		case <-q.wake:
			// Callers that are ready to run join this batch, and share its cost.
			runtime.Gosched()
		case <-timer.C:
		case <-q.shard.Context().Done():
			closed = true
		}
		q.mu.Lock()
		now := time.Now()
		q.closed = closed
		q.wakeAt = time.Time{}
		q.expire(now)
		q.flush(now)
		if !q.wakeAt.IsZero() {
			timer.Reset(q.wakeAt.Sub(now))
		}
		q.mu.Unlock()
	}
}

func (q *shardQueue[T]) wakeBy(t time.Time) {
	if q.wakeAt.IsZero() || t.Before(q.wakeAt) {
		q.wakeAt = t
	}
}

// expire answers the calls that are out of time. Those that still wait are never sent.
func (q *shardQueue[T]) expire(now time.Time) {
	check := func(calls []call[T], err error, failAll bool) {
		for i := range calls {
			switch c := &calls[i]; {
			case c.waiter == nil:
			case failAll || !now.Before(c.deadline):
				c.waiter.answer(c.index, err)
				c.waiter = nil
			default:
				q.wakeBy(c.deadline)
			}
		}
	}
	if q.script.Writes && q.shard.State() == redisconn.ReadOnly {
		check(q.waiting, redisconn.ErrReadOnly, true)
	}
	check(q.waiting, redisconn.ErrUnavailable, q.closed || q.shard.State() == redisconn.Down)
	q.waiting = slices.DeleteFunc(q.waiting, func(c call[T]) bool { return c.waiter == nil })
	for _, trip := range q.inFlight {
		check(trip.calls, redisconn.ErrTimeout, q.closed)
	}
}

func (q *shardQueue[T]) flush(now time.Time) {
	calls := len(q.waiting)
	for _, trip := range q.inFlight {
		calls += len(trip.calls)
	}
	q.flushPolicy.count(calls, now)
	for len(q.waiting) > 0 && len(q.inFlight) < maxInFlight {
		if due := q.flushPolicy.flushTime(len(q.waiting), len(q.inFlight)); len(q.waiting) < q.script.MaxItems && now.Before(due) {
			q.wakeBy(due)
			return
		}
		size := min(len(q.waiting), q.script.MaxItems)
		trip := &roundTrip[T]{queue: q, calls: q.waiting[:size]}
		q.waiting, q.spare = append(q.spare, q.waiting[size:]...), nil
		q.inFlight = append(q.inFlight, trip)
		q.flushPolicy.flushedAt = now
		if q.conn.Clustered() {
			slices.SortStableFunc(trip.calls, func(a, b call[T]) int { return cmp.Compare(a.slot, b.slot) })
		}
		select {
		case q.idle <- trip:
		default:
			// If the shard has just closed, the next expire answers these calls.
			q.shard.Go(func() { q.worker(trip) })
		}
	}
}

// worker sends one round trip after another, so that its grown stack is reused.
func (q *shardQueue[T]) worker(trip *roundTrip[T]) {
	for {
		trip.send()
		select {
		case trip = <-q.idle:
		case <-q.shard.Context().Done():
			return
		}
	}
}

// finish answers the calls of a round trip that have not expired, and queues again those that Redis
// rejected without running them.
func (q *shardQueue[T]) finish(trip *roundTrip[T]) {
	q.mu.Lock()
	q.inFlight = slices.DeleteFunc(q.inFlight, func(other *roundTrip[T]) bool { return other == trip })
	q.mu.Unlock()
	for i, c := range trip.calls {
		switch {
		case c.waiter == nil:
		case trip.outcomes[i] == errRetry:
			q.enqueue(true, c)
		default:
			c.waiter.answer(c.index, trip.outcomes[i])
		}
	}
	clear(trip.calls[:cap(trip.calls)])
	q.mu.Lock()
	defer q.mu.Unlock()
	q.spare = trip.calls[:0]
	if len(q.waiting) > 0 {
		q.notify()
	}
}

const (
	// overlapDelay is how long calls wait behind a round trip in flight before another one starts, so that
	// Redis's latency does not limit throughput.
	overlapDelay = 2 * time.Millisecond
	// A round trip costs far more than the calls in it. If a queue held lowPeak calls at once within
	// peakWindow, a call waits batchDelay for others, unless minBatch calls arrive sooner. Envoy sends its
	// calls in bursts, whose first call would otherwise go alone.
	batchDelay         = time.Millisecond
	lowPeak, fullBatch = 16, 64
	peakWindow         = 100 * time.Millisecond
)

// flushPolicy decides when a queue's waiting calls are sent.
type flushPolicy struct {
	// firstAt is when the calls that now wait began to arrive.
	flushedAt, firstAt time.Time
	// peak is the most calls that the queue has recently held at once.
	peak   int
	peakAt time.Time
}

func (t *flushPolicy) count(calls int, now time.Time) {
	if calls >= t.peak || now.Sub(t.peakAt) > peakWindow {
		t.peak, t.peakAt = calls, now
	}
}

// minBatch returns the number of waiting calls that are sent without delay.
func (t *flushPolicy) minBatch() int {
	if t.peak < lowPeak {
		return 1
	}
	return min(t.peak, fullBatch)
}

func (t *flushPolicy) flushTime(waiting, inFlight int) time.Time {
	switch {
	case inFlight > 0:
		return t.flushedAt.Add(overlapDelay)
	case waiting < t.minBatch():
		return t.firstAt.Add(batchDelay)
	}
	return t.flushedAt
}

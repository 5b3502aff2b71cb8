// Package queue is the bounded queue behind every background writer. Adding to
// it never blocks a decision. It counts what it drops, and drains at shutdown.
package queue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pacegate/pacegate/internal/sleep"
)

// drainTimeout bounds how long a slow store or disk can delay a shutdown.
const drainTimeout = 5 * time.Second

// Options configure a Queue.
type Options struct {
	// Capacity is how many items may wait, and MaxBatch how many are written at once.
	Capacity, MaxBatch int
	// Interval is the pause after each batch. It limits the rate of writes.
	Interval time.Duration
	// Delay is how long a batch that is not full waits for more items.
	Delay time.Duration
	// Dropped counts the items that found the queue full, or were left at shutdown.
	Dropped prometheus.Counter
}

// Queue carries items from any goroutine to one writer. It takes memory only for the items that wait.
type Queue[T any] struct {
	options Options
	// ready has a value whenever items may be waiting.
	ready          chan struct{}
	added, written atomic.Int64

	mu    sync.Mutex
	items []T
}

// New returns an empty queue.
func New[T any](options Options) *Queue[T] {
	return &Queue[T]{options: options, ready: make(chan struct{}, 1)}
}

// Add queues the item, or counts it as dropped if the queue is full.
func (q *Queue[T]) Add(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) >= q.options.Capacity {
		q.options.Dropped.Inc()
		return
	}
	q.items = append(q.items, item)
	q.added.Add(1)
	if len(q.items) == 1 {
		q.signal()
	}
}

func (q *Queue[T]) signal() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// take removes up to most items from the front.
func (q *Queue[T]) take(most int) (batch []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) <= most {
		batch, q.items = q.items, nil
		return batch
	}
	batch, q.items = q.items[:most:most], q.items[most:]
	q.signal()
	return batch
}

// Added returns how many items have been queued so far.
func (q *Queue[T]) Added() int64 { return q.added.Load() }

// Written returns how many items the writer has finished with. They are the
// first that were added.
func (q *Queue[T]) Written() int64 { return q.written.Load() }

// Run passes batches to write until ctx ends, and then drains the queue. The
// context that write gets lasts drainTimeout longer than ctx.
func (q *Queue[T]) Run(ctx context.Context, write func(context.Context, []T)) {
	writing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() {
		sleep.For(writing, drainTimeout)
		cancel()
	})
	for ctx.Err() == nil {
		select {
		case <-q.ready:
			if q.options.Delay > 0 && q.Added()-q.Written() < int64(q.options.MaxBatch) {
				sleep.For(ctx, q.options.Delay)
			}
			if q.writeBatch(writing, write) && q.options.Interval > 0 {
				sleep.For(ctx, q.options.Interval)
			}
		case <-ctx.Done():
		}
	}
	q.Flush(writing, write)
	q.options.Dropped.Add(float64(len(q.take(q.options.Capacity))))
}

// Flush writes everything that is queued, without pauses, unless ctx ends first.
func (q *Queue[T]) Flush(ctx context.Context, write func(context.Context, []T)) {
	for ctx.Err() == nil && q.writeBatch(ctx, write) {
	}
}

// writeBatch reports whether there was anything to write.
func (q *Queue[T]) writeBatch(ctx context.Context, write func(context.Context, []T)) bool {
	batch := q.take(q.options.MaxBatch)
	if len(batch) > 0 {
		write(ctx, batch)
		q.written.Add(int64(len(batch)))
	}
	return len(batch) > 0
}

package queue

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
)

func TestQueueDropsWhenFullAndDrainsAtShutdown(t *testing.T) {
	for name, c := range map[string]struct {
		writeTakes       time.Duration
		written, dropped int
	}{
		"a fast writer": {0, 10, 2},
		"a slow writer": {2 * time.Second, 6, 6},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dropped := prometheus.NewCounter(prometheus.CounterOpts{Name: "dropped"})
				q := New[int](Options{Capacity: 10, MaxBatch: 2, Interval: time.Hour, Dropped: dropped})
				for i := range 12 {
					q.Add(i)
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
				defer cancel()
				var written []int
				q.Run(ctx, func(_ context.Context, batch []int) {
					time.Sleep(c.writeTakes)
					written = append(written, batch...)
				})
				if len(written) != c.written || !slices.IsSorted(written) || q.Written() != int64(c.written) {
					t.Errorf("wrote %v, want the first %d", written, c.written)
				}
				if got := testutil.ToFloat64(dropped); got != float64(c.dropped) {
					t.Errorf("dropped %v, want %d", got, c.dropped)
				}
			})
		})
	}
}

func TestOnlyABatchThatIsNotFullWaitsForMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New[int](Options{Capacity: 10, MaxBatch: 3, Delay: time.Second, Dropped: prometheus.NewCounter(prometheus.CounterOpts{Name: "dropped"})})
		for i := range 4 {
			q.Add(i)
		}
		time.AfterFunc(time.Second/2, func() { q.Add(4) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var got []string
		start := time.Now()
		q.Run(ctx, func(_ context.Context, batch []int) {
			got = append(got, fmt.Sprint(batch, " after ", time.Since(start)))
		})
		if want := []string{"[0 1 2] after 0s", "[3 4] after 1s"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

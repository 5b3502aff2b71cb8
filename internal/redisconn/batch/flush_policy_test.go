package batch

import (
	"testing"
	"time"
)

func TestCallsWaitForABatchOnlyUnderLoad(t *testing.T) {
	now := time.Unix(1000, 0)
	for _, c := range []struct {
		name                    string
		peak, waiting, inFlight int
		since, idle, want       time.Duration
	}{
		{name: "a lone caller", peak: 1, waiting: 1},
		{name: "a few callers", peak: lowPeak - 1, waiting: 1},
		{name: "most of a peak", peak: 40, waiting: 39, want: batchDelay},
		{name: "the first of a burst", peak: 40, waiting: 1, idle: 10 * batchDelay, want: batchDelay},
		{name: "a whole peak", peak: 40, waiting: 40},
		{name: "enough of any peak", peak: 5000, waiting: fullBatch},
		{name: "a lone caller after a peak", peak: 40, waiting: 1, since: 2 * peakWindow},
		{name: "behind a round trip", peak: 2, waiting: 1, inFlight: 1, want: overlapDelay},
	} {
		table := flushPolicy{flushedAt: now.Add(-c.idle), firstAt: now}
		table.count(c.peak, now.Add(-c.since))
		table.count(c.waiting, now)
		if got := table.flushTime(c.waiting, c.inFlight).Sub(now); got != c.want {
			t.Errorf("%s: waits %v, want %v", c.name, got, c.want)
		}
	}
}

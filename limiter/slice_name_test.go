package limiter

import (
	"testing"
	"time"
)

func TestSliceNamesFollowTheMinute(t *testing.T) {
	start := time.Date(2025, 6, 15, 18, 0, 59, 0, time.FixedZone("east", 8*3600))
	for _, c := range []struct {
		after time.Duration
		name  string
	}{{0, "20250615-10:00"}, {time.Second, "20250615-10:01"}, {2 * time.Second, "20250615-10:01"}, {-time.Minute, "20250615-09:59"}} {
		at := start.Add(c.after)
		// The first parse is of a name that may not have been spelled yet, and the second of one that has.
		for range 2 {
			if got, err := ParseSlice(c.name); err != nil || !got.Equal(at.Truncate(time.Minute)) {
				t.Errorf("%s: got %v, %v", c.name, got, err)
			}
			if got := SliceName(at); got != c.name {
				t.Errorf("%v: got %s, want %s", at, got, c.name)
			}
		}
	}
}

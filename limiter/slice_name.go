package limiter

import (
	"sync/atomic"
	"time"
)

// SliceLayout is how a UTC minute is spelled, in keys and in descriptors.
const SliceLayout = "20060102-15:04"

type namedMinute struct {
	start time.Time
	name  string
}

// lastNamed is the minute that SliceName last spelled. Nearly every message is about that one.
var lastNamed atomic.Pointer[namedMinute]

// SliceName spells the minute of a time.
func SliceName(at time.Time) string {
	start := at.UTC().Truncate(time.Minute)
	last := lastNamed.Load()
	if last == nil || !last.start.Equal(start) {
		last = &namedMinute{start, start.Format(SliceLayout)}
		lastNamed.Store(last)
	}
	return last.name
}

// ParseSlice returns the start of a minute that is spelled as SliceName does.
func ParseSlice(name string) (time.Time, error) {
	if last := lastNamed.Load(); last != nil && last.name == name {
		return last.start, nil
	}
	return time.Parse(SliceLayout, name)
}

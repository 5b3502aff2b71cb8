package redisconn

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// The breaker opens when round trips have kept failing for lastingFailure, with no success between
	// them. Those that overlap count once, since one pause of this process fails them all.
	lastingFailure = 250 * time.Millisecond
	// Traffic returns to a shard over as long a time as its outage lasted, up to longestReturn.
	longestReturn = 5 * time.Second
	// Keys return in cohorts, so that no key is counted both locally and in Redis. Cohorts return in the
	// order of their first request, which favours busy keys.
	cohorts, firstCohorts = 1024, 64
)

// State is how far a shard is in use.
type State int32

// The states, from best to worst.
const (
	Up State = iota
	Returning
	// ReadOnly means that the shard answers reads but takes no writes: it is full, or it is a replica.
	ReadOnly
	Down
)

func (s State) String() string { return [...]string{"up", "returning", "read_only", "down"}[s] }

// Outage is a time in which a shard was down or read-only, by the store's clock.
type Outage struct {
	// End is zero while it lasts.
	Start, End time.Time
	Cause      error
}

// health is a shard's breaker, and its gradual return.
type health struct {
	state atomic.Int32
	// failing is true from a failed round trip until the next success.
	failing atomic.Bool
	outage  atomic.Pointer[Outage]
	// lastAnswered is when the latest round trip that succeeded was sent. It is nil if none has.
	lastAnswered atomic.Pointer[time.Time]

	mu sync.Mutex
	// failingSince is the earliest time at which the current failures can have begun, and firstFailure is when one was seen.
	failingSince, firstFailure time.Time
	lastFailure, lastRefusal   time.Time
	// outageSince is the start of the latest outage, by this replica's clock.
	outageSince  time.Time
	returnStart  time.Time
	returnLength time.Duration
	returned     map[uint64]bool
}

var cohortSeed = maphash.MakeSeed()

// State is how far the shard is in use.
func (s *Shard) State() State { return State(s.health.state.Load()) }

// TakesWrites reports whether the state is Up or Returning.
func (s State) TakesWrites() bool { return s < ReadOnly }

// LastOutage is nil for a shard that has had none.
func (s *Shard) LastOutage() *Outage { return s.health.outage.Load() }

// inheritOutage copies the outage of a replaced primary to its successor, and ends it. The limiter
// then treats a failover like any other recovery.
func (s *Shard) inheritOutage(old []*Shard, primaries []string) {
	for _, gone := range old {
		if !gone.State().TakesWrites() && !slices.Contains(primaries, gone.Name) {
			outage := *gone.LastOutage()
			outage.End = s.Now()
			s.health.outage.Store(&outage)
		}
	}
}

// CheckRead returns ErrUnavailable if the shard's breaker is open. Reads do not return gradually,
// because they count nothing twice, and they are what enforces blocks and message ids.
func (s *Shard) CheckRead() error {
	if s.State() == Down {
		return ErrUnavailable
	}
	return nil
}

// CheckWrite returns ErrUnavailable or ErrReadOnly if a write to the key may not go to the shard.
// Background work does not wait for its key to return.
func (s *Shard) CheckWrite(key string, background bool) error {
	switch state := s.State(); {
	case state == ReadOnly:
		return ErrReadOnly
	case state == Down, state == Returning && !background && !s.hasReturned(key):
		return ErrUnavailable
	}
	return nil
}

func (s *Shard) hasReturned(key string) bool {
	_, tag, _ := strings.Cut(key, "{")
	tag, _, _ = strings.Cut(tag, "}")
	cohort, h := maphash.String(cohortSeed, tag)%cohorts, &s.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.returned) < firstCohorts+int(cohorts*time.Since(h.returnStart)/h.returnLength) {
		h.returned[cohort] = true
	}
	return h.returned[cohort]
}

// RecordFailure counts a failed round trip towards opening the breaker.
func (s *Shard) RecordFailure(sent time.Time, err error) {
	if s.retired.Err() != nil {
		return
	}
	s.conn.Refresh()
	h := &s.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.State() == Down || sent.Before(h.lastFailure) {
		return
	}
	h.lastFailure = time.Now()
	if !h.failing.Swap(true) {
		// The first round trip to fail may have been sent long after the shard stopped answering.
		h.failingSince = *cmp.Or(h.lastAnswered.Load(), &sent)
		h.firstFailure = h.lastFailure
	} else if time.Since(h.firstFailure) >= lastingFailure {
		s.enterOutage(Down, h.failingSince, err)
		s.conn.options.Log.Error("Redis is down: deciding locally", "shard", s.Name, "error", err)
	}
}

// RecordSuccess ends a series of failures after a round trip was answered in time.
func (s *Shard) RecordSuccess(sent time.Time) {
	s.health.lastAnswered.Store(&sent)
	if s.health.failing.Load() {
		s.health.failing.Store(false)
	}
}

// RecordWriteRefusal makes the shard read-only, until a later probe finds that it takes writes.
func (s *Shard) RecordWriteRefusal(sent time.Time, err error) {
	s.conn.Refresh()
	h := &s.health
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastRefusal = time.Now()
	if s.State().TakesWrites() {
		s.enterReadOnly(sent, err)
	}
}

// answered records a probe that returned in time. noWrites is why the shard takes no writes, or nil if
// it does. In that case the shard moves to Returning, and later to Up.
func (s *Shard) answered(sent time.Time, noWrites error) {
	h := &s.health
	h.mu.Lock()
	defer h.mu.Unlock()
	s.RecordSuccess(sent)
	switch state := s.State(); {
	case noWrites != nil:
		s.enterReadOnly(sent, noWrites)
	case sent.Before(h.lastRefusal):
		// The refusal is more recent than what this probe saw.
	case !state.TakesWrites():
		s.endOutage()
	case state == Returning && time.Since(h.returnStart) > h.returnLength:
		h.state.Store(int32(Up))
		s.conn.options.Log.Info("Redis is fully in use", "shard", s.Name)
	}
}

// enterReadOnly logs only a change of state. The caller holds health.mu.
func (s *Shard) enterReadOnly(since time.Time, cause error) {
	if s.State() != ReadOnly {
		s.conn.options.Log.Error("Redis takes no writes: using it for reads only", "shard", s.Name, "error", cause)
	}
	s.enterOutage(ReadOnly, since, cause)
}

// enterOutage begins an outage, or changes the state and cause of the current one. The caller holds
// health.mu.
func (s *Shard) enterOutage(state State, since time.Time, cause error) {
	start := s.Now().Add(-time.Since(since))
	if s.State().TakesWrites() {
		s.health.outageSince = since
	} else {
		start = s.LastOutage().Start
	}
	s.health.outage.Store(&Outage{Start: start, Cause: cause})
	s.health.state.Store(int32(state))
}

// endOutage starts the gradual return. The caller holds health.mu.
func (s *Shard) endOutage() {
	h := &s.health
	outage := *s.LastOutage()
	outage.End = s.Now()
	h.outage.Store(&outage)
	length := time.Since(h.outageSince)
	h.returnStart = time.Now()
	h.returnLength = min(length, longestReturn)
	h.returned = map[uint64]bool{}
	h.state.Store(int32(Returning))
	s.conn.options.Log.Info("Redis answers again: returning to it", "shard", s.Name, "outage", length.Round(time.Millisecond).String())
}

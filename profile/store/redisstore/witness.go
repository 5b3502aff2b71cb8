package redisstore

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pacegate/pacegate/profile/store"
)

const (
	// causeImports is the result of assess.lua for a group that has lost only what an import gives it again.
	causeImports = "imports"
	// maxCheckedRuns bounds the remembered servers. It is the most primaries that can have a group.
	maxCheckedRuns = store.Groups
)

// causeSentences explain the other results of assess.lua.
var causeSentences = map[string]string{
	"snapshot": "Redis restarted from a snapshot, which lacks whatever was written after it",
	"missing":  "Redis lacks consent that it had acknowledged: it was emptied, or an out-of-date copy took over",
	"failover": "Redis failed over while no Pacegate replica was watching, so the new primary may be out of date",
	"eviction": "Redis evicted keys under an allkeys-* policy",
}

// witness is what this replica remembers of the store's consent. A server cannot tell by itself that it
// lacks a write, so every script that assesses a group is given this.
type witness struct {
	mu     sync.RWMutex
	groups [store.Groups]witnessedGroup
	// heldConsent says that some group has held acknowledged consent.
	heldConsent bool
	// checkedRuns are servers on which a group from another run can only have come by slot migration.
	checkedRuns []string
	storeArg    string
}

type witnessedGroup struct {
	// acknowledged and byImport are the times of the latest confirmed writes.
	acknowledged, byImport int64
	// seenOn is the run id of the server on which the group was last seen without a loss.
	seenOn string
	// cause is the latest result of assess.lua.
	cause  string
	lostAt int64
	// marks are as the latest read found them.
	marks groupMarks
	// arg is the first three fields in the form that assess.lua reads, and then the marks.
	arg string
}

// groupMarks are a group's fields `imported` and `restored`.
type groupMarks struct{ imported, restored string }

func newWitness() *witness {
	w := &witness{}
	for group := range w.groups {
		w.raise(group, 0, 0)
	}
	w.encodeStore()
	return w
}

func (w *witness) group(group int) witnessedGroup {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.groups[group]
}

func (w *witness) of(group int) string { return w.group(group).arg }

func (w *witness) ofStore() string {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.storeArg
}

func (g witnessedGroup) isLost() bool { return isLoss(g.cause) }

// isLoss reports whether a result of assess.lua means lost consent.
func isLoss(cause string) bool { return cause != "" && cause != causeImports }

// confirm notes the times of confirmed writes.
func (w *witness) confirm(group int, acknowledged, byImport int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.raise(group, acknowledged, byImport)
}

// observe notes a group's state.
func (w *witness) observe(group int, state groupState) {
	w.mu.Lock()
	defer w.mu.Unlock()
	g, run := &w.groups[group], state["run"]
	g.cause = state["cause"]
	g.lostAt = state.number("lost_at")
	if state.isSettled() && g.cause == "" {
		g.seenOn = run
	}
	w.raise(group, state.number("confirmed_acknowledged"), state.number("confirmed_by_import"))
	if state["checked"] == run && !slices.Contains(w.checkedRuns, run) {
		w.checkedRuns = append(w.checkedRuns[max(0, len(w.checkedRuns)+1-maxCheckedRuns):], run)
		w.encodeStore()
	}
}

// observeRead notes what a read found, and reports whether the cause has changed.
func (w *witness) observeRead(group int, cause string, marks groupMarks) (causeChanged bool) {
	if known := w.group(group); known.cause == cause && known.marks == marks {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	g := &w.groups[group]
	causeChanged = g.cause != cause
	g.cause, g.marks = cause, marks
	w.raise(group, 0, 0)
	return causeChanged
}

// raise needs w.mu, and so does encodeStore.
func (w *witness) raise(group int, acknowledged, byImport int64) {
	g := &w.groups[group]
	g.acknowledged = max(g.acknowledged, acknowledged)
	g.byImport = max(g.byImport, byImport)
	g.arg = fmt.Sprintf("%d %d %s %s %s", g.acknowledged, g.byImport, g.seenOn, g.marks.imported, g.marks.restored)
	if g.acknowledged > 0 && !w.heldConsent {
		w.heldConsent = true
		w.encodeStore()
	}
}

func (w *witness) encodeStore() {
	held := "0 "
	if w.heldConsent {
		held = "1 "
	}
	w.storeArg = held + strings.Join(w.checkedRuns, " ")
}

package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pacegate/pacegate/internal/redisconn"
	"github.com/pacegate/pacegate/internal/sleep"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile/store"
)

// The groups are checked every checkInterval, and after any sign of a change, but minCheckGap apart.
// No decision depends on these, because every read assesses its own group.
const checkInterval, minCheckGap = 2 * time.Second, 100 * time.Millisecond

// groupsPerCheck is how many groups a check reads in one round trip. All at once would keep Redis from deciding
// for about as long as a caller with a 20 ms deadline can wait.
const groupsPerCheck = 32

// checkBudget keeps a frozen shard from delaying the next check of the others for long.
var checkBudget = timebudget.Background(2 * time.Second)

// Durably waits for replicas only: Redis has logged a write before it answers. It then tells all
// Pacegate replicas the times of the confirmed consent, so that they notice if it is ever missing.
// They do not learn of unconfirmed writes, which a clean failover may lose.
func (s *redisStore) Durably(ctx context.Context, ids []string, write func() error) error {
	groups := make([]int, len(ids))
	for i, id := range ids {
		groups[i] = store.GroupOf(id)
	}
	slices.Sort(groups)
	groups = slices.Compact(groups)
	var written []*step
	err := s.conn.Durably(ctx, store.Pick(s.keys.group[:], groups), func() (err error) {
		if err = write(); err == nil {
			written, err = s.look(ctx, store.Background, groups)
		}
		return err
	})
	if err != nil {
		return err
	}
	var confirmations []*step
	for _, look := range written {
		acknowledged, byImport := look.state.number("acknowledged"), look.state.number("by_import")
		if acknowledged > look.state.number("confirmed_acknowledged") || byImport > look.state.number("confirmed_by_import") {
			s.witness.confirm(look.group, acknowledged, byImport)
			confirmations = append(confirmations, &step{group: look.group, name: "confirm", first: fmt.Sprint(acknowledged), second: fmt.Sprint(byImport)})
		}
	}
	return s.runSteps(ctx, confirmations)
}

// hear applies a message of the consent channel.
func (s *redisStore) hear(message string) {
	for line := range strings.Lines(message) {
		var group int
		var kind string
		var first, second int64
		var hash, flags uint64
		// Only a `listed` line has all six values.
		n, _ := fmt.Sscanf(line, "%d %s %d %d %x %d", &group, &kind, &first, &second, &hash, &flags)
		switch {
		case group < 0 || group >= store.Groups:
		case kind == "confirmed" && n == 4:
			s.witness.confirm(group, first, second)
		case kind == "listed" && n == 6:
			if !s.blocks[group].apply(first, second, newEntry(hash, store.BlockStateOfFlags(byte(flags)))) {
				s.checkSoon()
			}
		}
	}
}

func (s *redisStore) checkSoon() {
	select {
	case s.checkWanted <- struct{}{}:
	default:
	}
}

func (s *redisStore) keepChecking(ctx context.Context) {
	for {
		_ = s.Sync(ctx) // The connection reports a shard that fails, and the next check tries again.
		if !sleep.For(ctx, minCheckGap) {
			return
		}
		select {
		case <-s.checkWanted:
		case <-time.After(checkInterval):
		case <-ctx.Done():
			return
		}
	}
}

// Sync checks each shard's groups, and brings this replica's block lists up to date.
func (s *redisStore) Sync(ctx context.Context) error {
	select {
	case s.checking <- struct{}{}:
		defer func() { <-s.checking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	shards := s.groupsByShard()
	failures := make(chan error, len(shards))
	var checks sync.WaitGroup
	for shard, groups := range shards {
		checks.Go(func() {
			if err := s.checkShard(ctx, shard, groups); err != nil {
				failures <- fmt.Errorf("the Redis at %s: %w", shard.Name, err)
			}
		})
	}
	checks.Wait()
	close(failures)
	s.logLosses()
	return <-failures
}

func (s *redisStore) checkShard(ctx context.Context, shard *redisconn.Shard, groups []int) error {
	var states []*step
	for some := range slices.Chunk(groups, groupsPerCheck) {
		found, err := s.look(ctx, checkBudget, some)
		if err != nil {
			return err
		}
		states = append(states, found...)
	}
	err := s.settleShard(ctx, groups, states)
	if err == nil {
		err = s.adoptReleased(ctx, shard, states)
	}
	// The lists are loaded even from a shard that takes no writes.
	return errors.Join(err, s.loadBlocks(ctx, states))
}

// settleShard stores what the groups' assessments found, and updates states.
func (s *redisStore) settleShard(ctx context.Context, groups []int, states []*step) error {
	if len(groupsWhere(states, func(g groupState) bool { return !g.isSettled() || g["summarized"] == "" })) > 0 {
		settled := sameStep(groups, step{name: "settle"})
		if err := s.runSteps(ctx, settled); err != nil {
			return err
		}
		copy(states, settled)
	}

	// A server that has lost one group's consent is trusted with no other's. The groups that show the
	// loss come last, so that it is spread again after a failure.
	if i := slices.IndexFunc(states, func(look *step) bool { return look.state["spread"] != "" }); i >= 0 {
		spread := step{name: "spread", first: states[i].state["lost"], second: states[i].state["lost_at"]}
		for _, isSource := range []bool{false, true} {
			targets := groupsWhere(states, func(g groupState) bool { return (g["spread"] != "") == isSource })
			if err := s.runSteps(ctx, sameStep(targets, spread)); err != nil {
				return err
			}
		}
	}

	unchecked := groupsWhere(states, func(g groupState) bool { return g["checked"] != g["run"] })
	return s.runSteps(ctx, sameStep(unchecked, step{name: "finish", first: "checked", second: states[0].state["run"]}))
}

// markEvicted marks the groups of a shard that may have evicted opt-outs.
func (s *redisStore) markEvicted(ctx context.Context, shard *redisconn.Shard) error {
	return s.runSteps(ctx, sameStep(s.groupsByShard()[shard], step{name: "evicted"}))
}

func (s *redisStore) Losses() (losses []store.Loss) {
	for group := range store.Groups {
		g, shard := s.witness.group(group), s.shardOfGroup(group).Name
		if !g.isLost() || slices.ContainsFunc(losses, func(l store.Loss) bool { return l.Shard == shard }) {
			continue
		}
		loss := store.Loss{Shard: shard, Cause: causeSentences[g.cause]}
		if g.lostAt > 0 {
			loss.Since = time.UnixMicro(g.lostAt).UTC()
		}
		losses = append(losses, loss)
	}
	return losses
}

// logLosses logs the start and the end of each loss. Only Sync calls it.
func (s *redisStore) logLosses() {
	log, causes := s.conn.Options().Log, map[string]string{}
	for _, loss := range s.Losses() {
		causes[loss.Shard] = loss.Cause
		if s.loggedLosses[loss.Shard] != loss.Cause {
			log.Error("consent may have been lost, so only service messages go to this shard's people; "+
				"run `pacegate restore FILE`, or `pacegate profiles import --accept-loss FILE`", "shard", loss.Shard, "cause", loss.Cause)
		}
	}
	if len(s.loggedLosses) > 0 && len(causes) == 0 {
		log.Info("lost consent no longer stops any messages")
	}
	s.loggedLosses = causes
}

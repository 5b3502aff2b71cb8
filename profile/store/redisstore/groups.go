package redisstore

import (
	"context"
	"crypto/rand"
	"strconv"
	"time"

	"github.com/pacegate/pacegate/internal/redisconn"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/profile/store"
)

// step is one step of group.lua in one group.
type step struct {
	group               int
	name, first, second string
	// state is the group after the step.
	state groupState
}

// groupState has a group's fields, and three more. "run" is the run id of the server that answered, "cause" is the
// result of assess.lua, and "summarized" is set if the group's summary is current.
type groupState map[string]string

func (g groupState) number(name string) int64 {
	n, _ := strconv.ParseInt(g[name], 10, 64) // A missing field is 0.
	return n
}

// isSettled reports whether the group has stored all that assess.lua finds.
func (g groupState) isSettled() bool { return g["server"] == g["run"] && g["cause"] == g["lost"] }

// allGroups has the numbers of all groups.
var allGroups = func() (groups []int) {
	for group := range store.Groups {
		groups = append(groups, group)
	}
	return groups
}()

func (s *redisStore) shardOfGroup(group int) *redisconn.Shard {
	shard, _ := s.conn.Route(s.keys.group[group])
	return shard
}

func (s *redisStore) groupsByShard() map[*redisconn.Shard][]int {
	groups := map[*redisconn.Shard][]int{}
	for group := range store.Groups {
		shard := s.shardOfGroup(group)
		groups[shard] = append(groups[shard], group)
	}
	return groups
}

// sameStep returns a copy of a step for each group.
func sameStep(groups []int, model step) []*step {
	steps := make([]*step, len(groups))
	for i, group := range groups {
		steps[i] = new(model)
		steps[i].group = group
	}
	return steps
}

// groupsWhere returns the groups whose state meets a condition.
func groupsWhere(steps []*step, condition func(groupState) bool) (groups []int) {
	for _, step := range steps {
		if condition(step.state) {
			groups = append(groups, step.group)
		}
	}
	return groups
}

// look reads the groups' states. Unlike the other steps, it works on a shard that takes no writes.
func (s *redisStore) look(ctx context.Context, budget timebudget.Budget, groups []int) ([]*step, error) {
	steps := sameStep(groups, step{name: "look"})
	if err := inChunks(ctx, budget, s.looks, steps); err != nil {
		return nil, err
	}
	return steps, nil
}

func (s *redisStore) runSteps(ctx context.Context, steps []*step) error {
	return inChunks(ctx, store.Background, s.steps, steps)
}

func (s *redisStore) encodeSteps(steps []*step, _ time.Time) (keys []string, args []any) {
	args = append(args, s.witness.ofStore(), rand.Text())
	for _, step := range steps {
		keys = append(keys, s.keys.group[step.group])
		args = append(args, s.witness.of(step.group), step.name, step.first, step.second)
	}
	return keys, args
}

func (s *redisStore) decodeSteps(steps []*step, _ time.Time, reply []any) error {
	names := reply[0].([]any)
	for i, step := range steps {
		step.state = make(groupState, len(names))
		for n, value := range reply[i+1].([]any) {
			step.state[textOf(names[n])] = textOf(value)
		}
		s.witness.observe(step.group, step.state)
	}
	return nil
}

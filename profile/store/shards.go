package store

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/pacegate/pacegate/internal/timebudget"
)

// Failures has each person's result in a call about several people. It is nil
// for those who were served.
type Failures []error

// First returns the first failure, or nil if there is none.
func (f Failures) First() error { return cmp.Or(f...) }

// ByShard calls do for each shard at once, with the indices of that shard's
// people, so that a failed or slow shard affects no other. id names person i. do must not change the indices.
func ByShard(s Store, count int, id func(i int) string, do func(indices []int) error) Failures {
	members := membersByShard(s, count, id)
	if len(members) == 1 {
		return slices.Repeat(Failures{Failure(do(members[0]))}, count)
	}
	failures := make(Failures, count)
	var shards sync.WaitGroup
	for _, indices := range members {
		shards.Go(func() {
			err := Failure(do(indices))
			for _, i := range indices {
				failures[i] = err
			}
		})
	}
	shards.Wait()
	return failures
}

// onlyMember is the result of membersByShard for one person. It is never changed.
var onlyMember = [][]int{{0}}

func membersByShard(s Store, count int, id func(i int) string) (members [][]int) {
	if count == 1 {
		return onlyMember
	}
	positions := map[string]int{}
	for i := range count {
		shard := s.ShardOf(id(i))
		n, known := positions[shard]
		if !known {
			n, members = len(members), append(members, nil)
			positions[shard] = n
		}
		members[n] = append(members[n], i)
	}
	return members
}

// EditByShard is Edit with a result for each query. edit may run concurrently
// for people on different shards.
func EditByShard(ctx context.Context, budget timebudget.Budget, s Store, queries []Query, edit Editor) Failures {
	return ByShard(s, len(queries), func(i int) string { return queries[i].ID }, func(indices []int) error {
		return Edit(ctx, budget, s, Pick(queries, indices), func(n int, record *Record) error { return edit(indices[n], record) })
	})
}

// Pick returns the elements at the indices.
func Pick[T any](all []T, indices []int) []T {
	picked := make([]T, len(indices))
	for n, i := range indices {
		picked[n] = all[i]
	}
	return picked
}

package redisstore

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/pacegate/pacegate/profile/store"
)

// restoredKey names the set of restored erasures. Each group's field `restored` has the set's size and a token,
// so that reading a person also tells a replica whether its copy of the set is current.
func (s *redisStore) restoredKey() string { return s.conn.Prefix + "{restored}" }

func parseRestoredVersion(field string) store.RestoredVersion {
	if field == "" {
		return store.RestoredVersion{}
	}
	count, token, _ := strings.Cut(field, ":")
	size, _ := strconv.Atoi(count) // Only PublishRestored writes the field.
	return store.RestoredVersion{Size: size, Token: token}
}

func (s *redisStore) AddRestored(ctx context.Context, members []string) error {
	key := s.restoredKey()
	return withTimeout(ctx, func(ctx context.Context) error {
		return s.conn.Durably(ctx, []string{key}, func() error {
			return s.conn.Do(ctx, key, func(client *redis.Client) error { return client.SAdd(ctx, key, members).Err() })
		})
	})
}

// PublishRestored repeats its work until the size stays the same, because another restore may be adding members.
func (s *redisStore) PublishRestored(ctx context.Context) error {
	key := s.restoredKey()
	for published := int64(-1); ; {
		var size int64
		err := withTimeout(ctx, func(ctx context.Context) error {
			return s.conn.Do(ctx, key, func(client *redis.Client) (err error) {
				size, err = client.SCard(ctx, key).Result()
				return err
			})
		})
		if err != nil {
			return err
		}
		if size == published {
			return withTimeout(ctx, s.announceEveryone)
		}
		if err := s.writeRestoredVersion(ctx, size); err != nil {
			return err
		}
		published = size
	}
}

func (s *redisStore) writeRestoredVersion(ctx context.Context, size int64) error {
	write := step{name: "restored"}
	if size > 0 {
		write.first = strconv.FormatInt(size, 10) + ":" + rand.Text()[:8]
	}
	return withTimeout(ctx, func(ctx context.Context) error {
		return s.conn.Durably(ctx, s.keys.group[:], func() error { return s.runSteps(ctx, sameStep(allGroups, write)) })
	})
}

func (s *redisStore) ScanRestored(ctx context.Context, visit func([]string) error) error {
	key := s.restoredKey()
	shard, _ := s.conn.Route(key)
	next := func(ctx context.Context, cursor uint64) *redis.ScanCmd {
		return shard.Client.SScan(ctx, key, cursor, "", scanCount)
	}
	return eachPage(ctx, next, visit)
}

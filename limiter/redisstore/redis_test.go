package redisstore

import (
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pacegate/pacegate/internal/test/rig"
	"github.com/pacegate/pacegate/internal/timebudget"
	"github.com/pacegate/pacegate/limiter"
)

func scriptRuns(t *testing.T, server *rig.RedisServer) (runs int) {
	stats := server.Client.Info(t.Context(), "commandstats").Val()
	for _, match := range regexp.MustCompile(`cmdstat_eval(?:sha)?:calls=(\d+)`).FindAllStringSubmatch(stats, -1) {
		calls, _ := strconv.Atoi(match[1])
		runs += calls
	}
	return runs
}

func TestReplicasShareOneBudgetAcrossMinutes(t *testing.T) {
	for name, busy := range map[string]int{"evenly": 3, "all on one": 1} {
		t.Run(name, func(t *testing.T) {
			server, clock := rig.Redis(t), &steppedClock{}
			charges := []limiter.Charge{bucket("line", 7, time.Second, 30).of(0.7), perMinute("line", 1e6).of(0.7)}
			var replicas []timeline
			for range busy {
				replicas = append(replicas, timeline{t, clock, openStore(t, connect(t, server, clock.now), alone)})
			}

			var allowed atomic.Int64
			const steps, step = 600, 250 * time.Millisecond
			for range steps + 1 {
				var callers sync.WaitGroup
				for _, replica := range replicas {
					callers.Go(func() { allowed.Add(int64(replica.drain(charges...))) })
				}
				callers.Wait()
				clock.step(step)
			}

			due := 30 + 7*(steps*step).Seconds()
			if spent := 0.7 * float64(allowed.Load()); spent > due || spent < 0.99*due {
				t.Errorf("admitted %v tokens of %v due", spent, due)
			}
			keys := server.Client.Keys(t.Context(), "*:line:20250615-12:0?").Val()
			if len(keys) != 3 {
				t.Errorf("slices: got %q, want three", keys)
			}
			for _, key := range server.Client.Keys(t.Context(), "*").Val() {
				if server.Client.PTTL(t.Context(), key).Val() <= 0 {
					t.Errorf("%s never expires", key)
				}
			}
		})
	}
}

func TestWrongClockMakesNoBudgetAndLosesNone(t *testing.T) {
	server := rig.Redis(t)
	charges := []limiter.Charge{bucket("line", 1, time.Hour, 20).of(1), perMinute("line", 1e6).of(1)}
	conn := connect(t, server, nil)
	replica, allowed := timeline{T: t, store: openStore(t, conn, alone)}, 0

	started := time.Now()
	for i := range 60 {
		conn.Shards()[0].Clock.Set(time.Now().Add([]time.Duration{3 * time.Hour, -3 * time.Hour, 61 * time.Second}[i%3]), 0)
		if replica.take(charges...).Allowed {
			allowed++
		}
	}
	replica.want("allowed", allowed, 20)

	counted := 0
	for minute := started.Truncate(time.Minute); minute.Before(time.Now()); minute = minute.Add(time.Minute) {
		n, _ := server.Client.HGet(t.Context(), redisKey(conn.Prefix, limiter.SliceAt(charges[1].Key, minute)), limiter.FieldAllowed).Int()
		counted += n
	}
	replica.want("counted in the store's own minutes", counted, 20)
}

func TestFloodCostsRedisNothing(t *testing.T) {
	server, clock := rig.Redis(t), &steppedClock{}
	tl := timeline{t, clock, openStore(t, connect(t, server, clock.now), alone)}
	charge := bucket("a", 1, time.Minute, 1).of(1)
	tl.drain(charge)
	before := scriptRuns(t, server)
	for range 1000 {
		tl.want("allowed", tl.take(charge).Allowed, false)
	}
	tl.want("script runs", scriptRuns(t, server), before)
}

func TestRefundThroughAnotherReplicaIsSeenWithinASecond(t *testing.T) {
	server, clock := rig.Redis(t), &steppedClock{}
	first := timeline{t, clock, openStore(t, connect(t, server, clock.now), alone)}
	second := timeline{t, clock, openStore(t, connect(t, server, clock.now), alone)}
	meter := bucket("a", 1, time.Hour, 2)
	first.drain(meter.of(1))
	second.take(meter.of(-1))
	clock.step(999 * time.Millisecond)
	first.want("after 1 came back", first.drain(meter.of(1)), 1)
	second.take(meter.of(-99))
	second.want("after 99 came back", second.drain(meter.of(1)), 2)
}

func TestKeyOutlivesItsRefill(t *testing.T) {
	server, clock := rig.Redis(t), &steppedClock{}
	conn := connect(t, server, clock.now)
	meter := bucket("a", 1, time.Minute, 100)
	timeline{t, clock, openStore(t, conn, alone)}.take(meter.of(90))
	if left := server.Client.PTTL(t.Context(), conn.Prefix+string(meter.Key)).Val(); left < 90*time.Minute {
		t.Errorf("the key goes in %v, before the bucket is full", left)
	}
}

func TestAWindowsKeyLivesUntilItsEndAfterEveryTake(t *testing.T) {
	server, clock := rig.Redis(t), &steppedClock{}
	conn := connect(t, server, clock.now)
	tl, meter := timeline{t, clock, openStore(t, conn, alone)}, window("a", 100, time.Hour)
	// The last step leads into the next window, whose key must live longer again.
	tl.step(clock.now().Truncate(time.Hour).Add(110 * time.Minute).Sub(clock.now()))
	for _, step := range []time.Duration{0, time.Second, 10 * time.Minute} {
		tl.step(step)
		tl.take(meter.of(1))
		needed := clock.now().Truncate(time.Hour).Add(time.Hour).Sub(clock.now())
		if left := server.Client.PTTL(t.Context(), conn.Prefix+string(meter.Key)).Val(); left < needed {
			t.Errorf("the key goes in %v, and its window in %v", left, needed)
		}
	}
}

func TestSliceKeepsItsMinute(t *testing.T) {
	server, clock := rig.Redis(t), &steppedClock{}
	tl := timeline{t, clock, openStore(t, connect(t, server, clock.now), alone)}
	slice := perMinute("a", 1)
	tl.drain(slice.of(0.4))
	if err := tl.store.Count(t.Context(), []limiter.Tally{{Key: slice.Key, At: noon, Field: "refused", N: 7}}); err != nil {
		t.Fatal(err)
	}
	fields := server.Client.HGetAll(t.Context(), "pg1:{test}:a:20250615-12:00").Val()
	tl.want("spent, allowed, refused", fields["spent"]+" "+fields["allowed"]+" "+fields["refused"], "800 2 7")
}

func TestScriptIsReloadedAfterAFlush(t *testing.T) {
	server := rig.Redis(t)
	tl := timeline{T: t, store: openStore(t, connect(t, server, nil), alone)}
	charge := bucket("a", 1, time.Hour, 3).of(1)
	tl.take(charge)
	server.Client.ScriptFlush(t.Context())
	tl.want("allowed", tl.drain(charge), 2)
}

func TestLowerRateLengthensTheLifeOfARefusingKey(t *testing.T) {
	server, clock := rig.Redis(t), &steppedClock{}
	tl := timeline{t, clock, openStore(t, connect(t, server, clock.now), alone)}
	tl.take(bucket("line", 100, time.Second, 100).of(100))
	slower := bucket("line", 1, time.Minute, 100)
	tl.want("allowed", tl.take(slower.of(1)).Allowed, false)
	if life := server.Client.PTTL(t.Context(), "pg1:"+string(slower.Key)).Val(); life < 99*time.Minute {
		t.Errorf("the key goes after %v, and its bucket is full after 100 minutes", life)
	}
}

func TestOneBatchMayHoldTwoLimitsOfAKey(t *testing.T) {
	store := openStore(t, connect(t, rig.Redis(t), (&steppedClock{}).now), alone)
	var batch []*take
	for _, capacity := range []float64{1, 1, 2, 2} {
		batch = append(batch, &take{charges: []limiter.Charge{window("user", capacity, time.Hour).of(1)}})
	}
	if err := store.takes.Do(t.Context(), timebudget.Decision(), batch...); err != nil {
		t.Fatal(err)
	}
	for i, take := range batch {
		if take.verdict.Allowed != (i%2 == 0) {
			t.Errorf("take %d: %+v", i, take.verdict)
		}
	}
}

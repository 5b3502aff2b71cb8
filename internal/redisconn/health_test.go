package redisconn

import (
	"log/slog"
	"testing"
	"time"

	"github.com/pacegate/pacegate/internal/test/rig"
)

func TestSuccessorEndsTheOutageOfThePrimaryThatItReplaces(t *testing.T) {
	link, successor := rig.NewLink(t, rig.Redis(t).Addr), rig.Redis(t)
	conn, err := Open(Options{URL: "redis://" + link.Addr, Timeout: 10 * time.Second, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// The test takes the topologyWatcher's place.
	conn.stop()
	conn.work.Wait()

	old := conn.Shards()[0]
	link.Cut()
	rig.Eventually(t, "the breaker opens", func() bool { return old.State() == Down })
	conn.adopt(topology{primaries: []string{successor.Addr}})
	if got := conn.Shards()[0].LastOutage(); got == nil || !got.Start.Equal(old.LastOutage().Start) || got.End.IsZero() {
		t.Errorf("the successor knows of the outage %+v, want the end of %+v", got, old.LastOutage())
	}
}

// Buckets gain no tokens from the start of an outage, so a late start would release a burst afterwards.
func TestAnOutageStartsNoLaterThanTheShardStopped(t *testing.T) {
	server := rig.Redis(t)
	conn, err := Open(Options{URL: server.URL, Timeout: 10 * time.Second, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	shard := conn.Shards()[0]
	server.Stop()
	stopped := shard.Now()
	rig.Eventually(t, "the breaker opens", func() bool { return shard.State() == Down })
	if start := shard.LastOutage().Start; start.After(stopped) {
		t.Errorf("the outage starts %v after Redis stopped", start.Sub(stopped))
	}
}

package people

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pacegate/pacegate/internal/redisconn"
	"github.com/pacegate/pacegate/internal/test/rig"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/store"
	"github.com/pacegate/pacegate/profile/store/redisstore"
)

// newReplica returns a replica that has just started. It runs no background check unless the test calls Sync or Watch.
func newReplica(t *testing.T, url string) *Directory {
	conn, err := redisconn.Open(redisconn.Options{URL: url, Timeout: 10 * time.Second})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return New(redisstore.New(conn), time.Now)
}

// importLeaver imports one person who has opted out.
func importLeaver(t *testing.T, d *Directory, options store.ImportOptions) (err error) {
	rows := func(yield func(profile.Profile, error) bool) {
		yield(profile.Profile{ID: "leaver", Unsubscribed: true}, nil)
	}
	rig.Eventually(t, "Redis to take an import", func() bool {
		_, err = d.LoadWith(t.Context(), rows, &defaults, options)
		return !errors.Is(err, store.ErrFailed)
	})
	return err
}

func importedReplica(t *testing.T, url string) *Directory {
	d := newReplica(t, url)
	must(t, importLeaver(t, d, store.ImportOptions{}))
	return d
}

func report(t *testing.T, d *Directory, kind profile.EventType, id string) {
	t.Helper()
	rig.Eventually(t, "an event to be acknowledged", func() bool {
		return d.Apply(t.Context(), []profile.Event{{Type: kind, Recipient: id}})[0].Err == nil
	})
}

// wantState checks the first answer that Redis gives about a person: lost, unimported or whole.
func wantState(t *testing.T, d *Directory, id, want string) {
	t.Helper()
	var person profile.Person
	rig.Eventually(t, "Redis to answer", func() bool {
		var err error
		person, err = d.Find(t.Context(), store.Background, id)
		return err == nil
	})
	got := "whole"
	if person.ConsentLost {
		got = "lost"
	} else if !person.Imported {
		got = "unimported"
	}
	if got != want {
		t.Fatalf("%s: got %s, want %s; losses: %v", id, got, want, d.Losses())
	}
}

func awaitSync(t *testing.T, d *Directory) {
	t.Helper()
	rig.Eventually(t, "a check of every shard", func() bool { return d.Sync(t.Context()) == nil })
}

func restart(server *rig.RedisServer) {
	server.Stop()
	server.Start()
}

func TestLossesOnOneRedis(t *testing.T) {
	t.Parallel()
	flush := func(server *rig.RedisServer) { server.Do("FLUSHALL") }
	for name, c := range map[string]struct {
		appendOnly           string
		optOut, replicaIsNew bool
		fault                func(*rig.RedisServer)
		want                 string
	}{
		"snapshot":                              {"no", true, false, restart, "lost"},
		"snapshot, new replica":                 {"no", true, true, restart, "lost"},
		"snapshot of imports only":              {"no", false, false, restart, "unimported"},
		"snapshot of imports only, new replica": {"no", false, true, restart, "lost"},
		"AOF":                                   {"yes", true, false, restart, "whole"},
		"AOF, new replica":                      {"yes", true, true, restart, "whole"},
		"flush":                                 {"no", true, false, flush, "lost"},
		"flush, new replica":                    {"no", true, true, flush, "unimported"},
		"flush of imports only":                 {"no", false, false, flush, "unimported"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := rig.Redis(t, "--appendonly", c.appendOnly)
			d := importedReplica(t, server.URL)
			server.Do("SAVE")
			if c.optOut {
				report(t, d, profile.EventUnsubscribe, "ann")
			}
			c.fault(server)
			if c.replicaIsNew {
				d = newReplica(t, server.URL)
			}
			wantState(t, d, "ann", c.want)
			awaitSync(t, d)
			wantState(t, newReplica(t, server.URL), "bystander", c.want)
			if lost := d.LastKnown("bystander").ConsentLost; lost != (c.want == "lost") {
				t.Errorf("in an outage, ConsentLost is %v", lost)
			}

			err := importLeaver(t, d, store.ImportOptions{})
			if errors.Is(err, store.ErrConsentLost) != (c.want == "lost") {
				t.Fatalf("a plain import: %v", err)
			}
			if c.want == "lost" {
				wantState(t, d, "ann", "lost")
				must(t, importLeaver(t, newReplica(t, server.URL), store.ImportOptions{AcceptLoss: true}))
			}
			awaitSync(t, d)
			wantState(t, d, "ann", "whole")
			wantState(t, d, "leaver", "whole")
		})
	}
}

func TestNewerConsentDoesNotHideALoss(t *testing.T) {
	t.Parallel()
	server := rig.Redis(t)
	d := importedReplica(t, server.URL)
	report(t, d, profile.EventUnsubscribe, "ann")
	server.Do("FLUSHALL")
	report(t, newReplica(t, server.URL), profile.EventBlock, "ann")
	wantState(t, d, "ann", "lost")
}

func TestLossesInAFailover(t *testing.T) {
	t.Parallel()
	for _, stale := range []bool{false, true} {
		t.Run("stale="+strconv.FormatBool(stale), func(t *testing.T) {
			t.Parallel()
			s := rig.Sentinel(t)
			d := importedReplica(t, s.URL)
			want := "whole"
			if stale {
				want = "lost"
				s.Replica.Do("CONFIG", "SET", "masterauth", "wrong")
				s.Primary.Do("CLIENT", "KILL", "TYPE", "replica")
			}
			report(t, d, profile.EventUnsubscribe, "ann")
			s.Primary.Stop()
			rig.Eventually(t, "the promotion", func() bool { return s.ReportsPrimary(s.Replica) })

			// A new replica cannot tell, until one that watched the old primary has checked.
			newcomer := newReplica(t, s.URL)
			wantState(t, newcomer, "ann", "lost")
			awaitSync(t, newcomer)
			wantState(t, d, "ann", want)
			awaitSync(t, d)
			wantState(t, newcomer, "bystander", want)
		})
	}
}

// The released version writes a group's fields without its summary, which reads rely on.
func TestTheCheckMendsASummaryThatIsOutOfDate(t *testing.T) {
	t.Parallel()
	server := rig.Redis(t)
	d := importedReplica(t, server.URL)
	group := "pg1:{g" + strconv.Itoa(store.GroupOf("leaver")) + "}:group"
	for _, c := range []struct {
		command []any
		want    string
	}{
		{[]any{"HDEL", group, "summary"}, "whole"},
		{[]any{"HDEL", group, "imported"}, "unimported"},
		{[]any{"HSET", group, "imported", "1"}, "whole"},
	} {
		server.Do(c.command...)
		awaitSync(t, d)
		// The first read learns the group's marks, and the second finds the summary as it expects.
		wantState(t, d, "leaver", c.want)
		wantState(t, d, "leaver", c.want)
	}
}

func TestALossStopsOnlyItsShardAndReshardingNothing(t *testing.T) {
	t.Parallel()
	c := rig.Cluster(t)
	groupKey := func(id string) string { return "pg1:{g" + strconv.Itoa(store.GroupOf(id)) + "}:group" }
	var ids [3]string
	for n := range 50 {
		ids[c.ShardOf(groupKey(strconv.Itoa(n)))] = strconv.Itoa(n)
	}
	d := importedReplica(t, c.URL)
	c.Primaries[0].Do("SAVE")
	report(t, d, profile.EventUnsubscribe, ids[0])
	report(t, d, profile.EventUnsubscribe, ids[1])
	restart(c.Primaries[0])
	for _, replica := range []*Directory{d, newReplica(t, c.URL)} {
		wantState(t, replica, ids[0], "lost")
		wantState(t, replica, ids[1], "whole")
	}
	awaitSync(t, d)
	if losses := d.Losses(); len(losses) != 1 || losses[0].Shard != c.Primaries[0].Addr {
		t.Errorf("losses: %v", losses)
	}
	must(t, importLeaver(t, d, store.ImportOptions{AcceptLoss: true}))

	// A group moves to the server that was started from a snapshot.
	from, to, slot := c.Primaries[1], c.Primaries[0], c.Slot(groupKey(ids[1]))
	target := to.Do("CLUSTER", "MYID")
	to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID"))
	from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", target)
	host, port, _ := net.SplitHostPort(to.Addr)
	from.Do(append([]any{"MIGRATE", host, port, "", 0, 5000, "KEYS"}, from.Do("CLUSTER", "GETKEYSINSLOT", slot, 100).([]any)...)...)
	for _, node := range c.Primaries {
		node.Do("CLUSTER", "SETSLOT", slot, "NODE", target)
	}
	newcomer := newReplica(t, c.URL)
	wantState(t, d, ids[1], "whole")
	awaitSync(t, newcomer)
	wantState(t, newcomer, ids[1], "whole")
}

func TestEvictionIsALoss(t *testing.T) {
	t.Parallel()
	server := rig.Redis(t)
	d := importedReplica(t, server.URL)
	report(t, d, profile.EventUnsubscribe, "ann")
	for i := range 300 {
		server.Do("SETRANGE", "ballast-"+strconv.Itoa(i), 100_000, "x")
	}
	used, _ := strconv.Atoi(server.Client.InfoMap(t.Context(), "memory").Item("Memory", "used_memory"))
	server.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-random", "maxmemory", used-1_000_000)
	rig.Eventually(t, "the eviction to be noticed", func() bool {
		losses := d.Losses()
		return len(losses) == 1 && strings.Contains(losses[0].Cause, "evicted")
	})
	wantState(t, d, "bystander", "lost")
}

func TestKnownBlocksAndErasuresOutliveALoss(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*rig.RedisServer){
		"snapshot": restart,
		"flush":    func(server *rig.RedisServer) { server.Do("FLUSHALL") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := rig.Redis(t)
			writer, reader := importedReplica(t, server.URL), newReplica(t, server.URL)
			awaitSync(t, writer)
			server.Do("SAVE")
			report(t, writer, profile.EventBlock, "ann")
			must(t, writer.Erase(t.Context(), "bo"))
			awaitSync(t, reader)
			fault(server)

			wantStopped := func(when string, want bool) {
				t.Helper()
				for _, d := range []*Directory{writer, reader} {
					wantState(t, d, "ann", "lost")
					ann, err := d.Find(t.Context(), store.Background, "ann")
					must(t, err)
					bo, err := d.Find(t.Context(), store.Background, "bo")
					must(t, err)
					if blocked := ann.Known() && ann.Profile.Blocked; blocked != want || bo.Erased() != want {
						t.Fatalf("%s: got %+v and %+v", when, ann.Profile, bo.Profile)
					}
				}
			}
			wantStopped("before a check", true)
			awaitSync(t, writer)
			awaitSync(t, reader)
			report(t, writer, profile.EventUnsubscribe, "ann")
			wantStopped("after a check", true)
			if !blockStateOf(reader, "ann").Blocked || !blockStateOf(reader, "bo").Erased {
				t.Error("the block or the erasure would not hold in an outage")
			}
			report(t, writer, profile.EventUnblock, "ann")
			report(t, writer, profile.EventResubscribe, "bo")
			wantStopped("after an unblock and a resubscribe", false)
		})
	}
}

func TestMissingRestoredErasuresAreALoss(t *testing.T) {
	t.Parallel()
	server := rig.Redis(t)
	first := importedReplica(t, server.URL)
	must(t, first.Store().AddRestored(t.Context(), []string{"member"}))
	must(t, first.Store().PublishRestored(t.Context()))
	server.Do("DEL", "pg1:{restored}")

	d := newReplica(t, server.URL)
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() { d.Watch(t.Context()) })
	rig.Eventually(t, "the loss to be listed", func() bool {
		losses := d.Losses()
		return len(losses) == 1 && strings.Contains(losses[0].Cause, "restored backups")
	})
	must(t, importLeaver(t, first, store.ImportOptions{AcceptLoss: true}))
	rig.Eventually(t, "the loss to end", func() bool { return len(d.Losses()) == 0 })
}

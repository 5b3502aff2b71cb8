package backup

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pacegate/pacegate/internal/redisconn"
	"github.com/pacegate/pacegate/internal/test/rig"
	"github.com/pacegate/pacegate/profile"
	"github.com/pacegate/pacegate/profile/importer"
	"github.com/pacegate/pacegate/profile/people"
	"github.com/pacegate/pacegate/profile/store"
	"github.com/pacegate/pacegate/profile/store/filestore"
	"github.com/pacegate/pacegate/profile/store/redisstore"
)

var scoring = profile.DefaultScoring()

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a store with its directory.
type site struct {
	*people.Directory
	t     testing.TB
	clock *clock
}

// clock moves only when a test ticks it, and is shared by the test's sites.
type clock struct{ at time.Time }

func newClock() *clock          { return &clock{time.Now().Truncate(time.Second)} }
func (c *clock) now() time.Time { return c.at }
func (c *clock) tick()          { c.at = c.at.Add(time.Second) }

func onFile(t testing.TB, c *clock) site {
	backend, err := filestore.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { backend.Close() })
	return site{people.New(backend, c.now), t, c}
}

func onRedis(t testing.TB, c *clock, url, prefix string) site {
	conn, err := redisconn.Open(redisconn.Options{URL: url, Prefix: prefix, Timeout: 10 * time.Second})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return site{people.New(redisstore.New(conn), c.now), t, c}
}

func (s site) load(rows ...profile.Profile) {
	s.t.Helper()
	s.clock.tick()
	_, err := s.Load(s.t.Context(), func(yield func(profile.Profile, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}, &scoring)
	must(s.t, err)
}

func (s site) event(eventType profile.EventType, id string) {
	s.t.Helper()
	s.clock.tick()
	must(s.t, s.Apply(s.t.Context(), []profile.Event{{Type: eventType, Recipient: id}})[0].Err)
}

func (s site) erase(id string) {
	s.t.Helper()
	s.clock.tick()
	must(s.t, s.Erase(s.t.Context(), id))
}

func (s site) backup() []byte {
	s.t.Helper()
	var file bytes.Buffer
	must(s.t, Write(s.t.Context(), s.Store(), nil, &file, s.clock.now()))
	return file.Bytes()
}

func (s site) restore(file []byte) Summary {
	s.t.Helper()
	summary, err := Restore(s.t.Context(), s.Directory, bytes.NewReader(file), s.clock.now)
	must(s.t, err)
	return summary
}

func (s site) record(id string, notes ...string) store.Record {
	s.t.Helper()
	records, err := s.Store().Read(s.t.Context(), store.Background, []store.Query{{ID: id, Notes: notes}})
	must(s.t, err)
	return records[0]
}

func (s site) profile(id string) *profile.Profile {
	s.t.Helper()
	found, err := store.DecodeProfile(id, s.record(id).Value)
	must(s.t, err)
	return found
}

func (s site) storedIDs() (ids []string) {
	must(s.t, s.Store().ScanPeople(s.t.Context(), func(entries []store.Entry) error {
		for _, entry := range entries {
			ids = append(ids, entry.ID)
		}
		return nil
	}))
	return ids
}

// send records a delivered message that counts against caps.
func (s site) send(id, messageID string) {
	s.t.Helper()
	s.clock.tick()
	admission := profile.Admission{Attempt: profile.NewAttempt(), At: s.clock.now(), Kind: 'm', CountsFor: time.Hour}
	query := store.Query{ID: id, Notes: []string{store.MessageNote + messageID, store.CapsNote}}
	must(s.t, store.Edit(s.t.Context(), store.Background, s.Store(), []store.Query{query}, func(_ int, record *store.Record) error {
		sent := store.NewSendRecord(admission, "news", &profile.DecisionDetails{})
		sent.Outcome = profile.Delivered
		record.Notes[0] = sent.Encode()
		record.Notes[1] = store.EncodeCaps(append(store.DecodeCaps(record.Notes[1], s.clock.now()), admission))
		return nil
	}))
}

func crowd(size int) (rows []profile.Profile) {
	for n := range size {
		rows = append(rows, profile.Profile{ID: "u" + strconv.Itoa(n), OpenRate: new(0.25), IdleDays: new(n % 50), Unsubscribed: n%7 == 0, Tier: "gold"})
	}
	return rows
}

func TestEveryAnswerSurvivesAChainOfStores(t *testing.T) {
	c, server := newClock(), rig.Redis(t)
	chain := []site{onFile(t, c), onRedis(t, c, server.URL, "a*[:"), onRedis(t, c, rig.Cluster(t).URL, ""), onFile(t, c), onRedis(t, c, server.URL, "b:")}
	rows := crowd(300)
	chain[0].load(rows...)
	for step, from := range chain[:len(chain)-1] {
		id := func(n int) string { return "u" + strconv.Itoa(20*step+n) }
		from.event(profile.EventBlock, id(1))
		from.send(id(1), "before")
		from.erase(id(1))
		from.erase(id(2))
		from.erase(id(3))
		from.event(profile.EventUnsubscribe, id(4))
		from.event(profile.EventComplaint, id(5))
		from.send(id(6), "coupon")
		if step > 0 {
			from.event(profile.EventUnblock, id(1-20))
			from.event(profile.EventResubscribe, id(2-20))
			from.event(profile.EventResubscribe, id(3-20))
			from.event(profile.EventUnsubscribe, id(3-20))
		}
		to, file := chain[step+1], from.backup()
		for range 2 {
			to.restore(file)
			for _, row := range rows {
				want, got := from.record(row.ID, "c", "mcoupon", "mbefore"), to.record(row.ID, "c", "mcoupon", "mbefore")
				if !bytes.Equal(got.Value, want.Value) || !slices.EqualFunc(got.Notes, want.Notes, bytes.Equal) || !got.Imported {
					t.Fatalf("step %d, %s: got %+v, want %+v", step, row.ID, got, want)
				}
			}
		}
	}
	last := chain[len(chain)-1]
	last.load(rows...)
	for _, id := range []string{"u1", "u21", "u41", "u61"} {
		if !last.profile(id).Erased || slices.Contains(last.storedIDs(), id) {
			t.Errorf("an import brought %s back", id)
		}
	}
}

func TestARestoreKeepsWhatIsNewerAndErasesWhoIsPresent(t *testing.T) {
	c, server := newClock(), rig.Redis(t)
	for name, pair := range map[string][2]site{
		"to redis": {onFile(t, c), onRedis(t, c, server.URL, "a:")},
		"to file":  {onRedis(t, c, server.URL, "b:"), onFile(t, c)},
	} {
		from, to := pair[0], pair[1]
		from.load(crowd(10)...)
		from.erase("u0")
		from.erase("u1")
		from.erase("u2")
		to.send("stranger", "before")
		to.send("served", "before")
		from.erase("stranger")
		from.erase("served")
		to.send("served", "after")
		from.event(profile.EventUnsubscribe, "u3")
		from.event(profile.EventResubscribe, "u4")
		from.send("u5", "one")
		from.send("u6", "one")
		file := from.backup()

		to.load(crowd(10)...)
		to.load(profile.Profile{ID: "u8", Tier: "silver"})
		to.send("u1", "one")
		to.event(profile.EventResubscribe, "u2")
		to.event(profile.EventResubscribe, "u3")
		to.event(profile.EventUnsubscribe, "u4")
		to.send("u5", "two")
		to.erase("u6")
		to.restore(file)

		stored, served := to.storedIDs(), to.record("served", "mbefore", "mafter", "c").Notes
		for what, holds := range map[string]bool{
			"an erasure removes a stranger's notes":    to.profile("stranger").Erased && !slices.Contains(stored, "stranger"),
			"only a later send's record stays":         len(served[0]) == 0 && len(served[1]) > 0 && len(served[2]) == 0,
			"an erasure beats an imported opt-out":     to.profile("u0").Erased && !slices.Contains(stored, "u0"),
			"an erasure removes the profile and notes": to.profile("u1").Erased && !slices.Contains(stored, "u1"),
			"a later resubscribe beats an erasure":     !to.profile("u2").Erased && !to.profile("u2").Unsubscribed,
			"a later resubscribe beats an opt-out":     !to.profile("u3").Unsubscribed,
			"a later opt-out holds":                    to.profile("u4").Unsubscribed,
			"both sends count":                         len(store.DecodeCaps(to.record("u5", "c").Notes[0], c.now())) == 2,
			"a later erasure holds":                    to.profile("u6").Erased && !slices.Contains(stored, "u6"),
			"a later tier holds":                       to.profile("u8").Tier == "silver",
		} {
			if !holds {
				t.Errorf("%s: want that %s", name, what)
			}
		}
	}
}

func TestAnotherReplicaSeesRestoredErasuresAndTheirLoss(t *testing.T) {
	c, server := newClock(), rig.Redis(t)
	from, to, other := onFile(t, c), onRedis(t, c, server.URL, ""), onRedis(t, c, server.URL, "")
	from.load(crowd(1)...)
	for _, id := range []string{"ann", "bob"} {
		from.erase(id)
		to.restore(from.backup())
		if found := other.profile(id); found == nil || !found.Erased {
			t.Errorf("the other replica has %s as %+v", id, found)
		}
	}
	from.event(profile.EventBlock, "cy")
	from.erase("cy")
	to.restore(from.backup())
	other.record("stranger")
	if known := other.LastKnown("cy"); !known.Erased() || !known.Profile.Blocked {
		t.Errorf("in an outage, the other replica would have %+v", known.Profile)
	}
	server.Do("del", "pg1:{restored}")
	started := onRedis(t, c, server.URL, "")
	if summary, _ := Verify(bytes.NewReader(started.backup())); summary.Complete || !started.record("ann").ConsentLost {
		t.Error("the loss of the restored erasures went unnoticed")
	}
	started.restore(from.backup())
	if !started.profile("ann").Erased || started.record("stranger").ConsentLost {
		t.Error("a restore did not repair the loss")
	}
}

func TestABackupWithoutAnImportCompletesNone(t *testing.T) {
	c := newClock()
	from, to := onFile(t, c), onFile(t, c)
	from.event(profile.EventUnsubscribe, "ann")
	if summary := to.restore(from.backup()); summary.Complete || to.record("ann").Imported || !to.profile("ann").Unsubscribed {
		t.Errorf("got %+v and %+v; want the opt-out and no completed import", summary, to.record("ann"))
	}
}

func smallBackup(t testing.TB) []byte {
	from := onFile(t, newClock())
	from.load(crowd(3)...)
	from.send("u1", "coupon")
	from.erase("u2")
	return from.backup()
}

func TestACutOrAlteredBackupChangesNothing(t *testing.T) {
	file, to := smallBackup(t), onFile(t, newClock())
	damaged := [][]byte{append(slices.Clone(file), 0)}
	for i := range file {
		altered := slices.Clone(file)
		altered[i] ^= 1 << (i % 8)
		damaged = append(damaged, file[:i], altered)
	}
	for _, bad := range damaged {
		if _, err := Restore(t.Context(), to.Directory, bytes.NewReader(bad), time.Now); !errors.Is(err, ErrInvalid) {
			t.Fatalf("%q: got %v", bad, err)
		}
	}
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	if _, err := Restore(t.Context(), to.Directory, bytes.NewReader(file), time.Now); !errors.Is(err, ErrNoTempFile) {
		t.Errorf("without a temporary directory: got %v", err)
	}
	if len(to.storedIDs()) > 0 || to.profile("u2") != nil || to.record("u0").Imported {
		t.Error("the store has changed")
	}
}

// interrupted runs a fault after the first batch of a scan.
type interrupted struct {
	store.Store
	fault func()
}

func (s interrupted) ScanPeople(ctx context.Context, visit func([]store.Entry) error) error {
	first := true
	return s.Store.ScanPeople(ctx, func(entries []store.Entry) error {
		if first {
			s.fault()
		}
		first = false
		return visit(entries)
	})
}

func TestABackupFailsIfSlotsMoveOrThePrimaryChanges(t *testing.T) {
	cluster, server := rig.Cluster(t), rig.Redis(t)
	owner := cluster.ShardOf("{g0}")
	for url, fault := range map[string]func(){
		cluster.URL: func() {
			target := cluster.Primaries[(owner+1)%3].Do("cluster", "myid")
			cluster.Primaries[owner].Do("cluster", "setslot", cluster.Slot("{g0}"), "migrating", target)
		},
		server.URL: func() {
			server.Do("replicaof", "127.0.0.1", strings.Split(rig.Redis(t).Addr, ":")[1])
			server.Do("replicaof", "no", "one")
		},
	} {
		from := onRedis(t, newClock(), url, "")
		from.load(crowd(20)...)
		var file bytes.Buffer
		err := Write(t.Context(), interrupted{from.Store(), fault}, nil, &file, time.Now())
		if _, verifyErr := Verify(&file); err == nil || verifyErr == nil {
			t.Errorf("%s: the backup ended with %v, and reads with %v", url, err, verifyErr)
		}
	}
}

func FuzzRead(f *testing.F) {
	file := smallBackup(f)
	f.Add(file)
	f.Add(file[:len(file)/2])
	f.Fuzz(func(t *testing.T, data []byte) {
		var erasures store.ErasureTable
		now := time.Now()
		// Records are merged although the checksum may not match, because a backup can be made by hand.
		_, err := read(bytes.NewReader(data), visitor{
			erasure: func(erasure store.Erasure) error { erasures.Add(erasure); erasures.Add(erasure); return nil },
			entry: func(entry store.Entry) error {
				record := store.Record{Notes: make([][]byte, len(entry.Notes))}
				for range 2 {
					must(t, mergeValue(&record, entry.Value, now))
					must(t, mergeNotes(&record, entry.Notes, now))
				}
				return nil
			},
		})
		erasures.Find("u2")
		if err != nil && !errors.Is(err, ErrInvalid) {
			t.Fatal(err)
		}
	})
}

func (s site) export(options ExportOptions) string {
	var text strings.Builder
	must(s.t, Export(s.t.Context(), s.Store(), &text, options, &scoring, s.clock.now()))
	return text.String()
}

func TestAnExportIsInertAndReadsBack(t *testing.T) {
	c := newClock()
	from := onFile(t, c)
	rows := crowd(3)
	for _, text := range []string{
		"+12025550101", "=x", "'=x", "'a", "-1", "@a", " =x ", "a,=x", "a;=x", `="007"`, `a"b\`, "null", "1.0", "#REF!", "100%", "%41;", "id", "＝x", "\ufffd", "a\u00a0",
	} {
		rows = append(rows, profile.Profile{ID: text, Unsubscribed: true}, profile.Profile{ID: "t" + strconv.Itoa(len(rows)), Tier: text})
	}
	longAgo := c.now().AddDate(-1, 0, 0)
	rows = append(rows,
		profile.Profile{ID: "observed", Complaints: 1, LastComplaint: longAgo, IdleDays: new(1)},
		profile.Profile{ID: "cleared", Complaints: 1, LastComplaint: longAgo, LastActive: longAgo.AddDate(0, 1, 0)},
		profile.Profile{ID: "cleared", IdleDays: new(1)},
		profile.Profile{ID: "blocked", Blocked: true, Timezone: "Asia/Shanghai"},
		profile.Profile{ID: "unreadable", Unreadable: true},
	)
	from.load(rows...)
	for _, asCSV := range []bool{false, true} {
		text := from.export(ExportOptions{CSV: asCSV})
		for _, cell := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",;|\n", r) }) {
			if strings.IndexAny(strings.TrimLeft(cell, `" `), "=+-@＝") == 0 {
				t.Errorf("the cell %q is a formula", cell)
			}
		}
		path := filepath.Join(t.TempDir(), "export")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		to := onFile(t, c)
		_, err := importer.LoadFile(t.Context(), to.Directory, &scoring, path)
		must(t, err)
		for _, row := range rows {
			if want, got := from.profile(row.ID), to.profile(row.ID); !reflect.DeepEqual(got, want) {
				t.Errorf("csv %t, %q: got %+v, want %+v", asCSV, row.ID, got, want)
			}
		}
	}

	suppressed, date := from.export(ExportOptions{Suppressed: true, CSV: true}), c.now().UTC().Format(time.RFC3339)
	for row, listed := range map[string]bool{
		"id,reason,date,": true, "u0,opted_out," + date: true, "blocked,blocked," + date: true, "observed,complaint,": true,
		"unreadable,unreadable_profile,,": true, "u1,": false, "cleared,": false,
	} {
		if strings.Contains("\n"+suppressed, "\n"+row) != listed {
			t.Errorf("want %q listed: %t, in\n%s", row, listed, suppressed)
		}
	}
}

func TestOnlyACompleteBackupEndsLostConsent(t *testing.T) {
	server := rig.Redis(t)
	s := onRedis(t, newClock(), server.URL, "")
	s.load(crowd(3)...)
	server.Do("save")
	s.event(profile.EventUnsubscribe, "u1")
	complete := s.backup()
	server.Stop()
	server.Start()
	rig.Eventually(t, "the loss is noticed and Redis takes writes", func() bool {
		records, err := s.Store().Read(t.Context(), store.Background, []store.Query{{ID: "u1"}})
		_, writeErr := s.Store().BeginImport(t.Context(), store.Background, store.ImportOptions{})
		return err == nil && writeErr == nil && records[0].ConsentLost
	})
	if summary := s.restore(s.backup()); summary.Complete || !s.record("u1").ConsentLost {
		t.Error("a backup that was taken after the loss ended it")
	}
	s.restore(complete)
	if s.record("u1").ConsentLost || !s.profile("u1").Unsubscribed {
		t.Error("the earlier backup did not bring back the opt-out and end the loss")
	}
}

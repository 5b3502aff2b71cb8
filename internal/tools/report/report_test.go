package report

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pacegate/pacegate/internal/decisionlog"
	"github.com/pacegate/pacegate/internal/test/rig"
)

var noon = time.Date(2025, 6, 15, 12, 0, 0, 0, time.UTC)

const day = 24 * 60

// entry takes minutes after noon, and an event's type or an answer such as later/rate.
func entry(minutes int, what, recipient, id string) decisionlog.Entry {
	e := decisionlog.Entry{At: noon.Add(time.Duration(minutes) * time.Minute), Type: what, Recipient: recipient, MessageID: id}
	if decision, reason, refused := strings.Cut(what, "/"); refused || what == allow {
		e.Type, e.Decision, e.Reason, e.Line, e.Pool, e.Cost = decisionlog.TypeDecision, decision, reason, "offers", "normal", 1
	}
	return e
}

func logOf(entries ...decisionlog.Entry) string {
	var text strings.Builder
	for _, e := range entries {
		json.NewEncoder(&text).Encode(decisionlog.Record{Version: decisionlog.Version, Entry: e})
	}
	return text.String()
}

func reportOn(t testing.TB, zone *time.Location, logs ...string) *Report {
	builder := NewBuilder(zone, 72*time.Hour)
	for i, log := range logs {
		if err := builder.Read(fmt.Sprint("log", i), strings.NewReader(log)); err != nil {
			t.Fatal(err)
		}
	}
	return builder.Report()
}

func want[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestOneIDToTwoAddressesIsTwoMessages(t *testing.T) {
	phone, tablet, complaint := entry(0, allow, "ann", "m"), entry(1, "never/dead_address", "ann", "m"), entry(2, "complaint", "ann", "m")
	phone.Address, tablet.Address, complaint.Address = "fcm:000001", "fcm:000002", "fcm:000001"
	total := reportOn(t, time.UTC, logOf(phone, tablet, complaint)).Total
	want(t, "allowed", outcomes(total.Allowed), outcomes{1, 0, 1, 0})
	want(t, "refused", outcomes(total.Refused), outcomes{1, 0, 0, 0})
}

func TestAttemptsBecomeMessagesAndEventsFindThem(t *testing.T) {
	// A step is minutes, what and an id. Outcomes are messages, converted, complained, unsubscribed.
	for _, c := range []struct {
		name, steps      string
		allowed, refused outcomes
		unjoined         int
	}{
		{"retried until allowed", "0 later/rate m, 1 later/rate m, 1500 later/cap m, 3000 allow m", outcomes{1, 0, 0, 0}, outcomes{}, 0},
		{"never allowed", "0 later/rate m, 90 later/rate m, 95 never/pool m, 96 never/pool m", outcomes{}, outcomes{1, 0, 0, 0}, 0},
		{"repeated", "0 allow m, 1 later/in_flight m, 2 never/duplicate m, 3 never/duplicate older", outcomes{1, 0, 0, 0}, outcomes{}, 0},
		{"sent again after a failure", "0 allow m, 1 later/rate m, 2 allow m", outcomes{1, 0, 0, 0}, outcomes{}, 0},
		{"an id used on another day", "0 allow m, 1440 allow m", outcomes{2, 0, 0, 0}, outcomes{}, 0},
		{"no ids", "0 later/rate -, 1 allow -, 2 allow -, 3 later/cap -, 4 later/cap -", outcomes{2, 0, 0, 0}, outcomes{1, 0, 0, 0}, 0},
		{"allowed outranks refused", "0 allow a, 1 later/cap b, 2 convert -, 3 convert -, 4 open -", outcomes{1, 1, 0, 0}, outcomes{1, 0, 0, 0}, 0},
		{"an event names its message", "0 allow a, 1 allow b, 2 complaint a, 3 complaint b, 4 unsubscribe c", outcomes{2, 0, 2, 0}, outcomes{}, 1},
		{"only within the window", "-1 complaint -, 0 allow a, 4320 unsubscribe -, 4321 convert -", outcomes{1, 0, 0, 1}, outcomes{}, 2},
		{"converted though refused", "0 allow a, 5000 never/pool b, 5001 convert -", outcomes{1, 0, 0, 0}, outcomes{1, 1, 0, 0}, 0},
	} {
		var entries []decisionlog.Entry
		for step := range strings.SplitSeq(c.steps, ", ") {
			var minutes int
			var what, id string
			fmt.Sscan(step, &minutes, &what, &id)
			entries = append(entries, entry(minutes, what, "ana", strings.Trim(id, "-")))
		}
		got := reportOn(t, time.UTC, logOf(entries...))
		want(t, c.name, []any{outcomes(got.Total.Allowed), outcomes(got.Total.Refused), got.Unjoined}, []any{c.allowed, c.refused, c.unjoined})
	}
}

func TestOrderAndPackingDoNotMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	whats := []string{"allow", "later/rate", "later/cap", "later/rate", "never/pool", "never/duplicate", "convert", "complaint"}
	entries := make([]decisionlog.Entry, 3000)
	for i := range entries {
		entries[i] = entry(random.IntN(200)*20, whats[random.IntN(len(whats))], fmt.Sprint(random.IntN(40)), []string{"", "a", "b"}[random.IntN(3)])
		entries[i].Cost = 2 * random.Float64()
	}
	first := reportOn(t, time.UTC, logOf(entries...))
	random.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	saved := "\ufeff" + strings.ReplaceAll(logOf(entries[1000:]...), "\n", "\r\n\r\n")
	want(t, "report", reportOn(t, time.UTC, rig.Gzipped(logOf(entries[:1000]...)), saved), first)
	want(t, "entries", first.Entries, len(entries))
}

func TestDaysAreInTheZone(t *testing.T) {
	log := logOf(entry(0, allow, "ana", "a"), entry(5*60, allow, "bob", "a"))
	want(t, "days in UTC", len(reportOn(t, time.UTC, log).Rows), 1)
	want(t, "second day at +8", reportOn(t, time.FixedZone("", 8*3600), log).Rows[1].Day, "2025-06-16")
}

func TestDamageIsNamedAndOutlived(t *testing.T) {
	good := func(who string) string { return logOf(entry(0, allow, who, "m")) }
	packed := rig.Gzipped(good("cy"))
	got := reportOn(t, time.UTC,
		good("ana")+`{"pacegate":1,"at`+"\n"+`{"level":"INFO"}`+"\n"+`{"pacegate":2}`+"\n"+strings.Repeat("x", 2*decisionlog.MaxLineBytes)+"\n"+good("bob"),
		packed[:len(packed)-4], strings.Repeat("noise\n", 100)+good("dee"))
	want(t, "allowed", got.Total.Allowed.Messages, 4)
	var notes strings.Builder
	got.WriteNotes(&notes)
	want(t, notes.String(), strings.Contains(notes.String(), `log0:3: it is not an entry of a decision log: it lacks "pacegate": 1`+"\n"), true)
	want(t, "skipped", got.Skipped, 105)
	want(t, "named", len(got.Skips), 5+decisionlog.MaxNamed)
	for i, named := range []string{"log0 2 it is not a whole", "log0 3 it is not an entry", "log0 4 it is written in format 2", "log0 5 it is longer", "log1 2 the rest"} {
		want(t, fmt.Sprint(got.Skips[i], " has ", named), strings.Contains(fmt.Sprint(got.Skips[i]), named), true)
	}
}

func TestAnUnknownTypeIsNotTakenForAnEvent(t *testing.T) {
	want(t, "skipped", reportOn(t, time.UTC, logOf(entry(0, "Convert", "ana", ""), entry(0, "open", "ana", ""))).Skipped, 1)
}

func TestRetriesTakeNoMemory(t *testing.T) {
	builder := NewBuilder(time.UTC, time.Hour)
	for i := range 1000 {
		for _, e := range []decisionlog.Entry{entry(i%60, "later/rate", "ana", "m"), entry(i, "never/duplicate", "bob", "m"), entry(i, allow, "", "")} {
			builder.addDecision(&e)
		}
	}
	kept := 0
	for _, p := range builder.partitions {
		kept += len(p.attempts)
	}
	want(t, "attempts kept", kept, 1)
}

func TestALogsTextStaysText(t *testing.T) {
	e := entry(0, allow, "ana", "m")
	e.Line, e.Pool = "=1+1", "\x1b[2J"
	got := reportOn(t, time.UTC, logOf(e))
	var csv, table strings.Builder
	got.WriteCSV(&csv)
	got.WriteTable(&table)
	want(t, csv.String(), strings.Contains(csv.String(), "2025-06-15,'=1+1,"), true)
	want(t, "an escape in the table", strings.Contains(table.String(), "\x1b"), false)
}

// crowd logs one message each for n people of a pool, and an event for the first did of them.
func crowd(n int, pool, answer string, did int, event string) string {
	var entries []decisionlog.Entry
	for i := range n {
		e := entry(0, answer, fmt.Sprint(pool, answer, i), "m")
		if e.Pool = pool; answer == "shadow/pool" {
			e.Decision, e.Reason, e.Shadow = allow, "", "pool"
		}
		if entries = append(entries, e); i < did {
			entries = append(entries, entry(day, event, e.Recipient, ""))
		}
	}
	return logOf(entries...)
}

func TestFindingsNeedEvidence(t *testing.T) {
	ordinary := crowd(1000, "normal", allow, 50, "convert")
	var busy []decisionlog.Entry
	for i := range 200 {
		busy = append(busy, entry(i, "never/pool", "ana", fmt.Sprint(i)), entry(i, "convert", "ana", ""))
	}
	for name, c := range map[string]struct{ log, kind, says string }{
		"refused and converting": {crowd(400, "low", "never/pool", 32, "convert"), "refused_converts", "32 of 400 (8.0%) converted, against 50 of 1000 (5.0%)"},
		"waived and converting":  {crowd(400, "low", "shadow/pool", 32, "convert"), "refused_converts", "profiles.pools.low_below"},
		"allowed and annoyed":    {crowd(400, "high", allow, 12, "complaint"), "allowed_complains", "profiles.pools.high_from"},
		"allowed and leaving":    {crowd(400, "high", allow, 12, "unsubscribe"), "allowed_unsubscribes", "12 of 400 (3.0%) unsubscribed"},
		"rightly refused":        {log: crowd(1000, "low", "never/pool", 10, "convert")},
		"within chance":          {log: crowd(100, "low", "never/pool", 6, "convert")},
		"too few people":         {log: crowd(20, "low", "never/pool", 20, "convert")},
		"too few complaints":     {log: crowd(100, "high", allow, 4, "complaint")},
		"opted out":              {log: crowd(400, "low", "never/opted_out", 200, "convert")},
		"one busy person":        {log: logOf(busy...)},
	} {
		got := reportOn(t, time.UTC, ordinary, c.log).Findings
		if c.kind == "" && len(got) != 0 ||
			c.kind != "" && (len(got) != 1 || got[0].Kind != c.kind || !strings.Contains(got[0].Sentence+got[0].Advice, c.says)) {
			t.Errorf("%s: found %+v", name, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	log := logOf(entry(0, "later/rate", "ana", "m"), entry(1, allow, "ana", "m"), entry(2, "convert", "ana", ""))
	f.Add(log)
	f.Add(rig.Gzipped(log))
	f.Fuzz(func(t *testing.T, log string) {
		builder := NewBuilder(time.UTC, 72*time.Hour)
		if err := builder.Read("log", strings.NewReader(log)); err != nil {
			want(t, "entries in a refused log", builder.reader.Entries, 0)
			return
		}
		got := builder.Report()
		messages := 0
		for _, row := range got.Rows {
			messages += row.Allowed.Messages + row.Refused.Messages
		}
		want(t, "messages in rows", messages, got.Total.Allowed.Messages+got.Total.Refused.Messages)
		want(t, "no more messages than entries", messages <= got.Entries && got.Unjoined >= 0, true)
		_, err := json.Marshal(got)
		want(t, "error", err, nil)
	})
}

func TestResavedLogsCanBeJoined(t *testing.T) {
	first, second := logOf(entry(0, allow, "ana", "m")), logOf(entry(1, "convert", "ana", ""))
	clean := reportOn(t, time.UTC, first+second)
	for name, log := range map[string]string{
		"a BOM in each":         "\ufeff" + first + "\ufeff" + second,
		"no newline at the end": strings.TrimSpace(first) + strings.TrimSpace(second),
		"gzipped":               rig.Gzipped(first) + rig.Gzipped("\ufeff"+second),
	} {
		want(t, name, reportOn(t, time.UTC, log), clean)
	}
	torn := reportOn(t, time.UTC, first+first[:30]+second)
	want(t, "the entry after a torn one", []any{torn.Total, torn.Skipped}, []any{clean.Total, 1})
}

// outcomes is a local type, so that its fields can be given by position.
type outcomes decisionlog.Outcomes

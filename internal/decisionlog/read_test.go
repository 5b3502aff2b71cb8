package decisionlog

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/pacegate/pacegate/internal/test/rig"
)

func entryLines(from, to int) string {
	var log strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&log, `{"pacegate":1,"at":"2025-06-15T12:00:00+05:30","type":"decision","decision":"allow","recipient":"u%d","score":0.3,"person":{"tier":"gold"}}`+"\n", n)
	}
	return log.String()
}

// readAll reads logs that are named log0, log1 and so on, up to the first error.
func readAll(logs ...string) (*Reader, error) {
	r := &Reader{}
	for i, log := range logs {
		if err := r.Read(fmt.Sprint("log", i), strings.NewReader(log), func(*Entry) {}); err != nil {
			return r, err
		}
	}
	return r, nil
}

func TestCopyOfALogIsRefused(t *testing.T) {
	const length = 10 * chunkLines
	log, other := entryLines(0, length), entryLines(-3, 0)
	for name, copied := range map[string]string{
		"plain":     log,
		"gzipped":   rig.Gzipped(log),
		"resaved":   "\ufeff" + strings.ReplaceAll(log, "\n", "\r\n"),
		"cut short": log[:500],
		"longer":    log + entryLines(length, length+1),
	} {
		for _, logs := range [][]string{{log, other, copied}, {copied, other, log}} {
			if _, err := readAll(logs...); err == nil || !strings.Contains(err.Error(), "log0 and log2 begin with the same entries") {
				t.Errorf("%s: got %v, want an error that names both logs", name, err)
			}
		}
	}
	shared := entryLines(0, 1)
	if r, err := readAll(shared+entryLines(1, 3), shared+entryLines(3, 5), "", ""); err != nil || r.Entries != 6 {
		t.Errorf("logs that share only their first entry: got %d entries and %v, want 6", r.Entries, err)
	}
}

func TestFileWithoutAnEntryIsRefused(t *testing.T) {
	good := entryLines(0, 1)
	for _, text := range []string{"id,tier\nu1,gold\n", "id", `{"level":"INFO"}`, `{"pacegate":2}`, rig.Gzipped("id\n"), rig.Gzipped(good)[:12]} {
		if _, err := readAll(good+"torn", text); err == nil || !strings.Contains(err.Error(), "log1 has no entry of a decision log (line 1: ") {
			t.Errorf("%q: got %v, want an error that names the file", text, err)
		}
	}
	for _, text := range []string{"", "\n", rig.Gzipped(""), good[:30]} {
		if _, err := readAll(good+"torn", text); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestReasonsForSkippingArePrintable(t *testing.T) {
	r, err := readAll(entryLines(0, 1) + `{"pacegate":1,"at":"` + "\u009b2J" + `"}
{"pacegate":1,"person":{"unsubscribed_channels":{"\u001b[2J":1}}}
{"pacegate":1,"at":"2025-06-15T12:00:00Z","type":"\u001b[2J"}`)
	if err != nil || len(r.Skips) != 3 {
		t.Fatalf("got %+v and %v, want 3 skipped lines", r.Skips, err)
	}
	for _, skip := range r.Skips {
		if strings.ContainsFunc(skip.Why, func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Errorf("%q is not printable", skip.Why)
		}
	}
}

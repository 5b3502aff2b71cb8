package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pacegate/pacegate/descriptors/load"
	"github.com/pacegate/pacegate/envoy/filtermeta"
	"github.com/pacegate/pacegate/internal/provider"
	"github.com/pacegate/pacegate/internal/test/rig"
)

const replyPolicy = `
domain: push
providers:
  acme:
    address: phone
    send: [{path: /send, recipient: {header: x-to}}]
    replies:
    - {json: error.details.*.errorCode, is: [UNREGISTERED], outcome: dead_address}
    - {json: 'a"é\$PATHS', outcome: rejected}
    - {json: reason, is: [TooFast], outcome: throttled}
channels:
  sms: {provider: acme, bucket: {rate: 1, capacity: 1}}
lines:
  codes: {kind: service, channel: sms, bucket: {rate: 1, capacity: 1}}
  plain: {kind: service, bucket: {rate: 1, capacity: 1}}
`

// replyBodies returns examples, and seeded mutations of the small ones.
func replyBodies() []string {
	bodies := []string{
		``, " \n", `{}`, `[]`, `null`, `"text"`, `<html>`, `{"errcode":0} x`, `{"errcode":0`, `{"errcode":01}`,
		`{"errcode":45009,"errmsg":"quota"}`, ` { "errcode" : -1.5e+3 , "reason" : true } `, `{"errcode":1,"errcode":null}`,
		`{"err\u0063ode":"12345678901234567890"}`, `{"reason":"a\n\"é\u00e9\u4e2d\ud83d\ude00😀"}`, `{"reason":["a",2,{"b":1}]}`,
		`{"error":{"details":[{"@type":"x"},{"errorCode":"UNREGISTERED"},{"errorCode":"B"}]}}`, `{"error":{"details":{}}}`,
		`{"errcode":0,"errmsg":"ok"}`, `{"errcode":0,"errcode":5}`, `{"a":{"errcode":0},"err\u0063ode":5}`, `{"errcode":0.5}`, `{"a\"é\\$PATHS":1}`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	const alphabet = `{}[]",:\ 0e.-x`
	for _, body := range slices.Clone(bodies[10:]) {
		for range 25 {
			mutated := []rune(body)
			mutated[random.IntN(len(mutated))] = rune(alphabet[random.IntN(len(alphabet))])
			// The two readers may treat half of a surrogate pair differently, which no rule depends on.
			if text := string(mutated); strings.Contains(text, `\ud83d\ude00`) == strings.Contains(body, `\ud83d`) {
				bodies = append(bodies, text)
			}
		}
	}
	padded := func(size int) string { return `{"pad":"` + strings.Repeat("x", size) + `","errcode":7}` }
	return append(bodies, rig.Gzipped(`{"errcode":1}`), padded(500_000), padded(3<<20), strings.Repeat("[", 100_000), "{\"reason\":\"\xff\"}")
}

func TestEnvoyReadsRepliesAsSendDoes(t *testing.T) {
	for _, line := range []string{"codes", "plain"} {
		t.Run(line, func(t *testing.T) { compareReplies(t, line) })
	}
}

func compareReplies(t *testing.T, lineName string) {
	policy := must(load.Parse("policy.yaml", []byte(replyPolicy)))
	echo, listen, logFile := rig.Provider(t), rig.FreeAddr(t), filepath.Join(t.TempDir(), "access.log")
	echo.Reply(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("content-type", "text/plain")
		w.Write(must(io.ReadAll(r.Body)))
	})
	// No service listens, so the line fails open.
	config := string(must(Bootstrap(policy, Options{Listen: listen, Upstream: echo.URL, Service: rig.FreeAddr(t), Shadow: true})))
	config = strings.Replace(config, "          access_log:\n", fmt.Sprintf(`          access_log:
          - name: file
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog
              path: %s
              log_format: {json_format: {case: '%%REQ(x-case)%%', fields: '%%DYNAMIC_METADATA(%s)%%'}}
`, logFile, filtermeta.Reply), 1)
	envoy := rig.Envoy(t, config, listen)
	bodies := replyBodies()
	for i, body := range bodies {
		answer := rig.Request(t, http.MethodPost, "http://"+listen+"/"+lineName+"/send", body, fmt.Sprint("x-case: ", i))
		if answer.Status != http.StatusOK || answer.Body != body {
			t.Errorf("%.80q reached the sender as %d %.80q", body, answer.Status, answer.Body)
		}
	}
	envoy.Stop() // This flushes the log.

	logged := 0
	for line := range bytes.Lines(must(os.ReadFile(logFile))) {
		var entry struct {
			Case   int `json:",string"`
			Fields map[string]any
		}
		if err := json.Unmarshal(line, &entry); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		logged++
		body := bodies[entry.Case]
		rules := policy.ReplyRules(policy.Lines[lineName])
		got, want := loggedReply(entry.Fields), rules.ParseReply(http.StatusOK, []byte(body))
		if !utf8.ValidString(body) {
			want = provider.Reply{Unreadable: true}
		}
		same := got.Unreadable == want.Unreadable && maps.EqualFunc(got.Fields, want.Fields, slices.Equal)
		if !rules.HasBodyRules() {
			// Envoy leaves out what cannot change the outcome.
			got.Status, want.Status = http.StatusOK, http.StatusOK
			same = rules.Classify(got).Outcome == rules.Classify(want).Outcome
		}
		if !same {
			t.Errorf("%.100q: Envoy read %+v, want %+v", body, got, want)
		}
	}
	if logged != len(bodies) {
		t.Errorf("got %d log entries, want %d", logged, len(bodies))
	}
}

func loggedReply(metadata map[string]any) provider.Reply {
	reply := provider.Reply{Fields: map[string][]string{}}
	for key, value := range metadata {
		switch value := value.(type) {
		case bool:
			reply.Unreadable = key == filtermeta.ReplyUnreadable && value
		case string:
			reply.Fields[key] = []string{value}
		case []any:
			for _, item := range value {
				reply.Fields[key] = append(reply.Fields[key], item.(string))
			}
		}
	}
	return reply
}

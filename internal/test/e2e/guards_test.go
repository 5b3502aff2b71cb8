package e2e

import (
	"net/http"
	"testing"

	"github.com/pacegate/pacegate/internal/test/rig"
)

func guarded(t *testing.T, wiring wiring) (*rig.Service, *rig.Gateway) {
	service := rig.Pacegate(t, policy)
	service.Import(people()...)
	return service, service.Gateway(wiring...)
}

func TestBadHeadersAreRefused(t *testing.T) {
	const to = "x-pacegate-recipient: "
	inBothWirings(t, func(t *testing.T, wiring wiring) {
		_, gateway := guarded(t, wiring)
		for name, headers := range map[string][]string{
			"no recipient":      nil,
			"a pool instead":    {"x-pacegate-pool: high"},
			"empty recipient":   {to},
			"two recipients":    {to + "best-0", to + "blocked-0"},
			"joined recipients": {to + "best-0,blocked-0"},
			"two slices":        {to + "best-0", "x-pacegate-slice: " + slice(0), "x-pacegate-slice: " + slice(0)},
			"two message ids":   {to + "best-0", "idempotency-key: a", "idempotency-key: b"},
			"not UTF-8":         {to + "best-\xff"},
			"malformed slice":   {to + "best-0", "x-pacegate-slice: soon"},
		} {
			answer := gateway.Send("/marketing", "", headers...)
			t.Run(name, func(t *testing.T) { wantAnswer(t, answer, wiring.neverStatus(), "never/bad_request") })
		}
		// With the ratelimit filter alone, Envoy drops an empty value. It must not hide the other.
		for _, headers := range [][]string{{to, to + "blocked-0"}, {to + "blocked-0", to}} {
			want(t, "an empty value beside a blocked person", gateway.Send("/marketing", "", headers...).Status, wiring.neverStatus())
		}

		want(t, "deliveries", len(gateway.Provider.Deliveries()), 0)
		want(t, "admitted afterwards", admitted(t, gateway, "/marketing", "stranger"), 10)
	})
}

func TestServiceMessageWithoutRecipientStillPays(t *testing.T) {
	inBothWirings(t, func(t *testing.T, wiring wiring) {
		_, gateway := guarded(t, wiring)
		for range 10 {
			wantAnswer(t, gateway.Send("/receipts", ""), http.StatusOK, "allow")
		}
		wantAnswer(t, gateway.Send("/receipts", ""), http.StatusTooManyRequests, "later/rate")
	})
}

func TestForgedHeadersChangeNothing(t *testing.T) {
	forged := []string{
		"x-pacegate-line: orders", "x-pacegate-pool: high", "x-pacegate-cost: 0.001", "x-pacegate-decision: allow",
		"x-pacegate-scale: 1000000", "x-pacegate-hits-addend: 0", "x-envoy-original-path: /orders",
	}
	inBothWirings(t, func(t *testing.T, wiring wiring) {
		_, gateway := guarded(t, wiring)
		wantAnswer(t, gateway.Send("/marketing", "silent-0", forged...), wiring.neverStatus(), "never/pool")
		want(t, "light people admitted", admitted(t, gateway, "/marketing", "light", forged...), 6)

		received := gateway.Provider.Deliveries()[0].Header
		for _, name := range []string{"x-pacegate-line", "x-pacegate-pool", "x-pacegate-cost", "x-pacegate-decision"} {
			want(t, name+" at the provider", received.Get(name), "")
		}
	})
}

func TestEverySpellingOfAPathMeetsItsLine(t *testing.T) {
	inBothWirings(t, func(t *testing.T, wiring wiring) {
		_, gateway := guarded(t, wiring)
		sent := admitted(t, gateway, "/marketing", "stranger")
		for _, path := range []string{
			"/orders/../marketing", "/orders/%2e%2e/marketing", "/orders/.%2E/marketing/x", "/orders%2F..%2Fmarketing",
			"/orders/..%5Cmarketing", "//marketing", "/./marketing//x", "/%6darketing", "/marketing?/../orders",
		} {
			want(t, path, gateway.Send(path, "stranger").Verdict(), "later/rate")
		}
		for _, path := range []string{"/", "/ordersx", "/Marketing", "/orders/..", "/x/orders"} {
			want(t, path, gateway.Send(path, "stranger").Verdict(), "404")
		}
		want(t, "deliveries", len(gateway.Provider.Deliveries()), sent)
	})
}

func TestSenderCannotAskForRetries(t *testing.T) {
	t.Parallel()
	_, gateway := guarded(t, nil)
	gateway.Provider.Reply(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	answer := gateway.Send("/orders", "best-0",
		"x-envoy-retry-on: 5xx", "x-envoy-max-retries: 3", "x-envoy-internal: true", "x-forwarded-for: 127.0.0.1")
	wantAnswer(t, answer, http.StatusBadGateway, "allow")
	want(t, "deliveries", len(gateway.Provider.Deliveries()), 1)
}

func TestNothingPassesWithoutPacegate(t *testing.T) {
	inBothWirings(t, func(t *testing.T, wiring wiring) {
		service, gateway := guarded(t, wiring)
		wantClosed := func() {
			t.Helper()
			for _, path := range []string{"/marketing", "/orders"} {
				wantAnswer(t, gateway.Send(path, "best-0"), http.StatusServiceUnavailable, "503")
			}
		}

		wantAnswer(t, gateway.Send("/marketing", "best-0"), http.StatusOK, "allow")
		if err := service.Stop(); err != nil {
			t.Errorf("after SIGTERM: %v, want exit status 0", err)
		}
		wantClosed()

		service.Start()
		wantAnswer(t, gateway.Send("/marketing", "best-1"), http.StatusOK, "allow")
		service.Kill()
		wantClosed()
		want(t, "deliveries", len(gateway.Provider.Deliveries()), 2)
	})
}

func TestRedisFailureFollowsOnOutage(t *testing.T) {
	inBothWirings(t, func(t *testing.T, wiring wiring) {
		for name, fail := range map[string]func(*rig.RedisServer){
			"stopped": (*rig.RedisServer).Stop, "frozen": (*rig.RedisServer).Freeze,
		} {
			t.Run(name, func(t *testing.T) {
				redis := rig.Redis(t)
				// The timeout leaves Pacegate time to answer within Envoy's.
				service := rig.Pacegate(t, policy, "--redis", redis.URL, "--redis-timeout", "400ms")
				service.Import(people()...)
				gateway := service.Gateway(wiring...)
				wantAnswer(t, gateway.Send("/marketing", "best-0"), http.StatusOK, "allow")

				fail(redis)
				wantAnswer(t, gateway.Send("/marketing", "best-1"), http.StatusTooManyRequests, "later/outage")
				wantAnswer(t, gateway.Send("/orders", "best-1"), http.StatusOK, "allow")
				want(t, "deliveries", len(gateway.Provider.Deliveries()), 2)

				write := rig.Request(t, http.MethodPut, service.URL+"/v1/profiles/best-0", `{"blocked": true}`, "content-type: application/json")
				want(t, "status of a write", write.Status, http.StatusServiceUnavailable)
			})
		}
	})
}

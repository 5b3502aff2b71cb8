//go:build soak

package soak

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pacegate/pacegate/internal/test/rig"
	"github.com/pacegate/pacegate/internal/tools/bench"
)

var profileDir = flag.String("profile-dir", "", "after each benchmark, write a CPU profile of Pacegate under its load to this `DIR`")

// startPacegate runs `pacegate serve` on Redis.
func startPacegate(t *testing.T, policy string, redis *rig.RedisServer) target {
	t.Helper()
	return startBinary(t, rig.Current(t), policy, redis.URL, redis)
}

func startBinary(t *testing.T, binary rig.Binary, policy, redisURL string, redis ...*rig.RedisServer) target {
	t.Helper()
	// With --pprof the service samples its allocations, which costs CPU.
	var pprof string
	if *profileDir != "" {
		pprof = rig.FreeAddr(t)
	}
	service := binary.Serve(t, policy, "--redis", redisURL, "--pprof="+pprof)
	return target{name: "pacegate", addr: service.GRPC, pid: service.PID(), redis: redis, service: service, binary: binary, pprof: pprof}
}

func (c target) importPeople(t *testing.T, people int64) {
	t.Helper()
	var profiles bytes.Buffer
	check(t, bench.WriteProfiles(&profiles, people))
	c.importCSV(t, &profiles)
}

func (c target) importCSV(t *testing.T, profiles io.Reader) {
	t.Helper()
	cmd := c.binary.Command(t, "profiles", "import", "--server", c.service.URL, "-")
	cmd.Stdin = profiles
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("importing people: %v\n%s", err, output)
	}
}

// profile records a CPU profile if -profile-dir is set. It makes a separate run, so that no figure includes the CPU profiler.
func (c target) profile(t *testing.T, name string) {
	t.Helper()
	if *profileDir == "" {
		return
	}
	const seconds = 5
	path := filepath.Join(*profileDir, name+".pprof")
	saved := make(chan error, 1)
	go func() {
		saved <- download(fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", c.pprof, seconds), path)
	}()
	c.measure(t, seconds*time.Second)
	check(t, <-saved)
	fmt.Println("CPU profile:", path)
}

func download(url, path string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, body)
	}
	return os.WriteFile(path, body, 0o600)
}

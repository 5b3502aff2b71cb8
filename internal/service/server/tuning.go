package server

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/pacegate/pacegate/envoy/wire"
)

const (
	// Between collections, the heap may grow by what the recent peak load allocates in two tuningIntervals, up to
	// maxHeadroom. It may always double, as with Go's default, up to largeHeap. A larger heap may grow by largeHeap
	// or by a quarter, whichever is more.
	tuningInterval = 250 * time.Millisecond
	maxHeadroom    = 26 << 20
	largeHeap      = 40 << 20
	// minHeap is the smallest heap size that Go's GC pacer uses in its calculation.
	minHeap = 4 << 20
)

// TuneRuntime makes the garbage collector run less often under load, without
// growing a quiet process or multiplying a large heap, and asks for huge pages. It does nothing if GOGC is set.
func TuneRuntime() {
	if os.Getenv("GOGC") != "" {
		return
	}
	preferHugePages(largeHeap)
	go func() {
		samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
		before, headroom, percent := uint64(0), uint64(0), uint64(100)
		for range time.Tick(tuningInterval) {
			metrics.Read(samples)
			allocated := samples[0].Value.Uint64()
			live := max(samples[1].Value.Uint64()+samples[2].Value.Uint64(), minHeap)
			headroom = min(max(2*(allocated-before), headroom*99/100), maxHeadroom)
			before = allocated
			wanted := max(25, max(min(live, largeHeap), headroom)*100/live)
			// SetGCPercent stops the world, so small changes are skipped.
			if wanted > percent*9/8 || wanted < percent*7/8 {
				percent = wanted
				debug.SetGCPercent(int(percent))
			}
		}
	}()
}

// streamWorkers is the number of reusable goroutines for gRPC calls, which avoids growing a new stack for each call.
// Further concurrent calls get new goroutines.
const streamWorkers = 128

// maxGRPCMessageBytes fits an ext_authz call with the largest body that the generated gateway accepts, 10 MiB.
const maxGRPCMessageBytes = 11 << 20

// GRPCOptions returns server options that halve gRPC's cost for each call, compared with its defaults.
func GRPCOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.NumStreamWorkers(streamWorkers),
		grpc.ForceServerCodecV2(wire.Codec),
		// Static flow-control windows avoid the pings that gRPC sends to estimate window sizes.
		grpc.StaticStreamWindowSize(1 << 20),
		grpc.StaticConnWindowSize(16 << 20),
		grpc.MaxRecvMsgSize(maxGRPCMessageBytes),
		// By default Envoy's keepalive pings would get it disconnected.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
}

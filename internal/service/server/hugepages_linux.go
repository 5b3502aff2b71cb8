package server

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// preferHugePages asks Linux to back the start of the heap with huge pages, where the host gives them only on request.
// Under load, allocation passes over that memory several times a second, and small pages cost up to 8% more CPU.
func preferHugePages(size int) {
	// Go fills the lowest free addresses first, so later allocations reuse this block. It is never touched here.
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE) // A kernel without huge pages refuses.
	runtime.GC()
}

// Package runtime has the memory and the resource handles that the generated bindings ask for.
//
// The host puts strings and lists into our memory by calling cabi_realloc, and traps if that calls
// it back. Go's collector does, for the time, and it lets other goroutines run. So the host gets
// memory from Go's heap only under WithHeap. At other times it gets pages that are never freed:
// for the WASI adapter, which asks before Go has started, and for the task's input.
package runtime

import (
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"unsafe"
)

var (
	turn       sync.Mutex
	isHeapOpen bool
)

// WithHeap runs call with the collector off. What the host allocates meanwhile is ordinary garbage
// afterwards, unless call has kept a pointer to it.
func WithHeap(call func()) {
	turn.Lock()
	defer turn.Unlock()
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	isHeapOpen = true
	defer func() { isHeapOpen = false }()
	call()
}

// Allocate gives size bytes that last until pinner lets go, aligned for any type.
func Allocate(pinner *runtime.Pinner, size, _ uintptr) unsafe.Pointer {
	block := onHeap(size)
	pinner.Pin(block)
	return block
}

// Unpin is how the bindings release the task's input. That is not on the heap, so it needs no release.
func Unpin() {}

// onHeap counts in words of 8 bytes, the largest alignment in the canonical ABI.
func onHeap(size uintptr) unsafe.Pointer {
	return unsafe.Pointer(&make([]uint64, max(1, (size+7)/8))[0])
}

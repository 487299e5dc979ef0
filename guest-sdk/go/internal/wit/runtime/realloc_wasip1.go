package runtime

import "unsafe"

// newPages takes whole pages from the end of memory, which Go's heap then leaves alone.
//
//go:linkname newPages runtime.sbrk
func newPages(size uintptr) unsafe.Pointer

// While the clock is frozen, the adapter tells the time without asking the host.
//
//go:wasmimport wasi_snapshot_preview1 adapter_monotonic_clock_set_paused
func freezeClock(frozen bool)

//go:wasmexport cabi_realloc
func reallocate(old unsafe.Pointer, oldSize, _, size uintptr) (block unsafe.Pointer) {
	if isHeapOpen {
		// Even with the collector off, Go's allocator may read the clock for its statistics.
		freezeClock(true)
		block = onHeap(size)
		freezeClock(false)
	} else if block = newPages(max(1, size)); block == nil {
		panic("stipend: out of memory")
	}
	copy(unsafe.Slice((*byte)(block), size), unsafe.Slice((*byte)(old), oldSize))
	return block
}

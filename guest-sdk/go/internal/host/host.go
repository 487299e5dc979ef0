// Package host helps to pass values to and from the host.
package host

import (
	"runtime/debug"
	"strings"
	"sync"

	witRuntime "stipend/internal/third_party/wit/runtime"
	wit "stipend/internal/third_party/wit/types"
)

var receiving sync.Mutex

// Receive makes a call whose result holds strings or lists, for which the host allocates in our memory.
//
// The collector is off meanwhile. If it started in such an allocation, other goroutines would run
// there, where any call to the host traps.
func Receive[T any](call func() T) T {
	receiving.Lock()
	defer receiving.Unlock()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	// The bindings would keep every allocation for good.
	defer witRuntime.Unpin()
	return call()
}

// Text replaces bytes that are not UTF-8, on which the host would trap.
func Text(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// OptionalText takes the empty string for none.
func OptionalText(text string) wit.Option[string] {
	if text == "" {
		return wit.None[string]()
	}
	return wit.Some(Text(text))
}

// Package host helps to pass values to and from the host.
package host

import (
	"strings"

	witRuntime "stipend/internal/wit/runtime"
	wit "stipend/internal/wit/types"
)

// Receive makes a call whose result holds strings or lists, for which the host allocates in our memory.
// Without it, that memory would never be freed.
func Receive[T any](call func() T) (result T) {
	witRuntime.WithHeap(func() { result = call() })
	return result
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

// Package types has WIT's generic types, under the names that the generated bindings use.
package types

// The cases of an option and of a result, numbered as in the canonical ABI.
const (
	OptionNone, OptionSome = 0, 1
	ResultOk, ResultErr    = 0, 1
)

// Unit fills the side of a result that carries nothing.
type Unit struct{}

// Tuple2 is a pair, the only size of tuple in the guest world.
type Tuple2[A, B any] struct {
	F0 A
	F1 B
}

// Option is a T or nothing. Its zero value is nothing.
type Option[T any] struct{ held *T }

func None[T any]() Option[T]        { return Option[T]{} }
func Some[T any](value T) Option[T] { return Option[T]{&value} }

func (o Option[T]) IsSome() bool { return o.held != nil }
func (o Option[T]) Tag() uint8   { return caseOf(o.IsSome()) }

// Some panics if there is nothing.
func (o Option[T]) Some() T { return *o.held }

func (o Option[T]) SomeOr(fallback T) T {
	if o.held == nil {
		return fallback
	}
	return *o.held
}

// Result is either a T or an E. Asking for the one that it is not panics.
type Result[T, E any] struct {
	success *T
	failure *E
}

func Ok[T, E any](value T) Result[T, E]    { return Result[T, E]{success: &value} }
func Err[T, E any](failure E) Result[T, E] { return Result[T, E]{failure: &failure} }

func (r Result[T, E]) IsOk() bool  { return r.success != nil }
func (r Result[T, E]) IsErr() bool { return r.failure != nil }
func (r Result[T, E]) Tag() uint8  { return caseOf(r.IsErr()) }
func (r Result[T, E]) Ok() T       { return *r.success }
func (r Result[T, E]) Err() E      { return *r.failure }

func caseOf(isSecond bool) uint8 {
	if isSecond {
		return 1
	}
	return 0
}

package stipend

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"
	_ "unsafe" // for go:linkname

	handler "stipend/internal/bindings/stipend_task_handler"
	_ "stipend/internal/bindings/wit_exports"
	export "stipend/internal/export_stipend_task_handler"
	"stipend/internal/host"
	wit "stipend/internal/wit/types"
)

// Go does not call main in a module that exports functions, so the export does.
//
//go:linkname programMain main.main
func programMain()

func init() { export.Run = run }

func run(input string) wit.Result[string, handler.Failure] {
	current.input = input
	current.err = &Failure{Message: "main returned without calling stipend.Run"}
	runMain()
	if current.err != nil {
		return wit.Err[string](lowerFailure(current.err))
	}
	return wit.Ok[string, handler.Failure](host.Text(string(current.output)))
}

func runMain() {
	defer func() {
		if value := recover(); value != nil {
			current.err = &Failure{Message: fmt.Sprintf("panic: %v\n\n%s", value, taskStack()), Retryable: true}
		}
	}()
	programMain()
}

// taskStack is the stack of a panic, from where it began down to main.
func taskStack() string {
	stack, _, _ := strings.Cut(string(debug.Stack()), "\nstipend.runMain(")
	return stack[strings.Index(stack, "\npanic(")+1:]
}

func lowerFailure(err error) handler.Failure {
	// Sprint, unlike Error, copes with a nil *Failure inside the error.
	lowered := handler.Failure{Message: host.Text(fmt.Sprint(err)), Retryable: true}
	if failure := (*Failure)(nil); errors.As(err, &failure) && failure != nil {
		lowered.Code = host.OptionalText(failure.Code)
		lowered.Retryable = failure.Retryable
		if failure.RetryAfter > 0 {
			roundedUp := (failure.RetryAfter-1)/time.Millisecond + 1
			lowered.RetryAfterMs = wit.Some(uint64(roundedUp))
		}
	}
	return lowered
}

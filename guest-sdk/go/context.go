package stipend

import (
	"encoding/json"
	"errors"
	"fmt"

	context "stipend/internal/bindings/stipend_task_context"
	"stipend/internal/host"
	wit "stipend/internal/wit/types"
)

// ErrNoOutput is wrapped by the error of [OutputOf] for a task that is not in this task's "after".
var ErrNoOutput = errors.New("no such task in this task's `after`")

// RunID returns the ID of the run.
func RunID() string { return host.Receive(context.RunId) }

// TaskKey returns this task's key in the workflow.
func TaskKey() string { return host.Receive(context.TaskKey) }

// Attempt counts from 1, and keeps rising over retries, rounds and resumes.
func Attempt() int { return int(context.Attempt()) }

// IdempotencyKey is the same on every retry and replay of this piece of work, and on no other.
func IdempotencyKey() string { return host.Receive(context.IdempotencyKey) }

// OutputOf decodes the output of a task named in this task's "after".
func OutputOf[T any](task string) (output T, err error) {
	text := host.Receive(func() wit.Option[string] { return context.OutputOf(host.Text(task)) })
	err = ErrNoOutput
	if text.IsSome() {
		err = json.Unmarshal([]byte(text.Some()), &output)
	}
	if err != nil {
		err = fmt.Errorf("output of %q: %w", task, err)
	}
	return output, err
}

// Feedback returns why the previous round of a loop was rejected, or why the task is being redone.
func Feedback() (feedback string, ok bool) {
	text := host.Receive(context.Feedback)
	return text.SomeOr(""), text.IsSome()
}

// Progress shows message to whoever watches the run, and resets the idle timer.
func Progress(message string) { context.Progress(host.Text(message)) }

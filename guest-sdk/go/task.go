// Package stipend is for writing stipend tasks in Go.
//
// A task is a program whose main function calls [Run]:
//
//	func main() {
//		stipend.Run(func(name string) (string, error) {
//			stipend.ReportUsage(stipend.Usage{Input: 10, Output: 5})
//			return "Hello, " + name, nil
//		})
//	}
//
// In a task that imports net/http, http.DefaultTransport sends its requests through the host.
package stipend

import (
	"encoding/json"
	"fmt"
)

// current is the attempt that this instance runs. Each attempt gets a new instance.
var current struct {
	input  string
	output []byte
	err    error
}

// Run decodes the attempt's input with encoding/json, calls task, and encodes its output.
//
// An error fails the attempt, which may be retried; return a [*Failure] to say more.
// A panic does the same, with its message and stack.
func Run[In, Out any](task func(In) (Out, error)) {
	current.output, current.err = call(task, current.input)
}

func call[In, Out any](task func(In) (Out, error), text string) ([]byte, error) {
	var input In
	if err := json.Unmarshal([]byte(text), &input); err != nil {
		return nil, &Failure{Message: fmt.Sprintf("the input does not fit the task: %v", err), Code: "invalid-input"}
	}
	output, err := task(input)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(output)
	if err != nil {
		return nil, &Failure{Message: fmt.Sprintf("the output is not JSON: %v", err)}
	}
	return encoded, nil
}

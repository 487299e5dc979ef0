// Package export_stipend_task_handler has the name under which the generated bindings look for the handler.
package export_stipend_task_handler

import (
	handler "stipend/internal/bindings/stipend_task_handler"
	wit "stipend/internal/wit/types"
)

// Run is set by package stipend, which imports the bindings and so cannot be imported by them.
var Run func(input string) wit.Result[string, handler.Failure]

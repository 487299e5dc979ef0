package stipend

import "time"

// Failure is an error that tells the host whether and when to try again.
// It is found with errors.As, so it may be wrapped.
type Failure struct {
	Message string
	// Code is the task's own name for this kind of failure. It is passed on to the run's result.
	Code string
	// Retryable allows another attempt. Without it the task fails for good.
	Retryable bool
	// RetryAfter is the least time to wait before another attempt.
	RetryAfter time.Duration
}

func (f *Failure) Error() string { return f.Message }

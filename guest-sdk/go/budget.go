package stipend

import (
	budget "stipend/internal/bindings/stipend_task_budget"
	"stipend/internal/host"
	wit "stipend/internal/wit/types"
)

// Usage is what one piece of work spent.
type Usage struct {
	// Input is all prompt tokens, Cached and CacheWritten included.
	Input uint64
	// Cached is the part of Input read from the provider's cache.
	Cached uint64
	// CacheWritten is the part of Input written to the provider's cache.
	CacheWritten uint64
	// Output is all generated tokens, reasoning included.
	Output uint64
	// Provider is who served Model, where its price depends on that.
	Provider string
	// Model spent the tokens. Without it or Cost they have no price.
	Model string
	// Cost, in billionths of a US dollar, stands in place of the price of the tokens.
	Cost *uint64
	// Incomplete says that the counts are only a lower bound.
	Incomplete bool
}

// Dimension is something that a budget can limit.
type Dimension uint8

// The dimensions have the names of a budget's limits.
const (
	DimensionAttempts     = Dimension(budget.DimensionAttempts)
	DimensionRequests     = Dimension(budget.DimensionRequests)
	DimensionToolCalls    = Dimension(budget.DimensionToolCalls)
	DimensionResumes      = Dimension(budget.DimensionResumes)
	DimensionInput        = Dimension(budget.DimensionInput)
	DimensionCached       = Dimension(budget.DimensionCached)
	DimensionCacheWritten = Dimension(budget.DimensionCacheWritten)
	DimensionOutput       = Dimension(budget.DimensionOutput)
	DimensionTokens       = Dimension(budget.DimensionTokens) // input plus output
	DimensionCost         = Dimension(budget.DimensionCost)   // in billionths of a US dollar
	DimensionTime         = Dimension(budget.DimensionTime)   // in milliseconds
	DimensionCPU          = Dimension(budget.DimensionCpu)    // in milliseconds
)

// ReportUsage adds usage to the totals. It does not return if that stops the task.
// Requests to a configured provider are counted by the host: do not report them.
func ReportUsage(usage Usage) { budget.ReportUsage(usage.lower()) }

// ReportUsageOnce is like [ReportUsage], unless this task has already recorded receipt, in any
// attempt of this run. It returns whether usage was added. A receipt is 1 to 512 bytes of UTF-8.
func ReportUsageOnce(receipt string, usage Usage) bool {
	return budget.ReportUsageOnce(receipt, usage.lower())
}

// Remaining returns what is left under the tightest limit that covers this task, if one does.
func Remaining(dimension Dimension) (left uint64, limited bool) {
	remaining := budget.Remaining(budget.Dimension(dimension))
	return remaining.SomeOr(0), remaining.IsSome()
}

func (u Usage) lower() budget.Usage {
	lowered := budget.Usage{
		Input:        u.Input,
		Cached:       u.Cached,
		CacheWritten: u.CacheWritten,
		Output:       u.Output,
		Provider:     host.OptionalText(u.Provider),
		Model:        host.OptionalText(u.Model),
		Complete:     !u.Incomplete,
	}
	if u.Cost != nil {
		lowered.Cost = wit.Some(*u.Cost)
	}
	return lowered
}

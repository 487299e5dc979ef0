// The conformance guest of ../README.md.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"stipend"
)

type input struct {
	Action       string
	Value        json.RawMessage
	Usage        usage
	Receipts     []string
	Dimensions   []string
	Task         string
	Message      string
	Times        int
	Ms           int
	Code         string
	Retryable    bool
	RetryAfterMs int `json:"retry_after_ms"`
	Method       string
	URL          string
	URLs         []string
	Headers      map[string]string
	Body         string
	Mib          int
}

type usage struct {
	stipend.Usage
	CacheWritten uint64 `json:"cache_written"`
	Complete     bool
}

func (u usage) native() stipend.Usage {
	u.Usage.CacheWritten, u.Incomplete = u.CacheWritten, !u.Complete
	return u.Usage
}

var dimensions = map[string]stipend.Dimension{
	"attempts": stipend.DimensionAttempts, "requests": stipend.DimensionRequests,
	"tool_calls": stipend.DimensionToolCalls, "resumes": stipend.DimensionResumes,
	"input": stipend.DimensionInput, "cached": stipend.DimensionCached,
	"cache_written": stipend.DimensionCacheWritten, "output": stipend.DimensionOutput,
	"tokens": stipend.DimensionTokens, "cost": stipend.DimensionCost,
	"time": stipend.DimensionTime, "cpu": stipend.DimensionCPU,
}

var kept [][]byte

func main() { stipend.Run(act) }

func act(in input) (any, error) {
	results := []any{}
	switch in.Action {
	case "echo":
		return in.Value, nil
	case "report":
		stipend.ReportUsage(in.Usage.native())
	case "receipts":
		for _, receipt := range in.Receipts {
			results = append(results, stipend.ReportUsageOnce(receipt, in.Usage.native()))
		}
		return results, nil
	case "remaining":
		for _, name := range in.Dimensions {
			results = append(results, optional(stipend.Remaining(dimensions[name])))
		}
		return results, nil
	case "context":
		return map[string]any{
			"run_id": stipend.RunID(), "task_key": stipend.TaskKey(),
			"attempt": stipend.Attempt(), "idempotency_key": stipend.IdempotencyKey(),
		}, nil
	case "output_of":
		output, err := stipend.OutputOf[json.RawMessage](in.Task)
		if !errors.Is(err, stipend.ErrNoOutput) {
			return output, err
		}
	case "feedback":
		return optional(stipend.Feedback()), nil
	case "progress":
		for range in.Times {
			stipend.Progress(in.Message)
			time.Sleep(milliseconds(in.Ms))
		}
	case "fail":
		return nil, &stipend.Failure{
			Message: in.Message, Code: in.Code, Retryable: in.Retryable, RetryAfter: milliseconds(in.RetryAfterMs),
		}
	case "crash":
		explode(in.Message)
	case "http":
		reply, err := send(in)
		if err != nil {
			return map[string]string{"error": err.Error()}, nil
		}
		return reply, nil
	case "overlap":
		return overlap(in.URLs)
	case "random":
		return fmt.Sprint(rand.Uint64()), nil
	case "spin":
		stipend.Progress("spinning")
		for {
		}
	case "sleep":
		stipend.Progress("sleeping")
		time.Sleep(milliseconds(in.Ms))
	case "grow":
		for range in.Mib {
			kept = append(kept, make([]byte, 1<<20))
			kept[len(kept)-1][0] = 1
		}
		return len(kept), nil
	default:
		return nil, fmt.Errorf("unknown action %q", in.Action)
	}
	return nil, nil
}

func explode(message string) { panic(message) }

func send(in input) (map[string]any, error) {
	request, err := http.NewRequest(in.Method, in.URL, strings.NewReader(in.Body))
	if err != nil {
		return nil, err
	}
	for name, value := range in.Headers {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	contentType := response.Header.Get("Content-Type")
	return map[string]any{"status": response.StatusCode, "content_type": contentType, "body": string(body)}, err
}

func overlap(urls []string) ([]any, error) {
	bodies, errs := make([]any, len(urls)), make([]error, len(urls))
	var group sync.WaitGroup
	for i, url := range urls {
		group.Go(func() {
			reply, err := send(input{Method: http.MethodGet, URL: url})
			bodies[i], errs[i] = reply["body"], err
		})
	}
	group.Wait()
	return bodies, errors.Join(errs...)
}

func optional[T any](value T, ok bool) any {
	if ok {
		return value
	}
	return nil
}

func milliseconds(count int) time.Duration { return time.Duration(count) * time.Millisecond }

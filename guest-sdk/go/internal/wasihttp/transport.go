// Package wasihttp sends the requests of net/http through wasi:http.
package wasihttp

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	outgoing "stipend/internal/bindings/wasi_http_outgoing_handler"
	types "stipend/internal/bindings/wasi_http_types"
	poll "stipend/internal/bindings/wasi_io_poll"
	"stipend/internal/host"
	wit "stipend/internal/wit/types"
)

const (
	firstPause   = 250 * time.Microsecond
	longestPause = 8 * time.Millisecond
)

// Transport is an [http.RoundTripper]. Requests from several goroutines overlap.
type Transport struct{}

// RoundTrip returns once the headers of the reply have come.
func (Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		defer request.Body.Close()
	}
	if request.Context().Err() != nil {
		return nil, context.Cause(request.Context())
	}
	head, err := lowerRequest(request)
	if err != nil {
		return nil, err
	}
	body := head.Body().Ok()
	defer body.Drop()

	sent := host.Receive(func() wit.Result[*types.FutureIncomingResponse, types.ErrorCode] {
		return outgoing.Handle(head, wit.None[*types.RequestOptions]())
	})
	if sent.IsErr() {
		return nil, requestError(sent.Err())
	}
	future := sent.Ok()
	defer future.Drop()
	if err := sendBody(request, body); err != nil {
		return nil, err
	}
	if err := await(request.Context(), future.Subscribe()); err != nil {
		return nil, err
	}
	reply := host.Receive(future.Get).Some().Ok()
	if reply.IsErr() {
		return nil, requestError(reply.Err())
	}
	return liftResponse(request, reply.Ok()), nil
}

func liftResponse(request *http.Request, reply *types.IncomingResponse) *http.Response {
	defer reply.Drop()
	fields := reply.Headers()
	defer fields.Drop()
	header := http.Header{}
	for _, field := range host.Receive(fields.Entries) {
		header.Add(field.F0, string(field.F1))
	}
	length, err := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	if err != nil {
		length = -1
	}
	status := int(reply.Status())
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", status, http.StatusText(status)),
		StatusCode:    status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        header,
		Body:          newResponseBody(request.Context(), reply.Consume().Ok()),
		ContentLength: length,
		Request:       request,
	}
}

// await waits for event and drops it.
func await(ctx context.Context, event *poll.Pollable) error {
	defer event.Drop()
	return until(ctx, event.Ready)
}

// until sleeps between looks, since blocking in the host would stop every goroutine and timer.
func until(ctx context.Context, done func() bool) error {
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		if done() {
			return nil
		}
		time.Sleep(pause)
	}
	return context.Cause(ctx)
}

package wasihttp

import (
	"context"
	"io"
	"net/http"
	"sync"

	types "stipend/internal/bindings/wasi_http_types"
	streams "stipend/internal/bindings/wasi_io_streams"
	"stipend/internal/host"
	wit "stipend/internal/wit/types"
)

// open keeps unclosed bodies from the collector, which could drop one before its stream: a trap.
var open sync.Map

type responseBody struct {
	ctx    context.Context
	body   *types.IncomingBody
	stream *streams.InputStream
	// err is what every further Read returns. Once it is set, the host's resources are gone.
	err error
}

func newResponseBody(ctx context.Context, body *types.IncomingBody) *responseBody {
	reader := &responseBody{ctx: ctx, body: body, stream: body.Stream().Ok()}
	open.Store(reader, nil)
	return reader
}

func (b *responseBody) Read(buffer []byte) (count int, err error) {
	err = until(b.ctx, func() bool {
		count = b.readAvailable(buffer)
		return count > 0 || len(buffer) == 0 || b.err != nil
	})
	if err != nil {
		b.end(err)
	}
	return count, b.err
}

func (b *responseBody) readAvailable(buffer []byte) int {
	read := host.Receive(func() wit.Result[[]byte, streams.StreamError] {
		// Checked in here, since another goroutine may close the body while Receive waits its turn.
		if b.err != nil {
			return wit.Err[[]byte](streams.MakeStreamErrorClosed())
		}
		return b.stream.Read(uint64(len(buffer)))
	})
	switch {
	case read.IsOk():
		return copy(buffer, read.Ok())
	case read.Err().Tag() == streams.StreamErrorClosed:
		b.end(io.EOF)
	default:
		b.end(streamError(read.Err()))
	}
	return 0
}

func (b *responseBody) Close() error {
	b.end(http.ErrBodyReadAfterClose)
	return nil
}

func (b *responseBody) end(err error) {
	if b.err == nil {
		b.err = err
		b.stream.Drop()
		b.body.Drop()
		open.Delete(b)
	}
}

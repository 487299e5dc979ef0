package wasihttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	types "stipend/internal/bindings/wasi_http_types"
	streams "stipend/internal/bindings/wasi_io_streams"
	"stipend/internal/host"
	wit "stipend/internal/wit/types"
)

// errNotRead means that the host takes no more of a request's body. The reply then tells why.
var errNotRead = errors.New("the request's body is no longer read")

// lowerRequest makes all of a request but its body.
func lowerRequest(request *http.Request) (*types.OutgoingRequest, error) {
	var scheme types.Scheme
	switch request.URL.Scheme {
	case "http":
		scheme = types.MakeSchemeHttp()
	case "https":
		scheme = types.MakeSchemeHttps()
	default:
		return nil, fmt.Errorf("unsupported protocol scheme %q", request.URL.Scheme)
	}
	fields, err := lowerHeader(request)
	if err != nil {
		return nil, err
	}
	head := types.MakeOutgoingRequest(fields)
	if head.SetMethod(types.MakeMethodOther(host.Text(cmp.Or(request.Method, http.MethodGet)))).IsErr() ||
		head.SetScheme(wit.Some(scheme)).IsErr() ||
		head.SetAuthority(host.OptionalText(request.URL.Host)).IsErr() ||
		head.SetPathWithQuery(host.OptionalText(request.URL.RequestURI())).IsErr() {
		head.Drop()
		return nil, errors.New("invalid method or URL")
	}
	return head, nil
}

func lowerHeader(request *http.Request) (*types.Fields, error) {
	header := http.Header{}
	for name, values := range request.Header {
		for _, value := range values {
			header.Add(name, value)
		}
	}
	header.Del("Content-Length")
	isEmpty := request.Body == nil || request.Body == http.NoBody
	expectsBody := request.Method == http.MethodPost || request.Method == http.MethodPut || request.Method == http.MethodPatch
	if request.ContentLength > 0 || isEmpty && expectsBody {
		header.Set("Content-Length", strconv.FormatInt(request.ContentLength, 10))
	}

	fields := types.MakeFields()
	for name, values := range header {
		for _, value := range values {
			// The forbidden ones, such as Connection, are the host's to set.
			added := fields.Append(host.Text(name), []byte(value))
			if added.IsErr() && added.Err().Tag() != types.HeaderErrorForbidden {
				fields.Drop()
				return nil, fmt.Errorf("invalid header field %q", name)
			}
		}
	}
	return fields, nil
}

func sendBody(request *http.Request, body *types.OutgoingBody) error {
	if request.Body != nil {
		stream := body.Write().Ok()
		_, err := io.Copy(bodyWriter{request.Context(), stream}, request.Body)
		stream.Drop()
		if errors.Is(err, errNotRead) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	finished := host.Receive(func() wit.Result[wit.Unit, types.ErrorCode] {
		return types.OutgoingBodyFinish(body, wit.None[*types.Fields]())
	})
	if finished.IsErr() {
		return requestError(finished.Err())
	}
	return nil
}

type bodyWriter struct {
	ctx    context.Context
	stream *streams.OutputStream
}

func (w bodyWriter) Write(data []byte) (written int, err error) {
	for written < len(data) {
		if err := await(w.ctx, w.stream.Subscribe()); err != nil {
			return written, err
		}
		room := w.stream.CheckWrite()
		if room.IsErr() {
			return written, errNotRead
		}
		part := data[written:min(len(data), written+int(room.Ok()))]
		if result := w.stream.Write(part); result.IsErr() {
			if result.Err().Tag() == streams.StreamErrorClosed {
				return written, errNotRead
			}
			return written, streamError(result.Err())
		}
		written += len(part)
	}
	return written, nil
}

package wasihttp

import (
	"errors"
	"fmt"

	types "stipend/internal/bindings/wasi_http_types"
	streams "stipend/internal/bindings/wasi_io_streams"
	"stipend/internal/host"
	wit "stipend/internal/wit/types"
)

func requestError(code types.ErrorCode) error {
	switch code.Tag() {
	case types.ErrorCodeHttpRequestDenied:
		return errors.New("the host denied the request: name its origin in the task's `allow`, `providers` or `credentials`")
	case types.ErrorCodeDestinationIpProhibited:
		return errors.New("the host does not let tasks reach this address")
	case types.ErrorCodeDnsError, types.ErrorCodeDnsTimeout, types.ErrorCodeDestinationNotFound:
		return errors.New("no such host")
	case types.ErrorCodeConnectionRefused:
		return errors.New("connection refused")
	case types.ErrorCodeConnectionTerminated, types.ErrorCodeHttpResponseIncomplete:
		return errors.New("the connection was closed early")
	case types.ErrorCodeConnectionTimeout, types.ErrorCodeConnectionReadTimeout,
		types.ErrorCodeConnectionWriteTimeout, types.ErrorCodeHttpResponseTimeout:
		return errors.New("the connection timed out")
	case types.ErrorCodeTlsProtocolError, types.ErrorCodeTlsCertificateError, types.ErrorCodeTlsAlertReceived:
		return errors.New("the TLS handshake failed")
	case types.ErrorCodeHttpRequestBodySize:
		return errors.New("the request's body is too large, or not of its stated length")
	case types.ErrorCodeInternalError:
		return errors.New(code.InternalError().SomeOr("the host could not send the request"))
	default:
		return fmt.Errorf("the request failed with case %d of wasi:http's error-code", code.Tag())
	}
}

func streamError(failure streams.StreamError) error {
	cause := failure.LastOperationFailed()
	defer cause.Drop()
	if code := host.Receive(func() wit.Option[types.ErrorCode] { return types.HttpErrorCode(cause) }); code.IsSome() {
		return requestError(code.Some())
	}
	return errors.New(host.Receive(cause.ToDebugString))
}

//go:build stipend_http

package stipend

import (
	"net/http"

	"stipend/internal/wasihttp"
)

// `stipend build` sets this file's tag for a task that imports net/http.
func init() { http.DefaultTransport = wasihttp.Transport{} }

#!/bin/sh
# Checks the Go and C that is written by hand: the SDKs, templates, test guests and examples.
# STIPEND names the binary that generates the bindings to check them against; without it, one is built.
set -eu
cd "$(dirname "$0")/.."
[ -n "${STIPEND:-}" ] || cargo build --workspace --locked
stipend=${STIPEND:-${CARGO_TARGET_DIR:-target}/debug/stipend}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

sources() {
    git ls-files --cached --others --exclude-standard -- "$@" ':!*/third_party/*'
}

unformatted=$(sources '*.go' | xargs gofmt -l)
if [ -n "$unformatted" ]; then
    printf 'gofmt would change:\n%s\n' "$unformatted" >&2
    exit 1
fi
sources '*.c' '*.h' | xargs clang-format --style=file:guest-sdk/c/.clang-format --dry-run --Werror

"$stipend" new "$work/go" --lang go >/dev/null
cp -R guest-sdk/go/. "$work/go/.stipend/sdk"
for main in $(sources '*/main.go'); do
    mkdir -p "$work/go/$(dirname "$main")"
    cp "$main" "$work/go/$main"
done
GOOS=wasip1 GOARCH=wasm go -C "$work/go" vet -tags stipend_http ./... \
    stipend stipend/internal/host stipend/internal/wasihttp stipend/internal/export_stipend_task_handler

"$stipend" new "$work/c" --lang c >/dev/null
sdk=$work/c/.stipend/sdk
sources '*.c' | xargs clang --target=wasm32-wasi -fsyntax-only -Wall -Wextra -Wconversion -Wshadow -Werror \
    -D_GNU_SOURCE -Iguest-sdk/c/include -isystem guest-sdk/c/third_party/cjson -isystem "$sdk/include"

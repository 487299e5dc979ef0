#!/bin/sh
# Checks the Go and C that is written by hand: the SDKs, templates, test guests and examples.
# Then tests the C SDK's JSON natively, under the address and undefined-behaviour sanitizers.
# STIPEND names the binary that generates the bindings to check them against; without it, one is built.
set -eu
cd "$(dirname "$0")/.."
[ -n "${STIPEND:-}" ] || cargo build --workspace --locked
stipend=${STIPEND:-${CARGO_TARGET_DIR:-target}/debug/stipend}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

sources() {
    git ls-files --cached --others --exclude-standard -- "$@"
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
    stipend stipend/internal/host stipend/internal/wasihttp stipend/internal/export_stipend_task_handler \
    stipend/internal/wit/runtime stipend/internal/wit/types

"$stipend" new "$work/c" --lang c >/dev/null
sdk=$work/c/.stipend/sdk
sources '*.c' | xargs clang --target=wasm32-wasi -fsyntax-only -Wall -Wextra -Wconversion -Wshadow -Werror \
    -D_GNU_SOURCE -Iguest-sdk/c/include -isystem "$sdk/include"

cc -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -Iguest-sdk/c/include \
    guest-sdk/c/src/json/*.c guest-sdk/c/tests/json.c -o "$work/json"
"$work/json"

#!/usr/bin/env bash
# Lints all Python, JavaScript and TypeScript in the repository, type-checks what is not a test, and
# runs the Python SDK's unit tests. With `--fix`, it first formats and fixes what it can.
# Needs Python 3.11 or later, Node.js 20 or later and npm. Tools go to $STIPEND_LINT_CACHE.
set -euo pipefail
cd "$(dirname "$0")/.."

python_tools=(ruff==0.17.8 mypy==2.5.0 componentize-py==0.25.1 jiter==0.21.0 openai==3.77.0 anthropic==2.25.0)
node_tools=(@biomejs/biome@2.6.12 typescript@7.0.2 @types/node@20.19.43 openai@6.49.0 @anthropic-ai/sdk@1.25.0)

pins=$({ echo "${python_tools[@]}" "${node_tools[@]}"; cat guest-sdk/js/tools/package-lock.json; } | git hash-object --stdin)
tools=${STIPEND_LINT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/stipend-lint}/${pins:0:12}
if [ ! -e "$tools/complete" ]; then
    python3 -m venv --clear "$tools"
    "$tools/bin/pip" install --quiet "${python_tools[@]}"
    cp guest-sdk/js/tools/package{,-lock}.json "$tools"
    npm install --prefix "$tools" --ignore-scripts --no-audit --no-fund --loglevel=error "${node_tools[@]}"
    touch "$tools/complete"
fi
export PATH=$tools/bin:$tools/node_modules/.bin:$PATH PYTHONDONTWRITEBYTECODE=1

# Inside the tools' folder, so that TypeScript finds the packages there.
scratch=$(mktemp -d "$tools/run.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

files() { git ls-files --cached --others --exclude-standard -- "$@"; }
sources() { files "$@" ':!tests/' ':!*/tests/*'; }
scripts=('*.js' '*.mjs' '*.ts' '*.mts')
ruff=(--config=guest-sdk/ruff.toml --no-cache --quiet)
biome=(--indent-style=space --line-width=120 --error-on-warnings)

if [ "${1:-}" = --fix ]; then
    files '*.py' | xargs ruff check "${ruff[@]}" --fix-only
    files '*.py' | xargs ruff format "${ruff[@]}"
    biome+=(--write)
fi

echo "ruff"
files '*.py' | xargs ruff check "${ruff[@]}"
files '*.py' | xargs ruff format "${ruff[@]}" --check

echo "biome"
files "${scripts[@]}" | xargs biome check "${biome[@]}"

echo "mypy"
componentize-py --quiet -d guest-sdk/wit -w guest --world-module stipend_bindings bindings "$scratch/python"
export MYPYPATH=guest-sdk/python:$scratch/python
mypy=(mypy --strict --python-version=3.14 --follow-imports=silent --cache-dir="$tools/mypy" --no-error-summary)
"${mypy[@]}" -p stipend -p stipend_runtime
# One at a time, because every task has a module named `main`.
sources '*.py' ':!guest-sdk/python' | xargs -n 1 "${mypy[@]}"

echo "tsc"
mkdir "$scratch/wit"
cp -RL guest-sdk/wit/deps guest-sdk/js/guest.wit "$scratch/wit"
jco guest-types "$scratch/wit" --name guest --quiet --out-dir "$scratch/guest-sdk/bindings"
sources "${scripts[@]}" | tar -cf - -T - | tar -xf - -C "$scratch"
cat > "$scratch/tsconfig.json" <<'JSON'
{
  "compilerOptions": {
    "strict": true, "checkJs": true, "noEmit": true, "skipLibCheck": true,
    "target": "es2022", "module": "preserve", "lib": ["esnext", "dom"], "types": ["node"],
    "paths": { "stipend": ["./guest-sdk/js/index.ts"] }
  }
}
JSON
(cd "$scratch" && tsc)

echo "unit tests"
PYTHONPATH=guest-sdk/python python -m unittest discover --quiet --start-directory guest-sdk/python/tests

"""Becomes a LiteLLM proxy on loopback in front of the mock, after printing its name.

usage: drive_litellm.py default|strict|workers|rust PORT MOCK_URL REDIS_SERVER

It writes its settings to the current folder. The key `sk-N` has a budget of N dollars, but under
`rust` there is only the master key, `sk-master-of-the-benchmark`.
"""

# mypy: disable-error-code="import-not-found, import-untyped"

import json
import os
import shutil
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import yaml

LOCAL = [
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
]
ENVIRONMENT = {
    "LITELLM_TELEMETRY_DISABLED": "true",
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOG": "ERROR",
    "RUST_LOG": "error",
    **{f"LITELLM_LOCAL_{name}": "True" for name in LOCAL},
}
KNOWN_KEYS: set[str] = set()


async def authenticate(request: object, api_key: str) -> object:
    """LiteLLM's hook for keys without a database, which spares it the look-up."""
    from litellm.proxy._types import UserAPIKeyAuth
    from litellm.proxy.proxy_server import spend_counter_cache

    key = UserAPIKeyAuth(api_key=api_key, max_budget=float(api_key.removeprefix("sk-")))
    if api_key not in KNOWN_KEYS:
        # A database would give a new key its total of 0.
        await spend_counter_cache.async_increment_cache(f"spend:key:{key.token}", 0, ttl=3600)
        KNOWN_KEYS.add(api_key)
    return key


def start_redis(program: str) -> dict[str, object]:
    """It ends with the proxy, whose process group it is in."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = ["--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    subprocess.Popen([program, *arguments], stdout=subprocess.DEVNULL)
    return {"host": "127.0.0.1", "port": port}


def settings(mode: str, mock: str, redis: str) -> dict[str, object]:
    general: dict[str, object] = {"master_key": "sk-master-of-the-benchmark"}
    model: dict[str, object] = {"api_key": "mock"}
    if mode == "rust":
        model |= {"model": "anthropic/claude-sonnet-4-6", "api_base": mock}
    else:
        model |= {"model": "openai/m", "api_base": f"{mock}/v1"}
        model |= {"input_cost_per_token": 3e-6, "output_cost_per_token": 15e-6}
        general |= {"custom_auth": "hook.authenticate", "custom_auth_run_common_checks": True}
    if mode == "strict":
        # It refuses every request unless Redis or a database has the totals.
        general["coordination_redis"] = start_redis(redis)
        general["fail_closed_budget_enforcement"] = True
    models = [{"model_name": "m", "litellm_params": model}]
    return {"model_list": models, "general_settings": general}


def main(mode: str, port: str, mock: str, redis: str) -> None:
    Path("litellm.yaml").write_text(yaml.safe_dump(settings(mode, mock, redis)))
    shutil.copy(__file__, "hook.py")
    program, cores = Path(sys.executable).with_name("litellm"), len(os.sched_getaffinity(0))
    arguments = ["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", port]
    if mode == "workers":
        arguments += ["--run_granian", "--num_workers", str(cores)]
    how = {
        "default": "",
        "strict": ", strict",
        "workers": f", {cores} Granian workers",
        "rust": ", Rust path with no budget",
    }
    print(json.dumps({"name": f"LiteLLM {version('litellm')}{how[mode]}"}), flush=True)
    environment = {**os.environ, **ENVIRONMENT, "LITELLM_RUST_FIRST": str(mode == "rust").lower()}
    os.execve(program, [str(program), *arguments], environment)


if __name__ == "__main__":
    main(*sys.argv[1:])

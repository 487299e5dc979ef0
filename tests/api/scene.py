"""Hooks that turn every other generated request towards a real run, component or token."""

import collections
import hashlib
import itertools
import os
import pathlib

import requests
import schemathesis

SERVER = os.environ["SERVER"]
PUPPET = pathlib.Path(os.environ["PUPPET"]).read_bytes()
# A WASI program that compiles at once: an exported memory, and a `_start` that does nothing.
PROGRAM = bytes.fromhex(
    "0061736d01000000 010401600000 03020100 0503010001"
    "071302066d656d6f72790200065f73746172740000 0a040102000b"
)
# A secret begins with its ID. Revoking either would leave nothing but 401s to check.
OWN_TOKENS = {os.environ[name][4:16] for name in ("TOKEN", "TENANT_TOKEN")}

schemathesis.serializer.alias("application/wasm", "application/octet-stream")
tenant = requests.Session()
tenant.headers["Authorization"] = f"Bearer {os.environ['TENANT_TOKEN']}"
numbers = itertools.count()
turns = collections.defaultdict(itertools.count)


def call(method, path, **options):
    reply = tenant.request(method, f"{SERVER}/v1/{path}", **options)
    assert reply.ok, f"{method} {path}: {reply.text}"
    return reply.json()


def digest_of(component):
    return f"sha256:{hashlib.sha256(component).hexdigest()}"


def upload(component):
    return call("PUT", f"components/{digest_of(component)}", data=component)["digest"]


def puppet(steps, **keys):
    return {"component": digest_of(PUPPET), "input": steps, **keys}


TALK = [{"stdout": "out"}, {"progress": "half"}, {"report": {"output": 5, "model": "m"}}]
RACE = [{"key": "a", **puppet(["trap"])}, {"key": "b", **puppet(TALK)}]
WORKFLOWS = {
    "done": {
        "tasks": {
            "t": puppet(TALK, cache=True),
            "rows": {"component": digest_of(PUPPET), "each": [1, ["trap"]], "max_failures": 1},
            "race": {"budget": {"attempts": 2}, "candidates": RACE},
            "agent": {"agent": {"model": "openai/m", "prompt": "Go."}},
        }
    },
    "paused": {"tasks": {"t": puppet(TALK, approval="Go?", answer_within="1h")}},
    "failed": {"tasks": {"t": puppet([{"fail": {"code": "no"}}]), "next": puppet(1, after=["t"])}},
    "capped": {"budget": {"cost": "0.00001"}, "tasks": {"t": puppet(TALK)}},
    "endless": {"tasks": {"t": puppet([*TALK, {"sleep": 86_400_000}])}},
}


def start(state):
    body = {"id": f"{state}-{next(numbers)}", "workflow": WORKFLOWS[state]}
    return call("POST", "runs", params={"wait": 0 if state == "endless" else 100}, json=body)["run"]


upload(PUPPET)
RUNS = [start(state) for state in WORKFLOWS] + [start("paused"), start("done")]
call("POST", f"runs/{RUNS[-2]}/cancel")
tenant.delete(f"{SERVER}/v1/runs/{RUNS[-1]}").raise_for_status()


def aim(case, operation, turn):
    path, body = case.path_parameters, case.body if isinstance(case.body, dict) else {}
    case.query["account"] = "acme/team" if operation == "setAccount" else "acme"
    if "id" in path:
        fresh = {"purge": "failed", "reply": "paused"}.get(operation)
        path["id"] = start(fresh) if fresh else RUNS[turn % len(RUNS)]
    if "digest" in path:
        path["digest"] = digest_of(PROGRAM) if operation == "upload" else upload(PROGRAM)
    for part, real in [(path, {"number": 1}), (case.query, {"task": "t"}), (body, {"task": "t"})]:
        part.update({key: value for key, value in real.items() if key in part})
    definition = body if operation == "start" else body.get("corrected")
    if isinstance(definition, dict):
        definition["workflow"] = WORKFLOWS[["done", "paused", "failed", "capped"][turn % 4]]
    match operation:
        case "upload":
            case.body = PROGRAM
        case "createToken" if turn % 2:
            body["role"] = "gateway"
        case "revokeToken":
            path["token"] = call("POST", "tokens", json={"role": "gateway"})["id"]
        case "asset":
            path["name"] = ["main.js", "base.css", "icon.svg"][turn % 3]
        case "gateway":
            path.update(provider="openai", path="responses")
            body.update(model="m", input="Go.", max_output_tokens=50)


@schemathesis.hook
def before_call(context, case, kwargs):
    operation = case.operation.definition.raw["operationId"]
    case.path_parameters, case.query = dict(case.path_parameters or {}), dict(case.query or {})
    turn, rest = divmod(next(turns[operation]), 2)
    if rest == 0:
        aim(case, operation, turn)
    # Values are also taken from earlier replies, so any request may name something real.
    if str(case.path_parameters.get("token")) in OWN_TOKENS:
        case.path_parameters["token"] = "spared"
    if operation == "setAccount" and case.query.get("account") == "acme":
        case.query["account"] = "other"
    if operation == "deleteComponent" and case.path_parameters.get("digest") == digest_of(PUPPET):
        case.path_parameters["digest"] = digest_of(PROGRAM)
    if str(case.path_parameters.get("id")).startswith("endless"):
        case.query.pop("wait", None)
        if operation == "watch":
            case.path_parameters["id"] = RUNS[0]


@schemathesis.hook
def after_call(context, case, response):
    with open(os.environ["REACHED"], "a") as reached:
        print(case.operation.definition.raw["operationId"], response.status_code, file=reached)

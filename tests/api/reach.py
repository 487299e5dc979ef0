"""Fails unless a request succeeded at every operation, and the token still works."""

import os
import pathlib

import requests
from prometheus_client.openmetrics.parser import text_string_to_metric_families


def get(path):
    reply = requests.get(
        os.environ["SERVER"] + path, headers={"Authorization": f"Bearer {os.environ['TOKEN']}"}
    )
    reply.raise_for_status()
    return reply


is_operator = get("/v1/me").json()["role"] == "operator"
paths = get("/openapi.json").json()["paths"].values()
operations = {operation["operationId"] for methods in paths for operation in methods.values()}
# Schemathesis leaves out the document that it has read, and the others always refuse this role.
out_of_reach = {"document", "gatewayProbe", "gateway" if is_operator else "metrics"}
replies = [line.split() for line in pathlib.Path(os.environ["REACHED"]).read_text().splitlines()]
successes = [operation for operation, status in replies if status.startswith("2")]
missed = operations - out_of_reach - set(successes)
assert not missed, f"no request succeeded at {sorted(missed)}"
print(f"{len(successes)} of {len(replies)} requests succeeded, at {len(set(successes))} operations")

if is_operator:
    families = {
        family.name: family for family in text_string_to_metric_families(get("/metrics").text)
    }
    assert sum(sample.value for sample in families["stipend_runs"].samples) > 0

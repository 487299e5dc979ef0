"""Measures Temporal's activities a second, on its development server with a SQLite file.

usage: drive_temporal.py TEMPORAL_CLI FILE '[[RUNS, ACTIVITIES_IN_EACH, ACTIVITIES_AT_ONCE], ...]'

It prints two figures for each work: with activities, and with local activities.
"""

# mypy: disable-error-code="import-not-found, untyped-decorator"

import asyncio
import json
import os
import sys
import time
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.workflowservice.v1 import GetSystemInfoRequest
from temporalio.client import Client
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

Work = tuple[int, int, int]

QUEUE = "bench"
PATIENCE = timedelta(minutes=5)
PRAGMAS = ["journal_mode=WAL", "synchronous=FULL"]
SETTINGS = [
    "history.transferProcessorMaxPollRPS=10000",
    "system.enableActivityEagerExecution=true",
    "system.enableEagerWorkflowStart=true",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
]


@activity.defn
async def echo(value: int) -> int:
    return value


@workflow.defn
class Waves:
    @workflow.run
    async def run(self, steps: int, at_once: int, local: bool) -> int:
        execute = workflow.execute_local_activity if local else workflow.execute_activity
        done = 0
        while done < steps:
            count = min(at_once, steps - done)
            wave = [execute(echo, 1, start_to_close_timeout=PATIENCE) for _ in range(count)]
            done += sum(await asyncio.gather(*wave))
        return done


async def rate(client: Client, work: Work, local: bool) -> float:
    runs, steps, at_once = work
    options = {"task_queue": QUEUE, "request_eager_start": True, "args": [steps, at_once, local]}
    began = time.perf_counter()
    started = [
        client.execute_workflow(Waves.run, id=uuid.uuid4().hex, **options) for _ in range(runs)
    ]
    if sum(await asyncio.gather(*started)) != runs * steps:
        raise RuntimeError("some activities did not run")
    return runs * steps / (time.perf_counter() - began)


async def main(program: str, file: str, works: list[Work]) -> None:
    os.environ["TEMPORAL_VERSION_CHECK_DISABLED"] = "1"
    arguments = [f"--sqlite-pragma={pragma}" for pragma in PRAGMAS]
    arguments += [f"--dynamic-config-value={setting}" for setting in SETTINGS]
    server = await WorkflowEnvironment.start_local(
        ip="127.0.0.1",
        dev_server_existing_path=program,
        dev_server_database_filename=file,
        dev_server_log_level="never",
        dev_server_extra_args=arguments,
    )
    worker = Worker(
        server.client,
        task_queue=QUEUE,
        workflows=[Waves],
        activities=[echo],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=256,
        max_concurrent_local_activities=256,
    )
    async with server, worker:
        system = await server.client.workflow_service.get_system_info(GetSystemInfoRequest())
        name = f"Temporal {system.server_version}"
        await rate(server.client, (2, 3, 1), local=False)
        peers = [
            {"name": name + how, "figure": await rate(server.client, work, local), "aside": local}
            for work in works
            for how, local in [("", False), (", local activities", True)]
        ]
    print(json.dumps(peers))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], json.loads(sys.argv[3])))

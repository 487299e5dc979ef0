"""Measures DBOS's durable steps a second, in the fastest of its styles and process counts.

usage: drive_dbos.py DATABASE_URL '[[RUNS, STEPS_IN_EACH, STEPS_AT_ONCE], ...]'
"""

# mypy: disable-error-code="import-not-found, untyped-decorator"

import asyncio
import json
import multiprocessing
import os
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from typing import Any

import sqlalchemy
from dbos import DBOS

Work = tuple[int, int, int]


@DBOS.step()
def echo(value: int) -> int:
    return value


@DBOS.step()
async def echo_async(value: int) -> int:
    return value


@DBOS.workflow()
def chain(steps: int) -> int:
    return sum(echo(1) for _ in range(steps))


@DBOS.workflow()
async def waves(steps: int, at_once: int) -> int:
    # Steps must start in a fixed order, which a sliding window would not keep.
    done = 0
    while done < steps:
        wave = [echo_async(1) for _ in range(min(at_once, steps - done))]
        done += sum(await asyncio.gather(*wave))
    return done


def in_threads(runs: int, steps: int) -> int:
    handles = [DBOS.start_workflow(chain, steps) for _ in range(runs)]
    return sum(handle.get_result() for handle in handles)


async def in_tasks(runs: int, steps: int, at_once: int) -> int:
    return sum(await asyncio.gather(*(waves(steps, at_once) for _ in range(runs))))


def launch(url: str) -> None:
    def use_wal(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")

    if url.startswith("sqlite"):
        sqlalchemy.event.listen(sqlalchemy.Engine, "connect", use_wal)
    config = {"name": "bench", "system_database_url": url, "executor_id": str(os.getpid())}
    DBOS(config={**config, "enable_otlp": False, "log_level": "ERROR"})
    DBOS.launch()
    in_threads(2, 10)
    # DBOS keeps the first loop that it sees, so there is only one.
    threading.Thread(target=LOOP.run_forever, daemon=True).start()
    perform("async", (2, 10, 2), None)


LOOP = asyncio.new_event_loop()


def perform(style: str, work: Work, start: threading.Barrier | None) -> float:
    runs, steps, at_once = work
    if start:
        start.wait()
    began = time.perf_counter()
    if style == "threads":
        done = in_threads(runs, steps)
    else:
        done = asyncio.run_coroutine_threadsafe(in_tasks(*work), LOOP).result()
    if done != runs * steps:
        raise RuntimeError(f"{done} of {runs * steps} steps ran, {at_once} at once")
    return time.perf_counter() - began


def share(work: Work, processes: int) -> Work | None:
    """What each process does, if the work can be split."""
    runs, steps, at_once = work
    if runs >= processes:
        return runs // processes, steps, at_once
    return (runs, steps // processes, at_once // processes) if at_once >= processes else None


def main(url: str, works: list[Work]) -> None:
    cores, context = len(os.sched_getaffinity(0)), multiprocessing.get_context("spawn")
    pools = []
    # One after another, so that only the first migrates.
    for _ in range(cores):
        pools.append(ProcessPoolExecutor(1, context))
        pools[-1].submit(launch, url).result()

    best = []
    with context.Manager() as manager:
        for work in works:
            rates = {}
            for processes in {1, cores}:
                if not (part := share(work, processes)):
                    continue
                for style in ["async", "threads"] if work[2] == 1 else ["async"]:
                    start = manager.Barrier(processes)
                    jobs = [pool.submit(perform, style, part, start) for pool in pools[:processes]]
                    seconds = max(job.result() for job in jobs)
                    how = style if processes == 1 else f"{style}, {processes} processes"
                    rates[how] = processes * part[0] * part[1] / seconds
            how = max(rates, key=rates.__getitem__)
            best.append({"name": f"DBOS {version('dbos')}, {how}", "figure": rates[how]})
    for pool in pools:
        pool.submit(DBOS.destroy).result()
        pool.shutdown()
    print(json.dumps(best))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))

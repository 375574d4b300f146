"""A worker process: pickled requests on standard input, and events on standard output.

Its arguments are a folder for its temporary files, and modules to import while it waits. The first request holds
the environment variables that choose its driver.

It owns the devices, so a driver that aborts or hangs takes only it along. When its parent goes, by
whatever means, standard input closes and it exits.
"""

import gc
import importlib
import os
import pickle
import queue
import shutil
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any, NoReturn

from wgslock.base.errors import Problem
from wgslock.gpu.adapters import Target
from wgslock.model.jobs import (
    ArraysJob,
    DeviceJob,
    EffectJob,
    Job,
    MutantJob,
    OracleJob,
    ReplayJob,
    SimulationJob,
    SurveyJob,
    TimingJob,
    TraceJob,
    ValidationJob,
    WriterJob,
)
from wgslock.model.observations import Event
from wgslock.wgsl.nesting import RECURSION_LIMIT

# Each executor is imported when its first job arrives, so a worker loads only the libraries that it uses.


def _probe(runtime: str, pinned: bool) -> Iterator[Target]:
    from wgslock.gpu.device import adapters
    from wgslock.gpu.selfcheck import defect, subgroup_size

    for target in adapters(runtime, pinned):
        try:
            yield target._replace(defect=defect(target), subgroup_size=subgroup_size(target))
        except Exception as error:  # whatever a broken driver raises, the others still count
            yield target._replace(defect=f"the self-check could not run: {' '.join(str(error).split())[:200]}")


def _work(target: Target | None, job: Job) -> Iterator[Event]:
    match job:
        case ValidationJob():
            from wgslock.gpu.validation import validate

            return validate(job)
        case SimulationJob():
            from wgslock.simulator.observe import simulate

            if target and target.hardware:  # the same runs are executed there next
                from wgslock.gpu.device import open_in_background

                open_in_background(target, job.profiles[next(iter(job.runs.values())).profiles[0]])
            return simulate(job)
        case OracleJob():
            from wgslock.execution.oracles import try_oracles

            return try_oracles(job)
        case ReplayJob():
            from wgslock.simulator.replay import replay

            return replay(job)
        case WriterJob():
            from wgslock.simulator.following import find_writers

            return find_writers(job)
        case TraceJob():
            from wgslock.simulator.following import trace

            return trace(job)
        case MutantJob():
            from wgslock.simulator.mutants import try_mutants

            return try_mutants(job)
        case EffectJob():
            from wgslock.simulator.effects import observe_effects

            return observe_effects(job)
        case SurveyJob():
            from wgslock.data.survey import survey

            return survey(job)
        case DeviceJob():
            from wgslock.runner.executors import observe

            return observe(job, target)
        case ArraysJob() if target:
            from wgslock.gpu.observe import read_arrays

            return read_arrays(job, target)
        case ArraysJob():
            from wgslock.simulator import observe as simulator

            return simulator.read_arrays(job)
        case TimingJob() if target:
            from wgslock.gpu.timing import measure

            return measure(job, target)
    raise TypeError(f"no executor takes a {type(job).__name__} on {target}")


def _leave() -> NoReturn:
    """The parent is gone, and cannot remove our folder."""
    shutil.rmtree(sys.argv[1], ignore_errors=True)
    os._exit(0)


def _listen(requests: "queue.SimpleQueue[Any]", channel: Any) -> None:
    try:
        while True:
            requests.put(pickle.load(channel))
    finally:
        _leave()


def main() -> None:
    sys.setrecursionlimit(RECURSION_LIMIT)  # passes and the simulator recurse over a shader's expressions
    gc.set_threshold(100_000, 50, 100)  # compiled shaders are millions of lasting objects, and slow to scan
    # The project's Python may print and read. It gets the log and nothing, in place of our pipes.
    inbound, outbound = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbound), daemon=True).start()

    def send(kind: str, value: Any) -> None:
        try:
            pickle.dump((kind, value), outbound)
            outbound.flush()
        except BrokenPipeError:
            _leave()

    for module in sys.argv[2:]:
        importlib.import_module(module)
    os.environ.update(requests.get())
    while True:
        verb, *arguments = requests.get()
        try:
            for event in {"probe": _probe, "work": _work}[verb](*arguments):  # type: ignore[operator]
                send("event", event)
        except (Problem, OSError, MemoryError) as problem:
            send("problem", problem)
        except Exception:
            send("bug", traceback.format_exc())
        else:
            send("done", None)


if __name__ == "__main__":
    main()

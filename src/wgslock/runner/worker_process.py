"""The parent's handle on one worker process, which is started again whenever it is lost."""

import contextlib
import os
import pickle
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from wgslock.base.errors import MachineFault, Problem
from wgslock.gpu import software
from wgslock.gpu.adapters import Target
from wgslock.model.findings import Kind
from wgslock.model.jobs import (
    ArraysJob,
    CaseJob,
    DeviceJob,
    EffectJob,
    Job,
    MutantJob,
    ReplayJob,
    SimulationJob,
    TraceJob,
    ValidationJob,
    WriterJob,
)
from wgslock.model.observations import Failure, Observation

_PATIENCE = 120.0  # seconds for a worker to start, and for a reference, at the least
_DEFAULTS = {"NODEVICE_SELECT": "1", "OPENBLAS_NUM_THREADS": "1", "RUST_BACKTRACE": "0"}


class _Lost(Exception):
    """The worker crashed or timed out."""

    def __init__(self, kind: str, log: str) -> None:
        self.kind, self.log = kind, log


def _relay(channel: IO[bytes], replies: "queue.SimpleQueue[Any]") -> None:
    with contextlib.suppress(EOFError, pickle.UnpicklingError, OSError, ValueError), channel:
        while True:
            replies.put(pickle.load(channel))
    replies.put(("crash", None))


class Worker:
    """`pinned` says whether it uses the software driver. It may be changed until the first request."""

    def __init__(self, pinned: bool = False) -> None:
        self.pinned = pinned
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[Any] | None = None
        self._patience: float | None = _PATIENCE
        self._closed = False
        self._experimental: Worker | None = None

    def start(self, *preloaded: str) -> None:
        """The process imports the `preloaded` modules at once. No thread starts here, so the caller may still fork."""
        if self._process or self._closed:
            return
        self._folder = Path(tempfile.mkdtemp(prefix="wgslock-"))
        with open(self._folder / "log", "wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "wgslock.runner.worker", str(self._folder), *preloaded],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=_DEFAULTS | os.environ | {"TMPDIR": str(self._folder)},
                start_new_session=True,  # Ctrl-C is for the parent alone
            )

    def _stop(self) -> str:
        """End the process, and return how it ended."""
        process, self._process = self._process, None
        replies, self._replies = self._replies, None
        if process is None:
            return ""
        process.kill()
        process.wait()
        if process.stdout and not replies:  # otherwise `_relay` closes it
            process.stdout.close()
        with contextlib.suppress(OSError):
            assert process.stdin
            process.stdin.close()
        log = ""
        with contextlib.suppress(OSError):
            log = " ".join((self._folder / "log").read_text(errors="replace").split())[-400:]
        shutil.rmtree(self._folder, ignore_errors=True)
        return f"status {process.returncode}" + (f": {log}" if log else "")

    def kill(self) -> None:
        """Ends it for good, and does not wait. `close` must follow."""
        self._closed = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        self.kill()
        self._stop()
        if self._experimental:
            self._experimental.close()

    def _ask(self, *request: Any) -> Iterator[Any]:
        self.start()
        process, self._patience = self._process, _PATIENCE
        if process is None or process.stdin is None:
            raise MachineFault("the command was interrupted. Run it again.")
        requests: list[object] = [request]
        if not (replies := self._replies):
            replies = self._replies = queue.SimpleQueue()
            threading.Thread(target=_relay, args=(process.stdout, replies), daemon=True).start()
            requests.insert(0, software.environment() if self.pinned else {})
        with contextlib.suppress(OSError, ValueError):  # a worker that is gone says so below
            process.stdin.writelines(map(pickle.dumps, requests))
            process.stdin.flush()
        while True:
            try:
                kind, value = replies.get(timeout=self._patience)
            except queue.Empty:
                kind, value = "timeout", None
            if kind == "event":
                yield value
            elif kind == "done":
                return
            elif kind == "problem":
                raise value
            elif kind == "bug":
                raise RuntimeError(f"a worker failed:\n{value}")
            else:
                raise _Lost(kind, self._stop())

    def probe(self, runtime: str) -> list[Target]:
        try:
            return list(self._ask("probe", runtime, self.pinned))
        except _Lost as lost:
            raise MachineFault(
                f"the driver gave a {lost.kind} as adapters were listed ({lost.log}). "
                "Update it, or use `--adapter software`."
            ) from None

    def run_job(self, target: Target | None, job: Job) -> Iterator[tuple[str, Observation]]:
        if isinstance(job, ValidationJob) and job.experimental and not self._closed:
            # Dawn's switch for experimental features holds for a whole process, and also admits WGSL that
            # Chrome refuses by default. So these jobs get a process that validates nothing else.
            self._experimental = self._experimental or Worker(self.pinned)
            return self._experimental._observe(target, job)
        return self._observe(target, job)

    def _observe(self, target: Target | None, job: Job) -> Iterator[tuple[str, Observation]]:
        """A run that hangs or aborts is one failure, and the rest go on in a new process."""
        done: set[str] = set()
        while True:
            current = None
            try:
                for key, observation in self._ask("work", target, job):
                    current = key
                    run_begins = key != job.key and observation is None
                    self._patience = job.timeout if run_begins else max(job.timeout, _PATIENCE)
                    if run_begins and _is_simulated(target, job, key):
                        self._patience = None  # its work is counted, so it ends by itself
                    if observation is not None:
                        done.add(key)
                        yield key, observation
                return
            except Problem as problem:
                yield job.key, Failure(Kind(problem.kind), problem.message, problem.file, problem.line)
                return
            except (OSError, MemoryError) as error:
                self._stop()
                yield job.key, Failure(Kind.MACHINE, f"a worker failed: {error!r}. Free memory and disk space.")
                return
            except _Lost as lost:
                if current is None:
                    message = f"a worker could not start ({lost.log}). Check the installation."
                    yield job.key, Failure(Kind.MACHINE, message)
                    return
                if lost.kind == "timeout" and isinstance(job, CaseJob) and job.setup.stack_size > 1:
                    job = job.without(done).unstacked()  # the timeout is for one slice
                    continue
                culprit = current if current in job.keys and current not in done else job.key
                yield culprit, _failure_of_loss(lost, job, culprit)
                job = job.without(done | {culprit})
                if culprit == job.key or not job.keys:
                    return


def _is_simulated(target: Target | None, job: Job, key: str) -> bool:
    if isinstance(job, DeviceJob):
        return key in job.simulated
    if isinstance(job, ArraysJob):
        return not target
    return isinstance(job, (SimulationJob, ReplayJob, WriterJob, TraceJob, MutantJob, EffectJob))


def _failure_of_loss(lost: _Lost, job: Job, culprit: str) -> Failure:
    if isinstance(job, ValidationJob):
        activity, subject = "validated this shader", "Dawn's validation"
    elif culprit == job.key:
        activity, subject = "made this case's data and reference", "its data or its reference"
    else:
        activity, subject = "executed this run", "the run"
    if lost.kind == "crash":
        return Failure(
            Kind.CRASH, f"the worker died as it {activity} ({lost.log}). Run this alone to see if it recurs."
        )
    message = f"{subject} did not end in time, and was stopped. Look for an endless loop, or raise `--timeout`."
    return Failure(Kind.TIMEOUT, message)

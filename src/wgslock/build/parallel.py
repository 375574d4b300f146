"""Builds kernels, in several processes where that pays. A no-op imports this, and builds nothing."""

import gc
import os
import sys
import threading
from collections.abc import Iterator

from wgslock.base.errors import MachineFault, Problem, machine_fault
from wgslock.base.project import ProjectConfig
from wgslock.build.freshness import Built

_PARALLEL_BYTES = 8000  # of kernel files, below which starting processes costs more than it saves


def build_one(
    project: ProjectConfig, name: str, file: str, commit: str | None, traced: bool = False
) -> Built | Problem:
    from wgslock.build.make import build

    collecting = gc.isenabled()
    gc.disable()  # a plan is many small objects, and no cycles
    try:
        return build(project, name, file, commit, traced=traced)
    except Problem as problem:
        problem.file = problem.file or file
        return type(problem)(problem.message, problem.file, problem.line)
    except (OSError, MemoryError) as error:
        return machine_fault(error)
    finally:
        if collecting:
            gc.enable()


def _follow_parent() -> None:
    """A build process ends with its parent, and leaves Ctrl-C to it."""
    import multiprocessing
    import signal

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


def build_all(
    project: ProjectConfig, stale: dict[str, str], commit: str | None, jobs: int | None, *, traced: bool
) -> Iterator[Built | Problem]:
    import wgslock.build.make  # noqa: F401  (imported once, before any fork)
    from wgslock.base.installation import cores

    count = min(len(stale), jobs or cores())
    large = sum(os.lstat(project.root / file).st_size for file in stale.values()) > _PARALLEL_BYTES
    if not (count > 1 and large and sys.platform == "linux" and threading.active_count() == 1):
        yield from (build_one(project, name, file, commit, traced) for name, file in stale.items())
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    # Forking is safe here, since this process never opens a device.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _follow_parent)
    try:
        for future in [pool.submit(build_one, project, name, file, commit, traced) for name, file in stale.items()]:
            try:
                yield future.result()
            except BrokenExecutor:
                yield MachineFault("a build process died. Check that memory suffices, and run again with `--jobs 1`.")
    finally:
        pool.shutdown(cancel_futures=True)

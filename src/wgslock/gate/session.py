"""What the commands of one invocation share: the report, the lock, the workers, and error handling."""

import importlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from wgslock.base.errors import BadInput, Problem, machine_fault
from wgslock.base.options import Options
from wgslock.base.project import ProjectConfig
from wgslock.gpu.adapters import SIMULATOR, Adapters, Target
from wgslock.model.findings import Finding, Kind, finding_of
from wgslock.report import publish, terminal
from wgslock.report.document import Report

if TYPE_CHECKING:
    from wgslock.runner.cluster import Cluster
    from wgslock.runner.pool import Pool
    from wgslock.runner.tasks import Task, Workers


class Session:
    """Holds nothing heavy until a command needs it, so that a no-op stays quick."""

    def __init__(self, project: ProjectConfig, options: Options, *, quiet: bool = False) -> None:
        self.project, self.options, self.quiet = project, options, quiet
        self.report = Report()
        self.adapters = Adapters(lambda runtime, pinned: self.pool.probe(runtime, pinned), self.say)
        self.cleanup = ExitStack()
        self.files_read: list[Iterable[str]] = []  # for `watch`
        self.shows_first_failure = False  # before the report, as `watch` does
        self._locked = False
        importlib.invalidate_caches()  # modules may have come or gone since an earlier session

    def say(self, text: str) -> None:
        if not self.quiet:
            terminal.emit(text, error=True)

    def show(self, text: str) -> None:
        if not self.quiet:
            terminal.emit(text)

    def why(self, kernel: str, reason: str) -> None:
        if self.options.why:
            self.show(f"{kernel}: {reason}")

    def lock(self) -> bool:
        """One command at a time changes a project. Returns whether we had to wait for another.

        The lock ends with its process, however that ends.
        """
        if self._locked:
            return False
        from filelock import FileLock, Timeout

        lock = FileLock(self.project.make_state().with_name("lock"))
        waited = False
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if os.environ.get("WGSLOCK_CAPTURE", "").startswith(f"{self.project.state}{os.sep}"):
                raise BadInput("a recorded command cannot run wgslock in the same project. Remove that step.") from None
            waited = True
            self.say("Waiting for another wgslock command in this project.")
            lock.acquire()
        self._locked = True
        self.cleanup.callback(lock.release)
        return waited

    @cached_property
    def pool(self) -> "Pool":
        from wgslock.runner.pool import Pool

        return self.cleanup.enter_context(closing(Pool(self.options.jobs)))

    @cached_property
    def _cluster(self) -> "Cluster | None":
        if not self.options.scheduler:
            return None
        from wgslock.runner.cluster import Cluster

        return self.cleanup.enter_context(closing(Cluster(self.options.scheduler)))

    @property
    def worker_count(self) -> int:
        """How many workers a job can be assigned to. A cluster's scheduler assigns jobs itself."""
        return 1 if self.options.scheduler else self.pool.size

    def expect_work(self, seconds: float) -> None:
        """Starts at least one worker now, and enough for about this much work, while this process goes on to plan.

        None starts if a cluster, a shared cache or `--since` may supply the results.
        """
        options = self.options
        if not (options.scheduler or options.cache or options.since):
            self.pool.expect(0 if options.narrowed or options.shard else seconds)

    def targets(self, kernel_runtime: str | None) -> list[Target]:
        """The adapters to run a kernel on. A kernel that names its runtime runs on no other."""
        if self.options.runtime == SIMULATOR.runtime:
            return [SIMULATOR]
        asked = ["wgpu", "dawn"] if self.options.runtime == "all" else [self.options.runtime or "wgpu"]
        runtimes = [kernel_runtime] if kernel_runtime else asked
        source = self._cluster or self.adapters
        if self.options.every_adapter:
            return [target for runtime in runtimes for target in source.every(runtime)]
        return [source.choose(runtime, self.options.adapter) for runtime in runtimes]

    def execute(
        self,
        target: Target | None,
        tasks: "list[Task]",
        verb: str = "executed",
        *,
        alone: bool = False,
        noun: str = "run",
    ) -> None:
        """Run tasks on the workers of an adapter, or with None on any. `verb` and `noun` show progress."""
        if not tasks:
            return
        from wgslock.model.observations import Wanted

        workers: Workers = self._cluster or self.pool
        with closing(terminal.Progress(verb, sum(task.runs for task in tasks), noun, quiet=self.quiet)) as progress:
            for task, key, observation in workers.execute(None if target == SIMULATOR else target, tasks, alone=alone):
                task.receive(key, observation)
                if task.runs and not isinstance(observation, Wanted):
                    progress.advance()

    @contextmanager
    def blame(self, kernel: str | None = None) -> Iterator[None]:
        """A user's mistake or the machine's becomes a finding, and other kernels go on."""
        try:
            yield
        except Problem as problem:
            self.report.fail(finding_of(problem, kernel))
        except (OSError, MemoryError) as error:
            self.report.fail(finding_of(machine_fault(error), kernel))

    def run(
        self,
        name: str,
        command: "Callable[[Session], None]",
        *,
        reported: bool = True,
        reads_reports: bool = False,
        held: bool = False,
    ) -> terminal.Document:
        """Run a command, and write its reports however it ends. With `held`, the caller writes them later.

        The last reports are removed first, unless the command `reads_reports`, since they may be its input.
        """
        self.report.commands.append(name)
        try:
            with self.cleanup, self.blame():
                if reported and not reads_reports:
                    publish.withdraw(self.project.reports)
                command(self)
        except KeyboardInterrupt:
            self.report.fail(
                Finding(kind=Kind.INTERRUPTED, message="stopped. Finished work is kept; run the command again.")
            )
        if reported and not held:
            with self.blame():
                publish.publish(self.project, self.report.document())
        return self.report.document()

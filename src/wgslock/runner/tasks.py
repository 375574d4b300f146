"""Tasks: jobs as the parent process schedules them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from wgslock.gpu.adapters import Target
from wgslock.model.jobs import Job
from wgslock.model.observations import Observation


class Task(NamedTuple):
    """A job is made only when a worker is free for it, since it holds shaders and files."""

    make_job: Callable[[], Job]
    receive: Callable[[str, Observation], None]  # called on the main thread
    cost: float = 0.0  # roughly, in seconds
    runs: int = 0  # for the progress line
    worker: int | None = None  # the one that is likely to have its shaders compiled
    kernel: str = ""
    is_urgent: bool = False  # whether it goes before all others


Arrivals = Iterator[tuple[Task, str, Observation]]


class Workers(Protocol):
    """This machine's pool, or a cluster."""

    def execute(self, target: Target | None, tasks: list[Task], *, alone: bool = False) -> Arrivals:
        """Run tasks on the workers that have an adapter, or with None on any. Yields observations as they arrive.

        A job that needs no adapter may go with either. With `alone`, one job runs at a time, as timing needs.
        """

    def close(self) -> None: ...

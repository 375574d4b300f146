"""Runs jobs on this machine's workers."""

import queue
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from wgslock.base.tool import cores
from wgslock.gpu.adapters import VALIDATOR, Target
from wgslock.gpu.job import Job, Seen
from wgslock.gpu.process import Worker

MOST_WORKERS = 16
_WORTH_A_WORKER = 0.5  # seconds of work, about what one takes to start


class Order(NamedTuple):
    """A job that is made only when a worker is free for it, since it holds shaders and files."""

    cost: float  # roughly, in seconds
    runs: int
    make: Callable[[], Job]
    receive: Callable[[str, Seen], None]


class Executor(Protocol):
    def execute(
        self, target: Target, orders: list[Order], *, alone: bool = False
    ) -> Iterator[tuple[Order, str, Seen]]: ...

    def close(self) -> None: ...


class Pool:
    """Workers live until `close`, and keep their devices and compiled shaders."""

    def __init__(self, size: int | None = None) -> None:
        self._size, self._exact = size or min(cores(), MOST_WORKERS), bool(size)
        self._workers: dict[tuple[str, bool], list[Worker]] = {}

    def _hire(self, runtime: str, pinned: bool, count: int) -> list[Worker]:
        workers = self._workers.setdefault((runtime, pinned), [])
        workers += [Worker(pinned) for _ in range(count - len(workers))]
        return workers

    def probe(self, runtime: str, pinned: bool) -> list[Target]:
        found = self._hire(runtime, pinned, 1)[0].probe(runtime)
        if not pinned and not any(target.hardware for target in found):
            self._workers.pop((runtime, pinned))[0].close()
        return found

    def execute(self, target: Target, orders: list[Order], *, alone: bool = False) -> Iterator[tuple[Order, str, Seen]]:
        """Observations as they arrive. The costliest jobs start first, so that workers end together.

        With `alone`, one job runs at a time, as timing needs.
        """
        waiting = sorted(orders, key=lambda order: order.cost)
        worth = self._size if self._exact else 1 + int(sum(order.cost for order in orders) / _WORTH_A_WORKER)
        count = 1 if alone else min(self._size, len(orders), worth)
        workers = self._hire("validator" if target == VALIDATOR else target.runtime, target.pinned, count)
        arrivals: queue.SimpleQueue[Any] = queue.SimpleQueue()
        lock = threading.Lock()

        def take() -> Order | None:
            with lock:
                return waiting.pop() if waiting else None

        def serve(worker: Worker) -> None:
            try:
                for order in iter(take, None):
                    for key, seen in worker.carry_out(target, order.make()):
                        arrivals.put((order, key, seen))
            except BaseException as error:
                arrivals.put(error)
            arrivals.put(None)

        busy = workers[: 1 if alone else len(orders)]
        for worker in busy:
            threading.Thread(target=serve, args=(worker,), daemon=True).start()
        try:
            for _ in busy:
                for arrival in iter(arrivals.get, None):
                    if isinstance(arrival, BaseException):
                        raise arrival
                    yield arrival
        except BaseException:
            waiting.clear()
            self.close()
            raise

    def close(self) -> None:
        for workers in self._workers.values():
            for worker in workers:
                worker.close()
        self._workers = {}

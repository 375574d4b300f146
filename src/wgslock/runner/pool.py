"""Runs jobs on this machine's workers."""

import queue
import threading
from itertools import chain
from typing import Any

from wgslock.base.installation import cores
from wgslock.gpu.adapters import Target
from wgslock.runner.tasks import Arrivals, Task
from wgslock.runner.worker_process import Worker

MOST_WORKERS = 16
_WORTH_A_WORKER = 0.5  # seconds of work, about what one takes to start
_PRELOADED = ("wgslock.simulator.launches", "wgslock.data.results")  # every first job needs these, and numpy


class _Queues:
    """A queue for each worker, and one for jobs that suit any. A worker with nothing left takes from the longest.

    Kernels go one after another, so that a worker need keep only one's shaders. The costliest jobs start first, so
    that workers end together.
    """

    def __init__(self, tasks: list[Task], workers: int) -> None:
        self._lock = threading.Lock()
        by_cost = sorted(tasks, key=lambda task: task.cost)
        self._costliest = {task.kernel: at for at, task in enumerate(by_cost)}
        self._queues: list[list[Task]] = [[] for _ in range(workers + 1)]
        for task in sorted(by_cost, key=self._urgency):
            self._queues[-1 if task.worker is None else task.worker % workers].append(task)

    def _urgency(self, task: Task) -> tuple[bool, int, float]:
        return task.is_urgent, self._costliest[task.kernel], task.cost

    def take(self, worker_index: int) -> Task | None:
        with self._lock:
            mine = [each for each in (self._queues[worker_index], self._queues[-1]) if each]
            source = max(mine, key=lambda each: self._urgency(each[-1])) if mine else max(self._queues, key=len)
            return source.pop() if source else None

    def clear(self) -> None:
        self._queues = [[] for _ in self._queues]


class Pool:
    """Workers live until `close`, and keep their devices and compiled shaders."""

    def __init__(self, size: int | None = None) -> None:
        self.size, self._exact = size or min(cores(), MOST_WORKERS), bool(size)
        self._workers: dict[tuple[str, bool], list[Worker]] = {}
        self._spare: list[Worker] = []  # started, and not yet given a runtime and a driver

    def _worthwhile(self, seconds: float) -> int:
        return self.size if self._exact else min(self.size, 1 + int(seconds / _WORTH_A_WORKER))

    def expect(self, seconds: float) -> None:
        """Starts the workers for about this much work, so that they are ready when the caller has planned it."""
        for _ in range(self._worthwhile(seconds) - len(self._spare) - sum(map(len, self._workers.values()))):
            self._spare.append(Worker())
            self._spare[-1].start(*_PRELOADED)

    def _group(self, runtime: str, pinned: bool, count: int) -> list[Worker]:
        """The workers for one runtime and driver, at least `count` of them."""
        workers = self._workers.setdefault((runtime, pinned), [])
        while len(workers) < count:
            workers.append(self._spare.pop(0) if self._spare else Worker())
            workers[-1].pinned = pinned
        return workers

    def probe(self, runtime: str, pinned: bool) -> list[Target]:
        found = self._group(runtime, pinned, 1)[0].probe(runtime)
        if not pinned and not any(target.hardware for target in found):
            self._workers.pop((runtime, pinned))[0].close()
        return found

    def execute(self, target: Target | None, tasks: list[Task], *, alone: bool = False) -> Arrivals:
        count = 1 if alone else min(len(tasks), self._worthwhile(sum(task.cost for task in tasks)))
        # Jobs that need no adapter go to workers that are running already, if there are any.
        runtime, pinned = (target.runtime, target.pinned) if target else next(iter(self._workers), ("", False))
        workers = self._group(runtime, pinned, count)
        arrivals: queue.SimpleQueue[Any] = queue.SimpleQueue()
        busy = workers[: 1 if alone else len(tasks)]
        waiting = _Queues(tasks, len(busy))

        def serve(worker_index: int, worker: Worker) -> None:
            try:
                while task := waiting.take(worker_index):
                    for key, observation in worker.run_job(target, task.make_job()):
                        arrivals.put((task, key, observation))
            except BaseException as error:
                arrivals.put(error)
            arrivals.put(None)

        for worker_index, worker in enumerate(busy):
            threading.Thread(target=serve, args=(worker_index, worker), daemon=True).start()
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
        workers = [*self._spare, *chain.from_iterable(self._workers.values())]
        for worker in workers:  # all at once, since a GPU's driver is slow to clean up after each
            worker.kill()
        for worker in workers:
            worker.close()
        self._workers, self._spare = {}, []

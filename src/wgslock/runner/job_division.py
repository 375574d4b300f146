"""Divides cases into jobs. Compiling costs most, so each shader should reach only one worker."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from zlib import crc32

from wgslock.model.plan import Case, Run

Share = tuple[int | None, list[int]]  # the worker that it suits, if any; and the positions of its runs
_JOB_SECONDS = 3.0  # a case with more work than this is shared among workers
_LIGHT_BYTES = 4 << 20  # the inputs of a larger case cost more to make again than a shader to compile


def runs_cost(case: Case, positions: Sequence[int]) -> float:
    """A rough time in seconds, from the plan alone: compiling, then moving and computing."""
    if not positions:
        return 0
    runs = [case.runs[at].steps for at in positions]
    groups = sum(math.prod(step.dispatch) for steps in runs for step in steps) * case.slices
    shaders = sum(len({step.shader for step in steps}) for steps in runs)
    return 0.01 * shaders + len(runs) * case.size * 2e-9 + groups * 1e-5


def case_cost(case: Case) -> float:
    """A rough time in seconds to make a case's data, which each of its jobs does."""
    return case.size * 2e-8


def _shaders(run: Run) -> str:
    return " ".join(dict.fromkeys(step.shader for step in run.steps))


def divide(work: list[tuple[Case, list[int]]], workers: int) -> list[list[Share]]:
    """The shares of each case, given the positions of the runs that it has to execute."""
    users = Counter(name for case, positions in work for name in {_shaders(case.runs[at]) for at in positions})
    divided = []
    for case, positions in work:
        by_worker: dict[int, list[int]] = defaultdict(list)
        unassigned, is_light = [], bool(positions) and case.size <= _LIGHT_BYTES
        for at in positions:
            shaders = _shaders(case.runs[at])
            if workers > 1 and users[shaders] > 1 and is_light:
                by_worker[crc32(shaders.encode()) % workers].append(at)
            else:
                unassigned.append(at)
        divided.append([*by_worker.items(), *((None, part) for part in _split_by_cost(case, unassigned))])
    return divided


def _split_by_cost(case: Case, positions: list[int]) -> list[list[int]]:
    """Equal parts of about `_JOB_SECONDS` each, and of at least four runs."""
    total, seconds = len(positions), runs_cost(case, positions)
    count = max(1, min(total // 4, int(seconds / _JOB_SECONDS)))
    parts = [positions[index * total // count : (index + 1) * total // count] for index in range(count)]
    return [part for part in parts if part]

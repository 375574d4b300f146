"""The runs that an audit tries mutants on, and the order that is likeliest to catch one soon."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import tee
from typing import NamedTuple

from wgslock.cases.line_map import LineMap
from wgslock.golden.kernel_check import KernelCheck
from wgslock.model.jobs import Baseline
from wgslock.model.observations import Extent
from wgslock.model.plan import Case, Plan, Run, Step
from wgslock.model.reach import Reach, set_bits, unpack_numbers

SMALL_MIB, LARGE_MIB = 4, 32
_ALL_TUNINGS_BYTES = 256 << 10  # a larger case is tried at its default tuning only
_COMPILING_WORK = 1500  # for each character of a shader, in the units of the simulator's budget
_MUTANTS_PER_COMPILATION = 8  # roughly, of those that are swapped into a compiled shader
_LEAST_WORK = 1e6  # of any run
_WORK_PER_BYTE = 10  # of its case, whose data is made, copied and hashed
_MOST_ORDERED = 40  # runs that are chosen for their traits; later ones go by cost alone
_STOPPED_FACTOR = 4  # on the budget of a run whose sample the gate left unfinished, and so with no outputs
_TRAIT_WORDS = 64


class Candidate(NamedTuple):
    key: str
    baseline: Baseline
    reach: list[Reach]  # for each step


class Candidates:
    """`runs` holds them, cheapest first. A set of runs is an int, with a bit for each position in that list.

    `whole` is the set of those that were simulated whole.
    """

    def __init__(self, runs: list[Candidate], line_map: LineMap) -> None:
        distinct = {each.key: each for each in runs}
        self.runs, self._line_map = sorted(distinct.values(), key=_work_of), line_map
        self._by_reach: dict[str, dict[bytes, int]] = defaultdict(lambda: defaultdict(int))  # by shader, then points
        self._trait_bits: dict[object, int] = {}
        self._source_points = cache(self._points_in_sources)
        self._traits = cache(self._traits_of)
        self._shaders = [tuple({step.shader: None for step in each.baseline.run.steps}) for each in self.runs]
        self._work = list(map(_work_of, self.runs))
        self._orders: dict[int, Iterator[tuple[str, float, float]]] = {}
        self.whole = sum(1 << at for at, each in enumerate(self.runs) if not each.baseline.sample_budget)
        for at, each in enumerate(self.runs):
            for step, reach in zip(each.baseline.run.steps, each.reach, strict=True):
                self._by_reach[step.shader][reach.points] |= 1 << at

    def reaching(self, triggers: dict[str, int]) -> int:
        """Those that reach one of these coverage points, which are given by shader, as bits."""
        found = 0
        for shader, wanted in triggers.items():
            for points, runs in self._by_reach[shader].items():
                if int.from_bytes(points) & wanted:
                    found |= runs
        return found

    def among(self, runs: int) -> list[Candidate]:
        return [self.runs[at] for at in set_bits(runs)]

    def in_order(self, runs: int, budget: float, *, recompiled: bool) -> Iterator[str]:
        """The keys of those that a mutant is tried on, in turn, before it has spent the budget."""
        order = self._orders[runs] if runs in self._orders else self._ordered(runs)
        self._orders[runs], order = tee(order)  # mutants of one block share it, and most need only its start
        share = 1 if recompiled else 1 / _MUTANTS_PER_COMPILATION
        for key, work, compiling in order:
            yield key
            budget -= work + share * compiling
            if budget <= 0:
                return

    def _ordered(self, runs: int) -> Iterator[tuple[str, float, float]]:
        """Each one's key, with the work to execute it and to compile those of its shaders that no earlier one had.

        The cheapest comes first, and catches most mutants. Each later one has the most new traits for its cost.
        """
        remaining, seen = set_bits(runs), 0
        uncompiled = {shader: _COMPILING_WORK * len(self._line_map.text(shader)) for shader in self._by_reach}

        @cache
        def compiling(shaders: tuple[str, ...]) -> float:
            return sum(map(uncompiled.__getitem__, shaders))

        def promise(at: int) -> float:
            return (self._traits(at) & ~seen).bit_count() ** 2 / (self._work[at] + compiling(self._shaders[at]))

        unlike = remaining  # those that may have a trait which has not been seen
        for number in range(len(remaining)):
            best = remaining[0]
            if 0 < number < _MOST_ORDERED:
                unlike = [at for at in unlike if self._traits(at) & ~seen]
                if not unlike:
                    unlike, seen = remaining, 0
                best = max(unlike, key=promise)
            yield self.runs[best].key, self._work[best], compiling(self._shaders[best])
            remaining.remove(best)
            if compiling(self._shaders[best]):
                uncompiled |= dict.fromkeys(self._shaders[best], 0)
                compiling.cache_clear()
            seen |= self._traits(best)

    def _bits(self, traits: Iterable[object]) -> int:
        known = self._trait_bits
        return sum({known.get(trait) or known.setdefault(trait, 1 << len(known)) for trait in traits})

    def _points_in_sources(self, shader: str, points: bytes) -> int:
        every, origin = self._line_map.points(shader), self._line_map.origin
        return self._bits((origin(shader, every[at].line), every[at].mark) for at in unpack_numbers(points))

    def _traits_of(self, at: int) -> int:
        """Bits for what may set a run apart from others."""
        _, baseline, reaches = self.runs[at]
        traits = self._bits([baseline.case_key])
        for step, reach in zip(baseline.run.steps, reaches, strict=True):
            source = self._line_map.plan.shaders[step.shader].source
            traits |= self._source_points(step.shader, reach.points)
            traits |= self._bits([step.shader, *_launch_traits(source, step)])
        return traits


def _work_of(candidate: Candidate) -> float:
    return _LEAST_WORK + candidate.baseline.work + _WORK_PER_BYTE * candidate.baseline.setup.case.size


def _launch_traits(source: str, step: Step) -> Iterator[object]:
    """The rough size of its dispatch along each axis, and of each word of its uniforms."""
    uniforms = {
        each.name: memoryview(each.data[: len(each.data) & ~3]).cast("I")[:_TRAIT_WORDS] for each in step.bindings
    }
    for name, words in (*uniforms.items(), (None, step.dispatch)):
        yield from ((source, name, at, word and 1 + word.bit_length() // 2) for at, word in enumerate(words))


def audited_cases(plan: Plan, cases: list[Case], max_mib: float | None) -> list[Case]:
    """The cases of at most `max_mib`, or by default of at most `SMALL_MIB`.

    By default a case of up to `LARGE_MIB` is kept too, if it is the smallest to dispatch a template along some axis.
    That keeps the case of a folded dispatch.
    """
    if max_mib:
        return [case for case in cases if case.size <= max_mib * 2**20]
    kept, seen = set[str](), set[tuple[str, int]]()
    for case in sorted(cases, key=lambda case: case.size):
        steps = (step for run in case.runs for step in run.steps if not step.skipped)
        axes = {(plan.shaders[s.shader].source, axis) for s in steps for axis in range(3) if s.dispatch[axis] > 1}
        if case.size <= SMALL_MIB * 2**20 or (axes - seen and case.size <= LARGE_MIB * 2**20):
            kept.add(case.name)
            seen |= axes
    return [case for case in cases if case.name in kept]


def candidates_of(check: KernelCheck) -> Iterator[Candidate]:
    """A run whose outputs are known to be wrong can catch nothing, and is left out."""
    for golden in check.cases:
        case, verdict = golden.case, check.verdict(golden)
        for at, run in enumerate(case.runs):
            simulation = check.simulations.simulation(golden.keyed, at)
            if not simulation or simulation.extent is Extent.NONE or not _is_tried(run, case.runs, case.size):
                continue
            if at in verdict.wrong_runs or (simulation.outputs and simulation.outputs.beyond_tolerance):
                continue
            budget = None if simulation.extent is Extent.WHOLE else simulation.budget
            if budget and simulation.cause:
                budget *= _STOPPED_FACTOR
            baseline = Baseline(
                case_key=golden.keyed.wanted_key,
                setup=golden.keyed.setup,
                run=run,
                hashes=simulation.outputs.hashes if simulation.outputs else verdict.right_hashes,
                findings=frozenset((each.kind, *each.variables) for each in simulation.failures),
                work=simulation.work,
                sample_budget=budget,
            )
            yield Candidate(check.simulations.keys[case.name][at], baseline, simulation.reach)


def _is_tried(run: Run, runs: list[Run], case_size: int) -> bool:
    return run.default or case_size <= _ALL_TUNINGS_BYTES or not any(each.default for each in runs)

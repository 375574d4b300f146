"""Everything that is asked of one run on one slice: is its memory use sound, and would another GPU agree?"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from wgslock.data import compare
from wgslock.data.poison import FILLS
from wgslock.data.results import DistinctResults, RunResult
from wgslock.data.tolerance_advice import describe_tolerance, holding_tolerance
from wgslock.execution import limits
from wgslock.execution.features import SUBGROUP_SIZE
from wgslock.execution.observing import hold_unchanged
from wgslock.model.findings import Kind
from wgslock.model.observations import Difference, Failure, Fault
from wgslock.model.reach import united_steps
from wgslock.simulator.checks.evidence import Hazard, Site
from wgslock.simulator.core.hooks import PLAIN
from wgslock.simulator.execution import Execution, Launch, execute, output_bytes
from wgslock.simulator.failures import failure_of
from wgslock.simulator.inspection import inspect
from wgslock.simulator.launches import CheckedRun
from wgslock.simulator.models.catalog import FOR_EXACT_OUTPUTS, SHIPPING, WORST_CASE, ModelClass
from wgslock.simulator.models.emulation import Emulation, emulation_of
from wgslock.wgsl import tree
from wgslock.wgsl.numerics.values import Array
from wgslock.wgsl.passes.features import subgroup_uses

ATOMIC_ORDER = "the outputs depend on the order of atomic operations"  # a replay knows that race by these words
# An execution in another order, at another subgroup size or under a model counts as endless after the sum of these.
_RETRY_WORK = 8  # times the first execution's work
_FURTHER_WORK, _MOST_FURTHER_WORK = 100, 2e9  # as many times more, up to this much
_LEAST_RETRY_WORK = 1e8
_ENDLESS = "is still not finished after many times the usual work, so a loop may never end"
_EXPLAINED = 4  # an error up to this many times a model's is put down to that model
_VARYING = "depend on it"


class Examination:
    """Executes the run under the memory checks as it is made. `failures` then executes it in every other way."""

    def __init__(self, checked: CheckedRun, launch: Launch, results: DistinctResults, runtime: str | None) -> None:
        self._checked, self._launch, self._results, self._runtime = checked, launch, results, runtime
        self._inspection = inspect(launch, self._variation)
        self.execution = self._inspection.execution
        self.reach = self._inspection.reach  # `failures` adds what other subgroup sizes reach
        self._at_other_sizes: list[RunResult] = []
        self._again = launch
        if self.execution.whole:
            work = self.execution.machine.work
            limit = _RETRY_WORK * work + min(_FURTHER_WORK * work, _MOST_FURTHER_WORK) + _LEAST_RETRY_WORK
            self._again = replace(launch, budget=math.inf, batch_limit=limit)

    @cached_property
    def result(self) -> RunResult:
        return self._result_of(self.execution)

    @property
    def has_atomic_conflicts(self) -> bool:
        return bool(self._inspection.conflicts)

    @property
    def _all_bounded(self) -> bool:
        return all(each.bounded for each in self._results.case_slice.case.expectations)

    def _result_of(self, execution: Execution, changed: dict[str, Array] | None = None) -> RunResult:
        contents = dict(zip(self._launch.outputs, output_bytes(self._launch, execution), strict=True))
        return self._results.of(list((contents | (changed or {})).values()))

    def _variation(self, execution: Execution, name: str, undefined: Array) -> list[Difference]:
        """Fills undefined bits in several ways, so that padding, and what `canonical` drops, does not count."""
        size = self._launch.tensors[name].size
        data, undefined = execution.resource(name).data[:size], undefined[:size]
        if not execution.whole and self._checked.job.setup.canonical:
            return []
        first, *others = (self._result_of(execution, {name: data & ~undefined | fill & undefined}) for fill in FILLS)
        if self._checked.job.setup.canonical:
            others = [other for other in others if not first.agrees(other)]
        found = next(filter(None, (first.contrast(other, _VARYING) for other in others)), [])
        return [each | {"first": [{"index": element["index"]} for element in each["first"]]} for each in found]

    def failures(self) -> list[Failure]:
        found = [failure_of(self._launch, hazard) for hazard in self._inspection.hazards]
        try:
            self._check_effects()
        except Fault as fault:
            return found or [fault.failure]
        found += self._other_orders()
        found += self._other_subgroup_sizes(found)
        if not (unportable := self._other_devices()):
            return found
        if "tolerances" in unportable.details:  # they hold at the other subgroup sizes too
            found = [each for each in found if each.kind != Kind.UNPORTABLE]
        return [*found, unportable]

    def _check_effects(self) -> None:
        launch, execution = self._launch, self.execution
        for number, counts in execution.indirect_counts.items():
            for profile in self._checked.profiles:
                limits.hold_indirect(launch.steps[number], list(counts), profile)
        for name, resource in execution.resources.items():
            given = launch.contents.get(name)
            if given is not None and name not in launch.outputs and resource.data is not given:
                hold_unchanged(name, resource.data[: resource.size], given)
        if execution.whole:
            _ = self.result.arrays  # raises a Fault where a word is outside its dtype's range

    def _differences(self, other: Execution) -> list[Difference] | None:
        """How another execution's outputs depart from these. None where both would get the same verdict and record."""
        if not self.execution.whole:
            return self._sampled_differences(other)
        if not other.whole:
            return [{"output": self._launch.outputs[0], "says": _ENDLESS}] if other.over_budget else None
        mine, theirs = self.result, self._result_of(other)
        if mine.agrees(theirs):
            return None
        if theirs.readable and mine.beyond_tolerance and theirs.beyond_tolerance:
            # Outputs that are wrong either way are a mismatch. But without a reference, the wanted ones may be a GPU's.
            return None if "reference" in self._results.case_slice.wanted else self._apart(mine, theirs)
        if theirs.readable and (theirs.beyond_tolerance or mine.beyond_tolerance):
            return theirs.differences if theirs.beyond_tolerance else mine.differences
        return mine.contrast(theirs, "vary")

    def _apart(self, mine: RunResult, theirs: RunResult) -> list[Difference] | None:
        """Where two results are further than the tolerance from each other, and about as far as from the oracle."""
        case, origin = self._results.case_slice.case, self._results.case_slice.origin
        ports = zip(case.outputs, case.expectations, mine.arrays, theirs.arrays, strict=True)
        between = {
            each["output"]: each.get("error") or 0
            for tensor, expectation, a, b in ports
            if not expectation.custom
            for each in compare.differences(tensor.name, a, b, expectation, origin)
        }
        for wrong in (each for each in mine.differences if each["bounded"]):
            if (wrong.get("error") or math.inf) > _EXPLAINED * between.get(wrong["output"], 0):
                return None
        return mine.contrast(theirs, "vary")

    def _sampled_differences(self, other: Execution) -> list[Difference] | None:
        """Of a sample, only exact outputs can be judged, and only against the same sample."""
        mine, case = self.execution, self._results.case_slice.case
        if other.machine.work != mine.machine.work or self._checked.job.setup.canonical:
            return None
        exact = [
            t.name for t, expectation in zip(case.outputs, case.expectations, strict=True) if not expectation.bounded
        ]
        if all(np.array_equal(mine.resource(name).data, other.resource(name).data) for name in exact):
            return None
        differences = self.result.contrast(self._result_of(other), "vary", nans_alike=True)
        return [each for each in differences if each["output"].partition(".")[0] in exact] or None

    def _other_orders(self) -> Iterator[Failure]:
        conflicts, schedule = self._inspection.conflicts, self._inspection.schedule
        if not conflicts or not self.execution.whole:
            return
        for conflict, order, watchers in (
            *((each, schedule, [each.late]) for each in conflicts if each.late),
            *((each, schedule._replace(displaced=swap), []) for each in conflicts for swap in each.swaps),
            (conflicts[0], schedule._replace(reverse=True), []),
        ):
            reordered = execute(self._again, PLAIN, order, watchers)
            # Threads that take turns at a spin-wait are far more work to simulate, so that shows no endless loop.
            if reordered.whole and (differences := self._differences(reordered)):
                step = f"Put a {conflict.barrier} between them" if conflict.barrier else "Give them separate passes"
                if len({site.offset for site in conflict.sites}) == 1:  # nothing can come between a call and itself
                    step = "Decide by the thread's index instead, as a prefix sum does"
                message = (
                    f"{ATOMIC_ORDER} on `{conflict.names[0]}`. "
                    f"{step}; or, if any order is right, set `canonical` or a tolerance."
                )
                yield failure_of(self._launch, Hazard("race", conflict.names, message, conflict.sites, differences))
                return

    def _other_subgroup_sizes(self, found: list[Failure]) -> list[Failure]:
        """A hazard that only some sizes have is reported with the first of them."""
        if SUBGROUP_SIZE not in self._checked.needs:
            return []
        (first, first_profile), *others = self._checked.subgroup_sizes.items()
        known, failures = {(each.kind, *each.variables) for each in found}, list[Failure]()
        at_every_size = set(known)
        for size, profile in others:
            launch = replace(self._launch if not self.execution.whole else self._again, subgroup_size=size)
            inspection = inspect(launch, self._variation)
            self.reach = united_steps(self.reach, inspection.reach)
            hazards = inspection.hazards
            at_every_size &= {(hazard.kind, *hazard.names) for hazard in hazards}
            if not hazards and not known and (differences := self._differences(inspection.execution)):
                message = (
                    f"the outputs differ from those with {first} lanes. Make the shader hold for any `subgroup_size`, "
                    "or narrow the sizes in the profile's `adapterInfo`."
                )
                hazards = [Hazard("unportable", (), message, self._first_subgroup_use(), differences)]
            if self.execution.whole and inspection.execution.whole:
                self._at_other_sizes.append(self._result_of(inspection.execution))
            for hazard in hazards:
                if (name := (hazard.kind, *hazard.names)) not in known:
                    known.add(name)
                    failures.append(failure_of(launch, hazard).at_subgroup_size(size, profile))
        for at, each in enumerate(found):
            if not others or (each.kind, *each.variables) not in at_every_size:
                found[at] = each.at_subgroup_size(first, first_profile)
        return failures

    def _first_subgroup_use(self) -> tuple[Site, ...]:
        for number, (step, module) in enumerate(zip(self._launch.steps, self._launch.modules, strict=True)):
            if not step.skipped and (uses := subgroup_uses(module, step.entry)):
                body = module.function(step.entry).body.start
                calls = [use for use in uses if not module.function(step.entry).start <= use < body]
                return (Site(number, min(calls or uses), "depends on the subgroup size", (0, 0, 0), (0, 0, 0)),)
        return ()

    def _other_devices(self) -> Failure | None:
        if not self.execution.whole and self._all_bounded:
            return None  # a sample cannot be held to a tolerance
        models = [model for model in SHIPPING if model in self._inspection.models]
        if any(profile.float_accuracy == "specification" for profile in self._checked.profiles):
            models += WORST_CASE
        culprit, outcomes, has_tolerance = None, [], self._results.case_slice.case.has_tolerance
        for model in (model for model in models if self._runtime in (None, *model.runtimes)):
            if model.is_for_tolerances and not (self.execution.whole and (culprit or has_tolerance)):
                continue
            execution = execute(self._again, emulation_of(model), self._inspection.schedule)
            if not culprit and (differences := self._differences(execution)):
                culprit = model, differences
            if execution.whole and culprit:
                outcomes.append(self._result_of(execution))
        if not culprit and not (culprit := self._for_exact_outputs(outcomes)):
            return None
        model, differences = culprit
        tolerance = None
        if outcomes and model.is_rounding and differences[0].get("says") != _ENDLESS:
            tolerance = holding_tolerance(self._results.case_slice, [self.result, *outcomes, *self._at_other_sizes])
        node, sites = self._first_that_matters(model)
        behaviour, rewrite = model.advice(node)
        message = f"the outputs depend on the GPU. On some, {behaviour}. {rewrite}."
        if tolerance:
            message += f" {describe_tolerance(self._checked.job.setup, tolerance)}"
        hazard = Hazard(Kind.UNPORTABLE, (), message, sites, differences)
        return failure_of(self._launch, hazard).under_model(model.name, tolerance)

    def _for_exact_outputs(self, outcomes: list[RunResult]) -> tuple[ModelClass, list[Difference]] | None:
        """The first of those models that alters an exact output. Its result is added to `outcomes`."""
        if not self.execution.whole or self._all_bounded:
            return None
        for model in (each for each, causes in FOR_EXACT_OUTPUTS.items() if causes & self._inspection.models):
            execution = execute(self._again, emulation_of(model), self._inspection.schedule)
            if differences := [each for each in self._differences(execution) or () if not each.get("bounded")]:
                if execution.whole:
                    outcomes.append(self._result_of(execution))
                return model, differences
        return None

    def _first_that_matters(self, model: ModelClass) -> tuple[tree.Node | None, tuple[Site, ...]]:
        """Applies the model to more and more of the places where it has an effect, until the outputs change."""
        schedule, everywhere = self._inspection.schedule, Emulation(model(), recording=True)
        execute(self._again, everywhere, schedule)
        nodes = list(everywhere.sites)
        low, high = 0, len(nodes) - 1
        while low < high:
            middle = (low + high) // 2
            if self._differences(execute(self._again, Emulation(model(), set(nodes[middle + 1 :])), schedule)):
                high = middle
            else:
                low = middle + 1
        return (nodes[low], (everywhere.sites[nodes[low]],)) if nodes else (None, ())

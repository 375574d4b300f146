"""Executes a launch under the memory checks, and settles which of the reads that they suspect matter."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wgslock.data.poison import FILLS
from wgslock.execution.gaps import gap_write
from wgslock.model.reach import Reach
from wgslock.simulator.checks import unwritten
from wgslock.simulator.checks.atomic_order import AtomicOrder, Conflict
from wgslock.simulator.checks.bounds import Bounds
from wgslock.simulator.checks.evidence import Evidence, Hazard, ManyRacingReads, Site
from wgslock.simulator.checks.indirect import IndirectWords
from wgslock.simulator.checks.last_writer import LastWriter
from wgslock.simulator.checks.padding import Padding
from wgslock.simulator.checks.races import Races
from wgslock.simulator.checks.taint import Taint
from wgslock.simulator.checks.tracking import Tracking
from wgslock.simulator.core.hooks import PLAIN, Watcher
from wgslock.simulator.core.scheduler import Schedule, Stalled
from wgslock.simulator.coverage import ReachRecorder
from wgslock.simulator.execution import Execution, Launch, finer
from wgslock.simulator.models.catalog import ModelClass
from wgslock.simulator.models.probe import Probe
from wgslock.wgsl import tree
from wgslock.wgsl.numerics.values import Array

# Given the results, and for one output a mask of its undefined bits: how its elements would vary with those bits.
Variation = Callable[[Execution, str, Array], list[dict[str, object]]]
_FIRST_RACING_READS = 1_000_000


class _CoveringProbe(ReachRecorder, Probe):
    """The semantics of a run's first execution."""


_PROBE, _TRACKING = _CoveringProbe(), Tracking()


@dataclass
class Inspection:
    execution: Execution
    schedule: Schedule
    hazards: list[Hazard]
    conflicts: list[Conflict]  # atomic operations whose order may matter
    models: set[ModelClass]  # those under which some operation would have differed
    reach: list[Reach]  # for each step


def inspect(
    launch: Launch, variation: Variation, schedule: Schedule | None = None, watchers: Sequence[Watcher] = ()
) -> Inspection:
    """`watchers` see the first execution too. A run's first racing reads nearly always show a race, if it has one."""
    found = _inspect(launch, variation, schedule or Schedule(), watchers, _FIRST_RACING_READS)
    if isinstance(found.execution.stopped, ManyRacingReads) and all(each.kind != "race" for each in found.hazards):
        return _inspect(launch, variation, found.schedule, watchers, math.inf)
    return found


def _inspect(
    launch: Launch, variation: Variation, schedule: Schedule, watchers: Sequence[Watcher], most_racing: float
) -> Inspection:
    evidence = Evidence(most_racing)
    stores, atomics, padding = unwritten.Unwritten(evidence), AtomicOrder(), Padding()
    indirect = IndirectWords(launch.steps, stores.unwritten_bytes)
    checks: list[Watcher] = [Bounds(evidence), padding, stores, Races(evidence), atomics, indirect, _PROBE]
    _PROBE.met = set()
    _PROBE.begin()
    try:
        execution = Execution(launch, _PROBE, [*checks, *watchers], schedule).run()
    except Stalled:
        return _inspect(launch, variation, finer(schedule), watchers, most_racing)
    # What is unwritten after a sampled pass may be the share of a workgroup that was left out.
    evidence.suspects = [
        s for s in evidence.suspects if s.kind != "unwritten" or s.names[-1] not in execution.uncertain
    ]
    if padding.suspects and _padding_changes_outputs(launch, execution, schedule):
        evidence.suspects += padding.suspects
    while hazard := _first_that_matters(launch, schedule, evidence, variation):
        evidence.add(hazard)
    for hazard in _unwritten_dispatches(launch, execution, indirect):
        evidence.add(hazard)
    for hazard in _left_unwritten(launch, execution, stores, variation):
        evidence.add(hazard)
    conflicts = atomics.conflicts()
    for hazard in _gap_writes(launch, execution, schedule):
        evidence.add(hazard)
    # A suspect and its memory's watchers refer to each other, which would keep the buffers alive.
    evidence.suspects, padding.suspects = [], []
    return Inspection(execution, schedule, evidence.hazards, conflicts, _PROBE.met, _PROBE.reach(launch))


def _padding_changes_outputs(launch: Launch, execution: Execution, schedule: Schedule) -> bool:
    """Fills the padding in other ways. To treat the last word like any other, branches and all, is ordinary code."""
    for fill in filter(None, FILLS):
        other = Execution(launch, PLAIN, [], schedule)
        for resource in map(other.resource, execution.resources):
            if resource.bounds_checked and len(resource.data) > resource.size:
                resource.data = resource.data.copy()
                resource.data[resource.size :] = fill
        try:
            other.run()
        except Stalled:
            return True
        for ours, theirs in ((execution.resource(name), other.resource(name)) for name in launch.outputs):
            if not np.array_equal(ours.data[: ours.size], theirs.data[: ours.size]):
                return True
    return False


def _first_that_matters(launch: Launch, schedule: Schedule, evidence: Evidence, variation: Variation) -> Hazard | None:
    """Of the suspects whose variable has no hazard of their kind yet."""
    suspects = [suspect for suspect in evidence.suspects if not evidence.has(suspect.kind, suspect.names)]
    if not suspects:
        return None
    taint = Taint(suspects)
    indirect = IndirectWords(launch.steps, taint.shadow_of)
    execution = Execution(launch, _TRACKING, [taint, indirect], schedule).run()
    if taint.hazard:
        return taint.hazard
    for number in execution.indirect_counts:
        if (shadow := indirect.marks.get(number)) is not None and shadow.any():
            return taint.explain(shadow.max())
    for name in launch.outputs:
        shadow = taint.shadow_of(name)
        if shadow is None or name in execution.unfinished or not shadow.any():
            continue
        if differences := variation(execution, name, shadow.astype(np.uint8)):
            return taint.explain(shadow[np.argmax(shadow != 0)])._replace(differences=differences)
    return None


def _unwritten_dispatches(launch: Launch, execution: Execution, indirect: IndirectWords) -> Iterator[Hazard]:
    for number in execution.indirect_counts:
        step, unwritten_bytes = launch.steps[number], indirect.marks.get(number)
        assert step.indirect
        name = step.indirect[0]
        if not execution.resource(name).written and (unwritten_bytes is None or unwritten_bytes.any()):
            message = f"pass {step.id} takes its dispatch from words that no earlier pass wrote. Write x, y and z."
            yield Hazard("unwritten", *_last_store(launch, name, message))


def _left_unwritten(
    launch: Launch, execution: Execution, stores: unwritten.Unwritten, variation: Variation
) -> Iterator[Hazard]:
    for name in launch.outputs:
        if (resource := execution.resource(name)).written or name in execution.uncertain:
            continue
        written = stores.written(resource)
        if not written[: resource.size].all() and (differences := variation(execution, name, ~written)):
            message = f"`{name}` holds memory that no pass wrote. {unwritten.ADVICE}"
            yield Hazard("unwritten", *_last_store(launch, name, message), differences)


def _gap_writes(launch: Launch, execution: Execution, schedule: Schedule) -> Iterator[Hazard]:
    """A change to an output outside its view. The run is executed again, to find the store."""
    for name in launch.outputs:
        if write := gap_write(launch.tensors[name], execution.resource(name).data, launch.contents.get(name), FILLS[0]):
            writer = LastWriter(name, write.byte)
            Execution(launch, PLAIN, [writer], schedule).run()
            yield Hazard("out-of-bounds", (name,), write.message, (writer.site,) if writer.site else ())


def _last_store(launch: Launch, name: str, message: str) -> tuple[tuple[str, ...], str, tuple[Site, ...]]:
    """A hazard's names, message and sites, where no thread is to blame: it points at a store that should have."""
    for number, step in reversed(list(enumerate(launch.steps))):
        module = launch.modules[number]
        slots = {(binding.group, binding.binding) for binding in step.bindings if binding.resource == name}
        for node in (node for function in tree.reachable(module.function(step.entry)) for node in function.nodes):
            target = node.target if isinstance(node, tree.Assign) else None
            if isinstance(node, tree.Operation) and node.name.endswith("Store"):
                target = node.arguments[0]
            if target and isinstance(root := tree.root_of(target), tree.Variable) and root.slot in slots:
                return (
                    tuple(dict.fromkeys([root.name, name])),
                    message,
                    (Site(number, node.start, "leaves some of it out"),),
                )
    return (name,), message, ()

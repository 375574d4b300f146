"""Finds atomic operations whose order may decide their results, so that the run can be tried in other orders."""

import itertools
from typing import NamedTuple

import numpy as np

from wgslock.simulator.checks.access_log import (
    AccessLog,
    Entry,
    Events,
    Rivals,
    Scope,
    event_site,
    numbered,
    scopes,
    shared_events,
)
from wgslock.simulator.checks.barrier_advice import BARRIERS
from wgslock.simulator.checks.evidence import Site, names_of
from wgslock.simulator.checks.late_atomics import Side, Substitution, turned_round
from wgslock.simulator.checks.races import is_atomic, is_shared
from wgslock.simulator.checks.taint_rules import is_exchange
from wgslock.simulator.core.atomics import COMBINERS
from wgslock.simulator.core.frame import Batch
from wgslock.simulator.core.memory import Access, Memory, Mode
from wgslock.simulator.core.scheduler import Displaced
from wgslock.wgsl import tree, types
from wgslock.wgsl.numerics.values import Array, Value

_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
_WORD = 0xFFFF_FFFF
_MOST_CONFLICTS = 64
_MOST_EXECUTIONS = 16  # in other orders


class Conflict(NamedTuple):
    """Two atomic operations on one location that nothing orders, with the schedules that turn them round."""

    names: tuple[str, ...]
    sites: tuple[Site, Site]
    swaps: tuple[Displaced, ...]
    barrier: str | None  # the call that would order them. None orders two workgroups
    late: Substitution | None  # turns them round where a barrier for another address space lies between them
    by_design: bool  # one call against itself, or an exchange loop: seldom a missing barrier


class AtomicOrder(AccessLog):
    def __init__(self) -> None:
        super().__init__()
        self._conflicts: dict[object, Conflict] = {}
        self._settled: set[object] = set()  # the conflicts for which no better pair of events need be sought
        self._result_used: set[tree.Node] = set()
        self._barriers = 0
        self._context: dict[int, tuple[int, Array]] = {}  # by an access's clock: the barriers so far, and the old words

    def conflicts(self) -> list[Conflict]:
        """The likeliest faults come first, since the first whose schedule changes the outputs is blamed."""
        chosen, tried = [], set[Displaced | Substitution]()
        for conflict in sorted(self._conflicts.values(), key=lambda each: each.by_design):
            swaps = tuple(swap for swap in conflict.swaps if swap not in tried)
            if (swaps or conflict.late) and len(tried) < _MOST_EXECUTIONS:
                chosen.append(conflict._replace(swaps=swaps))
                tried.update(swaps, [conflict.late] if conflict.late else [])
        return chosen

    def barrier(self, batch: Batch, space: str, workgroups: Array) -> None:
        super().barrier(batch, space, workgroups)
        self._barriers += 1

    def dispatch_done(self) -> None:
        super().dispatch_done()
        self._context.clear()

    def watches(self, memory: Memory) -> bool:
        return is_shared(memory) and any(isinstance(part, types.Atomic) for part in types.parts(memory.variable.type))

    def load(self, access: Access, value: Array) -> Value:
        if is_atomic(access) and access.mode is Mode.READ:
            self.log(access)
            self._context[access.clock] = self._barriers, value
        elif is_atomic(access):
            self._result_used.add(access.node)
        return value

    def store(self, access: Access, value: Value) -> Value:
        if is_atomic(access):
            self.log(access, value.view(np.uint32))
            self._context[access.clock] = self._barriers, access.memory.read(access.offsets, value.dtype)
        return value

    def _commutes_with(self, access: Access) -> object:
        """Operations with the same answer, other than None, give the same results in any order."""
        assert isinstance(access.node, tree.Operation)
        if access.mode is Mode.READ:
            return Mode.READ
        return None if access.node in self._result_used else COMBINERS.get(access.node.name)

    def examine(self, memory: Memory, entries: list[Entry]) -> None:
        classes = {entry.access.node: self._commutes_with(entry.access) for entry in entries}
        program = entries[0].access.batch.dispatch.program
        unknown = {
            name: (across, first, second)
            for across in ((False, True) if memory.resource else (False,))
            for first, second in itertools.combinations_with_replacement(classes, 2)
            if classes[first] is None or classes[first] is not classes[second]
            if (name := (program, across, frozenset((first, second)))) not in self._settled
        }
        if not unknown or len(self._conflicts) >= _MOST_CONFLICTS or not (events := shared_events(memory, entries)):
            return
        order = {node: at for at, node in enumerate(classes)}
        node_of_event = np.array([order[entry.access.node] for entry in entries])[events.entry]
        touched = self._touched_bits(entries, events)
        scope_of = {scope.across_workgroups: scope for scope in scopes(memory, events)}
        if not any(_is_contested(scope, touched) for scope in scope_of.values()):
            return
        events_of = {node: np.flatnonzero(node_of_event == at) for node, at in order.items()}
        for name, (across, first, second) in unknown.items():
            scope, ours, theirs = scope_of[across], events_of[first], events_of[second]
            if classes[first] in _BITWISE and classes[second] in _BITWISE:
                ours, theirs = _at_one_bit(scope, touched, ours, theirs)
            if not (pairs := _unordered_pairs(scope, ours, theirs)).size:
                continue
            # To turn round operations that change nothing would prove nothing.
            our_changes, their_changes = (self._changes(entries, events, scope, side) for side in (ours, theirs))
            for sides in ((our_changes, their_changes), (our_changes, theirs), (ours, their_changes)):
                if (telling := _unordered_pairs(scope, *sides)).size:
                    self._conflicts[name] = self._conflict(memory, entries, events, scope, telling)
                    self._settled.add(name)
                    break
            if name not in self._conflicts:
                self._conflicts[name] = self._conflict(memory, entries, events, scope, pairs)

    def _touched_bits(self, entries: list[Entry], events: Events) -> Array:
        """For each event, the bits of its word that it may read or change."""
        combiners = [self._commutes_with(entry.access) for entry in entries]
        clears = np.array([each is np.bitwise_and for each in combiners])[events.entry]
        sets = np.array([each in (np.bitwise_or, np.bitwise_xor) for each in combiners])[events.entry]
        return np.select([clears, sets], [events.bits ^ _WORD, events.bits], _WORD)

    def _changes(self, entries: list[Entry], events: Events, scope: Scope, chosen: Array) -> Array:
        """Of one call's events, those that change the memory; of a maximum or a minimum, those that win."""
        if entries[events.entry[chosen[0]]].access.mode is Mode.READ:
            return chosen[:0]
        befores, afters = [], []
        for part in np.split(chosen, np.flatnonzero(np.diff(events.entry[chosen])) + 1):
            entry = entries[events.entry[part[0]]]
            side = Side(entry, events.position[part], self._context[entry.access.clock][1])
            befores.append(side.of_threads(side.before))
            afters.append(side.applied_to(befores[-1]))
        after, keys = np.concatenate(afters), scope.key[chosen]
        changes = after != np.concatenate(befores)
        if side.name in ("atomicMax", "atomicMin"):
            best = np.zeros(keys.max() + 1, after.dtype)
            best[keys] = after
            COMBINERS[side.name].at(best, keys, after)
            changes &= after == best[keys]
        return chosen[changes]  # type: ignore[no-any-return]

    def _conflict(self, memory: Memory, entries: list[Entry], events: Events, scope: Scope, pairs: Array) -> Conflict:
        earlier, later = pairs[:, 0].tolist()
        first, second = (entries[events.entry[at]].access for at in (earlier, later))
        number, owners = first.batch.dispatch.number, scope.owner[pairs]
        early_owner, late_owner = owners[:, 0].tolist()
        if scope.across_workgroups:
            swaps = [Displaced(number, False, workgroup=early_owner), Displaced(number, True, workgroup=late_owner)]
        else:
            swaps = [Displaced(number, False, threads=(early_owner,)), Displaced(number, True, threads=(late_owner,))]
            # Each of the later threads may be at a location of its own, of which only one matters.
            if 1 < len(late_owners := np.unique(owners[1])) < first.batch.shape[1] and first.node is not second.node:
                swaps.append(Displaced(number, True, threads=tuple(late_owners.tolist())))
        sites = event_site(memory, entries, events, later), event_site(memory, entries, events, earlier)
        barrier = None if scope.across_workgroups else BARRIERS[memory.variable.space]
        late = self._late(entries, events, pairs) if barrier else None
        by_design = first.node is second.node or is_exchange(first.node) or is_exchange(second.node)
        return Conflict(names_of(memory), sites, tuple(swaps), barrier, late, by_design)

    def _late(self, entries: list[Entry], events: Events, pairs: Array) -> Substitution | None:
        """`pairs` has a row of earlier events, and one of later events. Takes those at the first pair's accesses."""
        pairs = pairs[:, (events.entry[pairs] == events.entry[pairs[:, :1]]).all(0)]
        both = [entries[at] for at in events.entry[pairs[:, 0]]]
        barriers, before = zip(*(self._context[entry.access.clock] for entry in both), strict=True)
        if barriers[0] == barriers[1]:
            return None
        return turned_round(*map(Side, both, events.position[pairs], before))


def _is_contested(scope: Scope, touched: Array) -> bool:
    """Whether two owners touch the same bit of a word. Operations on different bits commute."""
    pair = numbered(scope.key, scope.owner)
    of_owner, of_word = np.zeros((2, pair.max() + 1), np.int64)
    np.bitwise_or.at(of_owner, pair, touched)
    np.bitwise_or.at(of_word, scope.key, touched)
    return bool(np.bitwise_count(of_owner).sum() != np.bitwise_count(of_word).sum())


def _at_one_bit(scope: Scope, touched: Array, ours: Array, theirs: Array) -> tuple[Array, Array]:
    """Those of these events that touch the lowest bit at which two of them are unordered."""
    for bit in range(32):
        our_part, their_part = (side[touched[side] & (1 << bit) != 0] for side in (ours, theirs))
        if _unordered_pairs(scope, our_part, their_part).size:
            return our_part, their_part
    return ours[:0], theirs[:0]


def _unordered_pairs(scope: Scope, ours: Array, theirs: Array) -> Array:
    """A row of earlier events and a row of later ones. Each column has one of ours and one of theirs."""
    if not len(ours):
        return ours
    rivals = Rivals(scope, ours).of(theirs)
    return np.sort([rivals[rivals >= 0], theirs[rivals >= 0]], axis=0)

"""Finds reads of storage that nothing has written, and keeps track of what is still unwritten at the end."""

import numpy as np

from wgslock.simulator.checks.evidence import Evidence, Hazard, Suspect, element_name, names_of, site_at, spread
from wgslock.simulator.core.hooks import Watcher
from wgslock.simulator.core.memory import Access, Memory, Mode, Resource, scatter
from wgslock.wgsl import tree
from wgslock.wgsl.numerics.values import Array, Value, uniform

ADVICE = (
    "Write every element before it is read or returned. Only if the host really clears it first, give an output "
    "`init: zero`, or an intermediate `zeroInit: true`."
)
_READ_ADVICE = (
    "Write it first: a word that is added to needs an earlier pass that clears it, since a real buffer holds old data. "
    "`init` and `zeroInit` only declare what the host puts there before every call."
)


class _PartWrites:
    """One dispatch's `atomicAnd`s and `atomicOr`s on the unwritten words of a buffer.

    That is how threads store parts of a word. If they decide every bit, and nothing reads the buffer meanwhile, what
    it held before is gone.
    """

    def __init__(self, resource: Resource) -> None:
        self.suspects: list[Suspect] = []
        self.undecided = np.zeros(len(resource.data), np.uint8)  # the bits that are still as they were


class Unwritten(Watcher):
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._written: dict[Resource, Array] = {}
        # In this dispatch:
        self._part_writes: dict[Resource, _PartWrites] = {}
        self._read: set[Resource | None] = set()

    def written(self, resource: Resource) -> Array:
        """For each byte of a resource that starts unwritten: 0xFF once it has been written."""
        if resource not in self._written:
            self._written[resource] = np.zeros(len(resource.data), np.uint8)
        return self._written[resource]

    def unwritten_bytes(self, name: str) -> Array | None:
        return next((~written for resource, written in self._written.items() if resource.name == name), None)

    def watches(self, memory: Memory) -> bool:
        resource = memory.resource
        if not resource or resource.written:
            return False
        return resource not in self._written or not self._written[resource][: resource.size].all()

    def load(self, access: Access, value: Array) -> Value:
        self._read.add(access.memory.resource)
        if access.mode is Mode.READ and (suspect := self._suspect(access)):
            self._evidence.suspect(suspect)
        return value

    def store(self, access: Access, value: Value) -> Value:
        resource = access.memory.resource
        assert resource
        if access.mode is Mode.UPDATE:
            self._update(access, resource, value)
        elif parts := self._part_writes.get(resource):
            scatter(_scalars(parts.undecided, access), access.offsets, uniform(0, f"i{access.width}"), access.mask)
        flags = _scalars(self.written(resource), access)
        scatter(flags, access.offsets, uniform(-1, flags.dtype), access.mask)
        return value

    def _update(self, access: Access, resource: Resource, operand: Array) -> None:
        assert isinstance(access.node, tree.Operation)
        suspect = self._suspect(access)
        if access.node.name not in ("atomicAnd", "atomicOr"):
            self._read.add(resource)
            if suspect:
                self._evidence.suspect(suspect)
            return
        if suspect and resource not in self._part_writes:
            self._part_writes[resource] = _PartWrites(resource)
        if parts := self._part_writes.get(resource):
            active, words = spread(access.batch, access.mask), _scalars(parts.undecided, access)
            offsets, bits = (spread(access.batch, each)[active] for each in (access.offsets, operand.view(np.int32)))
            if suspect:
                parts.suspects.append(suspect)
                words[offsets] |= ~_scalars(self.written(resource), access)[offsets]
            np.bitwise_and.at(words, offsets, bits if access.node.name == "atomicAnd" else ~bits)

    def dispatch_done(self) -> None:
        part_writes, read = self._part_writes, self._read
        self._part_writes, self._read = {}, set()
        for resource, parts in part_writes.items():
            if resource in read or parts.undecided.any():
                for suspect in parts.suspects:
                    self._evidence.suspect(suspect)

    def _suspect(self, access: Access) -> Suspect | None:
        assert access.memory.resource
        flags = _scalars(self.written(access.memory.resource), access)
        unwritten = (flags.take(access.offsets) != -1) & access.mask
        if not np.count_nonzero(unwritten):
            return None
        memory, batch, node, width, verb = access.memory, access.batch, access.node, access.width, access.mode.value
        unwritten = spread(batch, unwritten)
        positions, offsets = np.flatnonzero(unwritten), spread(batch, access.offsets)[unwritten]

        def explain(at: int) -> Hazard:
            element = element_name(memory, int(offsets[at]) * width)
            site = site_at(batch, node, f"{verb} `{element}`", int(positions[at]))
            message = f"the result depends on `{element}`, which is memory that no pass wrote. {_READ_ADVICE}"
            return Hazard("unwritten", names_of(memory), message, (site,))

        return Suspect(access.clock, "unwritten", names_of(memory), unwritten.shape, positions, explain)


def _scalars(of_resource: Array, access: Access) -> Array:
    """An array with an entry for each byte of a resource, as the scalars that an access's offsets count."""
    memory = access.memory
    return of_resource[memory.start : memory.start + memory.size].view(f"i{access.width}")

"""The mutants of a kernel: small bugs, each put into one line of its sources."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from wgslock.cases.line_map import LineMap
from wgslock.model.plan import Run
from wgslock.wgsl.edits import Edit
from wgslock.wgsl.module import Module
from wgslock.wgsl.passes.mutation import mutations


class Mutant(NamedTuple):
    """One edit of one source line, made in every shader and wherever that line was rendered."""

    file: str
    line: int
    change: str  # in words
    occurrence: int  # among the same changes on its line, from 0


class Mutants:
    """The mutants of the shaders that some runs dispatch. Each of these is by mutant:

    `edits` holds its edits, by shader. `triggers` holds, by shader, the coverage points of which a run must reach one
    to be changed, as bits. `lines` holds the WGSL line that it changes.

    Those in `invalid` plainly do not compile. Those in `recompiled` cannot be swapped into a compiled shader.
    """

    def __init__(self, line_map: LineMap, runs: Iterable[Run]) -> None:
        self.edits: dict[Mutant, dict[str, list[Edit]]] = defaultdict(lambda: defaultdict(list))
        self.triggers: dict[Mutant, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self.lines: dict[Mutant, str] = {}
        self.invalid: set[Mutant] = set()
        self.recompiled: set[Mutant] = set()
        entries: dict[str, set[str]] = defaultdict(set)
        for step in (step for run in runs for step in run.steps):
            if not step.skipped and not line_map.plan.shaders[step.shader].generated:
                entries[step.shader].add(step.entry)
        for shader in sorted(entries):
            self._add(line_map, shader, entries[shader])

    def mutant_at(self, line_map: LineMap, shader: str, line: int, change: str, occurrence: int) -> Mutant | None:
        """The mutant that a change to a built shader's line is part of. A subclass may group them otherwise."""
        return Mutant(*line_map.origin(shader, line), change, occurrence)

    def _add(self, line_map: LineMap, shader: str, entries: set[str]) -> None:
        text, earlier = line_map.text(shader), Counter[tuple[int, str]]()
        bits = {point[:2]: 1 << number for number, point in enumerate(line_map.points(shader))}
        line, position = 1, 0
        for edit, change, triggers, is_void, is_valid, keeps_tree in mutations(Module(text), entries):
            line, position = line + text.count("\n", position, edit.start), edit.start
            mutant = self.mutant_at(line_map, shader, line, change, earlier[line, change])
            earlier[line, change] += 1
            if mutant and not is_void:
                self.edits[mutant][shader].append(edit)
                for trigger in triggers:
                    self.triggers[mutant][shader] |= bits.get(trigger, 0)
                if mutant not in self.lines:
                    self.lines[mutant] = line_map.lines(shader)[line - 1].strip()
                if not is_valid:
                    self.invalid.add(mutant)
                if not keeps_tree:
                    self.recompiled.add(mutant)

"""The coverage of several kernels together, with branches and loops: the `coverage` section of report.json."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from wgslock.cases.line_coverage import line_coverage, reach_by_shader
from wgslock.cases.line_map import LineMap
from wgslock.model import coverage
from wgslock.model.coverage import Files
from wgslock.model.findings import Finding, Kind
from wgslock.model.reach import Reach, unpack_numbers
from wgslock.runner.simulation_work import SimulationWork
from wgslock.templating.origins import Origin
from wgslock.wgsl.passes.coverage_points import Mark, points_of

_NEVER = {
    "true": "the condition is never true",
    "false": "the condition is never false",
    "case": "this case is never taken",
    "entered": "the loop is never entered",
}
_LINE_GAPS = {"never_rendered": "never rendered", "never_executed": "never executed"}


class _Direction(NamedTuple):
    """One way that a branch or a loop can go."""

    line: int
    occurrence: int  # among those with the same mark on its line, from 0
    mark: Mark


class Coverage:
    def __init__(self) -> None:
        self.kernels: dict[str, Files] = {}
        self._texts: dict[str, str] = {}
        self._taken: dict[str, dict[_Direction, bool]] = defaultdict(dict)  # by file
        self._fragments: dict[Origin, dict[int, bool]] = defaultdict(dict)

    def add(self, line_map: LineMap, work: SimulationWork) -> Files:
        """Adds a kernel whose runs have been simulated, and returns its own lines."""
        reaches = reach_by_shader(line_map, work)
        files = self.kernels[work.plan.kernel] = line_coverage(line_map, reaches)
        self._texts |= {name: line_map.source(name) for name in files}
        for shader, reach in reaches.items():
            self._add_directions(line_map, shader, reach)
        for origin, fragments in line_map.fragments.items():
            known = self._fragments[origin]
            known |= {position: rendered or known.get(position, False) for position, rendered in fragments.items()}
        return files

    def _add_directions(self, line_map: LineMap, shader: str, reach: Reach) -> None:
        reached, earlier = set(unpack_numbers(reach.points)), Counter[tuple[int, Mark]]()
        for number, point in enumerate(points_of(line_map.text(shader))):
            if point.mark is not Mark.STATEMENT:
                file, line = line_map.origin(shader, point.line)
                direction = _Direction(line, earlier[point.line, point.mark], point.mark)
                earlier[point.line, point.mark] += 1
                self._taken[file][direction] = number in reached or self._taken[file].get(direction, False)

    def section(self) -> dict[str, Any]:
        lines = coverage.united(self.kernels.values())
        files: dict[str, dict[str, Any]] = {name: {**lines[name], **self._details(name)} for name in sorted(lines)}
        for file in files.values():
            file["gaps"] = _gaps(file)
        branches = [branch for file in files.values() for branch in file["branches"]]
        taken = sum(branch["taken"] for branch in branches)
        return coverage.totals(lines.values()) | {"branches": len(branches), "taken": taken, "files": files}

    def _details(self, file: str) -> dict[str, Any]:
        taken = self._taken[file]
        return {
            "partly_rendered": sorted(
                line for (name, line), parts in self._fragments.items() if name == file and len(set(parts.values())) > 1
            ),
            "never_repeated": sorted(
                {
                    each.line
                    for each in taken
                    if each.mark is Mark.REPEATED and not taken[each] and taken[each._replace(mark=Mark.ENTERED)]
                }
            ),
            "branches": [
                {"line": each.line, "number": each.occurrence, "direction": each.mark.value, "taken": taken[each]}
                for each in sorted(taken)
                if each.mark is not Mark.REPEATED
            ],
            "source": self._texts[file],
        }

    def shortfalls(self, minimum: float) -> list[Finding]:
        """A finding for each kernel of which less than this percentage of lines is executed."""
        return [
            Finding(
                kind=Kind.WEAK_CASES,
                kernel=kernel,
                message=f"the cases execute {totals['executed']:,} of {totals['lines']:,} lines "
                f"({totals['percent']:g}%), under the {minimum:g}% asked. Add cases that reach the others.",
            )
            for kernel, totals in coverage.totals_by_kernel(self.kernels).items()
            if 100 * totals["executed"] < minimum * totals["lines"]
        ]


def _gaps(file: dict[str, Any]) -> list[dict[str, Any]]:
    """What no run did, in words, by line. A line that is never executed needs no word on its branches."""
    gaps: dict[int, list[str]] = defaultdict(list)
    for branch in file["branches"]:
        if not branch["taken"]:
            position = f" (number {branch['number'] + 1} on the line)" if branch["number"] else ""
            gaps[branch["line"]].append(_NEVER[branch["direction"]] + position)
    for line in file["never_repeated"]:
        gaps[line].append("the loop never repeats")
    for line in file["partly_rendered"]:
        gaps[line].append("a part of the line is never rendered")
    for name, words in _LINE_GAPS.items():
        gaps.update({line: [words] for line in file[name]})
    return [{"line": line, "text": "; ".join(gaps[line])} for line in sorted(gaps)]

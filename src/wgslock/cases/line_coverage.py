"""Which lines of a kernel's sources its runs executed. The gate asks this too, so it parses as little as it can."""

from collections import defaultdict
from collections.abc import Iterator

from wgslock.cases.line_map import LineMap
from wgslock.model.coverage import FileCoverage, Files
from wgslock.model.plan import Run
from wgslock.model.reach import Reach, pack_numbers, united, unpack_numbers
from wgslock.runner.simulation_work import SimulationWork
from wgslock.templating.origins import Origin
from wgslock.wgsl.errors import WgslError
from wgslock.wgsl.passes.coverage_points import Mark, points_of


def _reaches(work: SimulationWork) -> Iterator[tuple[Run, list[Reach]]]:
    for case in work.cases:
        for at, run in enumerate(case.case.runs):
            simulation = work.simulation(case, at)
            yield run, simulation.reach if simulation else []


def reach_by_shader(line_map: LineMap, work: SimulationWork) -> dict[str, Reach]:
    """For the shaders of the work's runs, and for those that no run of the plan uses."""
    found: dict[str, Reach] = {}
    plan = work.plan
    wanted = plan.shaders.keys() - {step.shader for case in plan.cases for run in case.runs for step in run.steps}
    for run, reaches in _reaches(work):
        wanted.update(step.shader for step in run.steps)
        for step, reach in zip(run.steps, reaches, strict=False):
            found[step.shader] = united(found.get(step.shader, reach), reach)
    for shader in wanted - found.keys() - set(plan.locked.values()):
        try:
            points = points_of(line_map.text(shader))
        except WgslError:  # validation reports it
            continue
        found[shader] = Reach(b"", b"", pack_numbers(point.line for point in points if point.mark is Mark.STATEMENT))
    return {shader: found[shader] for shader in sorted(found) if not plan.shaders[shader].generated}


def line_coverage(line_map: LineMap, reaches: dict[str, Reach]) -> Files:
    """A source line is executed if any statement that starts on it is, in any shader."""
    statements, executed = set[Origin](), set[Origin]()
    for shader, reach in reaches.items():
        origins = {line: line_map.origin(shader, line) for line in unpack_numbers(reach.statement_lines)}
        statements.update(origins.values())
        executed.update(map(origins.__getitem__, unpack_numbers(reach.executed_lines)))
    fragments = line_map.fragments
    files: Files = defaultdict(lambda: FileCoverage(executed=[], never_executed=[], never_rendered=[]))
    for origin in sorted(statements | fragments.keys()):
        file, line = files[origin[0]], origin[1]
        if origin in executed:
            file["executed"].append(line)
        elif origin in statements:
            file["never_executed"].append(line)
        elif not any(fragments[origin].values()):
            file["never_rendered"].append(line)
    return dict(files)


def kernel_coverage(line_map: LineMap, work: SimulationWork) -> Files:
    return line_coverage(line_map, reach_by_shader(line_map, work))

"""Which template line wrote each line of a built shader. Found on demand, by rendering again."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from wgslock.base.ledger import Ledger
from wgslock.base.project import ProjectConfig
from wgslock.model.findings import Finding, SourceLocation
from wgslock.model.plan import Plan
from wgslock.templating.origins import Origin


def origins(project: ProjectConfig, plan: Plan, shaders: Collection[str]) -> dict[str, list[Origin]]:
    from wgslock.kernels.planning.planner import Planner  # with jinja2 and yaml, which are slow to load
    from wgslock.kernels.reading.kernel import read_kernel, with_cases

    ledger = Ledger(project)
    kernel = read_kernel(ledger, plan.kernel, plan.file)
    if plan.added_cases:
        kernel = with_cases(kernel, plan.added_cases)
    case_of_shader = {
        step.shader: case.name
        for case in plan.cases
        for run in (*case.runs, *case.untested)
        for step in run.steps
        if step.shader in shaders
    }
    needed = set(case_of_shader.values())
    cases = [case for case in kernel.cases if case.spec.name in needed]
    if not cases:
        return {}
    planner = Planner(ledger, replace(kernel, cases=cases), traced=True)
    planner.plan()
    return planner.shaders.origins


def point_at_sources(project: ProjectConfig, plan: Plan, findings: list[Finding]) -> dict[str, str]:
    """Change what points into a built shader to point at the line that wrote it. Returns the files with `locations`."""
    locations = [location for finding in findings for location in finding.get("locations", ())]
    point_places_at_sources(project, plan, [*findings, *locations])
    return quote_sources(project, locations)


def point_places_at_sources(project: ProjectConfig, plan: Plan, places: Sequence[Finding | SourceLocation]) -> None:
    in_shaders = [place for place in places if place.get("file") in plan.shaders]
    traced = origins(project, plan, {str(place["file"]) for place in in_shaders}) if in_shaders else {}
    for place in in_shaders:
        shader, line = str(place["file"]), place.get("line") or 0
        lines = traced.get(shader, [])
        if 0 < line <= len(lines):
            file, source_line = lines[line - 1]
        else:  # a locked file is built as it is, so its lines are the source's; otherwise the line is unknown
            file, source_line = plan.shaders[shader].source, line if plan.locked else 0
        place["file"], place["line"] = file, source_line or None


def quote_sources(project: ProjectConfig, locations: list[SourceLocation]) -> dict[str, str]:
    """Gives each location the text of its line. Returns the text of their files."""
    ledger = Ledger(project)
    sources = {file: ledger.text(file) for file in {each["file"] for each in locations if each["line"]}}
    lines = {file: text.split("\n") for file, text in sources.items()}
    for location in locations:
        if location["line"] and location["line"] <= len(lines[location["file"]]):
            location["text"] = lines[location["file"]][location["line"] - 1].strip()[:200]
    return dict(sorted(sources.items()))

"""Leads from a kernel's built shaders back to its sources."""

from collections.abc import Callable
from functools import cache, partial

from wgslock.base.ledger import Ledger
from wgslock.build.saved_plan import shader_text
from wgslock.build.source_map import source_map_of, source_text
from wgslock.model.plan import Plan
from wgslock.templating.origins import Origin
from wgslock.wgsl.passes.coverage_points import Point, points_of


class LineMap:
    """`fragments` tells, for each source line that holds code, whether each part of it was rendered."""

    def __init__(self, ledger: Ledger, plan: Plan) -> None:
        self.ledger, self.plan = ledger, plan
        self._origins, self.fragments = source_map_of(ledger, plan)
        self.source: Callable[[str], str] = partial(source_text, ledger)
        self.text: Callable[[str], str] = cache(partial(shader_text, ledger.project, plan))  # of a built shader
        self.lines: Callable[[str], list[str]] = cache(lambda shader: self.text(shader).split("\n"))
        self.points: Callable[[str], list[Point]] = cache(lambda shader: points_of(self.text(shader)))
        self._untraced: dict[tuple[str, str], Origin] = {}

    def origin(self, shader: str, line: int) -> Origin:
        """Where a built shader's line was written. If that is not known, the first built line with the same text."""
        origins = self._origins.get(shader, ())
        if line <= len(origins) and origins[line - 1][1]:
            return origins[line - 1]
        built = f"{self.ledger.project.build}/{self.plan.kernel}/wgsl/{shader}", line
        return self._untraced.setdefault(
            (self.plan.shaders[shader].source, self.lines(shader)[line - 1].strip()), built
        )

"""Text that knows where each of its lines was written."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from wgslock.base import bounds
from wgslock.base.errors import BadInput
from wgslock.templating.origins import Origin

_LEAST_RESEMBLANCE = 0.6


class Line(NamedTuple):
    text: str
    origin: Origin


def numbered(text: str, path: str) -> list[Line]:
    return [Line(line, (path, number)) for number, line in enumerate(text.split("\n"), 1)]


def joined(lines: Iterable[Line]) -> str:
    return "\n".join(line.text for line in lines)


def check_size(size: int, origin: Origin) -> None:
    if size > bounds.RENDERED_BYTES:
        raise BadInput(f"the limit of {bounds.RENDERED_BYTES >> 20} MiB for a shader is exceeded. Split it.", *origin)


def origins_by_matching(text: str, sources: dict[str, str]) -> list[Origin]:
    """Where the lines of a tool's output came from, given the files that it read. An unknown line has the number 0.

    A line that occurs once in all of them came from there. So did its neighbours, for as long as they match too.
    """
    files = {path: [line.strip() for line in source.split("\n")] for path, source in sources.items()}
    unique: dict[str, Origin | None] = {}
    for path, source_lines in files.items():
        for number, line in enumerate(source_lines, 1):
            unique[line] = None if line in unique else (path, number)
    lines = [line.strip() for line in text.split("\n")]
    found = [unique.get(line) for line in lines]
    for step, positions in ((1, range(1, len(lines))), (-1, range(len(lines) - 2, -1, -1))):
        for at in positions:
            if not found[at] and (neighbour := found[at - step]):
                path, number = neighbour[0], neighbour[1] + step
                if 0 < number <= len(files[path]) and _resembles(lines[at], files[path][number - 1]):
                    found[at] = path, number
    return [origin or (next(iter(sources)), 0) for origin in found]


def _resembles(output: str, source: str) -> bool:
    """Whether a line may be another with a macro replaced, or a name mangled."""
    return SequenceMatcher(None, output[:200], source[:200], autojunk=False).ratio() >= _LEAST_RESEMBLANCE

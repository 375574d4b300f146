"""Places in the sources of a shader."""

from typing import NamedTuple

Origin = tuple[str, int]  # a source file and a line number in it


class Fragment(NamedTuple):
    """What a line of a template prints between two of its `{% %}` tags."""

    origin: Origin
    position: int  # among those of its line
    text: str  # with `{{}}` for each expression
    rendered: bool

"""`${...}` in a shader's text, whose values come from the pass's `defines`."""

import re
from collections.abc import Callable, Mapping

from wgslock.base.errors import BadInput
from wgslock.kernels.preprocessing.arithmetic import Unsupported, Value, as_text, evaluate
from wgslock.templating.origins import Origin

Defines = Mapping[str, Value]
PLACEHOLDER = re.compile(r"[$#]\{([^{}\n]*)\}")


class MissingDefine(BadInput):
    """A placeholder that only a define of this `name` can fill."""

    name: str
    cause: str  # the message without its next step


def missing(name: str, origin: Origin, cause: str = "") -> MissingDefine:
    start = f"`${{{name}}}` cannot be evaluated, since {cause}" if cause else f"`{name}` has no value"
    key = name if name.isidentifier() else repr(name)
    error = MissingDefine(f"{start}. Give the pass `defines: {{{key}: ...}}`.", *origin)
    error.name, error.cause = name, start
    return error


def fill(source: str, defines: Defines, origin: Origin, otherwise: Callable[[str], Value | None]) -> str:
    """The text for one placeholder. A define may be named after its whole expression, whatever that is.

    `otherwise` looks up a name that is no define.
    """
    source = " ".join(source.split())
    if source in defines:
        return as_text(defines[source])

    def value_of(name: str) -> Value:
        if name in defines:
            return defines[name]
        if (value := otherwise(name)) is None:
            raise missing(name, origin)
        return value

    try:
        return as_text(evaluate(source, value_of))
    except Unsupported as error:
        raise missing(source, origin, str(error)) from None

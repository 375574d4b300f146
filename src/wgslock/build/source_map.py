"""Where each line of a kernel's built shaders was written, and which source lines no shader holds.

The gate's build saves this as it plans. After any other build, the kernel is planned again when this is first needed.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from wgslock.base import bounds
from wgslock.base.files import key
from wgslock.base.ledger import Ledger, Stamp
from wgslock.build.folder import state_folder
from wgslock.build.freshness import build_settings
from wgslock.model.plan import Plan
from wgslock.templating.origins import Fragment, Origin

if TYPE_CHECKING:
    from wgslock.kernels.planning.shaders import Shaders

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)  # unlike the lexer's, this may begin with no end
# Of C's preprocessor, of WESL, and of templates that hold Python.
_DIRECTIVE = re.compile(r"\s*(#(?!\{)|import\s|@(if|elif|else)\b[^;{]*$|\$\s*\w+\b.*(:\s*$|=))")
_SHADER_FILE = re.compile(r"\.(w[ge]sl\w*|tmpl|inc)(\.in)?$")
_CODE = re.compile(r"\b(?!else\b)\w|\{\{\}\}")  # more than punctuation, or a template's expression

_Code = Callable[[str], list[str]]  # a file's lines, without comments


class SourceMap(NamedTuple):
    origins: dict[str, list[Origin]]  # of each line, by shader. One that is not known has the line number 0
    fragments: dict[Origin, dict[int, bool]]  # of each source line with code: whether each part was rendered


def source_text(ledger: Ledger, file: str) -> str:
    """A file that `render` read may be in any encoding."""
    return ledger.read(file, bounds.DATA_BYTES).decode("utf-8-sig", "replace").replace("\r\n", "\n")


def save_source_map(ledger: Ledger, plan: Plan, shaders: "Shaders") -> SourceMap:
    """`shaders` are those of a traced planner, and `ledger` holds what it read."""
    made = SourceMap(shaders.origins, _fragments(ledger, shaders))
    ledger.stamp(*_stamp_of(ledger, plan), tuple(made))
    return made


def source_map_of(ledger: Ledger, plan: Plan) -> SourceMap:
    """Adds the kernel's sources to `ledger`, since an edit can change this map and leave the plan as it is."""
    stamp = Stamp(ledger.project, *_stamp_of(ledger, plan))
    if stamp.stale:
        from wgslock.kernels.planning.planner import Planner  # with jinja2 and yaml, which are slow to load
        from wgslock.kernels.reading.kernel import read_kernel

        read = Ledger(ledger.project)
        planner = Planner(read, read_kernel(read, plan.kernel, plan.file), traced=True)
        found, files = save_source_map(read, planner.plan(), planner.shaders), read.files
    else:
        found, files = SourceMap(*stamp.value), stamp.files
    for path, entry in files.items():
        ledger.files.setdefault(path, entry)
    return found


def _stamp_of(ledger: Ledger, plan: Plan) -> tuple[str, dict[str, str]]:
    settings = build_settings(ledger.project, plan.file) | {"the shaders": key(*plan.shaders)}
    return f"{state_folder(plan.kernel)}/source-map", settings


def _line_breaks(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _fragments(ledger: Ledger, shaders: "Shaders") -> dict[Origin, dict[int, bool]]:
    code = cache(lambda file: _COMMENT.sub(_line_breaks, source_text(ledger, file)).split("\n"))
    in_templates = [each for source in shaders.sources() if source.template for each in source.template.fragments()]
    found: dict[Origin, dict[int, bool]] = defaultdict(dict)
    for each in (*in_templates, *_plain_fragments(shaders, code)):
        file, line = each.origin
        if _CODE.search(each.text.partition("//")[0]) and "".join(code(file)[line - 1 : line]).strip():
            found[each.origin][each.position] = each.rendered or found[each.origin].get(each.position, False)
    return dict(found)


def _plain_fragments(shaders: "Shaders", code: _Code) -> Iterator[Fragment]:
    """Each whole line of the sources that are no Jinja templates, and of the files that they include."""
    paths = {source.path for source in shaders.sources() if not source.template}
    included = {file for file, line in shaders.rendered_lines if line and _CODE.search(code(file)[line - 1])}
    untraced = {
        text.strip()
        for shader, origins in shaders.origins.items()
        if shaders.shaders[shader].source in paths
        for text, (_, line) in zip(shaders.texts[shader].decode().split("\n"), origins, strict=False)
        if not line
    }
    for file in sorted(paths | included):
        for line, text in _wgsl_lines(file, code(file)):
            # A line that `render` rewrote beyond tracing may still be there.
            rendered = (file, line) in shaders.rendered_lines or bool(get_close_matches(text.strip(), untraced, 1))
            yield Fragment((file, line), 0, text, rendered)


def _wgsl_lines(file: str, lines: list[str]) -> Iterator[tuple[int, str]]:
    """With their numbers, and without directives. In a host program, only those under an `#if` are known to be WGSL."""
    depth, continued, is_shader = 0, False, _SHADER_FILE.search(file)
    for number, text in enumerate(lines, 1):
        if continued or _DIRECTIVE.match(text):
            depth += bool(re.match(r"\s*#\s*if", text)) - bool(re.match(r"\s*#\s*endif", text))
            continued = text.rstrip().endswith("\\")
        elif is_shader or depth > 0:
            yield number, text

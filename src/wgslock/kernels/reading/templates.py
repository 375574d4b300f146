"""Finds a pass's shader file, expands its includes, and compiles it once if it is a template."""

import posixpath
import re
from dataclasses import dataclass

from wgslock.base import bounds
from wgslock.base.errors import BadInput
from wgslock.base.ledger import Ledger
from wgslock.kernels.preprocessing.directives import needs_preprocessing
from wgslock.kernels.preprocessing.javascript import EXTENSIONS
from wgslock.kernels.reading.documents import Place
from wgslock.kernels.reading.kernel import Kernel
from wgslock.kernels.reading.package import inside
from wgslock.templating.origins import Origin
from wgslock.templating.template import Template

JINJA_EXTENSIONS = (".jinja", ".j2", ".jinja2")
_INCLUDE = re.compile(r"""\{%-?\s*include\s+(["'])([^"'\n]+)\1\s*-?%\}""")


@dataclass(frozen=True)
class ShaderSource:
    path: str
    text: str
    origins: list[Origin]
    template: Template | None  # None for a file that is not Jinja
    needs_preprocessing: bool  # whether it is a script, or has directives or placeholders


class ShaderSources:
    def __init__(self, ledger: Ledger, kernel: Kernel) -> None:
        self._ledger, self._kernel = ledger, kernel
        self._folder = kernel.package or ledger.project.templates
        self._sources: dict[tuple[str, bool], ShaderSource] = {}
        self._included_bytes = 0

    def path(self, name: str, place: Place) -> str:
        """A shader is looked for in the templates folder, and then from the project's root.

        If it is in neither, the likelier path is returned, for the error to name.
        """
        if self._kernel.package:
            return inside(self._folder, name, place)
        in_templates = posixpath.normpath(posixpath.join(self._folder, name))
        from_root = posixpath.normpath(name)
        if self._ledger.find(in_templates) is not None or not self._ledger.project.holds(from_root):
            return in_templates
        folder_exists = "/" in from_root and (self._ledger.project.root / from_root).parent.is_dir()
        return from_root if self._ledger.find(from_root) is not None or folder_exists else in_templates

    def get(self, name: str, place: Place, *, verbatim: bool = False) -> ShaderSource:
        if (name, verbatim) not in self._sources:
            try:
                path = self.path(name, place)
                text = self._ledger.text(path)
            except BadInput as error:
                raise error if error.file else place.error(error.message) from None
            origins = [(path, line + 1) for line in range(text.count("\n") + 1)]
            template = None
            if not verbatim and path.endswith(JINJA_EXTENSIONS):
                text, origins = self._expand_includes(path, ())
                template = Template(text, origins, strict=self._kernel.strict)
            is_other = not (template or self._kernel.package) and (
                path.endswith(EXTENSIONS) or needs_preprocessing(text)
            )
            self._sources[name, verbatim] = ShaderSource(path, text, origins, template, is_other)
        return self._sources[name, verbatim]

    def _expand_includes(self, path: str, parents: tuple[str, ...]) -> tuple[str, list[Origin]]:
        """The file's text, and each line's origin. As on the Hub, includes are pasted in before parsing."""
        text = self._ledger.text(path)
        parts, origins, at, line = [], [(path, 1)], 0, 1
        for found in [*_INCLUDE.finditer(text), None]:
            parts.append(text[at : found.start() if found else None])
            origins += [(path, line + n + 1) for n in range(parts[-1].count("\n"))]
            line += parts[-1].count("\n")
            if not found:
                break
            try:
                inner, inner_origins = self._expand_includes(
                    self._include_path(found[2], (*parents, path)), (*parents, path)
                )
            except BadInput as error:
                raise error if error.file else BadInput(error.message, path, line) from None
            if not parts[-1].rpartition("\n")[2].strip():  # the include is the first thing on its line
                origins[-1] = inner_origins[0]
            parts.append(inner)
            origins += inner_origins[1:]
            at, line = found.end(), line + found[0].count("\n")
            if inner.endswith("\n"):
                origins[-1] = path, line
            self._included_bytes += len(inner) + 1000
            if self._included_bytes > 4 * bounds.SOURCE_BYTES:
                raise BadInput("the file size limit is exceeded once includes are in place. Include less.", path, line)
        return "".join(parts), origins

    def _include_path(self, name: str, parents: tuple[str, ...]) -> str:
        start = posixpath.dirname(parents[-1]) if name.startswith(".") else self._folder
        target = posixpath.normpath(posixpath.join(start, name))
        if self._kernel.package and not target.startswith(f"{self._folder}/"):
            raise BadInput(f"`{name}` lies outside the package. A package names only its own files.")
        if target in parents or len(parents) > bounds.NESTING:
            raise BadInput(f"{target} includes itself, or the nesting limit is exceeded. Remove this include.")
        return target

"""The files that a Python source may import or open, found without running it."""

import ast
import os
import posixpath
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from wgslock.base.errors import BadInput


@cache
def _source_home(module: str) -> Path | None:
    """The folder that a top-level module is imported from, unless it is Python's own or has a version."""
    try:
        spec = None if module in sys.stdlib_module_names else find_spec(module)
    except (ImportError, ValueError):
        return None
    place = spec and next(iter(spec.submodule_search_locations or [spec.origin or ""]))
    home = Path(os.path.realpath(os.path.dirname(place))) if place and os.path.exists(place) else None
    return None if home is None or any(home.glob("*.dist-info")) else home


class Imports:
    """`roots` are the folders that any import may come from, and `homes` those that Python found others in."""

    def __init__(self, project: Path, roots: list[str]) -> None:
        self._project, self.roots = project, roots
        self.homes: dict[str, None] = {}
        self.libraries: set[str] = set()

    def _bases(self, module: str) -> list[str]:
        top = module.partition(".")[0]
        self.libraries.add(top.lower())
        if not (home := _source_home(top)):
            return self.roots
        self.homes[base := Path(os.path.relpath(home, self._project)).as_posix()] = None
        return [*self.roots, base]

    def mentions(self, path: str, source: bytes) -> Iterator[str]:
        """Paths that a Python file may import or open. Most do not exist."""
        try:
            tree = ast.parse(source, path)
        except (SyntaxError, ValueError) as error:
            message = f"{getattr(error, 'msg', error)}. Correct the Python."
            raise BadInput(message, path, getattr(error, "lineno", None)) from None
        here = posixpath.dirname(path)
        yield posixpath.join(here, "__init__.py")
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield from _module_files(alias.name, self._bases(alias.name))
            elif isinstance(node, ast.ImportFrom):
                above = posixpath.join(here, *[".."] * (node.level - 1))
                for module in (f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names):
                    yield from _module_files(module, [above] if node.level else self._bases(module))
            elif isinstance(node, ast.Constant) and isinstance(text := node.value, str):
                if "." in text and len(text) < 200 and text.isprintable():
                    yield from (text, posixpath.join(here, text))
                if len(text) < 200 and text.replace(".", "_").isidentifier():
                    yield from _module_files(text, self.roots)


def _module_files(module: str, bases: list[str]) -> Iterator[str]:
    parts = module.split(".")
    for stem in (posixpath.join(base, *parts[:depth]) for base in bases for depth in range(1, len(parts) + 1)):
        yield from (f"{stem}.py", f"{stem}/__init__.py")

"""The project's own Python: every `path.py:function` is found, keyed and called here.

A function comes with every project file that its source imports or names in a string. Workers run
it from a copy of just those files, so it cannot depend on one that its key leaves out.
"""

import contextlib
import importlib.util
import os
import posixpath
import sys
import traceback
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from wgslock.base import bounds
from wgslock.base.errors import BadInput, near_miss
from wgslock.base.files import key
from wgslock.base.imports import Imports
from wgslock.base.ledger import Ledger
from wgslock.base.tool import installed, versions


class Code(NamedTuple):
    """A function and the files that it needs, as plain data."""

    path: str
    function: str
    roots: list[str]  # the folders that it imports from
    files: dict[str, bytes]
    key: str


def split(spec: str) -> tuple[str, str]:
    path, _, function = spec.rpartition(":")
    if not path.endswith(".py") or not function.isidentifier():
        raise BadInput(f"`{spec}` does not name a function. Write it as `path/to/file.py:function`.")
    path = posixpath.normpath(path)
    if path.startswith(("/", "../")):
        raise BadInput(f"`{path}` lies outside the project. Give its path from the project's root.")
    return path, function


def gather(ledger: Ledger, spec: str, uses: Sequence[str] = ()) -> Code:
    """Collect a function's files. `uses` are globs for those that its source does not name.

    PYTHONPATH and editable installations lead to further source. Outside the project, that is keyed and not copied.
    """
    path, function = split(spec)
    ledger.read(path)
    files: dict[str, bytes] = {}
    imports = Imports(ledger.project.root, [posixpath.dirname(path), "", "src"])
    queue = [path, *(match for pattern in uses for match in ledger.glob(pattern))]
    while queue:
        name = posixpath.normpath(queue.pop())
        beside = _outside(name) and name.endswith(".py") and name.startswith(tuple(filter(_outside, imports.homes)))
        if name in files or not (beside or (not _outside(name) and ledger.project.holds(name))):
            continue
        data = ledger.find(name, bounds.DATA_BYTES, anywhere=beside)
        if data is None:
            continue
        if name.endswith(".py"):
            data = data.replace(b"\r\n", b"\n")
            queue += imports.mentions(name, data)
        files[name] = data
    parts = (part for name in sorted(files) for part in (name.encode(), files[name]))
    return Code(
        path,
        function,
        [root for root in dict.fromkeys([*imports.roots, *imports.homes]) if not _outside(root)],
        {name: data for name, data in files.items() if not _outside(name)},
        key(spec, versions(*sorted(imports.libraries & set(installed()))), *parts),
    )


def _outside(path: str) -> bool:
    return path.partition("/")[0] in ("", "..") and bool(path)


class _SourceOnly(SourceFileLoader):
    """Ignores .pyc files, whose own check misses an edit that keeps the size and the second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class Function:
    """Calls a `Code` whose files lie under `root`, with project modules of its own."""

    def __init__(self, code: Code, root: Path) -> None:
        self._code, self._root = code, root
        self._modules: dict[str, ModuleType] = {}
        self._files = {str(root / name) for name in code.files}
        self._folders = {str(root / part) for name in code.files for part in Path(name).parents}
        self._imported: set[str] = set()
        self._function: Any = None

    @classmethod
    def from_copy(cls, code: Code, scratch: Path) -> "Function":
        for name, data in code.files.items():
            (scratch / code.key / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / code.key / name).write_bytes(data)
        return cls(code, scratch / code.key)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            with self._entered():
                self._function = self._function or self._load()
                return self._function(*arguments, **keywords)
        except BadInput:
            raise
        except (Exception, SystemExit) as error:
            raise self._explain(error) from None

    def error(self, message: str) -> BadInput:
        return BadInput(f"`{self._code.function}` {message}", self._code.path)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """The import hook: notes the project's modules, and loads them from source."""
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.origin in self._files:
            spec.loader = _SourceOnly(name, spec.origin)
        elif not spec or spec.origin or self._folders.isdisjoint(spec.submodule_search_locations or ()):
            return None
        self._imported.add(name)
        return spec

    @contextlib.contextmanager
    def _entered(self) -> Iterator[None]:
        saved = sys.path, sys.meta_path
        sys.path = [*(str(self._root / root) for root in self._code.roots), *sys.path]
        sys.meta_path = [self, *sys.meta_path]
        sys.modules.update(self._modules)
        try:
            with contextlib.chdir(self._root):
                yield
        finally:
            sys.path, sys.meta_path = saved
            self._modules = {name: sys.modules.pop(name) for name in self._imported & set(sys.modules)}

    def _load(self) -> Any:
        path = Path(self._code.path)
        package = ".".join(path.parent.parts)
        # The file's own name could be that of a module that is already imported.
        name, file = f"{package}._wgslock_entry".lstrip("."), str(self._root / path)
        spec = importlib.util.spec_from_file_location(name, file, loader=_SourceOnly(name, file))
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        self._imported.add(name)
        spec.loader.exec_module(module)
        if not callable(function := getattr(module, self._code.function, None)):
            known = [name for name, value in vars(module).items() if callable(value)]
            raise self.error(f"is not a function of this file. {near_miss(self._code.function, known)}")
        return function

    def _explain(self, error: BaseException) -> BadInput:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in self._files]
        what = f"{type(error).__name__}: {error}".replace(f"{self._root}{os.sep}", "")
        step = "Correct the function."
        if isinstance(error, FileNotFoundError | ImportError):
            step = "Install what is missing; if it is a file of the project, list it under `uses`."
        message = f"`{self._code.function}` raised {what.rstrip('.')}. {step}"
        if not frames:
            return BadInput(message, self._code.path)
        file = Path(frames[-1].filename).relative_to(self._root).as_posix()
        return BadInput(message, file, frames[-1].lineno)

"""Calls a user's Python function: a reference, a generator, a `render` function and the like.

Workers run it from a copy of just the files that `user_code` collected, so it cannot depend on one that its key leaves
out. Source outside the project stays where it is, but is executed from the bytes that the key was computed from.
"""

import contextlib
import glob
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from wgslock.base.errors import BadInput, near_miss, short_list
from wgslock.base.files import read_if_present
from wgslock.base.lookups import Lookups
from wgslock.base.modules import ExternalModules, KeyedSource
from wgslock.base.user_code import UserCode

_external = ExternalModules()


class UserFunction:
    """Calls a user's function whose files lie under `root`. It gets its own copies of the project's modules."""

    def __init__(self, code: UserCode, root: Path) -> None:
        self._code, self._root = code, root
        self._modules: dict[str, ModuleType] = {}
        self._files = {str(root / name): data for name, data in code.files.items()}
        self._folders = {str(root / part) for name in code.files for part in Path(name).parents}
        self._module_names = {
            ".".join(Path(name).relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
            for name in code.files
            for folder in code.roots
            if name.endswith(".py") and Path(name).is_relative_to(folder)
        }
        self._imported: set[str] = set()
        self._function: Any = None

    @classmethod
    def from_copy(cls, code: UserCode, scratch: Path) -> "UserFunction":
        for name, data in code.files.items():
            (scratch / code.key / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / code.key / name).write_bytes(data)
        return cls(code, scratch / code.key)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with self.calling() as function:
            return function(*arguments, **keywords)

    @contextlib.contextmanager
    def calling(self) -> Iterator[Callable[..., Any]]:
        """Gives the function itself, to call any number of times. An exception in the block is taken for its own."""
        lookups = Lookups(self._root, self._files.keys() | self._code.external.keys())
        try:
            with (
                _external.visible(self._code.module_folders, self._code.external),
                self._project_imports(),
                lookups.watching(),
            ):
                self._function = self._function or self._load()
                yield self._function
        except BadInput:
            raise
        except (Exception, SystemExit) as error:
            raise self._explain(error) from None
        finally:
            self._check_lookups(lookups.patterns(self._code.uses))

    def _check_lookups(self, patterns: set[str]) -> None:
        """Fail if the function looked for a file that the project has and its copy lacks.

        Otherwise save the globs, so that the function's key changes if such a file appears later.
        """
        if not patterns:
            return
        project = Path(self._code.project)
        if self._root != project:
            found = (name for pattern in patterns for name in glob.glob(pattern, root_dir=project, recursive=True))
            files = {Path(name).as_posix() for name in found if (project / name).is_file()}
            if missed := sorted(files - self._code.files.keys()):
                raise self.error(
                    f"looked for {short_list(missed)}, but it can see only the files that its source names. "
                    "In the kernel file, list it under `uses`."
                )
        saved = project / self._code.lookups
        known = (read_if_present(saved) or b"").decode(errors="replace").splitlines()
        new = patterns.difference(known)
        if new and saved.parent.parent.is_dir():  # a cluster's worker may have no state folder
            saved.parent.mkdir(exist_ok=True)
            with open(saved, "a", encoding="utf-8", errors="replace") as file:
                file.write("".join(f"{pattern}\n" for pattern in sorted(new)))

    def error(self, message: str) -> BadInput:
        return BadInput(f"`{self._code.function}` {message}", self._code.path)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        """The import hook: notes the project's modules, and loads them from source."""
        if path is None and name in self._code.module_folders:
            path = [*(str(self._root / root) for root in self._code.roots), *self._code.module_folders[name], *sys.path]
        spec = PathFinder.find_spec(name, path)
        if spec is None:
            return None
        origin = spec.origin or ""
        if origin in self._files:
            spec.loader = KeyedSource(name, origin, self._files[origin])
            self._imported.add(name)
        elif not origin and not self._folders.isdisjoint(spec.submodule_search_locations or ()):
            self._imported.add(name)  # a namespace package of the project
        elif name.partition(".")[0] not in self._code.module_folders:
            return None
        elif origin.endswith(".py") and origin in self._code.external:
            spec.loader = KeyedSource(name, origin, self._code.external[origin])
        return spec

    @contextlib.contextmanager
    def _project_imports(self) -> Iterator[None]:
        """Make `root` the working folder, and make imports find this function's modules first."""
        saved = sys.path, sys.meta_path
        sys.path = [*(str(self._root / root) for root in self._code.roots), *sys.path]
        sys.meta_path = [self, *sys.meta_path]
        hidden = {name: sys.modules.pop(name) for name in self._imported_by_caller()}
        sys.modules.update(self._modules)
        try:
            with contextlib.chdir(self._root):
                yield
        finally:
            sys.path, sys.meta_path = saved
            self._modules = {name: sys.modules.pop(name) for name in self._imported & set(sys.modules)}
            sys.modules.update(hidden)

    def _imported_by_caller(self) -> list[str]:
        """Those of the function's modules that the API's caller has imported too. Its copies may be out of date."""
        return [name for name in self._module_names if getattr(sys.modules.get(name), "__file__", None) in self._files]

    def _load(self) -> Any:
        importlib.invalidate_caches()
        path = Path(self._code.path)
        package = ".".join(path.parent.parts)
        # The file's own name could be that of a module that is already imported.
        name, file = f"{package}._wgslock_entry".lstrip("."), str(self._root / path)
        spec = importlib.util.spec_from_file_location(name, file, loader=KeyedSource(name, file, self._files[file]))
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        self._imported.add(name)
        spec.loader.exec_module(module)
        if not callable(function := getattr(module, self._code.function, None)):
            known = [name for name, value in vars(module).items() if callable(value)]
            raise self.error(f"is not a function of this file. {near_miss(self._code.function, known)}")
        return function

    def _explain(self, error: BaseException) -> BadInput:
        """Turn an exception into an error at the last line of the user's code that it passed through."""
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

"""A kernel's `render`: a Python function or a command of the project's, which makes a pass's WGSL."""

import copy
import os
from typing import Any, NamedTuple

from wgslock.base import bounds
from wgslock.base.ledger import Ledger
from wgslock.base.user_code import collect_code
from wgslock.base.user_functions import UserFunction
from wgslock.kernels.preprocessing.command import RenderCommand
from wgslock.kernels.preprocessing.lines import origins_by_matching
from wgslock.kernels.reading.kernel import Kernel
from wgslock.kernels.reading.variants import Pass
from wgslock.templating.origins import Origin


class Output(NamedTuple):
    text: str
    files: list[str]  # that it was made from, the shader first


class RenderHooks:
    def __init__(self, ledger: Ledger, kernel: Kernel) -> None:
        self._ledger, self._kernel = ledger, kernel
        self._functions: dict[str, UserFunction] = {}

    def of(self, pass_: Pass) -> str | list[str] | None:
        return pass_.spec.render or self._kernel.spec.render

    def run(self, pass_: Pass, path: str, values: dict[str, Any]) -> Output:
        hook = self.of(pass_)
        assert hook
        if isinstance(hook, str):
            return self._call(hook, path, values)
        place = (pass_.place if pass_.spec.render else self._kernel.place) / "render"
        command = RenderCommand(self._ledger, hook, path, self._kernel.spec.uses, place)
        return Output(command.run(values, values.get("defines", {})), command.files)

    def origins(self, output: Output) -> list[Origin]:
        data = {file: self._ledger.read(file, bounds.DATA_BYTES) for file in output.files}
        small = {file: each for file, each in data.items() if len(each) <= bounds.SOURCE_BYTES}
        return origins_by_matching(output.text, {file: each.decode(errors="replace") for file, each in small.items()})

    def _call(self, hook: str, path: str, values: dict[str, Any]) -> Output:
        root = self._ledger.project.root
        if hook not in self._functions:
            self._functions[hook] = UserFunction(collect_code(self._ledger, hook, self._kernel.spec.uses), root)
        function = self._functions[hook]
        match function(root / path, copy.deepcopy(values)):
            case (str() as text, list() | tuple() | set() as files) if all(
                isinstance(f, str | os.PathLike) for f in files
            ):
                read = [os.path.relpath(root / file, root).replace(os.sep, "/") for file in (path, *files)]
                for file in read:
                    self._ledger.record_read(file)
                return Output(text.removeprefix("\ufeff").replace("\r\n", "\n"), read)
        raise function.error("must return the WGSL and a list of the files that it read. Return both.")

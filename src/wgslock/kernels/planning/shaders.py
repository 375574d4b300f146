"""Turns a pass's source into WGSL, and keeps each distinct shader once."""

import posixpath
import re
from hashlib import sha256
from typing import Any

from msgspec.structs import replace

from wgslock.base import bounds
from wgslock.base.errors import BadInput
from wgslock.base.ledger import Ledger
from wgslock.kernels.planning.enable_f16 import with_f16_enabled
from wgslock.kernels.planning.render_hooks import RenderHooks
from wgslock.kernels.preprocessing.arithmetic import Value
from wgslock.kernels.preprocessing.built_in import preprocess
from wgslock.kernels.preprocessing.javascript import split_name
from wgslock.kernels.preprocessing.lines import joined, origins_by_matching
from wgslock.kernels.preprocessing.placeholders import Defines
from wgslock.kernels.reading.documents import Place
from wgslock.kernels.reading.formulas import Tunables, tunables_of
from wgslock.kernels.reading.kernel import Kernel
from wgslock.kernels.reading.python_derives import plain_data
from wgslock.kernels.reading.templates import ShaderSource, ShaderSources
from wgslock.kernels.reading.variants import Pass
from wgslock.model.plan import Shader
from wgslock.templating.expression import Scope
from wgslock.templating.origins import Origin
from wgslock.wgsl.module import Module


class Shaders:
    """A kernel's rendered shaders, by file name. With `traced`, `origins` says where each line was written."""

    def __init__(self, ledger: Ledger, kernel: Kernel, *, traced: bool = False) -> None:
        self._ledger, self._kernel, self._traced = ledger, kernel, traced
        self._sources = ShaderSources(ledger, kernel)
        self._of_pass: dict[int, tuple[ShaderSource, list[tuple[str, ...]]]] = {}
        self._rendered: dict[tuple[str, ...], str] = {}
        self._name_of_digest: dict[bytes, str] = {}
        self._modules: dict[str, Module] = {}
        self._hooks = RenderHooks(ledger, kernel)
        self._total_bytes = 0
        self.shaders: dict[str, Shader] = {}
        self.texts: dict[str, bytes] = {}
        self.origins: dict[str, list[Origin]] = {}
        self.rendered_lines: set[Origin] = set()  # with `traced`; of every render, even where two give one shader

    def is_preprocessed(self, pass_: Pass) -> bool:
        """Whether something other than Jinja makes its WGSL."""
        return bool(pass_.spec.shader and (self._hooks.of(pass_) or self._has_built_in_preprocessing(pass_)))

    def _has_built_in_preprocessing(self, pass_: Pass) -> bool:
        return bool(pass_.defines or pass_.spec.prelude or self.source(pass_).needs_preprocessing)

    def source(self, pass_: Pass) -> ShaderSource:
        if id(pass_) not in self._of_pass:
            assert pass_.spec.shader
            file, hook = split_name(pass_.spec.shader)[0], self._hooks.of(pass_)
            source = self._sources.get(file, pass_.place / "shader", verbatim=bool(hook))
            if source.template and (pass_.defines or pass_.spec.prelude):
                raise pass_.place.error("a Jinja template takes no `defines` or `prelude`. Use `derive` and includes.")
            if hook and pass_.spec.prelude:
                raise (pass_.place / "prelude").error("`render` takes no `prelude`. Have it add those files.")
            reads = source.template.reads if source.template else ()
            self._of_pass[id(pass_)] = source, sorted({path[:2] for path in reads if path[0] not in ("env", "device")})
        return self._of_pass[id(pass_)][0]

    def sources(self) -> list[ShaderSource]:
        """Those of the passes that have been planned."""
        return list({id(source): source for source, _ in self._of_pass.values()}.values())

    def tunables(self, pass_: Pass) -> Tunables:
        """The tunables that a pass's WGSL can depend on. `render` may read any of them."""
        template = self.source(pass_).template
        everything = [("tunables",)] if self._hooks.of(pass_) else []
        return pass_.names.depends_on(template.reads if template else everything) | tunables_of(pass_.defines.values())

    def module(self, name: str) -> Module:
        if name not in self._modules:
            self._modules[name] = Module(self.texts[name].decode())
        return self._modules[name]

    def add(self, text: str, source: str) -> str:
        """Store a shader unless the same text is stored already, and return its file name."""
        data = text.encode(errors="replace")
        digest = sha256(data).digest()
        if digest not in self._name_of_digest:
            stem = re.sub(r"(\.wgsl)?(\.jinja2?|\.j2)?$", "", posixpath.basename(source), count=1)
            name = self._name_of_digest[digest] = f"{stem[:100]}.{digest.hex()[:12]}.wgsl"
            self.shaders[name], self.texts[name] = Shader(digest, source), data
            self._total_bytes += len(data)
            if self._total_bytes > bounds.KERNEL_WGSL_BYTES:
                limit = f"the plan size limit of {bounds.KERNEL_WGSL_BYTES >> 20} MiB of WGSL"
                raise BadInput(f"{limit} is exceeded. Split the kernel.", source)
        return self._name_of_digest[digest]

    def add_generated(self, text: str, stem: str, place: Place) -> str:
        """Store a shader that wgslock wrote for the pass at `place`. All its lines point there."""
        name = self.add(text, stem)
        self.shaders[name] = replace(self.shaders[name], source=place.file, generated=True)
        if self._traced and name not in self.origins:
            self.origins[name] = [place.locate()] * (text.count("\n") + 1)
        return name

    def render(self, pass_: Pass, scope: Scope, profile: str, declarations: str) -> str:
        """The name of the pass's shader. Renders that would read the same values are done once."""
        source, hook, defines = self.source(pass_), self._hooks.of(pass_), self._defines(pass_, scope)
        values: Any = [_value_read(scope, path) for path in self._of_pass[id(pass_)][1]]
        if hook:
            values = _hook_values(scope) | ({"defines": defines} if pass_.defines else {})
        key = pass_.spec.shader or "", profile, declarations, repr((hook, values, defines, pass_.spec.prelude))
        if key not in self._rendered:
            origins: list[Origin] = source.origins
            if hook:
                output = self._hooks.run(pass_, source.path, values)
                text, origins = output.text, self._hooks.origins(output) if self._traced else []
            elif self._has_built_in_preprocessing(pass_):
                text, origins = self._preprocessed(pass_, source, defines)
            elif source.template:
                scope = scope | {"env": {"device": scope["device"], "wgsl": {"resourceDeclarations": declarations}}}
                rendered = source.template.render(scope)
                text = with_f16_enabled(rendered)
                if self._traced and self.add(text, source.path) not in self.origins:
                    origins = source.template.trace(scope, rendered)
                if len(text) > len(rendered):  # `enable f16;` was put in front
                    origins = origins[:1] + origins
            else:
                text = source.text
            self._rendered[key] = self.add(text, source.path)
            if self._traced:
                files = dict.fromkeys(file for file, _ in source.origins)
                origins = origins or origins_by_matching(text, {file: self._ledger.text(file) for file in files})
                self.origins.setdefault(self._rendered[key], origins)
                if not source.template:
                    self.rendered_lines.update(origins)
        return self._rendered[key]

    def _defines(self, pass_: Pass, scope: Scope) -> dict[str, Value]:
        """One whose value is none is left out."""
        defines = {}
        for name, formula in pass_.defines.items():
            if isinstance(value := formula(scope), bool | int | float | str):
                defines[name] = value
            elif value is not None:
                raise formula.place.error(f"`{formula.source}` is no number, text or boolean. Make it one.")
        return defines

    def _preprocessed(self, pass_: Pass, source: ShaderSource, defines: Defines) -> tuple[str, list[Origin]]:
        prelude = [self._sources.get(name, pass_.place / "prelude", verbatim=True).path for name in pass_.spec.prelude]
        lines = preprocess(self._ledger, source.path, split_name(pass_.spec.shader or "")[1], defines, prelude)
        return joined(lines), [line.origin for line in lines]


def _value_read(scope: Scope, path: tuple[str, ...]) -> Any:
    """What a template can see through this path. If the member is missing, that is the whole mapping."""
    holder = scope.get(path[0], ...)
    return holder.get(path[1], holder) if path[1:] and isinstance(holder, dict) else holder


def _hook_values(scope: Scope) -> dict[str, Any]:
    """What a `render` function is given: the pass's scope, as plain data."""
    return plain_data({name: value for name, value in scope.items() if name != "device"})  # type: ignore[no-any-return]

"""Compiles a Jinja template to a Python function, with the Hub's scoping and whitespace rules."""

import re
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

from jinja2 import TemplateSyntaxError, nodes

from wgslock.base.errors import BadInput, near_miss
from wgslock.templating.budget import allow_text, reset_budget, spend
from wgslock.templating.errors import EvalError
from wgslock.templating.expression import RUNTIME, TOO_DEEP, Path, Scope, Translator, path_of
from wgslock.templating.helpers import TEMPLATE_HELPERS
from wgslock.templating.library import Macro, member
from wgslock.templating.origins import Fragment, Origin
from wgslock.templating.syntax import parse_template
from wgslock.templating.values import UNDEFINED, Namespace, Undefined, text, type_name

# The Hub implements lstrip_blocks and trim_blocks by rewriting the whole text, so they also affect WGSL that
# happens to look like a tag.
_INDENTED_TAG = re.compile(r"^[ \t]+(?=\{[#%-])", re.MULTILINE)
_BREAK_AFTER_TAG = re.compile(r"(?<=[#%-]\})\n")
_LINE_MARK = re.compile("\0(\\d+)\0")  # a template line's number, put into the output for `Template.trace`
_GENERATED_FILE = "<template>"
_NOT_GIVEN = Undefined()


class _Unprintable(EvalError):
    """An undefined value was printed. Its arguments are the path and the scope."""


def _printed(value: Any, path: Path | None, scope: Scope) -> str:
    if type(value) is int and 0 <= value < 2**53:  # a fast path for the commonest value
        return str(value)
    if value is UNDEFINED:
        raise _Unprintable(path, scope)
    return text(value)


def _with_line_mark(printed: str, line: int) -> str:
    return f"{printed}\0{line}\0" if printed[-1:].strip() else printed


def _joined(parts: list[str]) -> str:
    allow_text(sum(map(len, parts)))
    return "".join(parts)


def _items(value: Any) -> list[Any]:
    if not isinstance(value, list | dict):
        raise EvalError(f"`for` takes a list or a mapping, not {type_name(value)}")
    spend(len(value))
    return list(value)


def _with_loop_state(items: list[Any]) -> Iterator[tuple[Any, Scope]]:
    """Each item, with the value of Jinja's `loop` variable for it."""
    count = len(items)
    for index, item in enumerate(items):
        state = {
            "index": index + 1,
            "index0": index,
            "revindex": count - index,
            "revindex0": count - index - 1,
            "first": index == 0,
            "last": index == count - 1,
            "length": count,
            "previtem": items[index - 1] if index else UNDEFINED,
            "nextitem": items[index + 1] if index + 1 < count else UNDEFINED,
        }
        yield item, state


def _unpacked(value: Any, count: int) -> list[Any]:
    if type(value) is not list or len(value) != count:
        raise EvalError(f"{type_name(value)} cannot be unpacked into {count} names")
    return value


def _namespace(value: Any) -> Namespace:
    if type(value) is not Namespace:
        raise EvalError(f"only a namespace() takes assignments, not {type_name(value)}")
    return value


def _bind_arguments(outer: Scope, names: list[str], required: int, arguments: tuple[Any, ...], named: Scope) -> Scope:
    """The scope of a macro's body: the caller's variables and the macro's arguments."""
    given = dict(zip(names, arguments, strict=False)) | named
    if missing := [name for name in names[:required] if name not in given]:
        raise EvalError(f"the macro's argument `{missing[0]}` is missing")
    return outer | dict.fromkeys(names, _NOT_GIVEN) | given


_TEMPLATE_RUNTIME = RUNTIME | {
    "Macro": Macro,
    "len": len,
    "_NOT_GIVEN": _NOT_GIVEN,
    **{
        f.__name__: f
        for f in (
            text,
            spend,
            _printed,
            _with_line_mark,
            _joined,
            _items,
            _with_loop_state,
            _unpacked,
            _namespace,
            _bind_arguments,
        )
    },
}


class _TemplateTranslator(Translator):
    """Translates statements to Python source, in which `v` is the scope and `out` is the output so far.

    With `marked`, the output also holds line marks.
    """

    def __init__(self, strict: bool, marked: bool, uses_loop_state: bool) -> None:
        super().__init__()
        self.strict, self.marked = strict, marked
        self.uses_loop_state = uses_loop_state  # whether the template may read `loop.index` and the like
        self.code: list[str] = []
        self.lines: list[int] = []  # the template's line for each line of code
        self.outputs: list[nodes.Output] = []  # each tells `_note_output` its position here, as it is rendered
        self.indent = self.name_count = self.loop_depth = 0

    def emit(self, code: str, node: nodes.Node) -> int:
        self.code.append(" " * self.indent + code)
        self.lines.append(node.lineno or 1)
        return len(self.code) - 1

    def new_name(self) -> str:
        self.name_count += 1
        return f"t{self.name_count}"

    def block(self, head: str, node: nodes.Node, body: Iterable[nodes.Node], *first: str) -> None:
        """Emit `head` and an indented body that starts with the lines `first`.

        The body of a loop or a function charges its size to the step budget each time that it is entered.
        """
        self.emit(head, node)
        self.indent += 1
        charge_line = self.emit("pass", node)  # replaced below, once the body's size is known
        size_before = self.size
        for line in first:
            self.emit(line, node)
        for statement in body:
            self.statement(statement)
        if head.startswith(("for", "def")):
            self.code[charge_line] = f"{' ' * self.indent}spend({self.size - size_before + 8})"
        self.indent -= 1

    def function(self, node: nodes.Node, body: list[nodes.Node], parameters: str, *first: str) -> str:
        name = self.new_name()
        outer_loop_depth = self.loop_depth
        self.loop_depth = 0  # `break` cannot leave a function
        self.block(f"def {name}({parameters}):", node, body, "out = []", *first)
        self.emit(" return _joined(out)", node)
        self.loop_depth = outer_loop_depth
        return name

    def macro(self, node: nodes.Macro | nodes.CallBlock, scope: str) -> str:
        names = [argument.name for argument in node.args]
        required = len(names) - len(node.defaults)
        first = [f"v = _bind_arguments({scope}, {names!r}, {required}, arguments, named)"]
        for name, default in zip(names[required:], node.defaults, strict=True):
            first.append(f"if v[{name!r}] is _NOT_GIVEN: v[{name!r}] = {self.python(default)}")
        return f"Macro({self.function(node, node.body, 'outer, arguments, named', *first)})"

    def assignment(self, target: nodes.Node, value: str) -> str:
        if isinstance(target, nodes.Name):
            return f"v[{target.name!r}] = {value}"
        if isinstance(target, nodes.NSRef):
            return f"_namespace(v.get({target.name!r}, U))[{target.attr!r}] = {value}"
        assert isinstance(target, nodes.Tuple)
        name = self.new_name()
        parts = (self.assignment(item, f"{name}[{at}]") for at, item in enumerate(target.items))
        return "; ".join([f"{name} = _unpacked({value}, {len(target.items)})", *parts])

    def statement(self, node: nodes.Node) -> None:
        self.size += 1
        match node:
            case nodes.Output():
                self.emit(f"_note_output({len(self.outputs)}); out += (", node)
                self.outputs.append(node)
                for part in node.nodes:
                    self.emit(f" {self.output(part)},", part)
                self.emit(")", node)
            case nodes.If():
                self.block(f"if {self.condition(node.test)}:", node, node.body)
                for other in node.elif_:
                    self.block(f"elif {self.condition(other.test)}:", other, other.body)
                if node.else_:
                    self.block("else:", node, node.else_)
            case nodes.For(recursive=False):
                self.loop(node)
            case nodes.Assign():
                self.emit(self.assignment(node.target, self.python(node.node)), node)
            case nodes.AssignBlock() | nodes.FilterBlock():
                value = f"{self.function(node, node.body, 'v')}(v)"
                value = self.filtered(node.filter, value) if node.filter else value
                if isinstance(node, nodes.AssignBlock):
                    self.emit(self.assignment(node.target, value), node)
                else:
                    self.emit(f"out.append(text({value}))", node)
            case nodes.Macro():
                self.emit(f"v[{node.name!r}] = {self.macro(node, 'outer')}", node)
            case nodes.CallBlock():
                scope = f"v | {{'caller': {self.macro(node, 'outer')}}}"
                self.emit(f"out.append(text({self.called(node.call, scope)}))", node)
            case nodes.Break() | nodes.Continue() if self.loop_depth:
                self.emit(type(node).__name__.lower(), node)
            case _:
                raise TemplateSyntaxError("this statement is not allowed here", node.lineno)

    def output(self, node: nodes.Expr) -> str:
        if isinstance(node, nodes.TemplateData):
            self.size += 1
            lines = node.data.split("\n")
            if self.marked:  # after a line's first character, where `trim` and `indent` ignore it
                lines = [re.sub(r"(?<=\S)", f"\0{node.lineno + at}\0", line, count=1) for at, line in enumerate(lines)]
            return repr(_BREAK_AFTER_TAG.sub("", "\n".join(lines)))
        value = self.python(node)
        code = f"_printed({value}, {path_of(node)!r}, v)" if self.strict else f"text({value})"
        return f"_with_line_mark({code}, {node.lineno})" if self.marked else code

    def loop(self, node: nodes.For) -> None:
        """All iterations share one scope: a `set` is seen by the next iteration, but not after the loop."""
        outer, items, item = self.new_name(), self.new_name(), self.new_name()
        self.emit(f"{outer} = v; {items} = _items({self.python(node.iter)}); v = v.copy()", node)
        assign = self.assignment(node.target, item)
        if node.test:
            source, items = items, self.new_name()
            self.emit(f"{items} = []", node)
            keep = f"if {self.condition(node.test)}: {items}.append({item})"
            self.emit(f"spend(len({source}) * {len(keep) // 16})", node)
            self.block(f"for {item} in {source}:", node, [], assign, keep)
        if self.uses_loop_state:
            head = f"for {item}, v['loop'] in _with_loop_state({items}):"
        else:
            head = f"for {item} in {items}:"
        self.loop_depth += 1
        self.block(head, node, node.body, assign)
        self.loop_depth -= 1
        self.emit(f"v = {outer}", node)
        if node.else_:
            self.block(f"if not {items}:", node, node.else_)


class Template:
    """A compiled template. `origins` gives the file and line of each line of `source`, whose includes are expanded.

    With `strict`, printing an undefined value is an error. Without it, as on the Hub, it prints nothing.
    """

    def __init__(self, source: str, origins: list[Origin], *, strict: bool = True) -> None:
        self._source, self._origins, self._strict = source, origins, strict
        self._rendered_outputs: set[int] = set()
        self._function, translator = self._compile(marked=False)
        self._lines, self._outputs = translator.lines, translator.outputs
        self.reads = frozenset(translator.reads)

    def render(self, scope: Scope) -> str:
        reset_budget()
        try:
            return self._function(TEMPLATE_HELPERS | scope)
        except (EvalError, RecursionError) as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == _GENERATED_FILE]
            raise self._error(_describe(error), self._lines[lines[-1] - 1]) from None

    def trace(self, scope: Scope, rendered: str) -> list[Origin]:
        """The origin of each line that `render` gave for this scope.

        Empty if line marks change the result, as when a template measures text.
        """
        reset_budget()
        try:
            marked = self._render_with_marks(TEMPLATE_HELPERS | scope)
        except (EvalError, RecursionError):
            return []
        if marked.count("\n") != rendered.count("\n"):
            return []
        # A value that spans lines is marked at its end, so a line with no mark belongs to the next mark.
        origins, origin = [], self._origin(1)
        for line in reversed(marked.split("\n")):
            if mark := _LINE_MARK.search(line):
                origin = self._origin(int(mark[1]))
            origins.append(origin)
        return origins[::-1]

    def fragments(self) -> Iterator[Fragment]:
        """All that the template can print, each with whether any call of `render` has printed it."""
        earlier = Counter[int]()
        for number, output in enumerate(self._outputs):
            texts: dict[int, str] = defaultdict(str)
            for part in output.nodes:
                lines = part.data.split("\n") if isinstance(part, nodes.TemplateData) else ["{{}}"]
                for line, piece in enumerate(lines, part.lineno):
                    texts[line] += piece
            for line, piece in texts.items():
                if piece.strip():
                    yield Fragment(self._origin(line), earlier[line], piece, number in self._rendered_outputs)
                    earlier[line] += 1

    @cached_property
    def _tree(self) -> nodes.Template:
        return parse_template(_INDENTED_TAG.sub("", self._source))

    @cached_property
    def _render_with_marks(self) -> Callable[[Scope], str]:
        return self._compile(marked=True)[0]

    def _compile(self, *, marked: bool) -> tuple[Callable[[Scope], str], _TemplateTranslator]:
        translator = _TemplateTranslator(self._strict, marked, uses_loop_state="loop" in self._source)
        definitions: dict[str, Any] = {}
        runtime = _TEMPLATE_RUNTIME | {"_note_output": (set() if marked else self._rendered_outputs).add}
        try:
            if raw := re.search(r"\{%[-+]?\s*raw\b", self._source):
                raise TemplateSyntaxError("the Hub has no `raw`", self._source.count("\n", 0, raw.start()) + 1)
            name = translator.function(self._tree, self._tree.body, "v")
            exec(compile("\n".join(translator.code), _GENERATED_FILE, "exec"), runtime, definitions)
        except TemplateSyntaxError as error:
            raise self._error(str(error.message), error.lineno) from None
        except (RecursionError, SyntaxError, MemoryError, ValueError):
            raise self._error(TOO_DEEP, 1) from None
        return definitions[name], translator

    def _origin(self, line: int) -> Origin:
        return self._origins[min(line, len(self._origins)) - 1]

    def _error(self, message: str, line: int) -> BadInput:
        ending = "" if message.endswith("?") else ". Correct the template."
        return BadInput(message.rstrip(".") + ending, *self._origin(line))


def _describe(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    if not isinstance(error, _Unprintable):
        return str(error)
    path, holder = error.args
    for name in path or ():
        if member(holder, name) is UNDEFINED:
            hint = near_miss(name, holder) if isinstance(holder, dict) and holder else ""
            return f"`{'.'.join(path)}` is undefined, and cannot be printed. {hint}".strip()
        holder = member(holder, name)
    return "an undefined value cannot be printed"

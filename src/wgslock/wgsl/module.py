"""A shader's module-scope declarations. Function bodies are searched, not parsed."""

import contextlib
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from wgslock.wgsl import layout
from wgslock.wgsl.constants import Unknown, evaluate
from wgslock.wgsl.layout import Type
from wgslock.wgsl.source import closing, split_list, split_type, without_comments

_START = re.compile(r"[\s;]*(?:@\s*(\w+)\s*|(\w+)|\S)")
_ATTRIBUTE = re.compile(r"\s*@\s*(\w+)\s*")
_VALUE = re.compile(r"\s*(?:<([^>]*)>)?\s*(\w+)\s*(?::([^=]*))?(?:=(.*))?", re.DOTALL)
_WORD = re.compile(r"(?<![.\w])[^\W\d]\w*")
_LOCAL = re.compile(r"\b(?:let|const|var(?:\s*<[^>]*>)?)\s+(\w+)")
_SHORTHAND = re.compile(r"(vec[234]|mat[234]x[234])([iufh])")
_SUFFIXES = {"i": "i32", "u": "u32", "f": "f32", "h": "f16"}


class Variable(NamedTuple):
    name: str
    space: str  # storage, uniform, workgroup, private; empty for a texture or a sampler
    writable: bool
    type: str
    type_at: int
    attributes: dict[str, str]


class Function(NamedTuple):
    name: str
    attributes: dict[str, str]
    parameters: str
    start: int  # of its body
    end: int


class Module:
    """`constants` are the pipeline's values for `override` declarations, by name or by id."""

    def __init__(self, text: str, constants: Mapping[str, Any] | None = None) -> None:
        self.text, self.code = text, without_comments(text)
        self.variables: dict[str, Variable] = {}
        self.functions: dict[str, Function] = {}
        self.structs: dict[str, str] = {}
        self.aliases: dict[str, str] = {}
        self.overrides: dict[str, tuple[str, str | None]] = {}  # name -> its key, its default
        self._definitions: dict[str, str] = {}
        self._constants = constants or {}
        self._values: dict[str, Any] = {}
        self._types: dict[str, Type] = {}
        self._mentions: dict[str, list[re.Match[str]]] = {}
        self._scan()
        for name, (key, default) in self.overrides.items():
            with contextlib.suppress(Unknown):
                self.overrides[name] = key if key == name else str(self.integer(key)), default

    def _scan(self) -> None:
        code, at = self.code, 0
        attributes: dict[str, str] = {}
        while found := _START.match(code, at):
            at = found.end()
            if found[1]:
                end = closing(code, at) if code.startswith("(", at) else at - 1
                attributes[found[1]], at = code[at + 1 : end], end + 1
                continue
            if found[2] in ("fn", "struct"):
                if (start := code.find("{", at)) < 0:
                    return
                end = closing(code, start)
                name, _, parameters = code[at:start].partition("(")
                if found[2] == "fn":
                    self.functions[name.strip()] = Function(name.strip(), attributes, parameters, start, end)
                else:
                    self.structs[name.strip()] = code[start + 1 : end]
            elif (end := code.find(";", at)) < 0:
                return
            elif parts := _VALUE.match(code, at, end):
                self._declare(found[2], parts, attributes)
            attributes, at = {}, end + 1

    def _declare(self, keyword: str, parts: re.Match[str], attributes: dict[str, str]) -> None:
        name, value = parts[2], parts[4] and parts[4].strip()
        if keyword == "var":
            space, *access = split_list(parts[1] or "") or [""]
            type_ = (parts[3] or "").rstrip()
            at = parts.start(3) + len(type_) - len(type_.lstrip())
            self.variables[name] = Variable(name, space, access == ["read_write"], type_.strip(), at, attributes)
        elif keyword == "alias" and value:
            self.aliases[name] = value
        elif keyword == "override":
            self.overrides[name] = attributes.get("id", name).strip(" ,"), value
        if keyword in ("const", "override") and value:
            self._definitions[name] = value

    def value(self, expression: str) -> Any:
        return evaluate(expression.strip().rstrip(","), self._lookup)

    def integer(self, expression: str) -> int:
        value = self.value(expression)
        if type(value) not in (int, float) or not 0 <= value < 2**32:
            raise Unknown(f"`{expression}` is not a size")
        return int(value)

    def _lookup(self, name: str) -> Any:
        if name in self.overrides:
            for known in (name, self.overrides[name][0]):
                if known in self._constants:
                    return self._constants[known]
        if name in self.structs:  # as a constructor
            fields = [field[0] for field in self.type(name).fields]
            return lambda *values: dict(zip(fields, values, strict=True))
        if name not in self._values:
            self._values[name] = self.value(self._definitions[name])
        return self._values[name]

    def resolved(self, spelling: str) -> str:
        """What a type's name stands for, through any aliases."""
        for _ in self.aliases:
            spelling = self.aliases.get(spelling, spelling)
        return spelling

    def type(self, spelling: str) -> Type:
        spelling = spelling.strip()
        if spelling not in self._types:
            try:
                self._types[spelling] = self._resolve(spelling)
            except (RecursionError, ValueError, ZeroDivisionError):
                raise Unknown(f"the type `{spelling}` is malformed") from None
        return self._types[spelling]

    def _resolve(self, spelling: str) -> Type:
        if spelling in self.aliases:
            return self.type(self.aliases[spelling])
        if spelling in self.structs:
            return layout.structure([self._member(member) for member in split_list(self.structs[spelling])])
        if short := _SHORTHAND.fullmatch(spelling):
            return self.type(f"{short[1]}<{_SUFFIXES[short[2]]}>")
        if plain := layout.scalar(spelling):
            return plain
        head, arguments = split_type(spelling)
        if arguments and head == "atomic":
            return self.type(arguments[0])
        if arguments and head == "array":
            return layout.array(self.type(arguments[0]), self.integer(arguments[1]) if arguments[1:] else 0)
        if arguments and re.fullmatch("vec[234]", head):
            return layout.vector(self.type(arguments[0]), int(head[3]))
        if arguments and re.fullmatch("mat[234]x[234]", head):
            return layout.array(layout.vector(self.type(arguments[0]), int(head[5])), int(head[3]))
        raise Unknown(f"the type `{spelling}` is not declared")

    def _member(self, member: str) -> tuple[str, Type, int, int]:
        attributes = {}
        while found := _ATTRIBUTE.match(member):
            end = closing(member, found.end()) if member.startswith("(", found.end()) else found.end() - 1
            attributes[found[1]], member = member[found.end() + 1 : end], member[end + 1 :]
        name, _, spelling = member.partition(":")
        type_ = self.type(spelling)
        align = self.integer(attributes["align"]) if "align" in attributes else type_.align
        return name.strip(), type_, align, self.integer(attributes["size"]) if "size" in attributes else type_.size

    @cached_property
    def entries(self) -> list[str]:
        return [name for name, function in self.functions.items() if "compute" in function.attributes]

    def slot(self, variable: Variable) -> tuple[int, int]:
        return self.integer(variable.attributes.get("group", "0")), self.integer(variable.attributes["binding"])

    def workgroup_size(self, entry: str) -> list[int]:
        sizes = split_list(self.functions[entry].attributes.get("workgroup_size", "1"))
        return [*map(self.integer, sizes), 1, 1][:3]

    def _declares(self, name: str) -> bool:
        return name in self.variables or name in self.functions

    def hidden(self, function: Function) -> list[tuple[str, int, int]]:
        """Each local that hides a module-scope variable or function, with the span in which it does."""
        names = re.findall(r"(\w+)\s*:", function.parameters)
        spans = [(name, function.start, function.end) for name in names if self._declares(name)]
        for found in _LOCAL.finditer(self.code, function.start, function.end):
            if self._declares(found[1]):
                start = self.code.find(";", found.end())
                spans += [(found[1], *found.span(1)), (found[1], start, self.scope_end(found.start(), function))]
        return spans

    def scope_end(self, at: int, function: Function) -> int:
        if self.code[function.start : at].rstrip().endswith("("):  # declared by a `for`
            return closing(self.code, self.code.index("{", at)) if "{" in self.code[at:] else function.end
        openers = (i for i in range(at, function.start - 1, -1) if self.code[i] == "{")
        return next((end for i in openers if (end := closing(self.code, i)) > at), function.end)

    def mentions(self, function: Function) -> list[re.Match[str]]:
        """Where a function's body names a module-scope variable or another function."""
        if function.name not in self._mentions:
            hidden = self.hidden(function)
            self._mentions[function.name] = [
                word
                for word in _WORD.finditer(self.code, function.start, function.end)
                if self._declares(word[0])
                and not any(word[0] == name and start <= word.start() < end for name, start, end in hidden)
            ]
        return self._mentions[function.name]

    def used_by(self, entry: str) -> list[Variable]:
        """The variables that an entry point reaches, in the order of their declarations."""
        reached, queue = {entry}, [entry]
        while queue:
            if function := self.functions.get(queue.pop()):
                new = {word[0] for word in self.mentions(function)} - reached
                reached |= new
                queue += new
        return [variable for name, variable in self.variables.items() if name in reached]

"""The storage arrays of a shader that can be guarded, and how it uses each."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from wgslock.wgsl.constants import Unknown
from wgslock.wgsl.module import Function, Module
from wgslock.wgsl.source import is_assigned

_POINTER = re.compile(r"\blet\s+(\w+)\s*=\s*&\s*$")
_UNTOUCHED = re.compile(r"\b(arrayLength\s*\(|_\s*=)\s*&\s*$")


class Guardable(NamedTuple):
    stride: int
    member: str  # the struct's last field, where that is the array
    fixed: int  # its declared length, if any, which the rewrite moves from the type to the index check
    brackets: list[int]  # where each index into it opens
    followed: bool  # whether those are all the ways to its elements
    write_only: bool  # and each is the target of a plain assignment


def guardable(module: Module) -> dict[str, Guardable]:
    """The storage variables that end in an array which can be lengthened."""
    found, uses = {}, defaultdict(list)
    for function in module.functions.values():
        for word in module.mentions(function):
            uses[word[0]].append((function, word))
    for variable in module.variables.values():
        try:
            type_ = module.type(variable.type) if variable.space == "storage" else None
        except Unknown:
            continue
        if type_ and (type_.tail or re.match(r"array\s*<", module.resolved(variable.type))):
            member = type_.fields[-1][0] if type_.fields else ""
            opened = [at for use in uses[variable.name] for at in _indexings(module, *use, member)]
            brackets, followed = [at for at in opened if at is not None], None not in opened
            write_only = followed and all(is_assigned(module.code, at) for at in brackets)
            if type_.tail or followed:  # any other use would need the declared length
                stride = (type_.tail or type_).stride
                found[variable.name] = Guardable(stride, member, type_.count, brackets, followed, write_only)
    return found


def _indexings(module: Module, function: Function, word: re.Match[str], member: str) -> Iterator[int | None]:
    """The bracket of each index that this mention leads to, through `let p = &...` too. None is another use."""
    code, path = module.code, rf"\s*\.\s*{member}" if member else ""
    if index := re.compile(rf"{path}\s*\[").match(code, word.end()):
        yield index.end() - 1
        return
    before = max(function.start, word.start() - 200), word.start()
    if _UNTOUCHED.search(code, *before):
        return
    pointer = _POINTER.search(code, *before)
    taken = re.compile(rf"({path})?\s*;").match(code, word.end())
    if not (pointer and taken):
        yield None
        return
    name, start, end = pointer[1], taken.end(), module.scope_end(pointer.start(), function)
    if re.compile(rf"\b(let|const|var(\s*<[^>]*>)?)\s+{name}\b").search(code, start, end):
        yield None  # the name may mean something else further in
        return
    rest = re.compile(("" if taken[1] else path) + r"\s*\[")
    for use in re.compile(rf"(?<![\w>])\(\s*\*\s*{name}\s*\)|(?<![.\w]){name}\b").finditer(code, start, end):
        yield index.end() - 1 if (index := rest.match(code, use.end())) else None

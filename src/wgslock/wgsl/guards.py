"""Makes out-of-bounds access visible, on drivers that would drop the write or read zero.

A guarded binding is GUARD elements longer than its tensor. The shader is rewritten so that any
index past the true end, however far, lands among those elements, and `arrayLength` leaves them out.
In-bounds code is unaffected, and no line moves.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from wgslock.wgsl.constants import Unknown
from wgslock.wgsl.module import Function, Module
from wgslock.wgsl.source import closing, split_list

GUARD = 16
_LENGTH = re.compile(r"\barrayLength\s*(?=\()")
_POINTER = re.compile(r"\blet\s+(\w+)\s*=\s*&\s*$")
_ROOT = re.compile(r"[\s(&]*(\w+)")


class Guardable(NamedTuple):
    stride: int
    member: str  # the struct's last field, where that is the array
    fixed: int  # its declared length, if any, which the rewrite moves from the type to the index check
    brackets: list[int]  # where each index into it opens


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
            if type_.tail or None not in opened:  # any other use would need the declared length
                brackets = [at for at in opened if at is not None]
                found[variable.name] = Guardable((type_.tail or type_).stride, member, type_.count, brackets)
    return found


def _indexings(module: Module, function: Function, word: re.Match[str], member: str) -> Iterator[int | None]:
    """The bracket of each index that this mention leads to, through `let p = &...` too. None is another use."""
    code, path = module.code, rf"\s*\.\s*{member}" if member else ""
    if index := re.compile(rf"{path}\s*\[").match(code, word.end()):
        yield index.end() - 1
        return
    pointer = _POINTER.search(code, max(function.start, word.start() - 200), word.start())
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


def instrument(module: Module, guards: dict[str, Guardable], everything: bool) -> str | None:
    """The guarded shader. None if it takes a length through a pointer that may be unguarded.

    `everything` says that every runtime-sized array is among `guards`.
    """
    code = module.code
    edits: list[tuple[int, int, str]] = []  # start, end, replacement
    roots = {word.start(): word[0] for function in module.functions.values() for word in module.mentions(function)}
    for buffer, guard in guards.items():
        for at in guard.brackets:
            end = closing(code, at)
            edits += [(at + 1, at + 1, f"wgslock_in_{buffer}(u32("), (end, end, "))")]
    for call in _LENGTH.finditer(code):
        root = _ROOT.match(code, call.end())
        name = roots.get(root.start(1)) if root else None
        if name is None and guards and not everything:
            return None
        if name in guards or (name is None and guards):
            end = closing(code, call.end()) + 1
            edits += [(call.start(), call.start(), "("), (end, end, f" - {GUARD}u)")]
    helpers = ""
    for name, guard in guards.items():
        variable = module.variables[name]
        if guard.fixed:
            element = " ".join(split_list(module.resolved(variable.type).partition("<")[2][:-1])[0].split())
            lines = "\n" * variable.type.count("\n")
            edits.append((variable.type_at, variable.type_at + len(variable.type), f"array<{element}>{lines}"))
        # The guard's first element is passed over: it shares bytes with a tensor that is no whole number of them.
        helpers += (
            f"\nfn wgslock_in_{name}(wgslock_i: u32) -> u32 {{"
            f" let wgslock_end = arrayLength(&{name}{guard.member and '.'}{guard.member}) - {GUARD}u;"
            f" let wgslock_n = {f'{guard.fixed}u' if guard.fixed else 'wgslock_end'};"
            f" let wgslock_past = select(wgslock_i - wgslock_n, {GUARD - 2}u, wgslock_i - wgslock_n > {GUARD - 2}u);"
            " return select(wgslock_end + 1u + wgslock_past, wgslock_i, wgslock_i < wgslock_n); }"
        )
    parts, at = [], 0
    # At one position, a length's closing text precedes an index's, and an index's opening a length's.
    order = {" ": 0, ")": 1, "w": 2, "(": 3, "a": 4}
    for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], order[edit[2][0]])):
        parts += [module.text[at:start], replacement]
        at = end
    return "".join(parts) + module.text[at:] + helpers

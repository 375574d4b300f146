"""Makes out-of-bounds access visible, on drivers that would drop the write or read zero.

A guarded binding is GUARD elements longer than its tensor. The shader is rewritten so that any
index past the true end, however far, lands among those elements, and `arrayLength` leaves them out.
In-bounds code is unaffected, and no line moves.
"""

import re
from typing import NamedTuple

from wgslock.wgsl.constants import Unknown
from wgslock.wgsl.module import Module, Variable
from wgslock.wgsl.source import closing, split_list

GUARD = 16
_LENGTH = re.compile(r"\barrayLength\s*(?=\()")
_ROOT = re.compile(r"[\s(&]*(\w+)")


class Guardable(NamedTuple):
    stride: int
    member: str  # the struct's last field, where that is the array
    fixed: int  # its declared length, if any, which the rewrite moves from the type to the index check


def guardable(module: Module) -> dict[str, Guardable]:
    """The storage variables that end in an array which can be lengthened."""
    found = {}
    for variable in module.variables.values():
        try:
            type_ = module.type(variable.type) if variable.space == "storage" else None
        except Unknown:
            continue
        if type_ and type_.tail:
            found[variable.name] = Guardable(type_.tail.stride, type_.fields[-1][0] if type_.fields else "", 0)
        elif type_ and re.match(r"array\s*<", variable.type) and _only_indexed(module, variable):
            found[variable.name] = Guardable(type_.stride, "", type_.count)
    return found


def _only_indexed(module: Module, variable: Variable) -> bool:
    uses = (word for function in module.functions.values() for word in module.mentions(function))
    return all(module.code[word.end() : word.end() + 1] == "[" for word in uses if word[0] == variable.name)


def instrument(module: Module, guards: dict[str, Guardable], everything: bool) -> str | None:
    """The guarded shader. None if it takes a length through a pointer that may be unguarded.

    `everything` says that every runtime-sized array is among `guards`.
    """
    code = module.code
    edits: list[tuple[int, int, str]] = []  # start, end, replacement
    roots = {}
    for function in module.functions.values():
        for word in module.mentions(function):
            roots[word.start()] = word[0]
            if guard := guards.get(word[0]):
                member = rf"\s*\.\s*{guard.member}" if guard.member else ""
                if index := re.compile(rf"{member}\s*\[").match(code, word.end()):
                    end = closing(code, index.end() - 1)
                    edits += [(index.end(), index.end(), f"wgslock_{word[0]}(u32("), (end, end, "))")]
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
            element = split_list(variable.type.partition("<")[2][:-1])[0]
            lines = "\n" * (variable.type.count("\n") - element.count("\n"))
            edits.append((variable.type_at, variable.type_at + len(variable.type), f"array<{element}>{lines}"))
        length = f"{guard.fixed}u" if guard.fixed else "wgslock_n"
        helpers += (
            f"\nfn wgslock_{name}(wgslock_i: u32) -> u32 {{"
            f" let wgslock_n = arrayLength(&{name}{guard.member and '.'}{guard.member}) - {GUARD}u;"
            f" return select(wgslock_n + {GUARD - 8}u + (wgslock_i & 7u), wgslock_i, wgslock_i < {length}); }}"
        )
    parts, at = [], 0
    # At one position, a length's closing text precedes an index's, and an index's opening a length's.
    order = {" ": 0, ")": 1, "w": 2, "(": 3, "a": 4}
    for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], order[edit[2][0]])):
        parts += [module.text[at:start], replacement]
        at = end
    return "".join(parts) + module.text[at:] + helpers

"""Makes out-of-bounds access visible, on drivers that would drop the write or read zero.

A guarded binding is GUARD elements longer than its tensor. The shader is rewritten so that any
index past the true end, however far, lands among those elements, and `arrayLength` leaves them out.
In-bounds code is unaffected, and no line moves. One more binding, the witness, can record whether
any index strayed so.
"""

import re

from wgslock.wgsl.arrays import Guardable
from wgslock.wgsl.module import Module
from wgslock.wgsl.source import closing, split_type

GUARD = 16
WITNESS = "wgslock_witness"
_LENGTH = re.compile(r"\barrayLength\s*(?=\()")
_ROOT = re.compile(r"[\s(&]*(\w+)")
_RETURN = re.compile(r"\breturn\b")


def instrument(
    module: Module, guards: dict[str, Guardable], everything: bool, entry: str, witness: int | None
) -> str | None:
    """The guarded shader. None if it takes a length through a pointer that may be unguarded.

    `everything` says that every runtime-sized array is among `guards`. `witness` is a free binding
    number in group 0, if the entry point is to use one.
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
    helpers = "\nvar<private> wgslock_strayed: bool;"
    if witness is not None:
        body = module.functions[entry]
        exits = [*(found.start() for found in _RETURN.finditer(code, body.start, body.end)), body.end]
        edits += [(at, at, f" if (wgslock_strayed) {{ {WITNESS} = 1u; }} ") for at in exits]
        helpers += f"\n@group(0) @binding({witness}) var<storage, read_write> {WITNESS}: u32;"
    for name, guard in guards.items():
        variable = module.variables[name]
        if guard.fixed:
            _, arguments = split_type(module.resolved(variable.type))
            element = " ".join(arguments[0].split())
            lines = "\n" * variable.type.count("\n")
            edits.append((variable.type_at, variable.type_at + len(variable.type), f"array<{element}>{lines}"))
        # The guard's first element is passed over: it shares bytes with a tensor that is no whole number of them.
        helpers += (
            f"\nfn wgslock_in_{name}(wgslock_i: u32) -> u32 {{"
            f" let wgslock_end = arrayLength(&{name}{guard.member and '.'}{guard.member}) - {GUARD}u;"
            f" let wgslock_n = {f'{guard.fixed}u' if guard.fixed else 'wgslock_end'};"
            f" let wgslock_past = select(wgslock_i - wgslock_n, {GUARD - 2}u, wgslock_i - wgslock_n > {GUARD - 2}u);"
            " wgslock_strayed |= wgslock_i >= wgslock_n;"
            " return select(wgslock_end + 1u + wgslock_past, wgslock_i, wgslock_i < wgslock_n); }"
        )
    parts, at = [], 0
    # At one position, a length's closing text precedes an index's, and an index's opening a length's.
    order = {" ": 0, ")": 1, "w": 2, "(": 3, "a": 4}
    for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], order[edit[2][0]])):
        parts += [module.text[at:start], replacement]
        at = end
    return "".join(parts) + module.text[at:] + helpers

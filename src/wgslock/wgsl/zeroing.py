"""WGSL promises that workgroup memory starts as zeros. wgpu's C interface leaves it as it was.

So that a shader which relies on the promise is not blamed, its entry point is made to clear that
memory first, as a browser's compiler does. No line moves.
"""

import re

from wgslock.wgsl.module import Module
from wgslock.wgsl.source import closing, split_list, split_type

_INDEX = re.compile(r"@\s*builtin\s*\(\s*local_invocation_index\s*,?\s*\)\s*(\w+)")
_ATTRIBUTES = re.compile(r"@\s*\w+\s*(\([^()]*(\([^()]*\)[^()]*)*\))?")


def _cleared(module: Module, place: str, spelling: str, lane: str = "0u", lanes: str = "1u") -> str:
    """Statements that zero `place`. Threads share its outermost array, where `lane` is given."""
    spelling = module.resolved(spelling)
    head, arguments = split_type(spelling)
    if head == "array":
        element, count = arguments
        at = f"wgslock_{place.count('[')}"
        body = _cleared(module, f"{place}[{at}]", element)
        return f"for (var {at} = {lane}; {at} < u32({count}); {at} += {lanes}) {{ {body} }}"
    if spelling in module.structs:
        members = (_ATTRIBUTES.sub("", member).partition(":") for member in split_list(module.structs[spelling]))
        return " ".join(_cleared(module, f"{place}.{n.strip()}", inner.strip(), lane, lanes) for n, _, inner in members)
    statement = f"atomicStore(&{place}, 0);" if head == "atomic" else f"{place} = {spelling}();"
    return statement if lane == "0u" else f"if ({lane} == 0u) {{ {statement} }}"


def _lane(module: Module, parameters: str) -> str | None:
    """An expression for the thread's index, if a parameter has it."""
    if found := _INDEX.search(parameters):
        return found[1]
    for name, type_ in re.findall(r"(\w+)\s*:\s*(\w+)", parameters):
        if found := _INDEX.search(module.structs.get(module.resolved(type_), "")):
            return f"{name}.{found[1]}"
    return None


def with_zeroing(text: str, entry: str) -> str:
    module = Module(text)
    shared = [variable for variable in module.used_by(entry) if variable.space == "workgroup"]
    if not shared or "workgroup_size" not in (function := module.functions[entry]).attributes:
        return text
    lanes = " * ".join(f"u32({size})" for size in split_list(function.attributes["workgroup_size"]))
    try:
        body = " ".join(_cleared(module, v.name, v.type, "wgslock_lane", f"({lanes})") for v in shared)
    except (ValueError, RecursionError):  # a malformed type, which the compiler will name
        return text
    opening = function.start - len(function.parameters)
    lane = _lane(module, module.code[opening : closing(module.code, opening - 1)])
    added = "" if lane else "@builtin(local_invocation_index) wgslock_lane: u32, "
    call = f" wgslock_zero({lane or 'wgslock_lane'}); workgroupBarrier();"
    parts = text[:opening], added, text[opening : function.start + 1], call, text[function.start + 1 :]
    return "".join(parts) + f"\nfn wgslock_zero(wgslock_lane: u32) {{ {body} }}"

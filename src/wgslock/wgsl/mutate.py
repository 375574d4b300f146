"""Small, plausible bugs that can be put into a shader's functions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wgslock.wgsl.module import Module

_BOUNDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_SWAPS = {"+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "<<": ">>", ">>": "<<", "&": "|", "|": "&", "^": "|"}
_SWAPS |= {"+=": "-=", "-=": "+=", "&&": "||", "||": "&&", "==": "!=", "!=": "==", "min": "max", "max": "min"}
# The last token before an operator tells a binary one from a sign, an address or a pointer.
_TOKEN = re.compile(
    r"0[xX][0-9a-fA-F.]+(?:[pP][+-]?\d+)?\w?|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w?|\w+|\+\+|--|<<=|>>=|<<|>>|&&|\|\||[-+*/%&|^<>=!]=|\S"
)
_GENERIC = re.compile(r"\b(?:vec[234]|mat\dx\d|array|atomic|ptr|bitcast|var)\s*<[^<>()]*>")
_BARRIER = re.compile(r"\b(?:workgroup|storage|texture)Barrier\s*\(\s*\)")
_CONDITION = re.compile(r"\bif\b\s*([^{;]+?)\s*\{(\s*(?:return|continue|break)\b)?")


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str
    words: str  # what it does


def edits(module: Module) -> list[Edit]:
    """Every edit, in the order of the text."""
    code = module.code
    while (masked := _GENERIC.sub(lambda found: "T" * len(found[0]), code)) != code:
        code = masked  # the brackets of a type are no comparison
    return sorted(edit for f in module.functions.values() for edit in _edits(code, f.start, f.end))


def _edits(code: str, start: int, end: int) -> Iterator[Edit]:
    before = ""
    for token in _TOKEN.finditer(code, start, end):
        text, binary = token[0], before != "return" and (before[-1:].isalnum() or before[-1:] in tuple(")]._"))
        if text in _BOUNDS and binary:
            yield Edit(*token.span(), _BOUNDS[text], f"bound off by one, `{text}` to `{_BOUNDS[text]}`")
        elif text in _SWAPS and (code.startswith("(", token.end()) if text.isalpha() else binary):
            yield Edit(*token.span(), _SWAPS[text], f"operator swapped, `{text}` to `{_SWAPS[text]}`")
        before = text
    for barrier in _BARRIER.finditer(code, start, end):
        yield Edit(*barrier.span(), "", "barrier dropped")
    for guard in _CONDITION.finditer(code, start, end):
        yield Edit(*guard.span(1), "(false)" if guard[2] else "(true)", "guard dropped")


def apply(text: str, chosen: list[Edit]) -> str:
    for edit in sorted(chosen, reverse=True):
        text = text[: edit.start] + edit.replacement + text[edit.end :]
    return text

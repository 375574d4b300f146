"""WGSL as text: comments, brackets and lists."""

import re

_COMMENT = re.compile(r"//[^\n]*|/\*")
_BLOCK_EDGE = re.compile(r"/\*|\*/")
_PAIRS = {opener: re.compile(f"[{re.escape(opener + closer)}]") for opener, closer in ("()", "[]", "{}")}
_PUNCTUATION = re.compile(r"<<|[(),<>\[\]]")
_ACCESSOR = re.compile(r"\s*(?:\.\s*\w+|(\[))")
_ASSIGNMENT = re.compile(r"\s*=(?!=)")
_NEEDS_F16 = re.compile(r"\bf16\b|(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?h\b")
_ENABLE = re.compile(r"\benable\s+([\w\s,]+);")


def without_comments(text: str) -> str:
    """Comments become blanks, so that every position and line stays where it was."""
    parts, at = [], 0
    while found := _COMMENT.search(text, at):
        end, depth = found.end(), int(found[0] == "/*")
        while depth:  # block comments nest
            edge = _BLOCK_EDGE.search(text, end)
            end, depth = (edge.end(), depth + (1 if edge[0] == "/*" else -1)) if edge else (len(text), 0)
        lines = text[found.start() : end].split("\n")
        parts += [text[at : found.start()], "\n".join(" " * len(line) for line in lines)]
        at = end
    return "".join(parts) + text[at:]


def closing(code: str, at: int) -> int:
    """The position of the bracket that closes the one at `at`, or the end of the text."""
    depth = 0
    for found in _PAIRS[code[at]].finditer(code, at):
        depth += 1 if found[0] == code[at] else -1
        if not depth:
            return found.start()
    return len(code)


def is_assigned(code: str, at: int) -> bool:
    """Whether any members and indices from `at` on are followed by a plain `=`."""
    while found := _ACCESSOR.match(code, at):
        at = closing(code, found.end() - 1) + 1 if found[1] else found.end()
    return bool(_ASSIGNMENT.match(code, at))


def split_list(code: str) -> list[str]:
    """Split at the commas that lie in no bracket and no template list."""
    parts, start, round_, angle = [], 0, 0, 0
    for found in _PUNCTUATION.finditer(code):
        mark = found[0]
        round_ += (mark in "([") - (mark in ")]")
        if not round_:
            angle = max(0, angle + (mark == "<") - (mark == ">"))
            if mark == "," and not angle:
                parts.append(code[start : found.start()].strip())
                start = found.end()
    return [part for part in (*parts, code[start:].strip()) if part]


def split_type(spelling: str) -> tuple[str, list[str]]:
    """A type's name, and the arguments in its angle brackets."""
    name, _, rest = spelling.strip().partition("<")
    return name.strip(), split_list(rest.removesuffix(">"))


def enabled(code: str) -> set[str]:
    """The extensions that comment-free code enables."""
    return {name for names in _ENABLE.findall(code) for name in split_list(names)}


def with_f16_enabled(text: str) -> str:
    """The Hub puts `enable f16;` first where a rendered template needs it and lacks it."""
    if "f16" not in text and not re.search(r"h(?<=[\d.]h)", text):
        return text
    code = without_comments(text)
    return f"enable f16;\n{text}" if _NEEDS_F16.search(code) and "f16" not in enabled(code) else text


def without_enable(text: str, extension: str) -> str:
    """Blank one extension out of the `enable` directives."""
    for found in _ENABLE.finditer(without_comments(text)):
        names = split_list(found[1])
        if extension in names:
            rest = ",".join(name for name in names if name != extension)
            directive = (f"enable {rest};" if rest else "") + "\n" * found[0].count("\n")
            text = text[: found.start()] + directive.ljust(len(found[0])) + text[found.end() :]
    return text

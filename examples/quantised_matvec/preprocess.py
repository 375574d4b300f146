"""The library's own preprocessor: #include, #define, and #if NAME == VALUE with #else."""

import re
from pathlib import Path


def preprocess(path: Path, defines: dict[str, str], opened: list[Path]) -> str:
    opened.append(path)
    lines, active = [], [True]
    for line in path.read_text(encoding="utf-8").splitlines():
        match line.split():
            case ["#if", name, "==", value]:
                active.append(defines.get(name) == value)
            case ["#else"]:
                active[-1] = not active[-1]
            case ["#endif"]:
                active.pop()
            case _ if not all(active):
                pass
            case ["#define", name, value]:
                defines[name] = value
            case ["#include", name]:
                lines.append(preprocess(path.parent / name.strip('"'), defines, opened))
            case _:
                lines.append(re.sub(r"\w+", lambda word: defines.get(word[0], word[0]), line))
    return "\n".join(lines)

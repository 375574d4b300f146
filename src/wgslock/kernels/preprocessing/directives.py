"""C-like directives: `#include`, `#import`, `#define`, `#undef`, `#if` and its kin, and `#error`."""

import glob
import posixpath
import re
from dataclasses import dataclass

from wgslock.base import bounds
from wgslock.base.errors import BadInput, near_miss, short_list
from wgslock.base.ledger import Ledger
from wgslock.kernels.preprocessing.arithmetic import Unsupported, Value, as_text, evaluate
from wgslock.kernels.preprocessing.lines import Line, check_size, joined, numbered
from wgslock.kernels.preprocessing.placeholders import PLACEHOLDER, Defines, fill
from wgslock.templating.origins import Origin
from wgslock.wgsl.lexer import without_comments

_MARK = re.compile(r"^\s*#|[$#]\{", re.MULTILINE)
_DIRECTIVE = re.compile(r"\s*#(?!\{)\s*(else\s+if\w*|\w*)\s*(.*?)\s*", re.DOTALL)
_WORD = re.compile(r"\w+")
_DEFINED = re.compile(r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_MACRO = re.compile(r"([^\W\d]\w*)(?:\s+(.*))?", re.DOTALL)
_FILE = re.compile(r"""(?:"([^"]+)"|'([^']+)'|<([^>]+)>|([\w./-]+));?""")
_OPENING = ("if", "ifdef", "ifndef")
_OTHERS = ("include", "import", "define", "undef", "error", "pragma", "elif", "else", "endif")
_OWN_TOOL = "Run the library's own preprocessor through `render`."


def needs_preprocessing(text: str) -> bool:
    """Valid WGSL never does, since it has neither `#` nor `$` outside a comment."""
    return bool(_MARK.search(text) and _MARK.search(without_comments(text)))


@dataclass
class _Conditional:
    origin: Origin
    active: bool
    decided: bool  # whether a branch has been taken, or none can be
    has_else: bool = False


def _is_active(conditionals: list[_Conditional]) -> bool:
    return not conditionals or conditionals[-1].active


class Preprocessor:
    """One use of a shader. The pass's `defines` win over the source's own, so those serve as defaults."""

    def __init__(self, ledger: Ledger, defines: Defines) -> None:
        self._ledger, self._defines = ledger, defines
        self._macros = {name: as_text(value) for name, value in defines.items()}
        self._once: set[str] = set()  # files that are pasted in no more
        self._size = 0
        self.lines: list[Line] = []

    def add_file(self, path: str, parents: tuple[str, ...] = ()) -> None:
        self.add(numbered(self._ledger.text(path), path), (*parents, path))

    def add(self, lines: list[Line], files: tuple[str, ...]) -> None:
        """`files` leads from the pass's shader to the one that holds these lines."""
        conditionals: list[_Conditional] = []
        remaining = zip(lines, without_comments(joined(lines)).split("\n"), strict=True)
        for line, code in remaining:
            self._spend(len(line.text) + 1, line.origin)
            if not _DIRECTIVE.fullmatch(code):
                if _is_active(conditionals):
                    self._add_code(line, code)
                continue
            while code.rstrip().endswith("\\"):
                code = f"{code.rstrip()[:-1]} {next(remaining, (line, ''))[1]}"
            directive = _DIRECTIVE.fullmatch(code)
            assert directive
            name, argument = re.sub(r"^else\s+", "el", directive[1]), directive[2]
            if not self._branch(name, argument, line.origin, conditionals) and _is_active(conditionals):
                self._obey(name, argument, line.origin, files)
        if conditionals:
            raise BadInput("this has no `#endif`. Add one.", *conditionals[-1].origin)

    def _spend(self, size: int, origin: Origin) -> None:
        self._size += size
        check_size(self._size // 2, origin)  # a line counts as it is read, and again as it is written

    def _add_code(self, line: Line, code: str) -> None:
        """`code` is the line with its comments blanked. Comments are kept, and are not changed."""
        parts, position = [], 0
        for found in re.finditer(f"{PLACEHOLDER.pattern}|{_WORD.pattern}", code):
            if found[1] is not None:
                text = fill(found[1], self._defines, line.origin, self._macro_value)
            elif found[0] in self._macros:
                text = self._expanded(found[0], line.origin, ())
            else:
                continue
            parts += [line.text[position : found.start()], text]
            position = found.end()
        text = "".join(parts) + line.text[position:]
        self._spend(len(text), line.origin)
        self.lines += [Line(each, line.origin) for each in text.split("\n")]

    def _expanded(self, name: str, origin: Origin, parents: tuple[str, ...]) -> str:
        """As in C, a macro is not expanded inside itself."""
        if name not in self._macros or name in parents:
            return name
        if len(parents) > bounds.NESTING:
            raise BadInput(f"the nesting limit of {bounds.NESTING} macros is exceeded. Flatten them.", *origin)
        self._spend(len(self._macros[name]) + 8, origin)
        return _WORD.sub(lambda word: self._expanded(word[0], origin, (*parents, name)), self._macros[name])

    def _macro_value(self, name: str) -> Value | None:
        return self._macros.get(name)

    def _branch(self, name: str, argument: str, origin: Origin, conditionals: list[_Conditional]) -> bool:
        """False if this is no conditional directive."""
        if name in _OPENING:
            possible = _is_active(conditionals)
            active = possible and self._holds(name, argument, origin)
            conditionals.append(_Conditional(origin, active, active or not possible))
            return True
        if name not in ("else", "endif") and not (name.startswith("el") and name[2:] in _OPENING):
            return False
        if not conditionals or (conditionals[-1].has_else and name != "endif"):
            cause = "follows an `#else`" if conditionals else "has no `#if`"
            raise BadInput(f"this `#{name}` {cause}. Move or remove it.", *origin)
        last = conditionals[-1]
        if name == "endif":
            conditionals.pop()
        else:
            last.active = not last.decided and (name == "else" or self._holds(name[2:], argument, origin))
            last.decided, last.has_else = last.decided or last.active, name == "else"
        return True

    def _holds(self, name: str, argument: str, origin: Origin) -> bool:
        if name != "if":
            return self._is_defined(self._macro(argument, origin)[0]) == (name == "ifdef")
        condition = _DEFINED.sub(lambda found: str(int(self._is_defined(found[1] or found[2]))), argument)
        condition = _WORD.sub(lambda word: self._expanded(word[0], origin, ()) or "1", condition)
        try:
            return bool(evaluate(condition, lambda _: 0, as_in_c=True))  # in C, an undefined name is 0
        except Unsupported as error:
            raise BadInput(f"`{argument}` cannot be evaluated, since {error}. Correct it.", *origin) from None

    def _is_defined(self, name: str) -> bool:
        return name in self._macros and self._defines.get(name) is not False

    def _macro(self, argument: str, origin: Origin) -> tuple[str, str]:
        if not (found := _MACRO.fullmatch(argument)):
            if re.match(r"\w+\(", argument):
                raise BadInput(f"a macro with parameters is not supported. {_OWN_TOOL}", *origin)
            raise BadInput("a macro's name should follow. Give one.", *origin)
        return found[1], found[2] or ""

    def _obey(self, name: str, argument: str, origin: Origin, files: tuple[str, ...]) -> None:
        if name in ("define", "undef"):
            macro, value = self._macro(argument, origin)
            if macro not in self._defines:
                self._macros.pop(macro, None)
                if name == "define":
                    self._macros[macro] = value
        elif name in ("include", "import"):
            path = self._find(argument, origin, files)
            if path in self._once or (name == "import" and path in files):
                return
            if len(files) > bounds.NESTING:
                raise BadInput(f"{path} includes itself, or the nesting limit is exceeded. Remove this line.", *origin)
            if name == "import":
                self._once.add(path)
            self.add_file(path, files)
        elif (name, argument) == ("pragma", "once"):
            self._once.add(files[-1])
        elif name == "error":
            raise BadInput(f"the shader stops with `#error {argument}`. Change the pass's `defines`.", *origin)
        else:
            hint = near_miss(name, _OPENING + _OTHERS)
            raise BadInput(f"`#{name}` is not supported. {hint if hint.startswith('Did') else _OWN_TOOL}", *origin)

    def _find(self, argument: str, origin: Origin, files: tuple[str, ...]) -> str:
        """Beside this file or the shader, in the templates folder, from the root, then under the shader's folder."""
        if not (found := _FILE.fullmatch(argument)):
            raise BadInput(f"`{argument}` is not a file's name. {_OWN_TOOL}", *origin)
        name, project, top = found[found.lastindex or 0], self._ledger.project, posixpath.dirname(files[0])
        names = [name] if posixpath.splitext(name)[1] else [f"{name}.wgsl", name]
        others = () if name.startswith(".") else (top, project.templates, "")
        for folder in (posixpath.dirname(files[-1]), *others):
            for path in (posixpath.normpath(posixpath.join(folder, each)) for each in names):
                if project.holds(path) and self._ledger.find(path) is not None:
                    return path
        pattern = posixpath.join(glob.escape(top), "**", glob.escape(names[0]))
        below = [] if name.startswith((".", "/")) else self._ledger.glob(pattern)
        if len(below) == 1:
            return below[0]
        cause = f"could be {short_list(below)}" if below else "is not in the project"
        raise BadInput(f"`{names[0]}` {cause}. Give its path from this file.", *origin)

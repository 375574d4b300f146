"""`wgslock <command> [kernel ...]`."""

import argparse
import os
import signal
import sys
from pathlib import Path

from wgslock.base.errors import BadInput, Problem, near_miss
from wgslock.base.garbage import collect_seldom
from wgslock.base.installation import installed
from wgslock.base.project import ProjectConfig
from wgslock.commands.registry import COMMANDS, DEFAULT, FLAGS, options_of, perform
from wgslock.report.publish import withdraw_last
from wgslock.report.terminal import emit


def _parser(command: str, named: bool) -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:15}{entry.help}" for name, entry in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog=f"wgslock {command if named else '[command]'}",
        description=COMMANDS[command].help if named else f"A lockfile and a test gate for WebGPU kernels.\n\n{listing}",
        epilog="Exit codes: 0 pass, 1 failed gate, 2 bad input or usage, 3 this machine can't do it.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    if COMMANDS[command].targets:
        parser.add_argument("targets", nargs="*", metavar=COMMANDS[command].targets)
    parser.add_argument("-C", dest="folder", metavar="FOLDER", default=".", help="work as if started there")
    parser.add_argument("--version", action="store_true", help="print wgslock's version")
    for name in COMMANDS[command].flags:
        flag = FLAGS[name]
        if flag.type is bool:
            parser.add_argument(f"--{name}", dest=name, action="store_true", help=flag.help)
        elif flag.type is list:
            spellings = ["-D", "--define"] if name == "define" else [f"--{name}"]
            parser.add_argument(*spellings, dest=name, action="append", metavar=flag.value, help=flag.help)
        else:
            parser.add_argument(f"--{name}", dest=name, type=flag.type, metavar=flag.value, help=flag.help)
    return parser


def _run(arguments: list[str]) -> int:
    at = 2 if arguments[:1] == ["-C"] else 0
    named = len(arguments) > at and not arguments[at].startswith("-")
    command = arguments.pop(at) if named else DEFAULT
    command, _, subtask = command.partition(":")
    if command not in COMMANDS:
        hint = near_miss(command, COMMANDS)
        order = "The command comes first, as in `wgslock gate KERNEL` or `wgslock init SHADER`; `--help` lists all."
        raise BadInput(f"there is no command `{command}`. {hint if hint.startswith('Did') else order}")
    program: list[str] = []  # what `capture` runs, whose flags are not ours
    if command in ("capture", "init") and "--" in arguments:
        arguments, program = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
    parsed, unknown = _parser(command, named).parse_known_intermixed_args(arguments)
    if unknown:
        word = unknown[0]
        name = word.lstrip("-").partition("=")[0]
        takers = [other for other, entry in COMMANDS.items() if name in entry.flags]
        hint = (
            f"It is for {', '.join(takers)}."
            if takers
            else near_miss(word, (f"--{f}" for f in (*COMMANDS[command].flags, "help")))
        )
        raise BadInput(f"{command} does not take `{word}`. {hint}")
    values = vars(parsed)
    if values.pop("version"):
        emit(f"wgslock {installed().get('wgslock', 'unknown')}")
        return 0
    if not os.path.isdir(folder := values.pop("folder")):
        raise BadInput(f"there is no folder {folder}. Give `-C` one that exists.")
    os.chdir(folder)
    options = options_of(command, [*filter(None, [subtask]), *values.pop("targets", [])], values)
    options = options._replace(program=program)
    # A new example, and a capture's reports, belong here, even below another project.
    is_here = command == "capture" or (command == "init" and not options.targets)
    project = ProjectConfig(Path.cwd()) if is_here else ProjectConfig.find(Path.cwd())
    return perform(project, command, options)


def _withdraw_reports(start: Path, arguments: list[str]) -> None:
    """A command that could not begin leaves no earlier pass behind."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-C", dest="folder", nargs="?")
    parsed, rest = parser.parse_known_args(arguments)
    folder = start / (parsed.folder or ".")
    if os.path.isdir(folder) and not (rest and rest[0] in ("init", "schema")):
        withdraw_last(folder, rest)


def main() -> int:
    collect_seldom()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    start = Path.cwd()
    try:
        return _run(sys.argv[1:])
    except SystemExit as stop:  # from argparse
        if stop.code:
            _withdraw_reports(start, sys.argv[1:])
        raise
    except Problem as problem:
        _withdraw_reports(start, sys.argv[1:])
        emit(f"wgslock: {problem}", error=True)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `wgslock list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141

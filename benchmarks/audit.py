"""Times `audit` on this repository's kernels beside release 0.1.0, and prints the table of docs/portable-kernels.md.

    python benchmarks/audit.py [--without-release] [KERNEL...]

Each version audits its own copy of the kernels, with one worker, just after its `verify-golden` has passed. So the
runs are cached, and no mutant is. A figure is the CPU time of all processes. The release takes about 25 minutes for all
six. It is found as in targets.py.
"""

import argparse
import compileall
import json
import resource
import shutil
from pathlib import Path

from pipeline import HERE, WGSLOCK, WORK, head, once, row
from targets import release, released

from wgslock.base.installation import PACKAGE

KERNELS = sorted(file.stem for file in (HERE.parent / "variants").glob("[!_]*.yaml"))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def audited(source: Path, program: list[str], kernel: str) -> tuple[float, str]:
    """The seconds that it takes, and what it kills."""
    root, words = WORK / "project", [kernel, "--jobs", "1", "--adapter", "software"]
    for name in ("variants", "templates", "references", "golden"):
        shutil.copytree(source / name, root / name)
    once(root, [*program, "verify-golden", *words])
    started = cpu_seconds()
    once(root, [*program, "audit", *words])
    seconds = cpu_seconds() - started
    section = json.loads((root / "build/_reports/report.json").read_text())["audit"][kernel]
    for folder in (root, WORK / "driver"):
        shutil.rmtree(folder)
    return seconds, f"{section['killed']} of {section['mutants']} ({section['killed'] / section['mutants']:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--without-release", action="store_true")
    parser.add_argument("kernels", nargs="*")
    options = parser.parse_args()
    compileall.compile_dir(PACKAGE, quiet=1)
    head("`audit`, in CPU seconds", "kernel", "0.1.0", "now", "speed-up", "0.1.0 kills", "now kills")
    for kernel in options.kernels or KERNELS:
        now, kills = audited(HERE.parent, WGSLOCK, kernel)
        if options.without_release:
            row(f"`{kernel}`", "", now, "", "", kills)
        else:
            before, killed = audited(release(), released(WGSLOCK), kernel)
            row(f"`{kernel}`", before, now, f"{before / now:.1f}x", killed, kills)


if __name__ == "__main__":
    WORK.mkdir()
    try:
        main()
    finally:
        shutil.rmtree(WORK)

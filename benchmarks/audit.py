"""Times `audit` on this repository's kernels beside release 0.1.0, and prints the table of docs/portable-kernels.md.

    python benchmarks/audit.py [--without-release] [KERNEL...]

Each version audits its own copy of the kernels, with default settings, just after its `verify-golden` has passed. So
the runs are cached, and no mutant is. CPU time is that of all processes. On two cores the release takes about half an
hour for all six. It is found as in targets.py.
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


def audited(source: Path, program: list[str], kernel: str) -> tuple[float, float, str]:
    """The seconds that it takes, by the clock and of CPU time, and what it kills."""
    root, words = WORK / "project", [kernel, "--adapter", "software"]
    for name in ("variants", "templates", "references", "golden"):
        shutil.copytree(source / name, root / name)
    once(root, [*program, "verify-golden", *words])
    started = cpu_seconds()
    seconds = once(root, [*program, "audit", *words]).seconds
    cpu = cpu_seconds() - started
    section = json.loads((root / "build/_reports/report.json").read_text())["audit"][kernel]
    for folder in (root, WORK / "driver"):
        shutil.rmtree(folder)
    killed, mutants = section["killed"], section["mutants"]
    return seconds, cpu, f"{killed} of {mutants} ({killed / mutants:.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--without-release", action="store_true")
    parser.add_argument("kernels", nargs="*")
    options = parser.parse_args()
    compileall.compile_dir(PACKAGE, quiet=1)
    head("`audit`, in seconds", "kernel", "0.1.0", "now", "speed-up", "in CPU time", "0.1.0 kills", "now kills")
    for kernel in options.kernels or KERNELS:
        seconds, cpu, kills = audited(HERE.parent, WGSLOCK, kernel)
        if options.without_release:
            row(f"`{kernel}`", "", seconds, "", "", "", kills)
        else:
            old_seconds, old_cpu, old_kills = audited(release(), released(WGSLOCK), kernel)
            ratios = f"{old_seconds / seconds:.1f}x", f"{old_cpu / cpu:.1f}x"
            row(f"`{kernel}`", old_seconds, seconds, *ratios, old_kills, kills)


if __name__ == "__main__":
    WORK.mkdir()
    try:
        main()
    finally:
        shutil.rmtree(WORK)

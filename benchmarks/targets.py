"""Times the pipeline beside release 0.1.0, and prints the table of docs/performance.md.

    python benchmarks/targets.py [row ...]

Rows: gate, simulator, watch, build, baseline, slices and growth; the default is all. The release is taken from git,
or from the folder that WGSLOCK_RELEASE names. Both run on this Python, with these libraries, and take turns.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

from capture import write_small
from pipeline import (
    BASELINE,
    DOIT,
    HERE,
    LARGE,
    SMALL,
    WGSLOCK,
    WORK,
    accepted,
    head,
    once,
    project,
    remove,
    row,
    timed,
)

from wgslock.base.installation import PACKAGE

RELEASE_COMMIT = "6e83115"
SCALE = {
    "variants/k.yaml": """
reference: k.py:k
inputs: {x: {dtype: int32}}
outputs: {y: {dtype: int32, shape: shapes.x}}
variants: [{passes: [{shader: k.wgsl, dispatch: {threads: numel(shapes.x), workgroupSize: 64}}]}]
cases: [CASES]
""",
    "k.wgsl": """
@group(0) @binding(0) var<storage> x: array<i32>;
@group(0) @binding(1) var<storage, read_write> y: array<i32>;
var<workgroup> tile: array<i32, 64>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_index) t: u32) {
  let i = g.x + g.y * 65535u * 64u;
  if (i < arrayLength(&x)) { tile[63u - t] = x[i]; }
  workgroupBarrier();
  if (i < arrayLength(&y)) { y[i] = tile[63u - t] * 3 + 1; }
}
""",
    "k.py": 'def k(inputs, attrs):\n    return {"y": inputs["x"] * 3 + 1}\n',
}


@cache
def release() -> Path:
    folder = WORK / "release"
    if given := os.environ.get("WGSLOCK_RELEASE"):
        shutil.copytree(given, folder)
    else:
        archive = subprocess.run(["git", "archive", RELEASE_COMMIT], cwd=HERE.parent, capture_output=True, check=True)
        folder.mkdir()
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    compileall.compile_dir(folder / "src", quiet=1)
    return folder


def released(command: list[str]) -> list[str]:
    folders = filter(None, [str(release() / "src"), os.environ.get("PYTHONPATH")])
    return ["env", f"PYTHONPATH={os.pathsep.join(folders)}", *command]


def compared(label: str, before: float, now: float, target: str) -> None:
    row(label, before, now, f"{now / before:.2f}", target)


def scale_project(name: str, cases: str) -> Path:
    for file, text in SCALE.items():
        (WORK / name / file).parent.mkdir(parents=True, exist_ok=True)
        (WORK / name / file).write_text(text.replace("CASES", cases))
    return WORK / name


def gate() -> None:
    """The release's kernels and cases, so that both do the same work."""
    root, costs = WORK / "six", []
    for name in ("variants", "templates", "references", "golden"):
        shutil.copytree(release() / name, root / name)
    for command in (released(WGSLOCK), WGSLOCK):
        once(root, [*command, "verify-golden", "softmax", "--case", "*3x7_axis0"])  # finds the adapter
        remove(root, "build", ".wgslock")()
        costs.append(once(root, command, weigh=True))
    compared("the cold gate of the release's six kernels", costs[0].seconds, costs[1].seconds, "1.25")
    row("its peak memory, MiB", *(round(cost.mebibytes) for cost in costs), "", "2,048")


def simulator() -> None:
    root, verify = project(*SMALL), [*WGSLOCK, "verify-golden"]
    accepted(*SMALL)
    times = timed(root, [released(verify), [*verify, "--runtime", "simulator"]], 3, remove(root, ".wgslock"))
    compared("cold `verify-golden` of 1,000 small shaders, now with `--runtime simulator`", *times, "0.33")


def _seconds_to_first_failure(command: list[str], root: Path) -> float:
    template = root / "templates/scale-add.wgsl.jinja"
    text, times = template.read_text(), []
    with subprocess.Popen([*command, "watch"], cwd=root, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        for wrong in range(2, 9):
            next(line for line in process.stdout if line.startswith("Watching"))
            time.sleep(0.5)
            started = time.perf_counter()
            template.write_text(text.replace("] + 1;", f"] + {wrong};"))
            next(line for line in process.stdout if line.startswith("MISMATCH"))
            times.append(time.perf_counter() - started)
        process.terminate()
        process.communicate()
    template.write_text(text)
    return statistics.median(times)


def watch() -> None:
    (root := WORK / "starter").mkdir()
    once(root, [*WGSLOCK, "init"])
    once(root, [*WGSLOCK, "update-golden"])
    times = [_seconds_to_first_failure(command, root) for command in (released(WGSLOCK), WGSLOCK)]
    compared("`watch` on `init`'s example: from a save to the first failure", *times, "0.2 s")


def _no_ops(root: Path, commands: list[list[str]]) -> list[float]:
    """Each version rebuilds what the other built, so they take turns in blocks. The first of each block builds."""
    blocks = [[timed(root, [command], 9)[0] for command in commands] for _ in range(3)]
    return [statistics.median(column) for column in zip(*blocks, strict=True)]


def build() -> None:
    root = project(*LARGE)
    for name, program in (("wgslock", WGSLOCK), ("doit", DOIT)):
        commands = [released([*program, "build"]), [*program, "build"]]
        cold = timed(root, commands, 3, remove(root, "build", ".wgslock"))
        compared(f"cold `{name} build`, 10,000 shaders", *cold, "1.0")
        no_op = _no_ops(root, commands)
        compared(f"no-op `{name} build`", *no_op, "1.0")


def baseline() -> None:
    root, command = project(*LARGE), [*BASELINE, "build"]
    cold = timed(root, [command], 3, remove(root, "build", "*baseline*"))
    row("for scale, cold with a doit task for each file", "", *cold, "", "")
    row("and its no-op", "", *timed(root, [command], 5), "", "")


def slices() -> None:
    root = scale_project("slices", "{name: many, slice: [0], inputs: {x: {shape: [10000, 16]}}}")
    times = timed(
        root, [released([*WGSLOCK, "update-golden"]), [*WGSLOCK, "update-golden"]], 1, remove(root, ".wgslock")
    )
    compared("`update-golden` of 10,000 tiny slices", *times, "0.2")


def growth() -> None:
    head("Ten times the work", "work", "seconds", "at ten times", "MiB", "at ten times")

    def grown(label: str, small: tuple[Path, list[str]], large: tuple[Path, list[str]]) -> None:
        costs = []
        for root, words in (small, large):
            remove(root, ".wgslock")()
            costs.append(once(root, [*WGSLOCK, *words], weigh=True))
        row(label, *(cost.seconds for cost in costs), *(round(cost.mebibytes) for cost in costs))

    sizes = [scale_project(f"n{n}", f"{{name: one, inputs: {{x: {{shape: [{n}]}}}}}}") for n in (10**6, 10**7)]
    whole = ["coverage", "--simulate", "all"]
    grown("simulating a million threads whole", (sizes[0], whole), (sizes[1], whole))
    grown("`coverage` of 200 shaders", (project(1, 25), ["coverage"]), (project(10, 25), ["coverage"]))
    small = scale_project("explored", "{name: one, inputs: {x: {shape: [100]}}}")
    grown("`explore` of 100 cases", *((small, ["explore", "--count", count]) for count in ("100", "1000")))
    captures = (write_small(WORK / f"capture{count}", count) for count in (500, 5000))
    grown("checking a capture of 500 dispatches", *((root, ["capture", "--from", "."]) for root in captures))


ROWS = {each.__name__: each for each in (gate, simulator, watch, build, baseline, slices, growth)}

if __name__ == "__main__":
    chosen = [ROWS.get(name) or sys.exit(__doc__) for name in sys.argv[1:] or ROWS]
    compileall.compile_dir(PACKAGE, quiet=1)
    WORK.mkdir()
    try:
        head("In seconds", "work", "0.1.0", "now", "ratio", "target")
        for measure in chosen:
            measure()
    finally:
        shutil.rmtree(WORK)

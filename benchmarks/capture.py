"""The CPU time and peak memory of checking a capture: `python benchmarks/capture.py`.

Recording is measured apart, by timing a test suite with and without `wgslock capture`'s environment.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from capture_support import capture_bytes, dispatch

SHADER = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < arrayLength(&y) { y[id.x] = x[id.x] * GAIN + 1; }
}
"""


def scaling(seed: int, gain: int, length: int) -> dict:
    x = np.random.default_rng(seed).random(length, np.float32)
    code, y = SHADER.replace("GAIN", str(gain)), x * np.float32(gain) + 1
    return dispatch("scale", code, [(x, None), (np.zeros_like(x), y)], workgroups=[-(-length // 64), 1, 1])


def measure(title: str, folder: Path) -> None:
    """`wait4` covers the workers too, and gives the peak of the largest process."""
    command = [sys.executable, "-m", "wgslock", "capture", "--from", ".", "--jobs", "2"]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    summary = process.stdout.read().partition("\n")[0]
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, summary
    print(f"{title}: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss >> 10} MiB at most; {summary}")


def write_small(folder: Path, count: int) -> Path:
    """So many small dispatches, five for each shader."""
    folder.mkdir(exist_ok=True)
    (folder / "small.wgslcap").write_bytes(capture_bytes([scaling(n, n % (count // 5), 200) for n in range(count)]))
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        write_small(Path(small), 1500)
        measure("1,500 small dispatches of 300 shaders", Path(small))
        measure("again", Path(small))
        for number in range(22):
            Path(large, f"{number}.wgslcap").write_bytes(capture_bytes([scaling(number, 3, 4_000_000)]))
        measure("1 GB, in 22 dispatches", Path(large))

"""`capture` in a kernel file, on the JavaScript example."""

import shutil
import sys

import numpy as np
import pytest
from capture_support import INCREMENT, capture_bytes, dispatch, node_modules
from support import REPOSITORY, Sandbox

EXAMPLE, KERNEL = REPOSITORY / "examples/js_library", "variants/vectors.yaml"
HOST_BUG = (
    "src/vectors.js",
    "Uint32Array.of(values.length)",
    "Uint32Array.of(label === 'map' ? values.byteLength : values.length)",
)


@pytest.fixture
def library(tmp_path):
    ignored = shutil.ignore_patterns("build", ".wgslock", "node_modules")
    project = Sandbox(shutil.copytree(EXAMPLE, tmp_path / "library", ignore=ignored))
    (project.root / "node_modules").symlink_to(node_modules(REPOSITORY / "tests/recorded"))
    return project


def test_a_bug_in_the_host_fails_the_gate_until_it_is_waived(library):
    assert library.passes().counts["dispatches"] == 11
    (recorded,) = library.root.glob(".wgslock/kernels/vectors/capture/*.wgslcap")
    assert library.passes().counts["cached"] == 11 and recorded.exists()  # the command did not run again

    findings = library.edit(*HOST_BUG).fails().findings
    assert {(each["kind"], *each["labels"]) for each in findings} == {("out-of-bounds", "map")}
    assert findings[0]["locations"][0]["text"] in library.read(findings[0]["file"])
    assert "refused" in library.fails("update-golden").text

    waivers = "known: [{kind: out-of-bounds, case: 'ma*', reason: a test}, {kind: race, reason: none}]\n"
    assert library.write({KERNEL: library.read(KERNEL) + waivers}).fails().kinds == {"known"}
    assert "known out-of-bounds" in library.edit(KERNEL, ", {kind: race, reason: none}", "").passes().text


def test_a_change_to_the_generator_drifts_and_diff_shows_it(library):
    library.write({".gitignore": "node_modules\n"}).commit()
    library.edit("src/shaders.js", "half /= 2", "half >>= 1")
    assert library.fails("check-drift").kinds == {"drift"}
    text = library.passes("diff").text  # of the commit, since nothing was accepted in this folder
    assert text.count("-  for (var half") == text.count("+  for (var half") == 1 and "2 shaders" in text
    library.edit("test/vectors.test.js", "v * 2 + 1)", "v * 2)")
    assert "AssertionError" in library.fails().text


def test_init_drafts_it(library):
    for folder in ("variants", "golden"):
        shutil.rmtree(library.root / folder)
    library.passes("init", "--name", "vectors", "--", "node", "test/vectors.test.js")
    assert '"src/**/*.js"' in library.read(KERNEL) and "node_modules" not in library.read(KERNEL)
    library.passes("update-golden")
    assert library.tree("golden") == Sandbox(EXAMPLE).tree("golden")


def test_a_waiver_covers_only_the_dispatches_that_it_names(sandbox):
    overruns = [dispatch(f"layer{n}", INCREMENT, [(np.zeros(n, np.uint32), None)]) for n in (2, 3)]
    host = "import os, shutil; shutil.copy('written', os.environ['WGSLOCK_CAPTURE'] + '/host.wgslcap')"
    kernel = f"""
        capture: ['{sys.executable}', host.py]
        uses: [host.py, written]
        known: [{{kind: out-of-bounds, case: layer2, reason: a test}}]
    """
    written = capture_bytes(overruns).removesuffix(b'{"type": "end"}\n')
    ran = sandbox.write({"written": written, "host.py": host, "variants/k.yaml": kernel}).fails("verify-golden")
    assert [each["labels"] for each in ran.findings] == [["layer3"]] and "known out-of-bounds" in ran.text


def test_the_commands_that_need_cases_say_that_they_leave_it_out(sandbox):
    host = "import os, shutil; shutil.copy('written', os.environ['WGSLOCK_CAPTURE'] + '/host.wgslcap')"
    written = capture_bytes([dispatch("one", INCREMENT, [(np.zeros(64, np.uint32), None)])])
    kernel = f"{{capture: ['{sys.executable}', host.py], uses: [host.py, written]}}"
    sandbox.write({"written": written.removesuffix(b'{"type": "end"}\n'), "host.py": host, "variants/k.yaml": kernel})
    for command in ("coverage", "audit", "explore"):
        assert "a `capture` kernel has none" in sandbox.fails(command, code=2).text


def test_what_a_kernel_file_with_a_command_needs(sandbox):
    command = f"capture: ['{sys.executable}', program.py]\n"
    sandbox.write({"variants/k.yaml": command, "program.py": ""})
    assert "under `uses`" in sandbox.fails("build", code=2).text
    assert sandbox.write({"variants/k.yaml": command + "uses: [program.py]"}).fails("build").kinds == {"capture"}
    sandbox.write({"program.py": "import sys, wgslock.cli; sys.exit(wgslock.cli.main())"})
    assert "cannot run wgslock in the same project" in sandbox.fails("build").text
    sandbox.write({"channel/noarch/repodata.json": "{}"})
    no_driver = {
        "WGSLOCK_CACHE_DIR": str(sandbox.root / "cache"),
        "WGSLOCK_CONDA_CHANNEL": (sandbox.root / "channel").as_uri(),
    }
    assert "software driver" in sandbox.fails("build", env=no_driver, code=3).text

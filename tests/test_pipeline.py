"""The commands, through `wgslock` and through `doit`."""

import base64
import glob
import hashlib
import json
import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import DIGESTS, KERNEL, RECORDS, REFERENCE, REPOSITORY, TEMPLATE, Sandbox


def add_second_kernel(project):
    shutil.copy(project.root / KERNEL, project.root / "variants/other.yaml")


def test_the_build_folder(starter):
    built = starter.tree("build/scale_add")
    digests = json.loads(built.pop("build/scale_add/digests.json"))
    metadata = json.loads(built.pop("build/scale_add/webgpu/metadata.json"))
    assert digests["files"] == {
        name.removeprefix("build/scale_add/"): base64.b64encode(hashlib.sha256(data).digest()).decode()
        for name, data in built.items()
    }
    assert list(metadata) == ["name", "id", "version", "license", "backend", "digest", "provenance", "webgpu"]
    runs = json.loads(built["build/scale_add/index.json"])["runs"]
    assert len(runs) == 18
    (step,) = runs[-1]["passes"]
    assert (
        step["file"]
        == f"wgsl/scale-add.{hashlib.sha256(built['build/scale_add/' + step['file']]).hexdigest()[:12]}.wgsl"
    )
    assert (runs[-1]["tunables"], step["dispatch"], step["bindings"][2]["values"]) == (
        {"WORKGROUP_SIZE": 256},
        [2, 1, 1],
        {"count": 300},
    )


def test_a_record_is_the_hash_of_the_output(starter):
    case = "  - {name: tiny, inputs: {x: {dtype: int32, shape: [2], data: {kind: values, values: [1, -2]}}}, record: {n: 2}}\n"
    starter.write({KERNEL: starter.read(KERNEL) + case}).passes("update-golden")
    wanted = hashlib.sha256(np.array([4, -5], "<i4").tobytes()).hexdigest()
    assert starter.read(RECORDS).split("\n")[-2] == f'{{"kernel":"tiny","sha256":["{wanted}"],"n":2}}'


def test_what_a_release_wrote_still_passes(sandbox):
    """An upgrade must not trip a user's gate. These files are never regenerated."""
    shutil.copytree(REPOSITORY / "tests/released/0.1.0", sandbox.root, dirs_exist_ok=True)
    before = sandbox.tree("golden")
    sandbox.passes()
    sandbox.passes("update-golden")
    assert sandbox.tree("golden") == before


def test_one_character_drifts_and_the_files_are_named(starter):
    old = set(starter.tree("build/scale_add/wgsl"))
    ran = starter.edit(TEMPLATE, "a thread", "A thread").run("check-drift", program="doit")
    assert ran.code != 0 and ran.kinds == {"drift"}
    shaders, others = ran.findings
    assert {f"build/scale_add/{name}" for name in shaders["files"]["missing"]} == old
    assert {f"build/scale_add/{name}" for name in shaders["files"]["unknown"]} == set(
        starter.tree("build/scale_add/wgsl")
    )
    assert others["files"] == {"changed": ["index.json", "webgpu/scale-add.wgsl.jinja"]}
    assert (
        TEMPLATE in ran.text and "scalar WORKGROUP_SIZE=32" in ran.text and shaders["files"]["missing"][0] in ran.text
    )
    starter.passes("verify-golden")
    starter.passes("update-golden")
    starter.passes(program="doit")


def test_one_broken_tuning_is_named_and_refused(starter):
    starter.edit(TEMPLATE, "x[i] + 1;", "x[i] + {{ 2 if tunables.WORKGROUP_SIZE == 32 else 1 }};")
    ran = starter.run("verify-golden", program="doit")
    assert ran.code != 0 and ran.kinds == {"mismatch"}
    assert [(f["variant"], f["tunables"]) for f in ran.findings] == [("scalar", {"WORKGROUP_SIZE": 32})] * 6
    assert "int32_n1 / scalar WORKGROUP_SIZE=32" in ran.text and "all 6 runs with WORKGROUP_SIZE=32 fail" in ran.text
    before = starter.tree("golden")
    assert "refused" in starter.fails("update-golden").text
    starter.edit(KERNEL, "reference: references/scale_add.py:scale_add\n", "")
    assert "differ from the passing run" in starter.fails("update-golden").text
    assert starter.tree("golden") == before


def test_with_no_reference_records_are_called_unchecked(starter):
    starter.edit(KERNEL, "reference: references/scale_add.py:scale_add\n", "").edit(TEMPLATE, "+ 1;", "+ 2;")
    assert "accept it with `wgslock update-golden`" in starter.fails("verify-golden").text
    assert "6 records unchecked" in starter.passes("update-golden").text


def test_each_kernel_has_subtasks(starter):
    add_second_kernel(starter)
    assert list(starter.passes("verify-golden:scale_add", program="doit").report["kernels"]) == ["scale_add"]
    assert starter.run(program="doit").kinds == {"drift", "missing-record"}
    starter.passes("update-golden:other", program="doit")
    both = starter.passes("verify-golden:other", "check-drift:scale_add", program="doit")
    assert list(both.report["kernels"]) == ["other", "scale_add"]
    starter.passes("clean", "build:other", program="doit")
    assert sorted(os.listdir(starter.root / "build")) == ["_reports", "scale_add"]
    narrowed = starter.passes(
        "verify-golden:other", "--tunable", "WORKGROUP_SIZE=32", "--case", "int32_*", program="doit"
    )
    assert narrowed.counts["runs"] == 3 and narrowed.report["partial"]


@pytest.mark.parametrize("word", ["build:nothing", "build:z*", "verify-golden:wg=64", "nothing*"])
def test_doit_does_not_pass_what_it_would_ignore(starter, word):
    assert starter.run(word, program="doit").code != 0


def test_a_reference_that_exits_does_not_pass(starter):
    starter.edit(REFERENCE, "    return", "    raise SystemExit(0)\n    return")
    assert starter.run(program="doit").code != 0


def test_clean_and_build_touch_only_what_is_ours(starter):
    add_second_kernel(starter)
    starter.passes("build")
    shutil.copytree(starter.root / "build/other", starter.root / "build/backup")
    starter.write({"build/lib/mine.txt": "mine", "golden/notes.jsonl": '{"note": 1}\n'})
    (starter.root / "variants/other.yaml").unlink()
    starter.passes()
    assert sorted(os.listdir(starter.root / "build")) == ["_reports", "backup", "lib", "scale_add"]
    golden = starter.tree("golden")
    starter.passes("clean", program="doit")
    assert sorted(os.listdir(starter.root / "build")) == ["_reports", "backup", "lib"]
    starter.write({"variants/lib.yaml": starter.read(KERNEL)})
    assert "was not made by wgslock" in starter.fails("build", code=2).text
    assert starter.read("build/lib/mine.txt") == "mine" and starter.tree("golden") == golden


def test_golden_files_of_a_kernel_that_is_gone(starter):
    (starter.root / KERNEL).rename(starter.root / "variants/renamed.yaml")
    starter.passes("update-golden", "renamed")
    assert starter.fails().kinds == {"orphan"}
    starter.passes("update-golden")
    assert not (starter.root / RECORDS).exists() and not (starter.root / DIGESTS).exists()
    starter.passes()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["verify-golde"], 2, "Did you mean `verify-golden`"),
        (["build", "scale_ad"], 2, "Did you mean `scale_add`"),
        (["verify-golden", "--case", "int32_n2"], 2, "matches no run"),
        (["verify-golden", "--variant", "vec4"], 2, "matches no run"),
        (["verify-golden", "--tunable", "WORKGROUP_SIZE=7"], 2, "matches no run"),
        (["verify-golden", "--tunable", "WORKGROUP_SIZE"], 2, "NAME=VALUE"),
        (["update-golden", "--case", "int32_n1"], 2, "update-golden does not take `--case`"),
        (["verify-golden", "--repeat", "0"], 2, "above 0"),
        (["verify-golden", "--adapter", "voodoo"], 3, "no adapter matches `voodoo`"),
    ],
)
def test_exit_codes(starter, arguments, code, message):
    assert message in starter.fails(*arguments, code=code).text


def test_an_empty_folder_is_no_pass(sandbox):
    assert "wgslock init" in sandbox.fails(code=2).text
    assert os.listdir(sandbox.root) == []


def test_other_folders_and_a_start_below_the_root(starter):
    for old, new in (("variants", "kernels"), ("golden", "lock"), ("templates", "src")):
        (starter.root / old).rename(starter.root / new)
    settings = '[tool.wgslock]\nvariants = "kernels"\ngolden = "lock"\ntemplates = "src"\nbuild = "out/gpu"\n'
    starter.write({"pyproject.toml": settings}).passes("-C", "references")
    assert (starter.root / "out/gpu/scale_add/index.json").exists()


def test_two_clones_build_the_same_bytes(tmp_path):
    first = Sandbox(tmp_path / "a").borrow("variants", "templates")
    first.commit()
    first.git("clone", "-q", "-c", "core.autocrlf=true", ".", str(tmp_path / "ünï code" / "b"))
    second = Sandbox(tmp_path / "ünï code" / "b")
    assert b"\r\n" in (second.root / "variants/reverse_sequence.yaml").read_bytes()
    first.passes("build", env={"PYTHONHASHSEED": "1", "LC_ALL": "C.UTF-8"}, umask=0o022)
    other = {
        "PYTHONHASHSEED": "2",
        "LC_ALL": "POSIX",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "TZ": "Asia/Tokyo",
    }
    second.passes("build", "--jobs", "1", env=other, umask=0o077)
    assert first.tree("build") == second.tree("build")
    provenance = json.loads(second.read("build/reverse_sequence/webgpu/metadata.json"))["provenance"]
    assert provenance == {"kernel": {"sha": first.git("rev-parse", "HEAD"), "dirty": False}}


def test_metadata_follows_the_commit(starter):
    def provenance():
        starter.passes("build")
        return json.loads(starter.read("build/scale_add/webgpu/metadata.json"))["provenance"]["kernel"]

    assert {"sha": starter.commit(), "dirty": False} == provenance()
    starter.edit(TEMPLATE, "a thread", "one thread")
    assert provenance()["dirty"]
    assert {"sha": starter.commit(), "dirty": False} == provenance()


def test_progress_is_drawn_on_a_terminal(starter):
    starter.edit(REFERENCE, "    return", '    __import__("time").sleep(0.15)\n    return')
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "wgslock", "--no-cache"]
    subprocess.run(command, cwd=starter.root, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    drawn = os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
    assert b"of 18 runs" in drawn and drawn.endswith(b"\r\x1b[K")


def test_the_first_run_installs_the_driver_and_says_so(starter, tmp_path):
    cache = {"WGSLOCK_CACHE_DIR": str(tmp_path / "cache")}
    offline = cache | {"WGSLOCK_CONDA_CHANNEL": (tmp_path / "empty").as_uri()}
    assert "could not be installed" in starter.fails("--adapter", "software", env=offline, code=3).text
    ran = starter.passes("--adapter", "software", "--no-cache", env=cache)
    assert "Installing the software driver" in ran.text and "Mesa 26.2.3" in ran.report["adapter"]
    assert "Installing" not in starter.passes(env=cache | {"WGSLOCK_ADAPTER": "software"}).text
    shutil.rmtree(tmp_path / "cache")


def test_a_driver_that_fails_the_self_check_is_refused_by_name(starter, tmp_path):
    unpacked = os.environ.get("WGSLOCK_TEST_BAD_DRIVER")
    if not unpacked:
        pytest.skip("Debian 12's lavapipe is not unpacked; .ci/run does that on Debian 12")
    from wgslock.gpu import software

    folder = glob.glob(f"{unpacked}/usr/lib/*-linux-gnu")[0]
    icd = {
        "file_format_version": "1.0.0",
        "ICD": {"api_version": "1.3.0", "library_path": f"{folder}/libvulkan_lvp.so"},
    }
    (tmp_path / "old.json").write_text(json.dumps(icd))
    old = {"VK_DRIVER_FILES": str(tmp_path / "old.json"), "LD_LIBRARY_PATH": folder}
    old["WGSLOCK_VULKAN_LOADER"] = software.environment()["WGSLOCK_VULKAN_LOADER"]
    text = starter.fails("--adapter", "llvmpipe", env=old, code=3).text
    assert "Mesa 22.3" in text and "loop of 70,000 iterations" in text
    assert "Mesa 26.2.3" in starter.passes(env=old).report["adapter"]  # by default it is passed over

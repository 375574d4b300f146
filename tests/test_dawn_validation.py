"""Dawn's validation as a part of the gate."""

import json
import shutil

import pytest
from corpus import COPY, K, S, project
from distributed_support import clone, findings
from support import KERNEL, REPOSITORY, TEMPLATE, Sandbox

import wgslock.api

NOOP = "@compute @workgroup_size(1) fn main() {}\n"
NON_UNIFORM = "@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) t: u32) { if (t == 0) { workgroupBarrier(); } }\n"
MATRIX = "enable chromium_experimental_subgroup_matrix;\n@compute @workgroup_size(128) fn main() { let m = subgroup_matrix_left<f32, 8, 8>(1.0); }\n"
MATRIX_PROFILE = '[tool.wgslock.profiles.matrix]\nfeatures = ["subgroups", "chromium-experimental-subgroup-matrix"]\n'


def barrier_case(tmp_path, twin):
    return Sandbox(shutil.copytree(REPOSITORY / "tests/cases/barrier-nonuniform" / twin, tmp_path / twin))


@pytest.fixture
def refused(starter):
    """An accepted project whose three workgroup sizes and two dtypes all pass on wgpu, and fail in Chrome."""
    starter.edit(KERNEL, "\ninputs:", "\nruntime: wgpu\ninputs:").edit(
        TEMPLATE, "  y[i] =", "  workgroupBarrier();\n  y[i] ="
    )
    assert "validated" not in starter.passes("update-golden").counts
    assert "validated" not in starter.passes().counts
    starter.edit(KERNEL, "runtime: wgpu\n", "")
    return starter


def test_a_barrier_in_non_uniform_control_flow_is_never_accepted(tmp_path):
    faulty = barrier_case(tmp_path, "faulty")
    (finding,) = faulty.fails("update-golden").findings
    assert (finding["kind"], finding["file"], finding["line"]) == ("wgsl", "shaders/k.wgsl", 9)
    assert not faulty.tree("golden")
    assert barrier_case(tmp_path, "fixed").passes("update-golden").counts["validated"] == 1


def test_every_way_to_verify_validates_and_a_refusal_is_not_forgotten(refused):
    for command in (["verify-golden"], ["verify-golden"], ["check-dawn"], ["tune"], ["gate", "--case", "int32_n1"]):
        assert "wgsl" in refused.fails(*command).kinds
    assert not (refused.root / "build/_reports/tuning.json").exists()
    with wgslock.api.load(refused.root) as loaded:
        assert {(type(finding["kind"]), finding["kind"]) for finding in loaded.verify().findings} == {(str, "wgsl")}


def test_a_pipeline_is_validated_once(starter):
    assert not starter.passes().counts.get("validated")
    assert starter.edit(KERNEL, "[32, 64, 256]", "[32, 64, 128, 256]").passes("verify-golden").counts["validated"] == 2
    assert starter.passes("verify-golden", "--no-cache").counts["validated"] == 8


@pytest.mark.parametrize("runtime", ["wgpu", "dawn"])
def test_a_shader_that_both_compilers_reject_is_one_finding(sandbox, runtime):
    sandbox.write(project(COPY + " let a: u32 = 1.5;", "x"))
    (finding,) = sandbox.fails("update-golden", "--runtime", runtime).findings
    assert (finding["kind"], finding["file"]) == ("wgsl", S)


def test_a_locked_kernel_is_validated_unless_it_names_wgpu(sandbox):
    sandbox.write({K: "lock: a.wgsl\n", "a.wgsl": NON_UNIFORM})
    assert "a.wgsl:1: dawn rejects" in sandbox.fails("update-golden").text
    assert sandbox.fails("verify-golden").kinds == {"wgsl"}
    sandbox.write({K: "lock: a.wgsl\nruntime: wgpu\n"}).passes("update-golden")
    sandbox.passes()
    sandbox.fails("check-dawn")


def test_only_a_profile_that_lists_an_experimental_feature_gets_dawns_experimental_mode(sandbox):
    sandbox.write(
        {
            "pyproject.toml": MATRIX_PROFILE,
            "variants/a_listed.yaml": "lock: matrix.wgsl\nprofiles: [matrix]\n",
            "variants/b_unlisted.yaml": "lock: matrix.wgsl\n",
            "variants/c_unchecked.yaml": "lock: unchecked.wgsl\n",
            "matrix.wgsl": MATRIX,
            "unchecked.wgsl": "requires texel_buffers;\n" + NOOP,
        }
    )
    ran = sandbox.fails("update-golden", "--jobs", "1")
    assert {finding["kernel"] for finding in ran.findings} == {"b_unlisted", "c_unchecked"}
    assert all("dawn rejects" in finding["message"] for finding in ran.findings) and ran.counts["validated"] == 1


def test_shards_validate_each_pipeline_once_between_them(refused):
    refused.write({"variants/locked.yaml": "lock: a.wgsl\n", "a.wgsl": NON_UNIFORM})
    local, reports = refused.fails("verify-golden"), []
    assert len(local.findings) == 7
    for index in (1, 2):
        machine = clone(refused, f"machine{index}")
        machine.run("verify-golden", "--shard", f"{index}/2")
        reports.append(machine.root / "build/_reports/report.json")
    assert findings(refused.fails("merge-reports", *reports)) == findings(local)


def test_a_shared_cache_and_an_accepted_commit_spare_validation(starter, tmp_path):
    cache = ["--cache", tmp_path / "cache"]
    starter.passes(*cache, "--cache-write")
    starter.commit()
    reader, trusting = clone(starter, "reader"), clone(starter, "trusting")
    assert reader.passes(*cache).counts["validated"] == 0
    assert reader.passes("update-golden").counts["validated"] == 6  # it accepts only what it saw itself
    assert trusting.passes("--since", "HEAD").counts["validated"] == 0
    assert trusting.passes().counts["validated"] == 6  # trust is never remembered


def test_a_refused_kernel_is_not_said_to_have_snapshots_taken(tmp_path):
    faulty, fixed = (barrier_case(tmp_path, twin) for twin in ("faulty", "fixed"))
    assert "taken" not in faulty.edit(K, "references/k.py:k", "snapshot").fails("update-golden").text
    assert "3 snapshots taken" in fixed.edit(K, "references/k.py:k", "snapshot").passes("update-golden").text
    assert "taken" not in fixed.passes("update-golden").text


def test_a_limit_that_dawn_does_not_check_fails_with_a_run_and_without_one(sandbox):
    """The second command must not take the first one's validation from the cache."""
    table = "@group(0) @binding(0) var<uniform> table: array<vec4i, 5000>;"
    shaders = {
        name: f"{top} @group(0) @binding(1) var<storage, read_write> y: array<i32>;\n"
        f"@compute @workgroup_size(1) fn main() {{ y[0] = {value}; }}"
        for name, top, value in (("small.wgsl", "", "1"), ("large.wgsl", table, "table[0].x"))
    }
    kernel = {
        "inputs": {"table": {"dtype": "int32"}},
        "outputs": {"y": {"dtype": "int32", "shape": [1]}},
        "variants": [
            {"id": "small", "passes": [{"shader": "small.wgsl", "dispatch": {"x": 1}}]},
            {"id": "large", "passes": [{"shader": "large.wgsl", "dispatch": {"x": 1}}]},
        ],
        "cases": [{"name": "one", "inputs": {"table": {"shape": [20_000]}}}],
    }
    for waiver in ({}, {"untested": {"large": "too large"}}):
        ran = sandbox.write(shaders | {"variants/k.json": json.dumps(kernel | waiver)}).fails("update-golden")
        assert ran.kinds == {"limit"} and "maxUniformBufferBindingSize" in ran.text

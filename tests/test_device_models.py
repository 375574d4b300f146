"""`unportable`: outputs that would differ on another GPU, or at another subgroup size."""

import json
import re
import shutil

import pytest
import yaml
from portability_corpus import PORTABLE, SUBGROUP_BUILTINS, UNPORTABLE, Kernel, matrix_product, subgroup_profile, whole
from support import REPOSITORY, Sandbox

from wgslock.simulator.models.catalog import FOR_EXACT_OUTPUTS, SHIPPING

MODELS = [*SHIPPING, *FOR_EXACT_OUTPUTS]
CASES = REPOSITORY / "tests/cases"
# A faulty kernel for each model, and the same work written so that it travels.
TWINS = {
    "negative_remainder": "written_remainder",
    "stale_variable": "initialised_variable",
    "nan_test": "nan_by_bits",
    "to_half": "rounded_to_half",
    "rounding_error": "rounded_round_trip",
    "exact_bilinear": "bilinear",
    "unpack_unorm": "unpack_bytes",
    "add_subnormals": "copy_subnormals",
    "zero_max": "plain_zero",
    "divide": "halve",
    "negative_base": "square",
    "multiply_add": "exact_multiply_add",
    "sum_of_three": "exact_sum",
    "factored": "midpoint",
    "tight_dot": "exact_dot",
    "subgroup_float_sum": "subgroup_sum",
}
OTHER_FAULTS = [
    "large_tanh",
    "mix",
    "tight_bilinear",
    "packed_round_trip",
    "float_remainder",
    "unorm_residual",
    "quantise_subnormals",
    "exact_softmax",
    "exact_quantise",
    "half_multiply_add",
    "product_through_a_call",
    "returned_product",
]
ORDINARY = ["add", "multiply", "half_add", "exact_dot", "masked_softmax", "layer_norm", "gelu", "rms_norm", "quantise"]


def findings_by_kernel(ran):
    found = {}
    for finding in ran.findings:
        found.setdefault(finding["kernel"], []).append(finding)
    return found


@pytest.fixture(scope="module")
def refused(tmp_path_factory):
    """One `update-golden` of all those kernels."""
    project = Sandbox(tmp_path_factory.mktemp("models"))
    for name in (*TWINS, *TWINS.values(), *OTHER_FAULTS, *ORDINARY):
        project.write((PORTABLE | UNPORTABLE)[name].files(name))
    found = findings_by_kernel(project.fails("update-golden"))
    assert {path.stem for path in project.root.glob("golden/*.jsonl")} == {*TWINS.values(), *ORDINARY}, found
    return found


def test_every_model_has_a_twin_and_a_source():
    assert {UNPORTABLE[name].model for name in TWINS} == {model.name for model in MODELS}
    documented = (REPOSITORY / "docs/portable-kernels.md").read_text(encoding="utf-8")
    assert all(model.source and f"| {model.name} |" in documented for model in MODELS)


@pytest.mark.parametrize("name", TWINS)
def test_a_model_refuses_its_kernel_at_the_line_and_passes_the_twin(refused, name):
    (finding,) = refused[name]
    assert (finding["kind"], finding["model"]) == ("unportable", UNPORTABLE[name].model)
    assert finding["file"] == f"shaders/{name}.wgsl" and UNPORTABLE[name].body in finding["locations"][0]["text"]
    assert TWINS[name] not in refused


def test_ordinary_code_is_not_nagged(refused):
    assert not refused.keys() & set(ORDINARY)


@pytest.mark.parametrize("name", ["negative_base", "large_tanh", "mix"])
def test_a_message_speaks_only_of_its_own_operation(refused, name):
    message = refused[name][0]["message"].splitlines()[0]
    assert set(re.findall(r"`(pow|tanh|mix)\b", message)) == {UNPORTABLE[name].body.partition("(")[0]}


def test_a_snapshot_that_a_model_explains_is_unportable_and_no_mismatch(refused):
    assert [each.get("model") for each in refused["tight_bilinear"]] == ["texture filtering"]


def test_the_advised_tolerance_holds_when_pasted(refused, sandbox):
    advised = {name: re.search(r"give the case `(.*?)`", found[0]["message"]) for name, found in refused.items()}
    assert not any(advised[name] for name in ("negative_remainder", "negative_base", "large_tanh"))
    assert all(advised[name] for name in ("divide", "to_half", "subgroup_float_sum", "exact_softmax", "exact_quantise"))
    for name in filter(advised.get, advised):
        files = UNPORTABLE[name]._replace(tolerance=(0, 0)).files(name)
        kernel = {"reference": "snapshot"} | json.loads(files.pop(f"variants/{name}.json"))
        text = json.dumps(kernel).replace('"name": "one"', f'"name": "one", {advised[name][1]}')
        sandbox.write(files | {f"variants/{name}.yaml": text})
    sandbox.passes("update-golden")


def test_the_specifications_worst_case_is_a_profiles_choice(sandbox):
    sandbox.write(PORTABLE["add"].files("add", profiles=["strict"]))
    sandbox.write(PORTABLE["exact_sum"].files("exact_sum", profiles=["strict"]))
    sandbox.write({"pyproject.toml": '[tool.wgslock.profiles.strict]\nfloatAccuracy = "specification"\n'})
    (finding,) = sandbox.fails("update-golden").findings
    assert (finding["kernel"], finding["model"]) == ("add", "the specification's worst case")


def test_the_reported_faults_are_refused_and_their_fixes_pass(sandbox):
    """Every project is copied into one, with its kernels renamed."""
    for folder in ("f16-rounding", "subgroup-large", "tanh-overflow", "float-hazards"):
        hindsight = CASES / folder / "hindsight.yaml"
        for side in ("faulty", "fixed"):
            shutil.copytree(CASES / folder / side, sandbox.root / folder / side)
            for path in (CASES / folder / side).glob("variants/*"):
                text = path.read_text() + (hindsight.read_text() if hindsight.exists() else "")
                text = re.sub(r"(shaders|references)/", rf"{folder}/{side}/\1/", text)
                sandbox.write({f"variants/{side}_{folder if path.stem == 'k' else path.stem}.yaml": text})
    found = findings_by_kernel(sandbox.fails("update-golden"))
    assert {name: {each.get("model") for each in findings} for name, findings in found.items()} == {
        "faulty_f16-rounding": {"truncated f16"},
        "faulty_tanh-overflow": {"defining formulas"},
        "faulty_subgroup-large": {None},
        "faulty_fused": {"fused multiply-add"},
        "faulty_negative_base": {"defining formulas"},
        "faulty_negative_remainder": {"negative remainder"},
        "faulty_var_in_a_loop": {"variable in a loop"},
    }
    assert {each["case"] for each in found["faulty_tanh-overflow"]} == {"large"}
    finding = found["faulty_subgroup-large"][0]
    assert (finding["kind"], finding["subgroup_size"], finding["profile"]) == ("unportable", 64, "subgroups")
    assert "64 lanes, which the profile `subgroups` allows" in finding["message"]


def test_subgroup_builtins_give_lavapipes_bits(sandbox):
    """With no reference, the gate passes only where the simulator and the adapter agree."""
    names = ["InclusiveAdd_f_divergent", "ExclusiveMul_i", "Ballot_u_divergent", "ShuffleUp_u", "SwapDiagonal_f"]
    for name in names:
        sandbox.write(SUBGROUP_BUILTINS[name].files(name, profiles=["lanes"]))
    ran = sandbox.write(subgroup_profile(8)).passes("update-golden", env={"LP_NATIVE_VECTOR_WIDTH": "256"})
    assert ran.counts["executed"] == ran.counts["simulated"] == len(names)


def test_a_variant_for_a_size_that_the_adapter_lacks_is_verified_on_the_simulator(sandbox):
    kernel = Kernel("subgroupAdd(a)", "a.reshape(8, 32).sum(1).repeat(32)", whole(1, 99))
    sandbox.write(subgroup_profile(32) | kernel.files("k", profiles=["lanes"])).passes("update-golden")
    assert "simulator" in sandbox.passes().text
    sandbox.edit("shaders/k.wgsl", "subgroupAdd", "subgroupMax")
    assert "mismatch" in sandbox.fails("verify-golden").kinds


def test_a_variant_for_a_feature_that_the_adapter_lacks_is_verified_on_the_simulator(sandbox):
    kernel = {
        "reference": "reference.py:want",
        "profiles": ["matrices"],
        "inputs": {"x": {"dtype": "float16"}},
        "outputs": {"y": {"dtype": "float32", "shape": [16, 16]}},
        "variants": [{"id": "main", "passes": [{"shader": "k.wgsl", "dispatch": {"x": 1}}]}],
        "cases": [{"name": "one", "inputs": {"x": {"shape": [2, 16, 16], **whole(1, 5)}}}],
    }
    settings = """
        [tool.wgslock.profiles.matrices]
        features = ["shader-f16", "subgroups", "chromium-experimental-subgroup-matrix"]
        adapterInfo = {subgroupMinSize = 32, subgroupMaxSize = 32}
    """
    reference = (
        "def want(inputs, attrs):\n    left, right = inputs['x'].astype(float)\n    return {'y': 4 * left @ right}"
    )
    files = {"k.wgsl": matrix_product(), "reference.py": reference, "pyproject.toml": settings}
    sandbox.write(files | {"variants/k.yaml": yaml.safe_dump(kernel)}).passes("update-golden")
    assert "mismatch" in sandbox.write({"k.wgsl": matrix_product(column_major=True)}).fails("verify-golden").kinds


@pytest.mark.parametrize(("step", "kinds"), [("n / 8u", {"unportable"}), ("max(n / 8u, 1u)", set())])
def test_a_loop_that_never_ends_at_one_subgroup_size(sandbox, step, kinds):
    shader = f"""
        enable subgroups;
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) t: u32, @builtin(subgroup_size) n: u32) {{
          for (var i = 0u; i < 16u; i += {step}) {{ y[t] = t + 1u; }}
        }}"""
    kernel = """
        profiles: [subgroups]
        outputs: {y: {dtype: uint32, shape: [8]}}
        variants: [{passes: [{shader: k.wgsl, dispatch: {x: 1}}]}]
        cases: [{name: only}]"""
    ran = sandbox.write({"k.wgsl": shader, "variants/k.yaml": kernel}).run("update-golden")
    assert ran.kinds == kinds and ("never end" in ran.text and "4 lanes" in ran.text) == bool(kinds)

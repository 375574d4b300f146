"""Writes a project of many distinct shaders: kernels x cases x 8 tunings."""

import random
from pathlib import Path

TUNINGS = 8
_STAGES = 24

_KERNEL = """\
domain: bench
reference: references/mix.py:mix
inputs:
  x: {{dtype: uint32}}
outputs:
  y: {{dtype: uint32, shape: shapes.x}}
attributes:
  salt: {{default: {salt}}}
tunables:
  WORKGROUP_SIZE: {{default: 64}}
  UNROLL: {{default: 1}}
tunableSpace:
  WORKGROUP_SIZE: [32, 64, 128, 256]
  UNROLL: [1, 2]
derive:
  n: numel(shapes.x)
variants:
  - id: scalar
    passes:
      - shader: {name}.wgsl.jinja
        bindings: [x, y]
        dispatch: {{threads: "ceilDiv(n, tunables.UNROLL)", workgroupSize: tunables.WORKGROUP_SIZE}}
cases:
  - name: "n{{n}}"
    matrix: {{n: {sizes}}}
    inputs:
      x: {{shape: ["{{n}}"]}}
"""
_STAGE = """
// Stage {stage} of the mix.
fn stage{stage}(value: u32) -> u32 {{
  return (value ^ (value >> 7u)) * {{{{ attrs.salt + {odd} }}}}u + {stage}u;
}}
"""
_MAIN = """
@compute @workgroup_size({{ tunables.WORKGROUP_SIZE }})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
{% for lane in range(tunables.UNROLL) %}
  if (id.x * {{ tunables.UNROLL }}u + {{ lane }}u < {{ n }}u) {
    var value = x[id.x * {{ tunables.UNROLL }}u + {{ lane }}u];
  {% for stage in range(STAGES) %}
    value = stage{{ stage }}(value);
  {% endfor %}
    y[id.x * {{ tunables.UNROLL }}u + {{ lane }}u] = value;
  }
{% endfor %}
}
"""
_REFERENCE = f"""\
def mix(inputs, attrs):
    value = inputs["x"]
    for stage in range({_STAGES}):
        value = (value ^ (value >> 7)) * (attrs["salt"] + 2 * stage + 1) + stage
    return {{"y": value}}
"""


def generate(root: Path, kernels: int, cases: int, seed: int = 0) -> None:
    draw = random.Random(seed)
    stages = "".join(_STAGE.format(stage=stage, odd=2 * stage + 1) for stage in range(_STAGES))
    files = {"references/mix.py": _REFERENCE, "dodo.py": "from wgslock.tasks import *\n"}
    for index in range(kernels):
        name, sizes = f"kernel{index:03}", sorted(draw.sample(range(1, 20 * cases + 4000), cases))
        files[f"variants/{name}.yaml"] = _KERNEL.format(name=name, salt=1000 * index + 2, sizes=sizes)
        head = f"// {name}\n{{{{ env.wgsl.resourceDeclarations }}}}\n"
        files[f"templates/{name}.wgsl.jinja"] = head + stages + _MAIN.replace("STAGES", str(_STAGES))
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)

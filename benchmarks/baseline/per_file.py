"""The baseline for the generated project: a doit task for each file, with compiled templates cached.

It knows the generated kernels' one form, so it evaluates no manifest and writes no index or package.
"""

import base64
import hashlib
import itertools
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import yaml

DOIT_CONFIG = {"dep_file": ".baseline.json", "backend": "json", "reporter": "zero"}
DECLARATIONS = (
    "@group(0) @binding(0) var<storage, read> x: array<u32>;\n"
    "@group(0) @binding(1) var<storage, read_write> y: array<u32>;"
)
Task = dict[str, Any]


@cache
def shaders() -> dict[Path, dict[str, dict[str, Any]]]:
    """For each kernel file, each shader's path and values."""
    found: dict[Path, dict[str, dict[str, Any]]] = {}
    for file in sorted(Path("variants").glob("*.yaml")):
        kernel = yaml.load(file.read_text(), yaml.CSafeLoader)
        space, attrs = kernel["tunableSpace"], {"salt": kernel["attributes"]["salt"]["default"]}
        found[file] = {
            f"baseline/{file.stem}/{n}_{size}_{unroll}.wgsl": {
                "n": n,
                "attrs": attrs,
                "tunables": {"WORKGROUP_SIZE": size, "UNROLL": unroll},
            }
            for n, size, unroll in itertools.product(kernel["cases"][0]["matrix"]["n"], *space.values())
        }
    return found


@cache
def template(kernel: str) -> Any:
    import jinja2

    Path("baseline", kernel).mkdir(parents=True, exist_ok=True)
    text = Path(f"templates/{kernel}.wgsl.jinja").read_text()
    return jinja2.Template(text, trim_blocks=True, lstrip_blocks=True)


def render(kernel: str, path: str, values: dict[str, Any]) -> None:
    text = template(kernel).render(values, env={"wgsl": {"resourceDeclarations": DECLARATIONS}})
    Path(path).write_text(text)


def digest(paths: list[str], target: str) -> None:
    files = {path: base64.b64encode(hashlib.sha256(Path(path).read_bytes()).digest()).decode() for path in paths}
    Path(target).write_text(json.dumps({"algorithm": "sha256", "files": files}, indent=1))


def task_build() -> Iterator[Task]:
    for file, group in shaders().items():
        sources, target = [str(file), f"templates/{file.stem}.wgsl.jinja"], f"baseline/{file.stem}/digests.json"
        for path, values in group.items():
            yield {
                "name": path,
                "actions": [(render, [file.stem, path, values])],
                "file_dep": sources,
                "targets": [path],
            }
        yield {
            "name": target,
            "actions": [(digest, [list(group), target])],
            "file_dep": list(group),
            "targets": [target],
        }


def verify(kernel: str) -> bool:
    from verify import verify_project

    return verify_project([kernel])


def task_verify() -> Iterator[Task]:
    """One task a kernel, which spares doit 10,000 more."""
    for file, group in shaders().items():
        needs = [*group, f"golden/{file.stem}.jsonl", "references/mix.py"]
        yield {"name": file.stem, "actions": [(verify, [file.stem])], "file_dep": needs}

"""Holds a run to its profiles, and makes it a Launch."""

from typing import NamedTuple

from wgslock.data.storage import Array
from wgslock.execution.reflection import adapter_needs, check_step, reflect
from wgslock.model.findings import Kind
from wgslock.model.jobs import CaseJob
from wgslock.model.observations import Fault
from wgslock.model.plan import Run, Tensor
from wgslock.model.profiles import Profile
from wgslock.simulator.execution import Launch
from wgslock.wgsl.errors import line_at
from wgslock.wgsl.layout import layout_of
from wgslock.wgsl.module import Module
from wgslock.wgsl.types import Buffer

_WORK_PER_SECOND = 1e9  # roughly; it turns `--timeout` into a count
_COMMONEST_SUBGROUP_SIZE = 32


class CheckedRun(NamedTuple):
    job: CaseJob
    run: Run
    modules: list[Module]
    tensors: dict[str, Tensor]
    profiles: list[Profile]
    needs: set[str]  # what an adapter must have to execute it

    @property
    def subgroup_sizes(self) -> dict[int, str]:
        """Each size that it may meet, with a profile that allows it. The first is the one to simulate first."""
        sizes = {size: profile.name for profile in self.profiles[::-1] for size in profile.subgroup_sizes}
        return {size: sizes[size] for size in sorted(sizes, key=lambda size: (size != _COMMONEST_SUBGROUP_SIZE, size))}

    @property
    def can_stack(self) -> bool:
        """Whether slices can lie end to end: each buffer is bound whole, keeps its alignment, and has no padding."""
        if len({each.bounded for each in self.job.case.expectations}) > 1:
            return False  # some device models are held against the exact outputs alone, slice by slice
        for step, module in zip(self.run.steps, self.modules, strict=True):
            variables = {variable.slot: variable for variable in module.used_by(step.entry)}
            for binding in step.bindings:
                if not (binding.resource and (variable := variables.get((binding.group, binding.binding)))):
                    continue
                tensor = self.tensors[binding.resource]
                if binding.is_range or isinstance(variable.type, Buffer) or tensor.size != tensor.bound_size:
                    return False
                if tensor.size % layout_of(variable.type).align:
                    return False
        return all(each.size == each.bound_size for each in self.job.case.outputs)

    def launch(self, contents: dict[str, Array], budget: float, slices: int = 1) -> Launch:
        """With several `slices`, `contents` are those of their stack."""
        tensors = {name: each.stacked(slices) for name, each in self.tensors.items()} if slices > 1 else self.tensors
        return Launch(
            steps=self.run.steps,
            modules=self.modules,
            tensors=tensors,
            contents=contents,
            outputs=[tensor.name for tensor in self.job.case.outputs],
            most_workgroups=min(profile.limits["maxComputeWorkgroupsPerDimension"] for profile in self.profiles),
            subgroup_size=next(iter(self.subgroup_sizes), _COMMONEST_SUBGROUP_SIZE),
            budget=budget,
            batch_limit=self.job.timeout * _WORK_PER_SECOND,
            slices=slices,
        )


def check_run(job: CaseJob, run: Run) -> CheckedRun:
    """Raises a Fault where a shader cannot be read, or a pass exceeds a profile."""
    tensors = {tensor.name: tensor for tensor in (*job.case.outputs, *job.case.inputs, *run.scratch)}
    profiles, modules, needs = [job.profiles[name] for name in run.profiles], [], set()
    for step in run.steps:
        shader = reflect(job.shaders[step.shader], step.entry, step.constants)
        if error := shader.error:
            line = line_at(shader.text, error.offset)
            raise Fault(
                Kind.WGSL, f"the shader cannot be read: {error}. Correct the WGSL.", file=step.shader, line=line
            )
        check_step(step, shader, tensors, profiles)
        bound = {(binding.group, binding.binding) for binding in step.bindings}
        if unbound := [variable.name for slot, variable in shader.variables.items() if slot not in bound]:
            raise Fault(Kind.LAUNCH, f"in pass {step.id}, nothing is bound to `{unbound[0]}`. Add it to `bindings`.")
        modules.append(shader.module)
        needs |= adapter_needs(step, shader.text, tensors)
    return CheckedRun(job, run, modules, tensors, profiles, needs)

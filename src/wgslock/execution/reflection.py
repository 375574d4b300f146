"""What a shader's text says about it, and whether a pass that uses it fits its profiles and buffers."""

from functools import cached_property, lru_cache

from wgslock.execution import features, limits
from wgslock.execution.limits import Slot
from wgslock.model.findings import Kind
from wgslock.model.observations import Fault
from wgslock.model.plan import Step, Tensor
from wgslock.model.profiles import Profile
from wgslock.wgsl import types
from wgslock.wgsl.errors import WgslError
from wgslock.wgsl.layout import layout_of
from wgslock.wgsl.module import Module
from wgslock.wgsl.nesting import deep_recursion
from wgslock.wgsl.passes.features import subgroup_uses
from wgslock.wgsl.passes.guards import Guardable, guardable
from wgslock.wgsl.tree import Variable

INDIRECT_BYTES = 12  # the x, y and z of an indirect dispatch


class Reflection:
    """What a shader's text says, for one entry point and its constants."""

    def __init__(self, text: str, entry: str, constants: tuple[tuple[str, float], ...]) -> None:
        self.text, self._entry = text, entry
        self.error: WgslError | None = None  # why it cannot be read; the rest is then incomplete
        self.variables: dict[Slot, Variable] = {}
        self.least: dict[Slot, int] = {}  # the bytes that a binding must have
        self.demands: list[limits.Demand] = []
        self.features: set[str] = set()
        self.uses_subgroups = self.uses_workgroup_memory = False
        try:
            self.module = Module(text, dict(constants))
            with deep_recursion(0):
                self._read(self.module, entry)
        except WgslError as error:
            self.error = error

    def _read(self, module: Module, entry: str) -> None:
        module.type_all()
        used = module.used_by(entry)
        self.features = features.shader_features(module, used)
        self.uses_subgroups = bool(subgroup_uses(module, entry))
        self.uses_workgroup_memory = any(variable.space == "workgroup" for variable in used)
        for variable in used:
            if variable.slot:
                self.variables[variable.slot] = variable
                self.least[variable.slot] = 0 if variable.space == "handle" else layout_of(variable.type).size
        self.demands = list(limits.shader_demands(module, entry))

    @cached_property
    def guardable(self) -> dict[str, Guardable]:
        return {} if self.error else guardable(self.module, self._entry)

    def guardable_at(self, slot: Slot) -> Guardable | None:
        variable = self.variables.get(slot)
        return self.guardable.get(variable.name) if variable else None

    def is_storage_array(self, slot: Slot) -> bool:
        variable = self.variables.get(slot)
        return bool(variable and variable.space == "storage" and isinstance(variable.type, types.Array))


reflect = lru_cache(maxsize=160)(Reflection)


def check_step(step: Step, shader: Reflection, tensors: dict[str, Tensor], profiles: list[Profile]) -> None:
    """Raises a Fault where a pass exceeds a profile, or a buffer is too small for it. `shader` has no error."""
    for profile in profiles:
        features.hold_features(shader.features, profile)
        limits.hold_language(shader.module, profile, step.shader)
        limits.hold([*shader.demands, *limits.launch_demands(step, tensors)], profile, step.id)
    if step.skipped:
        return
    for binding in step.grouped:
        slot, size = (binding.group, binding.binding), binding.byte_size(tensors.get(binding.resource))
        if size < shader.least.get(slot, 0):
            raise Fault(
                Kind.LIMIT,
                f"in pass {step.id}, `{binding.name}` is {shader.variables[slot].type}, which takes at least "
                f"{shader.least[slot]} bytes, and its buffer has {size}. Match its dtype and shape.",
            )
    if step.indirect:
        resource, offset = step.indirect
        if tensors[resource].size < offset + INDIRECT_BYTES:
            raise Fault(
                Kind.LAUNCH,
                f"in pass {step.id}, `{resource}` does not hold three words from byte {offset}. "
                "Enlarge it, or lower `offset`.",
            )


def adapter_needs(step: Step, text: str, tensors: dict[str, Tensor]) -> set[str]:
    """What a step uses that an adapter may lack."""
    found = reflect(text, step.entry, step.constants)
    needs = set(found.features)
    if found.uses_subgroups and not step.skipped:
        needs.add(features.SUBGROUP_SIZE)
    if features.may_filter_float32(step, tensors):
        needs.add("float32-filterable")
    return needs

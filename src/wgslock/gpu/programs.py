"""Prepares a step for a device: checks it against its profiles, and adds guards to its shader."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from msgspec.structs import replace

from wgslock.execution.limits import Slot
from wgslock.execution.reflection import Reflection, check_step, reflect
from wgslock.model.plan import Binding, Step, Tensor
from wgslock.model.profiles import Profile
from wgslock.wgsl.passes.guards import GUARD, WITNESS, instrument


@dataclass(frozen=True)
class PreparedStep:
    """A step that is ready to compile."""

    step: Step
    text: str  # its shader, with any guards
    reflection: Reflection  # of the shader as it was built
    timed: bool  # whether it must be compiled exactly as built
    guard_sizes: dict[Slot, int] = field(default_factory=dict)  # the bytes of guard after each guarded binding
    notes: list[str] = field(default_factory=list)

    def guard_size(self, binding: Binding) -> int:
        return self.guard_sizes.get((binding.group, binding.binding), 0)

    @property
    def records_guard_access(self) -> bool:
        """Whether the witness would record any access to a guard."""
        return not self.guard_sizes or any(binding.resource == WITNESS for binding in self.step.bindings)

    def read_resources(self) -> Iterator[str]:
        """Every resource that it binds, but for the arrays that its shader only assigns to."""
        for binding in self.step.bindings:
            array = self.reflection.guardable_at((binding.group, binding.binding))
            if binding.resource and not (array and array.write_only):
                yield binding.resource
        if self.step.indirect:
            yield self.step.indirect[0]


def prepare(
    step: Step, text: str, tensors: dict[str, Tensor], profiles: list[Profile], *, guarded: bool, timed: bool
) -> PreparedStep:
    """Raises a Fault where the step exceeds a profile. It executes under the first of them."""
    shader = reflect(text, step.entry, step.constants)
    if shader.error:  # `compile_step` reports it, in a compiler's words if that rejects the shader too
        return PreparedStep(step, text, shader, timed)
    check_step(step, shader, tensors, profiles)
    if not guarded or step.skipped:
        return PreparedStep(step, text, shader, timed)
    guard_sizes, notes = _choose_guards(step, shader, tensors, profiles[0])
    if not guard_sizes:
        return PreparedStep(step, text, shader, timed, notes=notes)
    witness = _witness_binding(step, shader, profiles[0])
    guarded_text = _with_guards(shader, step.entry, tuple(guard_sizes), witness)
    if guarded_text is None:
        reason = "it takes an arrayLength through a pointer, beside an unguarded buffer"
        return PreparedStep(step, text, shader, timed, notes=[*notes, f"{step.shader} is not guarded: {reason}"])
    if witness is not None:
        step = replace(step, bindings=(*step.bindings, Binding(WITNESS, 0, witness, "storage", WITNESS)))
    return PreparedStep(step, guarded_text, shader, timed, guard_sizes, notes)


def _choose_guards(
    step: Step, shader: Reflection, tensors: dict[str, Tensor], profile: Profile
) -> tuple[dict[Slot, int], list[str]]:
    """The size of the guard for each binding that can have one, and a note on each array that cannot."""
    largest = min(profile.limits["maxStorageBufferBindingSize"], profile.limits["maxBufferSize"])
    sizes, notes = {}, []
    for binding in step.grouped:
        slot, tensor = (binding.group, binding.binding), tensors.get(binding.resource)
        if binding.is_range or (tensor and not tensor.guard):  # what follows a range is other data
            continue
        array = shader.guardable_at(slot)
        if array and binding.byte_size(tensor) + GUARD * array.stride <= largest:
            sizes[slot] = GUARD * array.stride
        elif array:
            notes.append(f"`{binding.resource}` fills a whole binding in some case, and is not guarded there")
        elif tensor and shader.is_storage_array(slot):
            notes.append(f"`{binding.resource}` is not guarded: its fixed-length array is used other than by an index")
    return sizes, notes


def _witness_binding(step: Step, shader: Reflection, profile: Profile) -> int | None:
    """A free binding number in group 0. None where the profile has no room, or the witness could miss an access."""
    buffers = sum(binding.kind in ("storage", "read-only-storage") for binding in step.bindings)
    if buffers >= profile.limits["maxStorageBuffersPerShaderStage"]:
        return None
    if not all(array.usage.indexed_only for array in shader.guardable.values()):
        return None
    taken = {binding.binding for binding in step.bindings if binding.group == 0}
    return min(set(range(len(taken) + 1)) - taken)


@lru_cache(maxsize=64)
def _with_guards(shader: Reflection, entry: str, slots: tuple[Slot, ...], witness: int | None) -> str | None:
    arrays = [shader.guardable[shader.variables[slot].name] for slot in slots]
    return instrument(shader.module, entry, arrays, witness)

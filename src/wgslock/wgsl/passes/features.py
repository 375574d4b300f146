"""The optional device features and language features that a shader needs, each with where it first needs it."""

from collections.abc import Iterator

from wgslock.wgsl import syntax, tree, types
from wgslock.wgsl.layout import layout_of, round_up
from wgslock.wgsl.module import Module
from wgslock.wgsl.passes.subgroup_uniformity import calls_needing_subgroup_uniformity
from wgslock.wgsl.signatures import SUBGROUPS
from wgslock.wgsl.swizzle_assignment import SWIZZLED

Need = tuple[str, int]  # a feature, and a position in the text
SUBGROUP_MATRIX = "chromium-experimental-subgroup-matrix"
_FEATURE_OF_EXTENSION = {
    "f16": "shader-f16",
    "subgroups": "subgroups",
    "subgroup_size_control": "subgroup-size-control",
    "subgroup_matrix": SUBGROUP_MATRIX,
    "chromium_experimental_subgroup_matrix": SUBGROUP_MATRIX,
}
_SUBGROUP_VALUES = ("subgroup_size", "subgroup_invocation_id", "subgroup_id", "num_subgroups")
_LANGUAGE_OF_BUILTIN = {
    **dict.fromkeys(["dot4I8Packed", "dot4U8Packed", "pack4xI8", "pack4xU8"], "packed_4x8_integer_dot_product"),
    **dict.fromkeys(["pack4xI8Clamp", "pack4xU8Clamp", "unpack4xI8", "unpack4xU8"], "packed_4x8_integer_dot_product"),
    **dict.fromkeys(["subgroup_id", "num_subgroups"], "subgroup_id"),
    **dict.fromkeys(["global_invocation_index", "workgroup_index"], "linear_indexing"),
    **dict.fromkeys(["bufferView", "bufferArrayView", "bufferLength"], "buffer_view"),
    "textureBarrier": "readonly_and_readwrite_storage_textures",
}
_CORE_TEXEL_FORMATS = {
    *(f"rgba8{kind}" for kind in ("unorm", "snorm", "uint", "sint")),
    *(f"{channels}{kind}" for channels in ("rgba16", "r32", "rg32", "rgba32") for kind in ("uint", "sint", "float")),
    "bgra8unorm",
}


def device_features(module: Module) -> dict[str, int]:
    """WebGPU's names for them. Subgroups count without their directive too, which wgpu does not ask for."""
    needs = [
        (_FEATURE_OF_EXTENSION[name], directive.start)
        for directive in module.source.directives
        for name in directive.names
        if directive.keyword == "enable" and name in _FEATURE_OF_EXTENSION
    ]
    for name in module.names("fn"):
        needs += [("subgroups", position) for position in _subgroup_uses_in(module.function(name))]
    return _first_of_each(needs)


def subgroup_uses(module: Module, entry: str) -> list[int]:
    """The position of each thing that an entry point reaches whose value depends on the subgroup size."""
    return [position for each in tree.reachable(module.function(entry)) for position in _subgroup_uses_in(each)]


def _subgroup_uses_in(function: tree.Function) -> list[int]:
    positions = [position for name, position in _builtin_values(function) if name in _SUBGROUP_VALUES]
    return positions + [
        node.start
        for node in function.nodes
        if type(node) is tree.Operation and (node.name in SUBGROUPS or node.name.startswith("subgroupMatrix"))
    ]


def language_features(module: Module) -> dict[str, int]:
    """Those of the whole shader, since a browser refuses a module for any one."""
    needs = [
        (name, each.start) for each in module.source.directives if each.keyword == "requires" for name in each.names
    ]
    for name in module.bindings:
        needs += _of_variable(module.variable(name))
    for name in module.names("fn"):
        needs += _of_function(module.function(name))
    for node in module.source.declarations.values():
        if isinstance(node, syntax.Declaration) and node.keyword == "const":
            constant = module.declaration(node.name)
            assert isinstance(constant, tree.Constant)
            needs += _of_nodes(tree.walk(constant.value))
    needs += [("subgroup_uniformity", position) for position in calls_needing_subgroup_uniformity(module)]
    return _first_of_each(needs + _depth_modes(module))


def _depth_modes(module: Module) -> list[Need]:
    """As in `@builtin(frag_depth, less)`."""
    outputs = [module.function_syntax(name).result_attributes for name in module.names("fn")]
    for node in module.source.declarations.values():
        if isinstance(node, syntax.Structure):
            outputs += [member.attributes for member in node.members]
    return [("fragment_depth", mode.start) for attributes in outputs for mode in attributes.get("builtin", [])[1:]]


def _first_of_each(needs: list[Need]) -> dict[str, int]:
    return dict(sorted(needs, key=lambda need: -need[1]))


def _builtin_values(function: tree.Function) -> Iterator[Need]:
    for parameter in function.parameters:
        fields = parameter.type.fields if isinstance(parameter.type, types.Structure) else ()
        yield from ((name, parameter.start) for name in (parameter.builtin, *(field.builtin for field in fields)))


def _of_variable(variable: tree.Variable) -> Iterator[Need]:
    if variable.space == "immediate":
        yield "immediate_address_space", variable.start
    if variable.space == "uniform" and not _fits_uniform_layout(variable.type):
        yield "uniform_buffer_standard_layout", variable.start
    if isinstance(variable.type, types.Buffer):
        yield "buffer_view", variable.start
    if isinstance(texture := variable.type, types.Texture) and texture.format:
        if texture.access != "write":
            yield "readonly_and_readwrite_storage_textures", variable.start
        if texture.format not in _CORE_TEXEL_FORMATS:
            yield "texture_formats_tier1", variable.start


def _fits_uniform_layout(type_: types.Type) -> bool:
    """Whether arrays and nested structs keep to 16 bytes, as "Address Space Layout Constraints" asks of uniforms."""
    for part in types.parts(type_):
        if isinstance(part, types.Array) and layout_of(part).stride % 16:
            return False
        if isinstance(part, types.Structure):
            free_from = 0
            for field, (_, offset, layout) in zip(part.fields, layout_of(part).fields, strict=True):
                if offset < free_from or (isinstance(field.type, (types.Structure, types.Array)) and offset % 16):
                    return False
                free_from = offset + round_up(layout.size, 16) if isinstance(field.type, types.Structure) else 0
    return True


def _of_function(function: tree.Function) -> Iterator[Need]:
    for name, position in _builtin_values(function):
        if name in _LANGUAGE_OF_BUILTIN:
            yield _LANGUAGE_OF_BUILTIN[name], position
    for parameter in function.parameters:
        if isinstance(parameter.type, types.Pointer) and parameter.type.space not in ("function", "private"):
            yield "unrestricted_pointer_parameters", parameter.start
    yield from _of_nodes(function.nodes)


def _of_nodes(nodes: list[tree.Node]) -> Iterator[Need]:
    for node in nodes:
        match node:
            case tree.Operation() if node.name in _LANGUAGE_OF_BUILTIN:
                yield _LANGUAGE_OF_BUILTIN[node.name], node.start
            case tree.Indirection(implicit=True):
                yield "pointer_composite_access", node.start
            case tree.Let(type=types.Texture() | types.Sampler()):
                yield "texture_and_sampler_let", node.start
            case tree.Let() if node.name == SWIZZLED:
                yield "swizzle_assignment", node.start
            case tree.Call() if any(map(_points_to_a_part, node.arguments)):
                yield "unrestricted_pointer_parameters", node.start


def _points_to_a_part(argument: tree.Expression) -> bool:
    if not isinstance(argument.type, types.Pointer) or not (root := tree.root_of(argument)):
        return False
    return argument.type.store != (root.type.store if isinstance(root.type, types.Pointer) else root.type)

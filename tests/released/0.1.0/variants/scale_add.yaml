name: ScaleAdd
domain: com.example
reference: references/scale_add.py:scale_add

inputs:
  x: {dtype: T}
outputs:
  y: {dtype: T, shape: shapes.x}
attributes:
  k: {default: 3}
typeConstraints:
  T: [int32, uint32]
tunables:
  WORKGROUP_SIZE: {default: 64}
tunableSpace:
  WORKGROUP_SIZE: [32, 64, 256]

variants:
  - id: scalar
    passes:
      - shader: scale-add.wgsl.jinja
        bindings:
          - x
          - y
          - {name: params, struct: [{name: count, type: u32, value: numel(shapes.y)}]}
        dispatch: {threads: numel(shapes.y), workgroupSize: tunables.WORKGROUP_SIZE}

cases:
  - name: "{dtype}_n{n}"
    matrix: {dtype: [int32, uint32], n: [1, 63, 300]}
    inputs:
      x: {dtype: "{dtype}", shape: ["{n}"], dist: randint, seed: 1, min: 0, max: 1000}

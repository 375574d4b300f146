# Reaches the parts of the stored formats that scale_add does not.
reference: snapshot
profiles: [default, minimal]
inputs:
  x: {dtype: float32}
  points: {dtype: Point, optional: true}
outputs:
  y: {dtype: float32, shape: shapes.x}
  points: {dtype: Point, optional: true}
tunables: {STEP: {default: 1}}
tunableSpace: {STEP: [1, 2]}
constraints: [tunables.STEP > 0]
variants:
  - cases: [{id: plain, with: not present.points}, {id: with_points, with: present.points}]
    variants:
      - id: "{id}"
        when: ["{with}"]
        intermediates: [{id: spare, dtype: uint32, shape: 2, zeroInit: true}]
        passes:
          - id: twice
            repeat: {count: 2, index: round}
            passes:
              - shader: shaders/mixed.wgsl
                entry: copy
                constants: {STEP: tunables.STEP}
                bindings: {view: {value: [offsets.x, "strides.x[0]"]}}
                dispatch: {x: 1}
          - {shader: shaders/mixed.wgsl, entry: shift, when: present.points, dispatch: {workgroups: 3}}
cases:
  - name: reversed
    inputs: {x: {shape: [9], dist: sawtooth, seed: 3, view: [{index: "::-2"}]}}
    record: {layout: reversed}
  - name: points
    inputs:
      x: {shape: [4], data: {kind: linspace, start: 0, end: 1e-6}}
      points: {shape: [3], fields: {at: {dist: uniform}}}
    outputs: {points: {tolerance: 1e-6}}

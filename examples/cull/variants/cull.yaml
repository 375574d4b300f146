reference: reference.py:cull
canonical: reference.py:by_sprite # threads append in any order
attributes: {viewport: {default: [0, 0, 80, 60]}}
inputs:
  sprites: {dtype: Sprite}
outputs:
  visible: {dtype: VisibleList, shape: shapes.sprites, init: zero}
  areas: {dtype: int32, shape: shapes.sprites, init: zero}
variants:
  - id: append
    intermediates: [{id: next_dispatch, dtype: uint32, shape: 3, zeroInit: true}]
    passes:
      - shader: shaders/cull.wgsl
        bindings: {viewport: {value: attrs.viewport}}
        dispatch: {threads: numel(shapes.sprites), workgroupSize: 64}
      - shader: shaders/coverage.wgsl
        bindings: {viewport: {value: attrs.viewport}}
        dispatch: {indirect: next_dispatch}
cases:
  - name: "n{n}"
    matrix: {n: [1, 70, 5000]}
    inputs:
      sprites:
        shape: ["{n}"]
        fields:
          corner: {dist: randint, min: -40, max: 100}
          size: {dist: randint, min: 1, max: 30}

reference: snapshot
inputs:
  particles: {dtype: Particle}
outputs:
  particles: {dtype: Particle} # an input too, so it is updated in place
variants:
  - id: step
    passes:
      - shader: shaders/step.wgsl
        bindings:
          sim:
            value:
              frame: [[0, 1, 0], [-1, 0, 0], [0, 0, 1]]
              attractors: [[1, 0, 0.5, 2], [-1, 0.5, 0, 0.7]]
              dt: 0.02
              drag: 0.3
        dispatch: {threads: numel(shapes.particles), workgroupSize: 64}
cases:
  - name: "n{n}"
    matrix: {n: [1, 64, 150]}
    inputs:
      particles:
        shape: ["{n}"]
        fields: {age: {dist: uniform, max: 5}, bounces: {dist: randint, max: 3}}
    tolerance: 1e-5 # for the float fields; `bounces` must be exact
    relTolerance: 1e-5

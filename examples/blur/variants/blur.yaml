reference: reference.py:blur
args: {radius: {kind: i32}, sigma: {kind: f32}}
inputs:
  image: {dtype: uint8, texture: rgba8unorm}
outputs:
  blurred: {dtype: uint8, texture: rgba8unorm, shape: shapes.image}
variants:
  - id: separable
    intermediates: [{id: across, dtype: uint8, texture: rgba8unorm, shape: shapes.image}]
    passes:
      - &pass
        shader: shaders/blur.wgsl
        bindings:
          edgeClamp: &sampler {sampler: {magFilter: linear, minFilter: linear}}
          settings: {value: {direction: [1, 0], radius: args.radius, sigma: args.sigma}}
          source: image
          destination: across
        dispatch: {x: "ceilDiv(shapes.image[1], 8)", y: "ceilDiv(shapes.image[0], 8)"}
      - <<: *pass
        bindings:
          edgeClamp: *sampler
          settings: {value: {direction: [0, 1], radius: args.radius, sigma: args.sigma}}
          source: across
          destination: blurred
cases:
  - name: "{size}_radius{radius}"
    matrix: {size: [[1, 1], [9, 33], [70, 45]], radius: [1, 4]}
    args: {radius: "{radius}", sigma: 1.5}
    inputs: {image: {shape: ["{size}", 4]}}
    tolerance: 2 # levels of 255: each pass rounds once

# ONNX QLinearConv: an integer convolution, requantised to 8 bits exactly as onnxruntime does it.
# y_scale, and x_scale * w_scale unless it is 0, must be normal float32 numbers.
name: QLinearConv
sinceVersion: 10
license: Apache-2.0
reference: references/conv.py:qlinear_conv
include: _conv.yaml

inputs:
  x: {dtype: TX}
  x_scale: {dtype: TF}
  x_zero_point: {dtype: TX}
  w: {dtype: TW}
  w_scale: {dtype: TF}
  w_zero_point: {dtype: TW}
  y_scale: {dtype: TF}
  y_zero_point: {dtype: TY}
  B: {dtype: int32, optional: true}
outputs:
  y: {dtype: TY, shape: outShape}
typeConstraints:
  TX: [uint8, int8]
  TW: [uint8, int8]
  TY: [uint8, int8]
  TF: [float32]

derive:
  requantizes: true
  perChannelScale: numel(shapes.w_scale) > 1
  perChannel: perChannelScale or perChannelZero
  usual3x3: axes == 2 and sameShape(kernel, [1, 3, 3]) and tensorDtypes.x == "uint8" and tensorDtypes.w == "int8"
  biasFits: not present.B or sameShape(shapes.B, [outChannels])
when:
  - ranksFit
  - groupsFit
  - attributesFit
  - sizesFit
  - zeroPointsFit
  - biasFits
  - numel(shapes.x_scale) * numel(shapes.y_scale) * numel(shapes.y_zero_point) == 1
  - numel(shapes.w_scale) == 1 or sameShape(shapes.w_scale, [outChannels])
  - sameShape(shapes.y, outShape)

bindings:
  y_zero_point: {elementType: i32}
  write_sums: {name: y, scratch: sums, elementType: i32}
  read_sums: {name: sums, scratch: sums, elementType: i32, buffer: read-only-storage}
  scaling:
    structName: Scaling
    struct:
      - {name: w_scale_step, type: u32, value: 1 if perChannelScale else 0}
      - {name: y_min, type: i32, value: 0 if tensorDtypes.y == "uint8" else 0 - 128}

# A pass binds only what the caller gives, so each path has a variant with a bias and one without.
# Eighteen ids, and their templates' names, are those of Hugging Face's package.
variants:
  - cases:
      - &unbiased
        bias: ""
        given: not present.B
        quantization: [x_zero_point, w_zero_point, "{requantizer}"]
        requantizer: [x_scale, w_scale, y_scale, y_zero_point, scaling]
        kind: scalar
      - &biased
        <<: *unbiased
        bias: _bias
        given: present.B
        requantizer: [x_scale, w_scale, y_scale, y_zero_point, B, scaling]
        kind: bias
    variants:
      - id: "dp4a_pointwise_1x1{bias}"
        priority: 5
        when: ["{given}", matmulFits, pointwise]
        passes:
          - &matmul
            id: matmul
            shader: quant-dp4a-matmul.wgsl.jinja
            derive: {packsWeights: true, packsInputs: true}
            bindings: [x_quads, w_words, "{quantization}", y_quads, params]
            dispatch: {workgroups: tiles}
      - id: "dp4a_pointwise_1x1_padded_k_baseline{bias}"
        priority: 4
        when: ["{given}", matmulFits, pointwise, packedFits]
        intermediates:
          - &packed_x {id: packed_x, dtype: uint32, shape: 4 * packedInputs}
          - &packed_w {id: packed_w, dtype: uint32, shape: 4 * packedWeights}
        passes:
          - &pack
            id: pack
            shader: quant-pad-k-matrices.wgsl.jinja
            derive: {packsInputs: true, threads: packedWeights + packedInputs}
            bindings: [x_quads, w_words, write_packed_x, write_packed_w, params, launch]
            dispatch: &each {threads: threads, workgroupSize: tunables.WORKGROUP_SIZE}
          - &packed_matmul
            <<: *matmul
            derive: {packsWeights: false, packsInputs: false}
            bindings: [read_packed_x, read_packed_w, "{quantization}", y_quads, params]
      - id: "dp4a_im2col_nchw_{kind}_quantization" # 1-D too, and scales per channel
        priority: 3
        demoteWhen: [implicitBeatsIm2col]
        when: ["{given}", axes < 3, matmulFits, not pointwise, packedFits]
        intermediates: [*packed_x]
        passes: &im2col_and_matmul
          - &im2col
            id: im2col
            shader: conv-int-im2col-spatial.wgsl.jinja
            derive: {threads: packedInputs}
            bindings: [x, x_zero_point, write_packed_x, params, launch]
            dispatch: *each
          - <<: *matmul
            derive: {packsWeights: true, packsInputs: false}
            bindings: [read_packed_x, w_words, "{quantization}", y_quads, params]
      - id: "dp4a_im2col_ncdhw3d_{kind}_quantization"
        priority: 3
        demoteWhen: [implicitBeatsIm2col]
        when: ["{given}", axes == 3, matmulFits, not pointwise, packedFits]
        intermediates: [*packed_x]
        passes: *im2col_and_matmul
      - id: "dp4a_implicit{bias}" # gathers its inputs as it goes
        priority: 2
        when: ["{given}", matmulFits, not pointwise]
        passes: [{<<: *matmul, bindings: [x, w_words, "{quantization}", y_quads, params]}]
      - id: "dp4a_im2col_nchw_padded_k_baseline{bias}"
        priority: 1
        when: ["{given}", axes == 2, matmulFits, not pointwise, packedFits]
        intermediates: [*packed_x, *packed_w]
        passes:
          - *im2col
          - <<: *pack
            derive: {packsInputs: false, threads: packedWeights}
            bindings: [w_words, write_packed_w, params, launch]
          - *packed_matmul
      - id: "dp4a_direct_3x3_nchw_u8s8{bias}"
        priority: 6
        demoteWhen: [matmulBeatsDirect]
        when: ["{given}", directFits, usual3x3]
        passes:
          - &direct
            shader: qlinear-conv-dp4a-direct-3x3.wgsl.jinja
            bindings: [x, w, "{quantization}", y, params]
            dispatch: {workgroups: shares}
      - id: "dp4a_direct{bias}"
        priority: 6
        demoteWhen: [matmulBeatsDirect]
        when: ["{given}", directFits, not usual3x3]
        passes: [{<<: *direct, shader: conv-int-accumulate-spatial.wgsl.jinja, derive: {packs: true}}]
      - id: "nchw2d_feature_independent_x4{bias}" # 1-D and 3-D too
        priority: 1
        when: ["{given}"]
        passes:
          - shader: qlinear-conv-nchw-x4.wgsl.jinja
            derive: {lanes: 4, threads: "outRows * ceilDiv(out[2], lanes)"}
            bindings: [x, w, "{quantization}", y, params, launch]
            dispatch: *each

  # Two passes, with no more than WebGPU's default of eight storage buffers in either.
  - axes:
      - [{layout: ncw1d, axes: 1}, {layout: nchw2d, axes: 2}, {layout: ncdhw3d, axes: 3}]
      - [{scales: scalar, fits: not perChannel}, {scales: per_channel, fits: perChannel}]
      - [*unbiased, *biased]
    variants:
      - id: "{layout}_{scales}_quantization{bias}"
        when: ["{given}", "axes == {axes}", "{fits}"]
        intermediates: [{id: sums, dtype: int32, shape: shapes.y}]
        passes:
          - id: accumulate
            shader: conv-int-accumulate-spatial.wgsl.jinja
            derive: {packs: false, requantizes: false, lanes: 1, threads: numel(shapes.y)}
            bindings: [x, w, x_zero_point, w_zero_point, write_sums, params, launch]
            dispatch: *each
          - id: requantize
            shader: qlinear-conv-requantize.wgsl.jinja
            derive: {threads: numel(shapes.y)}
            bindings: [read_sums, "{requantizer}", y, params, launch]
            dispatch: *each

cases:
  # Tunings, on shapes that cross a tile's edges and take several steps along K.
  - &case
    name: "tiles_{name}"
    tunables: {FILTERS: 0, ROWS: 0}
    matrix:
      fixed:
        - &usual
          tx: uint8
          tw: int8
          ty: uint8
          attrs: {}
          scales: &each_channel ["dim(shapes.w, 0)"]
          zeros: *each_channel
          B: &bias {shape: *each_channel, dist: randint, seed: 9, min: -30000, max: 30000}
      shape:
        - {name: pointwise, x: [2, 263, 5, 7], w: [67, 263, 1, 1], y_scale: 1.9}
        - {name: im2col, x: [2, 64, 6, 10], w: [134, 32, 3, 3], attrs: {group: 2}, y_scale: 2.1, B: null}
    attrs: "{attrs}"
    inputs: &inputs # y_scale and the narrow zero points leave most outputs between the limits
      x: {dtype: "{tx}", shape: "{x}", seed: 1}
      x_scale: {shape: [], data: {kind: constant, value: 0.0213}}
      x_zero_point: &middle {dtype: "{tx}", shape: [], generator: "references/conv.py:near_middle", params: {dtype: "{tx}", start: 2}}
      w: {dtype: "{tw}", shape: "{w}", seed: 2}
      w_scale: {shape: "{scales}", dist: uniform, seed: 3, min: 0.02, max: 0.05}
      w_zero_point: {<<: *middle, dtype: "{tw}", shape: "{zeros}", params: {dtype: "{tw}", start: 3}}
      y_scale: {shape: [], data: {kind: constant, value: "{y_scale}"}}
      y_zero_point: {<<: *middle, dtype: "{ty}", params: {dtype: "{ty}", start: 4}}
      B: "{B}"
    bench:
      metrics: [{type: gflops, value: 2 * numel(shapes.y) * terms}]
  - <<: *case
    name: bundles # several of them, several workgroups to an image, and a last stack of rows that is short
    tunables: {TILE: 0}
    matrix:
      fixed: [{<<: *usual, x: [2, 6, 15, 37], w: [38, 3, 3, 3], attrs: {group: 2}, y_scale: 0.4}]

  - &untuned
    <<: *case
    name: "{name}_{quantization}{bias}"
    tunables: {}
    sweep: false
    matrix:
      fixed: [{<<: *usual, y_scale: 0.6}]
      shape:
        - {name: 1d, x: [2, 5, 23], w: [6, 5, 3], attrs: {strides: [2], dilations: [3], pads: [4, 1]}}
        - {name: 2d, x: [2, 7, 10, 19], w: [19, 7, 3, 3], attrs: {pads: [1, 2, 0, 0]}}
        - name: 3d
          x: [2, 6, 9, 8, 13]
          w: [4, 3, 3, 2, 3]
          attrs: {group: 2, strides: [2, 1, 3], dilations: [3, 4, 2], pads: [2, 1, 3, 1, 2, 0]}
        - {name: pointwise, x: [2, 24, 4, 5], w: [10, 12, 1, 1], attrs: {group: 2}}
      quantization: [{quantization: scalar, scales: [], zeros: [1]}, {quantization: per_channel}]
      bias: [{bias: "", B: null}, {bias: _bias}]
  - <<: *untuned
    name: "types_{tx}_{tw}_{ty}"
    matrix:
      fixed: [{<<: *usual, x: [1, 3, 5, 7], w: [5, 3, 3, 3], attrs: {pads: [1, 1, 1, 1]}, y_scale: 0.2}]
      tx: [uint8, int8]
      tw: [uint8, int8]
      ty: [uint8, int8]
  - <<: *untuned
    name: "geometry_{name}"
    matrix:
      fixed: [{<<: *usual, zeros: [], y_scale: 0.5}]
      shape:
        - {name: 3d_dilated, x: [2, 10, 9, 8, 13], w: [3, 10, 2, 3, 2], attrs: {dilations: [2, 1, 1], pads: [1, 0, 1, 2, 1, 0]}}
        - {name: strided, x: [2, 3, 11, 14], w: [5, 3, 2, 3], attrs: {strides: [2, 3], dilations: [3, 2], pads: [1, 2, 3, 4]}}
        - {name: same_upper, x: [1, 3, 8, 10], w: [2, 3, 3, 3], attrs: {auto_pad: SAME_UPPER, strides: [2, 2]}}
        - {name: same_lower, x: [1, 3, 8, 10], w: [2, 3, 3, 3], attrs: {auto_pad: SAME_LOWER, strides: [2, 2]}}
        - {name: depthwise, x: [2, 5, 6, 7], w: [5, 1, 3, 3], attrs: {group: 5, pads: [1, 1, 1, 1]}}
        - {name: one_position, x: [1, 37, 1, 1], w: [21, 37, 1, 1]}
        - {name: no_images, x: [0, 3, 5, 7], w: [5, 3, 3, 3], attrs: {pads: [1, 1, 1, 1]}}
  - <<: *untuned
    name: fold # more workgroups than one dimension of a dispatch holds
    tunables: {WORKGROUP_SIZE: 1}
    matrix:
      fixed: [{<<: *usual, x: [1, 1, 65539], w: [1, 1, 3], y_scale: 0.1}]
  - <<: *untuned
    name: fold_tiles # the same, for the matrix product
    tunables: {TILE: 16}
    matrix:
      fixed: [{<<: *usual, x: [1, 1, 1048593], w: [1, 1, 1], y_scale: 0.1}]

  # Requantisation alone. x runs through all its values, under a filter whose centre is 1.
  - name: "{name}_{ty}_{size}x{size}"
    sweep: false
    matrix:
      scaling:
        # Halves, quarters and eighths, with an odd zero point, which must be added after rounding.
        - {name: ties, x_scale: 0.25, w_scale: [1, 0.5, 0.25, -1], y_scale: 0.5, B: [0, 1, -2, 3]}
        - {name: saturation, x_scale: 0.5, w_scale: [2, 3, 2, 2], y_scale: 0.75, B: [0, 0, 2147483000, -2147483000]}
        - {name: extreme_scales, x_scale: 1.0, w_scale: [0, 1.0e+6, -1.0e-30, 1.0e-34], y_scale: -1.0e-32, B: [0, 0, 0, 0]}
        - {name: vanishing_scales, x_scale: 1.0, w_scale: [1.0e-30, 1.0e-9, 1.0e+29, 1.0e+30], y_scale: 1.0e+30, B: [0, 0, 0, 0]}
      y: [{ty: uint8, y0: 127}, {ty: int8, y0: -3}]
      kernel: [{size: 1, pad: 0, w: [1]}, {size: 3, pad: 1, w: [0, 0, 0, 0, 1, 0, 0, 0, 0]}]
    attrs: {pads: ["{pad}", "{pad}", "{pad}", "{pad}"]}
    inputs: &ramp
      x: {dtype: uint8, shape: [1, 1, 16, 16], data: {kind: linspace, start: 0, end: 255}}
      x_scale: {shape: [], data: {kind: constant, value: "{x_scale}"}}
      x_zero_point: {dtype: uint8, shape: [], data: {kind: constant, value: 128}}
      w: {dtype: int8, shape: [4, 1, "{size}", "{size}"], data: {kind: cycle, values: "{w}"}}
      w_scale: {shape: [4], data: {kind: values, values: "{w_scale}"}}
      w_zero_point: {dtype: int8, shape: [], data: {kind: constant, value: 0}}
      y_scale: {shape: [], data: {kind: constant, value: "{y_scale}"}}
      y_zero_point: {dtype: "{ty}", shape: [], data: {kind: constant, value: "{y0}"}}
      B: {shape: [4], data: {kind: values, values: "{B}"}}
  # Each channel's bias puts a step of y amid its sums, which are so large that the scale's last bit moves it.
  - name: "last_bit_of_scale_{y_scale}"
    sweep: false
    matrix:
      y_scale: [0.37, 1.0, 1.9999]
      fixed: [{x_scale: 0.0213, ty: int8, y0: 0}]
    inputs:
      <<: *ramp
      x: {dtype: uint8, shape: [1, 1, 4, 8], data: {kind: linspace, start: 112, end: 143}}
      w: {dtype: int8, shape: [256, 1, 1, 1], data: {kind: constant, value: 1}}
      w_scale: {shape: [256], generator: "references/conv.py:small_scales"}
      B:
        shape: [256]
        generator: references/conv.py:biases_on_a_step
        params: {x_scale: "{x_scale}", y_scale: "{y_scale}"}
  - <<: *untuned
    name: whole_spans # a volume whose positions fill two workgroups exactly
    tunables: {ROWS: 1}
    matrix:
      fixed: [{<<: *usual, x: [2, 2, 4, 8, 8], w: [2, 2, 1, 1, 1], y_scale: 0.1}]
  # The requantisation cases' shaders again. Their zero point of 128 cancels the sums of the weights, and this does not.
  - name: "off_centre_{filters}x{size}x{size}"
    sweep: false
    matrix:
      shape: [{filters: 4, size: 1, pad: 0}, {filters: 4, size: 3, pad: 1}, {filters: 256, size: 1, pad: 0}]
      fixed: [{x_scale: 0.25, y_scale: 0.5, ty: int8, y0: 0}]
    attrs: {pads: ["{pad}", "{pad}", "{pad}", "{pad}"]}
    inputs:
      <<: *ramp
      x: {dtype: uint8, shape: [1, 1, 4, 8], data: {kind: linspace, start: 90, end: 121}}
      x_zero_point: {dtype: uint8, shape: [], data: {kind: constant, value: 100}}
      w: {dtype: int8, shape: ["{filters}", 1, "{size}", "{size}"], data: {kind: constant, value: 1}}
      w_scale: {shape: ["{filters}"], data: {kind: constant, value: 0.5}}
      B: {shape: ["{filters}"], data: {kind: constant, value: 0}}

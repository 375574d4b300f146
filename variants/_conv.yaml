# What conv_integer and qlinear_conv share: ONNX's convolution geometry, and the shaders' bindings.
attributes:
  auto_pad: {default: NOTSET}
  group: {default: 1}
  dilations: {}
  kernel_shape: {}
  pads: {}
  strides: {}
attributeConstraints:
  auto_pad: {values: [NOTSET, SAME_UPPER, SAME_LOWER, VALID]}
tunables:
  WORKGROUP_SIZE: {default: 128, description: "Threads in a workgroup, but for the matrix product's 256."}
  TILE: {default: 0, description: "The edge of a matrix product's tile: 16, 32 or 64, or 0 to choose by size."}
  FILTERS: {default: 0, description: "Filters for each workgroup of the packed direct path, or 0 to choose by size."}
  ROWS: {default: 0, description: "Output rows for each thread of the packed direct path, or 0 to choose by size."}
tunableSpace:
  WORKGROUP_SIZE: [64, 128]
  TILE: [16, 32, 64]
  FILTERS: [4, 16]
  ROWS: [1, 4]

derive:
  # Every convolution is treated as 3-D. These lists are [depth, height, width].
  axes: ranks.x - 2
  givenPads: attrs.pads if has(attrs, "pads") and attrs.auto_pad == "NOTSET" else fill(0, 2 * axes)
  givenStrides: attrs.strides | default(fill(1, axes))
  givenDilations: attrs.dilations | default(fill(1, axes))
  extent: ([1, 1, 1] + suffix(shapes.x, 2))[-3:]
  kernel: ([1, 1, 1] + suffix(shapes.w, 2))[-3:]
  stride: ([1, 1, 1] + givenStrides)[-3:]
  dilation: ([1, 1, 1] + givenDilations)[-3:]
  before: ([0, 0, 0] + givenPads[:axes])[-3:]
  after: ([0, 0, 0] + givenPads[axes:])[-3:]
  same: attrs.auto_pad in ["SAME_UPPER", "SAME_LOWER"]
  slack: # how far the dilated kernel can move in the unpadded input
    - extent[0] - 1 - (kernel[0] - 1) * dilation[0]
    - extent[1] - 1 - (kernel[1] - 1) * dilation[1]
    - extent[2] - 1 - (kernel[2] - 1) * dilation[2]
  out:
    - ceilDiv(extent[0] if same else slack[0] + before[0] + after[0] + 1, max(1, stride[0]))
    - ceilDiv(extent[1] if same else slack[1] + before[1] + after[1] + 1, max(1, stride[1]))
    - ceilDiv(extent[2] if same else slack[2] + before[2] + after[2] + 1, max(1, stride[2]))
  oddPadFirst: 1 if attrs.auto_pad == "SAME_LOWER" else 0
  pad:
    - max(0, floor(((out[0] - 1) * stride[0] - slack[0] + oddPadFirst) / 2)) if same else before[0]
    - max(0, floor(((out[1] - 1) * stride[1] - slack[1] + oddPadFirst) / 2)) if same else before[1]
    - max(0, floor(((out[2] - 1) * stride[2] - slack[2] + oddPadFirst) / 2)) if same else before[2]
  images: dim(shapes.x, 0)
  outChannels: dim(shapes.w, 0)
  outShape: "[images, outChannels] + suffix(out, 3 - axes)"

  ranksFit: axes in [1, 2, 3] and ranks.w == ranks.x
  groupsFit: attrs.group > 0 and outChannels % attrs.group == 0 and dim(shapes.w, 1) * attrs.group == dim(shapes.x, 1)
  attributesFit: >-
    sameShape([givenStrides | length, givenDilations | length, givenPads | length], [axes, axes, 2 * axes])
    and sameShape(attrs.kernel_shape | default(suffix(shapes.w, 2)), suffix(shapes.w, 2))
    and ((stride + dilation) | sort | first) > 0 and ((before + after) | sort | first) >= 0
  sizesFit: numel(shapes.w) > 0 and numel(extent) > 0 and (out | sort | first) > 0
  zeroPointsFit: >-
    (not present.x_zero_point or numel(shapes.x_zero_point) == 1)
    and (not present.w_zero_point or numel(shapes.w_zero_point) == 1 or sameShape(shapes.w_zero_point, [outChannels]))
  perChannelZero: present.w_zero_point and numel(shapes.w_zero_point) > 1

  # Each group is a product of [filters, terms] and [terms, images x positions].
  # A word is four terms, and a quad is four filters or four positions of one image.
  filters: ceilDiv(outChannels, max(1, attrs.group))
  terms: inner(shapes.w, 0)
  positions: numel(out)
  words: ceilDiv(terms, 4)
  filterQuads: ceilDiv(filters, 4)
  quads: images * ceilDiv(positions, 4)
  outputs: images * outChannels * positions
  wholeWords: terms % 4 == 0
  wholeQuads: positions % 4 == 0
  weightType: '"vec4<i32>" if wholeWords else "i32"'
  quadType: '"vec4<i32>" if wholeQuads else "i32"'
  dp4a: device.wgslLanguageFeatures.has("packed_4x8_integer_dot_product")

  # The matrix product. Its tile is the largest that still gives a large GPU enough workgroups.
  pointwise: numel(kernel) == 1 and numel(stride) == 1 and sameShape(out, extent)
  blocks: attrs.group * filterQuads * quads
  tile: >-
    tunables.TILE or pick([[words <= 16 or (blocks >= 32768 and filters > 32), 64], [words <= 32 or blocks >= 6144, 32]], 16)
  tiles: attrs.group * ceilDiv(filters, tile) * ceilDiv(4 * quads, tile)
  matmulFits: dp4a and tile in [16, 32, 64] and (filters > 1 or attrs.group == 1)
  packedWeights: attrs.group * filterQuads * words
  packedInputs: attrs.group * words * quads
  packedFits: 16 * max(packedWeights, packedInputs) <= device.limits.maxStorageBufferBindingSize

  # The packed direct path, where a word is four channels at one tap. Each thread makes a `bundle`
  # of filters at a `stack` of rows. A bundle's weights must fit in 12.5 KiB of workgroup memory.
  taps: numel(kernel)
  planeTaps: kernel[1] * kernel[2]
  channelWords: ceilDiv(dim(shapes.w, 1), 4)
  directWords: channelWords * taps
  bundle: min(tunables.FILTERS or (16 if outputs > 600000 else 8), pow2ceil(filters), tunables.WORKGROUP_SIZE)
  stack: min(tunables.ROWS or (1 if bundle > 4 else 2) * (2 if outputs >= 262144 * bundle else 1), max(1, out[1]))
  unrolledWords: >- # whole rows of the kernel, in a number that divides its words
    pick([[directWords <= 16, directWords], [taps <= 4 and channelWords % 4 == 0, 4 * taps],
    [planeTaps <= (49 if bundle == 1 else 9), planeTaps]], kernel[2])
  shares: >-
    images * attrs.group * ceilDiv(filters, bundle)
    * ceilDiv(out[0] * ceilDiv(out[1], stack) * out[2], tunables.WORKGROUP_SIZE)
  directFits: dp4a and directWords * ceilDiv(bundle, 4) <= 800 and kernel[2] <= 11

  # The plain direct path.
  outRows: images * outChannels * out[0] * out[1]
  unrolledTaps: kernel[2] if kernel[2] in [3, 5, 7] else 1

  # Which path is fastest, as measured on an H100.
  shortFilters: directWords <= (8 if pointwise else 31)
  directFillsGpu: outputs >= 16384 * bundle and (filters <= 16 or (directWords <= 64 and not pointwise))
  matmulBeatsDirect: matmulFits and not shortFilters and not directFillsGpu
  implicitBeatsIm2col: filters <= 64

# An 8-bit element takes a word, so uint8 and int8 tensors alike are read and written as i32.
# Tensors' sizes and signedness are uniforms, which keeps the number of distinct shaders small.
bindings:
  x: {elementType: i32}
  w: {elementType: i32}
  y: {elementType: i32}
  x_zero_point: {elementType: i32}
  w_zero_point: {elementType: i32}
  x_quads: {name: x, elementType: $quadType}
  w_words: {name: w, elementType: $weightType}
  y_quads: {name: y, elementType: $quadType}
  write_packed_x: {name: packed_x, scratch: packed_x, elementType: vec4<u32>}
  write_packed_w: {name: packed_w, scratch: packed_w, elementType: vec4<u32>}
  read_packed_x: {name: packed_x, scratch: packed_x, elementType: vec4<u32>, buffer: read-only-storage}
  read_packed_w: {name: packed_w, scratch: packed_w, elementType: vec4<u32>, buffer: read-only-storage}
  launch:
    structName: Launch
    struct: [{name: threads, type: u32, value: threads}]
  params:
    struct:
      - {name: images, type: u32, value: images}
      - {name: groups, type: u32, value: attrs.group}
      - {name: channels, type: u32, value: "dim(shapes.w, 1)"}
      - {name: filters, type: u32, value: filters}
      - {name: terms, type: u32, value: terms}
      - {name: positions, type: u32, value: positions}
      - {name: words, type: u32, value: words}
      - {name: filter_quads, type: u32, value: filterQuads}
      - {name: image_quads, type: u32, value: "ceilDiv(positions, 4)"}
      - {name: quads, type: u32, value: quads}
      - {name: in_depth, type: u32, value: "extent[0]"}
      - {name: in_height, type: u32, value: "extent[1]"}
      - {name: in_width, type: u32, value: "extent[2]"}
      - {name: out_depth, type: u32, value: "out[0]"}
      - {name: out_height, type: u32, value: "out[1]"}
      - {name: out_width, type: u32, value: "out[2]"}
      - {name: kernel_depth, type: u32, value: "kernel[0]"}
      - {name: kernel_height, type: u32, value: "kernel[1]"}
      - {name: kernel_width, type: u32, value: "kernel[2]"}
      - {name: stride_z, type: u32, value: "stride[0]"}
      - {name: stride_y, type: u32, value: "stride[1]"}
      - {name: stride_x, type: u32, value: "stride[2]"}
      - {name: dilation_z, type: u32, value: "dilation[0]"}
      - {name: dilation_y, type: u32, value: "dilation[1]"}
      - {name: dilation_x, type: u32, value: "dilation[2]"}
      - {name: pad_z, type: u32, value: "pad[0]"}
      - {name: pad_y, type: u32, value: "pad[1]"}
      - {name: pad_x, type: u32, value: "pad[2]"}
      - {name: x_shift, type: i32, value: 128 if tensorDtypes.x == "uint8" else 0}
      - {name: w_shift, type: i32, value: 128 if tensorDtypes.w == "uint8" else 0}
      - {name: w_zero_step, type: u32, value: 1 if perChannelZero else 0}

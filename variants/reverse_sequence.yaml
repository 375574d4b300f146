# ONNX ReverseSequence: reverses the first sequence_lens[b] steps of each batch entry.
# A length of 0 copies, and a length past the time axis is clamped.
name: ReverseSequence
sinceVersion: 10
license: Apache-2.0
reference: references/reverse_sequence.py:reverse_sequence

inputs:
  input: {dtype: T}
  sequence_lens: {dtype: int64, storage: uint32, narrowing: checked}
outputs:
  y: {onnx: Y, dtype: T, shape: shapes.input}
attributes:
  batch_axis: {default: 1}
  time_axis: {default: 0}
attributeConstraints:
  batch_axis: {values: [0, 1]}
  time_axis: {values: [0, 1]}
typeConstraints:
  T: [float32, float16, int32, uint32, int16, int8, uint8, bool]
tunables:
  WORKGROUP_SIZE: {default: 256}
tunableSpace:
  WORKGROUP_SIZE: [64, 256]

derive:
  elements: numel(shapes.input)
  half: dtypes.T == "f16"
  timeMajor: attrs.time_axis == 0
  # A step is all that lies behind the batch and time axes. It moves as a whole.
  stepSize: numel(suffix(shapes.input, 2))
when:
  - ranks.input > 1
  - attrs.time_axis + attrs.batch_axis == 1
  - sameShape(shapes.sequence_lens, [dim(shapes.input, attrs.batch_axis)])

# Elements are only moved, so 32-bit ones are bound as words. `unit` is the number of elements in
# one that is read, and `lanes` the number of those that a thread writes.
bindings:
  source: {arg: input, elementType: $readType}
  result: {arg: y, elementType: $writeType}
  params:
    struct:
      - {name: count, type: u32, value: elements / (unit * lanes)}
      - {name: step_size, type: u32, value: "max(1, stepSize / unit)"}
      - {name: rows, type: u32, value: "dim(shapes.input, 0)"}
      - {name: columns, type: u32, value: "max(1, dim(shapes.input, 1))"}

variants:
  - cases:
      - id: vec4 # whole 16-byte vectors, where they never straddle a step
        priority: 3
        when: ["stepSize % (8 if half else 4) == 0"]
        derive: {unit: 8 if half else 4, lanes: 1, readType: '"vec4<u32>"', writeType: '"vec4<u32>"'}
      - id: packed_f16 # eight halves, picked out of words: needs no shader-f16
        priority: 2
        when: [half, elements % 8 == 0]
        derive: {unit: 1, lanes: 8, readType: '"u32"', writeType: '"vec4<u32>"'}
      - id: gather_vec4
        priority: 1
        when: [not half, elements % 4 == 0]
        derive: {unit: 1, lanes: 4, readType: '"u32"', writeType: '"vec4<u32>"'}
      - id: scalar
        priority: 0
        when: [f16Ok(dtypes.T)]
        derive: {unit: 1, lanes: 1, readType: '"f16" if half else "u32"', writeType: readType}
    variants:
      - id: "{id}"
        priority: "{priority}"
        when: "{when}"
        derive: "{derive}"
        passes:
          - shader: reverse-sequence.wgsl.jinja
            bindings: [source, sequence_lens, result, params]
            dispatch: {threads: elements / (unit * lanes), workgroupSize: tunables.WORKGROUP_SIZE}

cases:
  # Edges: every dtype, both axis orders, and each size at which a path starts or stops applying.
  - name: "edge_{dtype}_{order}_{rest}"
    matrix:
      dtype: [float32, float16, int32, uint32, int16, int8, uint8, bool]
      order:
        - {order: batch_major, batch: 0, time: 1, lead: [4, 6], lens: [0, 1, 5, 6]}
        - {order: time_major, batch: 1, time: 0, lead: [6, 4], lens: [6, 2, 0, 3]}
      rest: [[1], [3], [8], [2, 1, 6]]
    attrs: &axes {batch_axis: "{batch}", time_axis: "{time}"}
    inputs:
      input: {dtype: "{dtype}", shape: ["{lead}", "{rest}"], seed: 1}
      sequence_lens: &lens {shape: ["dim(shapes.input, {batch})"], data: {kind: cycle, values: "{lens}"}}
  - name: "odd_{dtype}_batchaxis{batch}_{shape}"
    matrix:
      dtype: [float32, float16]
      order: [{batch: 0, time: 1}, {batch: 1, time: 0}]
      shape: [[1, 1], [3, 7], [5, 13, 1], [9, 11, 3], [2, 0, 4], [0, 3], [3, 5, 0]]
      lens: [[2, 4294967295, 0, 3, 99]] # two are past the end
    attrs: *axes
    inputs:
      input: {dtype: "{dtype}", shape: "{shape}", seed: 2}
      sequence_lens: *lens
  - name: "special_values_{dtype}"
    matrix: {dtype: [float32, float16], batch: [1], lens: [[8, 3, 0]]}
    inputs:
      input:
        dtype: "{dtype}"
        shape: [8, 3]
        data: {kind: cycle, values: [NaN, -0.0, Infinity, 6e-8, -Infinity, 1e-40, 65504]}
      sequence_lens: *lens
  - name: "fold_{dtype}_{shape}" # more workgroups than one dimension of a dispatch holds
    matrix: {input: [{dtype: int32, shape: [3, 21851, 4]}, {dtype: float16, shape: [2, 32771, 8]}], batch: [0], lens: [[20000, 99999]]}
    attrs: {batch_axis: 0, time_axis: 1}
    tunables: {WORKGROUP_SIZE: 1}
    inputs:
      input: {dtype: "{dtype}", shape: "{shape}", seed: 3}
      sequence_lens: *lens

  # The names, shapes, dtypes and attributes of the cases in Hugging Face's bench.json.
  - &timed
    name: "{name}"
    matrix:
      case:
        - {name: batch32_time128_hidden64, shape: [32, 128, 64], lens: [128, 77, 1, 127, 0]}
        - {name: batch64_time512_hidden512, shape: [64, 512, 512], lens: [512, 301, 2, 511, 0]}
        - {name: reverse-seq-scalar-fallback-inner-not-mul4-f32-4x2048x1023, shape: [4, 2048, 1023], lens: [2047, 9, 2048]}
        - {name: reverse-seq-scalar-fallback-inner-is-time-f32-4x524288, shape: [4, 524288], lens: [524288, 70001, 3]}
      fixed: [{dtype: float32, batch: 0, time: 1}]
    attrs: *axes
    inputs:
      input: {dtype: "{dtype}", shape: "{shape}", seed: 4}
      sequence_lens: *lens
    bench:
      metrics: [{type: bandwidth, value: 2 * elements * dtypeBytes(dtypes.T)}]
  - <<: *timed
    name: "address_{dtype}_batchaxis{batch}_{shape}"
    matrix:
      dtype: [float32, float16]
      order: &leads
        - {batch: 0, time: 1, shape: [4, "{steps}", "{rest}"]}
        - {batch: 1, time: 0, shape: ["{steps}", 4, "{rest}"]}
      size:
        - {steps: 257, rest: [3], lens: [257, 0, 100, 2]}
        - {steps: 257, rest: [6], lens: [1, 256, 257, 31]}
        - {steps: 257, rest: [7], lens: [129, 257, 0, 64]}
        - {steps: 257, rest: [3, 4], lens: [3, 200, 257, 1]}
        - {steps: 257, rest: [4, 3], lens: [255, 2, 0, 257]}
        - {steps: 2048, rest: [1022], lens: [2048, 1, 777, 2047]}
        - {steps: 2048, rest: [1023], lens: [1500, 2048, 0, 33]}
        - {steps: 2048, rest: [1025], lens: [2, 1025, 2048, 1999]}
  - <<: *timed
    name: "address_{dtype}_batchaxis{batch}_{shape}_wg8"
    matrix:
      dtype: [float32, float16]
      order: *leads
      size: [{steps: 8193, rest: [65], lens: [8193, 4001, 0, 8192]}]
    tunables: {WORKGROUP_SIZE: 8}
  - <<: *timed
    name: "address_float16_batchaxis{batch}_{shape}_wg8_packed_fold"
    matrix:
      order: [{batch: 0, time: 1, shape: [8, 8193, 65]}, {batch: 1, time: 0, shape: [8193, 8, 65]}]
      fixed: [{dtype: float16, lens: [5, 8193, 0, 6000, 8191]}]
    tunables: {WORKGROUP_SIZE: 8}
  - <<: *timed
    name: "address_float16_rank2_large_batchaxis{batch}"
    matrix:
      order: *leads
      size: [{dtype: float16, steps: 524288, rest: [], lens: [300001, 524288, 0, 17]}]

# The sum of a strided view over any axes, rounded to its dtype as it is added, and its float32 mean.
# The shape alone fixes the order of addition, which is that of MLX on Metal. Variants and tunables
# only change which thread makes an addition.
name: SumGraph
domain: org.wgslock
license: Apache-2.0
reference: references/sum_graph.py:sum_graph

inputs:
  x: {dtype: T}
outputs:
  sum: {dtype: T, shape: resultShape}
  mean: {dtype: float32, shape: resultShape}
attributes:
  axes: {default: [], description: The axes to add up. With none each element is its own sum.}
  keep: {default: false, description: Whether those axes stay in the results with size 1.}
typeConstraints:
  T: [bfloat16, float16, float32]
tunables:
  WORKGROUP_SIZE: {default: 256}
  LANES_PER_THREAD: {default: 0, description: 0 chooses by the size of the problem.}
tunableSpace:
  WORKGROUP_SIZE: [64, 256]
  LANES_PER_THREAD: [0, 4]
constraints:
  - tunables.LANES_PER_THREAD == 0 or tunables.WORKGROUP_SIZE == 64
  - tunables.LANES_PER_THREAD == 4 or tunables.WORKGROUP_SIZE == 256

derive:
  dtype: tensorDtypes.x
  sizes: shapes.x
  # Expressions have no loops, so the table of axes is written out to the highest rank.
  flags:
    - hasAxis(attrs.axes, 0, ranks.x)
    - hasAxis(attrs.axes, 1, ranks.x)
    - hasAxis(attrs.axes, 2, ranks.x)
    - hasAxis(attrs.axes, 3, ranks.x)
    - hasAxis(attrs.axes, 4, ranks.x)
    - hasAxis(attrs.axes, 5, ranks.x)
    - hasAxis(attrs.axes, 6, ranks.x)
    - hasAxis(attrs.axes, 7, ranks.x)
  table:
    - {at: 0, size: "sizes[0]", stride: "strides.x[0]", summed: "flags[0]", left: "1 if flags[0] else sizes[0]"}
    - {at: 1, size: "sizes[1]", stride: "strides.x[1]", summed: "flags[1]", left: "1 if flags[1] else sizes[1]"}
    - {at: 2, size: "sizes[2]", stride: "strides.x[2]", summed: "flags[2]", left: "1 if flags[2] else sizes[2]"}
    - {at: 3, size: "sizes[3]", stride: "strides.x[3]", summed: "flags[3]", left: "1 if flags[3] else sizes[3]"}
    - {at: 4, size: "sizes[4]", stride: "strides.x[4]", summed: "flags[4]", left: "1 if flags[4] else sizes[4]"}
    - {at: 5, size: "sizes[5]", stride: "strides.x[5]", summed: "flags[5]", left: "1 if flags[5] else sizes[5]"}
    - {at: 6, size: "sizes[6]", stride: "strides.x[6]", summed: "flags[6]", left: "1 if flags[6] else sizes[6]"}
    - {at: 7, size: "sizes[7]", stride: "strides.x[7]", summed: "flags[7]", left: "1 if flags[7] else sizes[7]"}
  summedAxes: prefix(table, ranks.x) | selectattr("summed")
  keptAxes: prefix(table, ranks.x) | rejectattr("summed")
  resultShape: (prefix(table, ranks.x) if attrs.keep else keptAxes) | map(attribute="left")
  terms: numel(summedAxes | map(attribute="size"))
  results: numel(resultShape)

  whole: terms > 1 and keptAxes | length == 0
  byRow: terms > 1 and not whole and flags[ranks.x - 1]
  byColumn: terms > 1 and not whole and not byRow
  rowLength: max(1, dim(sizes, -1))
  rowCount: terms / rowLength
  longRows: byRow and rowLength > 64
  fewRows: byRow and not longRows and (rowCount <= 8 or (rowCount < 32 and rowLength <= 8))
  thinColumns: byColumn and terms >= 1024 and inner(sizes, (summedAxes | last).at) < 32

  # The order of addition. A whole tensor is cut into `parts`, and long rows are `segments`. The `span`
  # terms of each are dealt to `dealt` lanes, `run` at a time. Each 32 lanes are added as a tree, or
  # from left to right where `chained`; the sums of those are added as a tree.
  parts: 1 if not whole or terms <= 4096 else 128 if terms * dtypeBytes(dtype) <= 67108864 else 4096
  segments: rowCount if longRows else 1
  span: ceilDiv(terms, parts * segments) if terms else 0
  dealt: >-
    pick([
      [terms <= 1 or fewRows, 1],
      [whole or (longRows and span > 1024), 32 * min(32, ceilDiv(span, 128))],
      [byRow, 128 if longRows and span > 512 else 32],
      [terms < 32, min(8, terms)],
      [thinColumns, 4096 if terms >= 32768 else 1024],
      [terms > 256 and results < 32768, 32 * min(32, ceilDiv(terms, 32))]
    ], 32)
  run: 4 if whole or longRows or fewRows else rowLength if byRow else 1
  chained: dealt < 32 or thinColumns

  # Four terms are one load where they lie side by side, on a multiple of four.
  leads: strides.x[:-1] + fill(0, 7)
  aligned: not (leads[0] % 4 or leads[1] % 4 or leads[2] % 4 or leads[3] % 4 or leads[4] % 4 or leads[5] % 4 or leads[6] % 4)
  quads: >-
    run % 4 == 0 and span % 4 == 0 and rowLength % 4 == 0 and results > 0
    and strides.x[-1] == 1 and offsets.x % 4 == 0 and aligned
  totalType: '"f32" if dtype == "float32" else "vec2<f32>"'
  sourceType: '("vec4<f32>" if quads else "f32") if dtype == "float32" else "vec2<u32>" if quads else "u32"'
  sumType: '"u32" if dtype == "float32" else "atomic<u32>"'

  # What a pass takes for granted, unless it says otherwise.
  blocks: 1
  lanes: dealt
  parted: parts > 1
  across: byColumn
  second: false
when:
  - ranks.x <= 8
  - isUniqueIntList(attrs.axes, 0 - ranks.x, ranks.x, ranks.x)

bindings:
  source: {arg: x, elementType: $sourceType}
  sum: {elementType: $sumType}
  mean: {elementType: u32}
  partials: {scratch: partials, elementType: $totalType}
  params: # WGSL's division need not be correctly rounded
    struct: [{name: reciprocal, type: f32, value: "1 / max(1, terms)"}]

variants:
  - id: serial
    priority: 2
    when: [dealt < 32]
    passes:
      - &serial
        shader: sum-serial.wgsl.jinja
        bindings: &direct [source, sum, mean, params]
        dispatch: {threads: results * blocks, workgroupSize: tunables.WORKGROUP_SIZE}

  - cases:
      - {id: whole, when: [whole, not parted]}
      - {id: row, when: [byRow, not fewRows]}
      - {id: column, when: [byColumn, not thinColumns]}
    variants:
      - id: "{id}"
        when: "{when}"
        passes:
          - &workgroup
            shader: sum-workgroup.wgsl.jinja
            derive:
              units: results * blocks
              depth: tunables.LANES_PER_THREAD or (4 if units * lanes >= 262144 else 1)
              batch: max(1, min(units, tunables.WORKGROUP_SIZE, floor(tunables.WORKGROUP_SIZE * depth / lanes)))
            bindings: *direct
            dispatch: {workgroups: "ceilDiv(units, batch)"}

  # Two passes spread an output over many workgroups: a block is a part, or 32 of the lanes.
  - cases:
      - {id: whole_split, <<: *workgroup, when: [parted], unless: [false]}
      - {id: row_split, <<: *workgroup, when: [byRow, dealt > 32], unless: [results >= 64 or terms < 32768]}
      - id: column_serial_split # a thread for each block, where there are enough of them and they are short
        <<: *serial
        derive: {}
        when: [byColumn, dealt > 32, not chained, terms <= 4096, results * dealt >= 1048576]
        unless: [false]
      - {id: column_split, <<: *workgroup, when: [byColumn, dealt > 32], unless: [results * terms <= 524288]}
    variants:
      - id: "{id}"
        priority: 1
        when: "{when}"
        demoteWhen: "{unless}"
        derive:
          blocks: parts if parted else dealt / 32
          lanes: dealt if parted else 32
        intermediates:
          - {id: partials, dtype: float32, shape: [blocks, "max(1, results)", 1 if dtype == "float32" else 2]}
        passes:
          - {id: blocks, shader: "{shader}", derive: "{derive}", bindings: [source, partials], dispatch: "{dispatch}"}
          - <<: *workgroup
            id: combine
            derive:
              second: true
              keptAxes: [{size: results, stride: 1}]
              summedAxes: [{size: blocks, stride: results}]
              span: blocks
              dealt: blocks / 4 if parted else 32
              run: 4 if parted else 1
              lanes: dealt
              across: not parted
              blocks: 1
              segments: 1
              parted: false
              chained: false
              quads: false
              units: results
              batch: max(1, min(units, floor(tunables.WORKGROUP_SIZE / lanes)))
            bindings: [{name: source, scratch: partials, buffer: read-only-storage, elementType: $totalType}, sum, mean, params]

cases:
  # The published records, in their order.
  - &published
    name: "sum_graph_{dtype}_{profile}_{Keep}"
    matrix:
      plain: &plain [{layout: plain, buffer: "{shape}", view: []}]
      dtype: [bfloat16, float16, float32]
      case:
        - {profile: 0, shape: [4096], axes: [0], dropped: [], kept: [1]}
        - {<<: &offset {layout: offset, buffer: ["numel({shape}) + 1"], view: [{index: "1:"}, {reshape: "{shape}"}]},
           profile: 1, shape: [4097], axes: [0], dropped: [], kept: [1]}
        - {profile: 2, shape: [31, 128], axes: [-1], dropped: [31], kept: [31, 1]}
        - {profile: 3, shape: [32, 128], axes: [-1], dropped: [32], kept: [32, 1]}
        - {profile: 4, shape: [32, 512], axes: [1], dropped: [32], kept: [32, 1]}
        - {profile: 5, shape: [32, 513], axes: [1], dropped: [32], kept: [32, 1]}
        - {profile: 6, shape: [32, 1024], axes: [1], dropped: [32], kept: [32, 1]}
        - {profile: 7, shape: [32, 1025], axes: [1], dropped: [32], kept: [32, 1]}
        - {profile: 8, shape: [2, 4097], axes: [1], dropped: [2], kept: [2, 1]}
        - {profile: 9, shape: [5, 7], axes: [1], dropped: [5], kept: [5, 1]}
        - {profile: 10, shape: [1, 1024, 4, 128], axes: [2], dropped: [1, 1024, 128], kept: [1, 1024, 1, 128]}
        - {profile: 11, shape: [1, 137, 4, 513], axes: [2], dropped: [1, 137, 513], kept: [1, 137, 1, 513]}
        - {profile: 12, shape: [31, 128], axes: [0], dropped: [128], kept: [1, 128]}
        - {profile: 13, shape: [32, 128], axes: [0], dropped: [128], kept: [1, 128]}
        - {profile: 14, shape: [256, 128], axes: [0], dropped: [128], kept: [1, 128]}
        - {profile: 15, shape: [257, 128], axes: [0], dropped: [128], kept: [1, 128]}
        - {profile: 16, shape: [1023, 17], axes: [0], dropped: [17], kept: [1, 17]}
        - {profile: 17, shape: [1024, 17], axes: [0], dropped: [17], kept: [1, 17]}
        - {profile: 18, shape: [32768, 2], axes: [0], dropped: [2], kept: [1, 2]}
        - {profile: 19, shape: [3, 5, 7, 128], axes: [0, 2], dropped: [5, 128], kept: [1, 5, 1, 128]}
        - {profile: 20, shape: [3, 5, 7, 9, 2, 128], axes: [0, 2, 4], dropped: [5, 9, 128], kept: [1, 5, 1, 9, 1, 128]}
        - {profile: 21, shape: [3, 5, 7, 128], axes: [0, 3], dropped: [5, 7], kept: [1, 5, 7, 1]}
        - {profile: 22, shape: [3, 5, 7, 9, 2, 128], axes: [0, 2, 5], dropped: [5, 9, 2], kept: [1, 5, 1, 9, 2, 1]}
        - {profile: 23, shape: [64, 7, 4], axes: [0, 2], dropped: [7], kept: [1, 7, 1]}
        - {profile: 24, shape: [64, 7, 16], axes: [0, 2], dropped: [7], kept: [1, 7, 1]}
        - {<<: &transpose {layout: transpose, view: [{permute: [1, 0, 2]}]},
           profile: 25, shape: [5, 7, 128], axes: [-1], dropped: [7, 5], kept: [7, 5, 1]}
        - {<<: *transpose, profile: 26, shape: [5, 7, 128], axes: [1], dropped: [7, 128], kept: [7, 1, 128]}
        - {<<: *transpose, profile: 27, shape: [5, 7, 128], axes: [0, 1, 2], dropped: [], kept: [1, 1, 1]}
        - {<<: &strided {layout: strided, buffer: [5, 7, 256], view: [{index: "..., ::2"}]},
           profile: 28, shape: [5, 7, 128], axes: [-1], dropped: [5, 7], kept: [5, 7, 1]}
        - {<<: *strided, profile: 29, shape: [5, 7, 128], axes: [0], dropped: [7, 128], kept: [1, 7, 128]}
        - {<<: &reverse {layout: reverse, view: [{index: "..., ::-1"}]},
           profile: 30, shape: [5, 7, 128], axes: [1], dropped: [5, 128], kept: [5, 1, 128]}
        - {<<: &broadcast {layout: broadcast, buffer: [7, 128], view: [{broadcast: "{shape}"}]},
           profile: 31, shape: [5, 7, 128], axes: [-1], dropped: [5, 7], kept: [5, 7, 1]}
        - {<<: *broadcast, profile: 32, shape: [5, 7, 128], axes: [0], dropped: [7, 128], kept: [1, 7, 128]}
        - {<<: &scalar {layout: scalar, buffer: [], view: [{broadcast: "{shape}"}]},
           profile: 33, shape: [5, 7, 128], axes: [0, 1, 2], dropped: [], kept: [1, 1, 1]}
        - {<<: *offset, profile: 34, shape: [1, 7, 1], axes: [0, 2], dropped: [7], kept: [1, 7, 1]}
        - {profile: 35, shape: [0, 7, 128], axes: [0], dropped: [7, 128], kept: [1, 7, 128]}
        - {profile: 36, shape: [5, 0, 128], axes: [-1], dropped: [5, 0], kept: [5, 0, 1]}
        - {profile: 37, shape: [5, 7, 128], axes: [], dropped: [5, 7, 128], kept: [5, 7, 128]}
      keeping: &keeping
        - {keep: false, Keep: "False", result: "{dropped}"}
        - {keep: true, Keep: "True", result: "{kept}"}
    attrs: {axes: "{axes}", keep: "{keep}"}
    inputs:
      x: {dtype: "{dtype}", shape: "{buffer}", view: "{view}", dist: sawtooth, seed: 170}
    record:
      {dtype: "{dtype}", profile: "{profile}", shape: "{shape}", axes: "{axes}", layout: "{layout}", keep: "{keep}",
       output_shape: "{result}"}
  - <<: *published
    matrix:
      plain: *plain
      dtype: [float32]
      case:
        - {profile: 38, shape: [257, 32768], axes: [0], dropped: [32768], kept: [1, 32768]}
        - {profile: 39, shape: [16777217], axes: [0], dropped: [], kept: [1]}
      keeping: *keeping
    sweep: false
    bench: &bandwidth
      metrics: [{type: bandwidth, value: results * (terms * dtypeBytes(dtype) + dtypeBytes(dtype) + 4)}]

  # Whole numbers, whose float32 sums are exact in any order and whose 16-bit sums round at most steps.
  # The shapes lie on both sides of the sizes at which the order changes.
  - &own
    name: "{name}_{dtype}"
    matrix:
      plain: *plain
      dtype: [bfloat16, float16]
      case:
        - {name: whole_short, shape: [3, 43], axes: [1, 0]}
        - {name: whole_parts, shape: [70001], axes: [0]}
        - {name: rows_chained, shape: [8, 3, 64], axes: [0, 2]}
        - {name: rows_chained_tiny, shape: [31, 3, 7], axes: [0, 2]}
        - {name: rows_dealt, shape: [9, 3, 9], axes: [0, 2]}
        - {name: rows_dealt_tiny, shape: [32, 3, 8], axes: [0, 2]}
        - {name: rows_long, shape: [3, 3, 65], axes: [0, 2]}
        - {name: rows_longer, shape: [2, 3, 1500], axes: [0, 2]}
        - {name: columns_few, shape: [3, 11, 101], axes: [1]}
        - {name: columns_wide, shape: [1030, 32], axes: [0]}
        - {name: columns_thin, shape: [3, 2500, 3], axes: [1]}
    attrs: {axes: "{axes}"}
    inputs:
      x: {dtype: "{dtype}", shape: "{buffer}", view: "{view}", dist: randint, seed: 1, min: -200, max: 230}
    sweep: false
  - <<: *own
    matrix:
      plain: *plain
      case:
        - {name: single, dtype: float16, shape: [], axes: []}
        - {name: whole_quads, dtype: float32, shape: [40, 512], axes: [0, 1]}
        - {name: whole_gaps, dtype: bfloat16, shape: [9, 11, 52], axes: [0, 1, 2], view: [{index: "::-2, 1:, 4:"}, {permute: [1, 0, 2]}]}
        - {name: rows_reversed, dtype: bfloat16, shape: [4, 5, 72], axes: [0, 2], view: [{index: "::-1, ::-2"}]}
        - {name: rows_unaligned, dtype: float16, shape: [5, 74], axes: [1], view: [{index: ":, :72"}]}
        - {name: rows_offset, dtype: float32, shape: [5, 76], axes: [1], view: [{index: ":, 2:74"}]}
        - {name: rows_transposed, dtype: bfloat16, shape: [200, 7], axes: [1], view: [{permute: [1, 0]}]}
        - {name: rank8, dtype: bfloat16, shape: [2, 3, 2, 3, 2, 3, 2, 5], axes: [-2, 0, 3, 4], view: [{permute: [7, 1, 2, 0, 4, 6, 5, 3]}]}
  - <<: *own
    name: "{name}_{shape}" # more workgroups than one dimension of a dispatch holds
    matrix: {plain: *plain, case: [{name: fold, dtype: bfloat16, shape: [2, 65539], axes: [0]}]}
    tunables: {WORKGROUP_SIZE: 1}

  # Each column is a sum: ties, overflow, infinities, a NaN, -0, and float16's subnormals.
  - name: "special_{dtype}"
    matrix:
      case:
        - {dtype: bfloat16, even: 256, odd: 258, largest: 3.3895e38, lowest: -3.3895e38, nudge: 6.6461e35, drop: -6.6461e35, tiny: 1e-30}
        - {dtype: float16, even: 2048, odd: 2050, largest: 65504, lowest: -65504, nudge: 16, drop: -16, tiny: 6e-8}
    attrs: {axes: [0]}
    inputs:
      x:
        dtype: "{dtype}"
        shape: [3, 10]
        data:
          kind: values
          values: ["{even}", "{odd}", "{largest}", "{lowest}", "{largest}", -Infinity, Infinity,  NaN, -0.0, "{tiny}",
                   1,        1,       "{nudge}",   "{drop}",   0,           1,         -Infinity, 1,   -0.0, "{tiny}",
                   0,        0,       "{lowest}",  0,          0,           0,         0,         0,   -0.0, "{tiny}"]
  # Inexact float32 sums may differ in the last bits between GPUs. The float16 sum never does.
  - name: "normal_{dtype}"
    matrix: {case: [{dtype: float16, tolerance: 0}, {dtype: float32, tolerance: 1e-4}]}
    attrs: {axes: [1]}
    inputs:
      x: {dtype: "{dtype}", shape: [7, 3000], dist: normal, seed: 2}
    outputs: {sum: {tolerance: "{tolerance}"}, mean: {tolerance: 1e-7}}
    sweep: false
  - <<: *own
    name: "large_{name}_{dtype}"
    matrix:
      plain: *plain
      case:
        - {name: rows, dtype: float32, shape: [1024, 2048], axes: [1]}
        - {name: columns, dtype: bfloat16, shape: [2048, 1024], axes: [0]}
        - {name: uneven_columns, dtype: float16, shape: [500, 2051], axes: [0]}
        - {name: many_columns, dtype: bfloat16, shape: [257, 32768], axes: [0]}
    bench: *bandwidth

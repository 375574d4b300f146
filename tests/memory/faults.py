"""Memory faults by the kind of their finding, each with the repair that makes its twin. See project.py for the form."""

from memory.project import Kernel

WORKGROUP_RACES = {
    "reversed_tile": """
        tile[t] = x[i]; // other
      + workgroupBarrier();
        y[i] = tile[63u - t]; // blamed""",
    "read_before_overwrite": """
        tile[t] = x[i];
        workgroupBarrier();
        y[i] = tile[t ^ 1u]; // blamed
      + workgroupBarrier();
        tile[t] = 0; // other""",
    "reduction_without_a_barrier": """
        tile[t] = x[i];
        workgroupBarrier();
        for (var s = 32u; s > 0u; s >>= 1u) {
          if (t < s) { tile[t] += tile[t + s]; } // blamed
      +   workgroupBarrier();
        }
        if (t == 0u) { z[w] = tile[0]; }""",
    "reduction_that_trusts_a_warp": """
        tile[t] = x[i];
        for (var s = 32u; s > 0u; s >>= 1u) {
      -   if (s > 2u) { workgroupBarrier(); }
      +   workgroupBarrier();
          if (t < s) { tile[t] += tile[t + s]; } // blamed
        }
        if (t == 0u) { z[w] = tile[0]; }""",
    "scan_in_one_statement": """
        tile[t] = x[i];
        for (var s = 1u; s < 64u; s <<= 1u) {
          workgroupBarrier();
      -   if (t >= s) { tile[t] += tile[t - s]; } // blamed
      +   let left = select(0, tile[t - s], t >= s);
      +   workgroupBarrier();
      +   tile[t] += left;
        }
        y[i] = tile[t];""",
    "loop_without_its_second_barrier": """
        var sum = 0;
        for (var k = 0u; k < 2u; k++) {
          tile[t] = x[k * 64u + t]; // other
          workgroupBarrier();
          sum += tile[(t + 7u) % 64u]; // blamed
      +   workgroupBarrier();
        }
        y[i] = sum;""",
    "continue_skips_the_barrier": """
        var sum = 0;
        for (var k = 0u; k < 3u; k++) {
          tile[t] = x[i] + i32(k); // other
          workgroupBarrier();
          sum += tile[63u - t]; // blamed
      -   if (k == 1u) { continue; }
          workgroupBarrier();
        }
        y[i] = sum;""",
    "double_buffer_that_never_flips": """
        @ var<workgroup> stages: array<array<i32, 64>, 2>;
        var sum = 0;
        for (var k = 0u; k < 4u; k++) {
      -   let side = k / 4u;
      +   let side = k % 2u;
          stages[side][t] = x[i] + i32(k); // other
          workgroupBarrier();
          sum += stages[side][63u - t]; // blamed
        }
        y[i] = sum;""",
    "result_slot_reused": """
        tile[t] = x[i];
        workgroupBarrier();
        let first = tile[0]; // blamed
      + workgroupBarrier();
        tile[t] = x[i] - first; // other
        workgroupBarrier();
        y[i] = tile[63u - t];""",
    "barrier_in_one_workgroup_only": """
        tile[t] = x[i]; // other
      - if (w == 0u) { workgroupBarrier(); }
      + workgroupBarrier();
        y[i] = tile[63u - t]; // blamed""",
    "one_pair_of_threads_in_the_last_workgroup": Kernel(
        """
        if (w == 299u && t == 62u) { one = x[0]; } // other
      + workgroupBarrier();
        if (w == 299u && t == 63u) { z[0] = one; } // blamed""",
        workgroups=300,
    ),
    "every_thread_writes_one_scalar": """
      - one = x[i]; // blamed
      + if (t == 0u) { one = x[i]; }
        workgroupBarrier();
        y[i] = one;""",
    "plain_increment": """
      - one++; // blamed
      + if (t == 0u) { one = 64; }
        workgroupBarrier();
        y[i] = one;""",
    "plain_histogram": """
      - tile[x[i] % 8] += 1; // blamed
      + atomicAdd(&bins[x[i] % 8], 1);
        workgroupBarrier();
      - y[i] = tile[t];
      + y[i] = atomicLoad(&bins[t]);""",
    "clearing_meets_filling": """
        tile[t] = -1; // other
      + workgroupBarrier();
        if (t < 8u) { tile[t * 8u + 1u] = x[i]; } // blamed
        workgroupBarrier();
        y[i] = tile[t];""",
    "flag_decides_a_branch": """
        @ var<workgroup> found: bool;
        if (t == 9u) { found = true; } // other
      + workgroupBarrier();
        if (found) { z[i] = 1; } // blamed""",
    "racing_index": """
        tile[t] = i32(t); // other
      + workgroupBarrier();
        let at = tile[63u - t]; // blamed
        y[i] = x[at];""",
    "whole_array_copied": """
        tile[t] = x[i]; // other
      + workgroupBarrier();
        let copy = tile; // blamed
        y[i] = copy[5];""",
    "struct_member": """
        @ var<workgroup> body: Point;
        if (t == 1u) { body.mass = x[i]; } // other
      + workgroupBarrier();
        let copy = body; // blamed
        y[i] = copy.mass;""",
    "storage_barrier_for_a_tile": """
        tile[t] = x[i]; // other
      - storageBarrier();
      + workgroupBarrier();
        y[i] = tile[63u - t]; // blamed""",
    "read_in_a_call": """
        @ fn mirrored(t: u32) -> i32 { return tile[63u - t]; } // blamed
        tile[t] = x[i]; // other
      + workgroupBarrier();
        y[i] = mirrored(t);""",
    "helper_called_twice": """
        @ fn swapped(t: u32, value: i32) -> i32 {
      + @   workgroupBarrier();
        @   tile[t] = value; // other
        @   workgroupBarrier();
        @   return tile[63u - t]; // blamed
        @ }
        y[i] = swapped(t, x[i]) + swapped(t, 2 * x[i]);""",
    "through_a_pointer": """
        let mine = &tile[t];
        let theirs = &tile[t ^ 32u];
        *mine = x[i]; // other
      + workgroupBarrier();
        y[i] = *theirs; // blamed""",
    "uniform_load_left_out": """
        if (t == 0u) { one = x[i]; } // other
      - y[i] = one; // blamed
      + y[i] = workgroupUniformLoad(&one);""",
    "write_after_a_uniform_load": """
        let before = workgroupUniformLoad(&one);
        tile[t] = x[i] + before; // other
      + workgroupBarrier();
        y[i] = tile[63u - t]; // blamed""",
    "components_of_a_tile_vector": """
        @ var<workgroup> lanes: array<vec4i, 16>;
      - lanes[t / 4u][t % 4u] = x[i]; // blamed
      + if (t < 16u) { lanes[t] = vec4i(x[i]); }
        workgroupBarrier();
        y[i] = lanes[t / 4u][t % 4u];""",
    "cells_of_a_matrix_column": """
        @ var<workgroup> grid: mat4x4f;
      - if (t < 4u) { grid[0][t] = floats[t]; } // blamed
      + if (t < 4u) { grid[t][0] = floats[t]; }
        workgroupBarrier();
        out_floats[i] = grid[0][0];""",
    "half_tile": """
        @ var<workgroup> narrow: array<f16, 64>;
        narrow[t] = halves[t]; // other
      + workgroupBarrier();
        out_halves[i] = narrow[t ^ 1u]; // blamed""",
    "racing_infinity_times_zero": """
        @ var<workgroup> scores: array<f32, 64>;
        scores[t] = masked[t]; // other
      + workgroupBarrier();
        out_floats[i] = scores[(t + 4u) & 60u] * f32(t / 64u); // blamed""",
}

STORAGE_RACES = {
    "workgroup_barrier_for_storage": """
        scratch[i] = x[i]; // other
      - workgroupBarrier();
      + storageBarrier();
        y[i] = scratch[i ^ 1u]; // blamed""",
    "uniform_load_for_storage": """
        scratch[i] = x[i]; // other
      + storageBarrier();
        let before = workgroupUniformLoad(&one);
        y[i] = scratch[i ^ 1u] + before; // blamed""",
    "barrier_between_workgroups": """
        scratch[i] = x[i]; // other
      - storageBarrier();
      + ---
        y[i] = scratch[127u - i]; // blamed""",
    "stencil_in_place": """
        z[i] = x[i];
      + scratch[i] = x[i];
        ---
      - let right = z[min(i + 1u, 127u)]; // blamed
      + let right = scratch[min(i + 1u, 127u)];
        storageBarrier();
        z[i] += right; // other""",
    "local_index_for_global": """
      - z[t] = x[i]; // blamed
      + z[i] = x[i];""",
    "overlapping_chunks": """
      - z[w * 63u + t] = x[i]; // blamed
      + z[w * 64u + t] = x[i];""",
    "scatter_with_duplicates": """
      - z[x[i]] = i32(i); // blamed
      + atomicMax(&counts[x[i] % 8], i32(i));""",
    "first_and_last_of_many_workgroups": Kernel(
        """
      - if (t == 0u && w % 299u == 0u) { z[0] = i32(w) + 1; } // blamed
      + if (t == 0u && w % 299u == 0u) { z[w / 299u] = i32(w) + 1; }""",
        workgroups=300,
    ),
    "bytes_of_one_word": """
      - z[i / 4u] |= x[i] << (i % 4u * 8u); // blamed
      + atomicOr(&counts[i / 4u % 8u], x[i] << (i % 4u * 8u));""",
    "data_behind_an_atomic_flag": """
        if (t == 0u) { scratch[w] = x[i]; } // other
      - storageBarrier();
      - if (t == 0u && atomicAdd(&state[0], 1) == 1) {
      + ---
      + if (i == 0u) {
          z[0] = scratch[0] + scratch[1]; // blamed
        }""",
    "components_of_an_output_vector": """
      - out_quads[i / 4u][i % 4u] = x[i]; // blamed
      + if (i < 32u) { out_quads[i] = vec4i(x[i]); }""",
    "halves_of_an_output_pair": """
      - if (i % 2u == 0u) { out_pairs[i / 2u].x = halves[t]; } else { out_pairs[i / 2u].y = halves[t]; } // blamed
      + if (i % 2u == 0u) { out_pairs[i / 2u] = vec2h(halves[t], halves[t + 1u]); }""",
    "texel_written_twice": """
        if (t < 50u) { textureStore(canvas, vec2u(t, w), vec4u(i)); } // other
      + ---
        if (i == 127u) { textureStore(canvas, vec2u(0u), vec4u(7u)); } // blamed""",
    "storage_barrier_for_a_texture": """
        textureStore(sheet, vec2u(t, w), vec4u(i)); // other
      - storageBarrier();
      + textureBarrier();
        y[i] = i32(textureLoad(sheet, vec2u(63u - t, w)).x); // blamed""",
    "texel_of_another_workgroup": """
        textureStore(sheet, vec2u(t, w), vec4u(i)); // other
      - textureBarrier();
      + ---
        y[i] = i32(textureLoad(sheet, vec2u(t, 1u - w)).x); // blamed""",
    "equal_increments_of_one_counter": """
      - if (t == 0u) { z[0] = z[0] + 1; } // blamed
      + if (t == 0u) { atomicAdd(&counts[0], 1); }""",
    "struct_stored_whole_for_one_member": """
        points[i] = Point();
        ---
        if (i == 0u) { points[0].mass = 1; } // other
      - if (i == 1u) { points[0] = Point(vec3i(2), array(0, 0), 0); } // blamed
      + if (i == 1u) { points[0].position = vec3i(2); }""",
    "race_in_an_indirect_pass": """
        if (i < 3u) { launch[i] = select(1u, 2u, i == 0u); }
        --- indirect
      - if (t == 0u) { z[0] += x[i]; } // blamed
      + if (t == 0u) { z[w] += x[i]; }""",
    "racing_dispatch_size": """
        if (i == 5u) { one = 2; } // other
      + workgroupBarrier();
        if (i < 3u) { launch[i] = select(1u, u32(one), i == 0u); } // blamed
        --- indirect
        y[i] = x[i];
        ---
        if (i == 0u) { launch[0] = 0u; }""",
}

ATOMIC_ORDER = {
    "total_read_too_early": """
        atomicAdd(&total, x[i]); // other
      + workgroupBarrier();
        if (t == 0u) { z[w] = atomicLoad(&total); } // blamed""",
    "maximum_read_too_early": """
        atomicMax(&total, 64 - i32(t)); // other
      + workgroupBarrier();
        if (t == 0u || t == 40u) { z[i] = atomicLoad(&total); } // blamed""",
    "bins_cleared_too_late": """
        atomicStore(&bins[t], 0); // other
      + workgroupBarrier();
        atomicAdd(&bins[x[i] % 64], 1); // blamed
        workgroupBarrier();
        y[i] = atomicLoad(&bins[t]);""",
    "counter_reset_in_a_loop": """
        for (var k = 0; k < 2; k++) {
          atomicAdd(&total, x[i] + k);
          workgroupBarrier();
          z[i] += atomicLoad(&total); // other
      +   workgroupBarrier();
          if (t == 0u) { atomicStore(&total, 0); } // blamed
          workgroupBarrier();
        }""",
    "append_without_canonical": """
      - y[atomicAdd(&state[0], 1)] = x[i]; // blamed
      + y[i] = x[i];""",
    "load_then_store": """
      - let seen = atomicLoad(&counts[0]); // other
      - atomicStore(&counts[0], seen + 1); // blamed
      + atomicAdd(&counts[0], 1);""",
    "last_store_wins": """
      - if (t == 0u) { atomicStore(&counts[0], i32(w) + 1); } // blamed
      + if (t == 0u) { atomicMax(&counts[0], i32(w) + 1); }""",
    "first_claim_wins": """
      - atomicCompareExchangeWeak(&counts[0], 0, i32(i) + 1); // blamed
      + atomicMax(&counts[0], i32(i) + 1);""",
    "counter_cleared_by_one_workgroup": """
        if (i == 0u) { atomicStore(&counts[0], 5); } // other
      - storageBarrier();
      + ---
        atomicAdd(&counts[0], x[i]); // blamed""",
    "sum_and_maximum_of_one_word": """
        atomicAdd(&counts[0], 1); // other
      + ---
        atomicMax(&counts[0], 100); // blamed""",
    "workgroup_barrier_for_storage_atomics": """
        atomicAdd(&state[w], x[i]); // other
      - workgroupBarrier();
      + storageBarrier();
        y[i] = atomicLoad(&state[w]); // blamed""",
    "one_fault_among_many_tickets": Kernel(
        """
        let a = atomicAdd(&state[0], 1) + atomicAdd(&state[1], 1) + atomicAdd(&state[2], 1) + atomicAdd(&state[3], 1);
        let b = atomicAdd(&state[4], 1) + atomicAdd(&state[5], 1) + atomicAdd(&state[6], 1) + atomicAdd(&state[7], 1);
        atomicAdd(&counts[0], a + b);
        ---
        atomicAdd(&total, x[i]); // other
      + workgroupBarrier();
        if (t == 0u) { z[w] = atomicLoad(&total); } // blamed"""
    ),
    "fault_beside_an_append": Kernel(
        """
        tile[atomicAdd(&bins[0], 1)] = x[i];
        atomicAdd(&total, x[i]); // other
      + workgroupBarrier();
        if (t == 0u) { z[w] = atomicLoad(&total); } // blamed
        workgroupBarrier();
        y[i] = tile[t];""",
        unordered=True,
    ),
    "flag_read_too_early": """
        if (t == 17u) { atomicOr(&total, 4); } // other
      + workgroupBarrier();
        y[i] = atomicLoad(&total); // blamed""",
    "clear_takes_a_neighbours_bit": """
      - atomicAnd(&counts[i / 16u], ~(7 << (i % 16u * 2u))); // other
      + atomicAnd(&counts[i / 16u], ~(3 << (i % 16u * 2u)));
        atomicOr(&counts[i / 16u], 3 << (i % 16u * 2u)); // blamed""",
    "one_bin_read_too_early": """
        atomicAdd(&bins[x[i] % 8], 1); // other
      + workgroupBarrier();
        let seen = atomicLoad(&bins[t]); // blamed
        if (t == 5u) { z[w] = seen; }""",
    "total_matters_to_one_reader": """
        if (t == 20u) { atomicAdd(&total, 1); } // other
      + workgroupBarrier();
        y[i] = select(0, atomicLoad(&total), t == 30u); // blamed""",
    "tickets_kept_by_a_few": """
      - let ticket = atomicAdd(&total, 1); // blamed
      + let ticket = i32(t);
        if (t == 30u) { z[w] = ticket; }""",
    "fault_in_the_second_round_only": """
        for (var k = 0; k < 2; k++) {
          if (t == 9u + 20u * u32(k)) { atomicMax(&total, k * 7); } // other
      +   workgroupBarrier();
          if (t == 3u + 40u * u32(k)) { z[i] = atomicLoad(&total); } // blamed
          workgroupBarrier();
        }""",
}

OUT_OF_BOUNDS = {
    "no_tail_guard": """
      + if (i >= 100u) { return; }
        tail[i] = x[i]; // blamed""",
    "guard_off_by_one": """
      - if (i > arrayLength(&tail)) { return; }
      + if (i >= arrayLength(&tail)) { return; }
        tail[i] = x[i]; // blamed""",
    "sum_past_the_end": """
      - tile[t] = short[i]; // blamed
      + tile[t] = select(0, short[i], i < 100u);
        workgroupBarrier();
        y[i] = tile[63u - t];""",
    "negative_index": """
      - y[i] = x[i32(i) - 1]; // blamed
      + y[i] = x[max(i32(i) - 1, 0)];""",
    "stray_read_decides_a_branch": """
      + if (i >= 100u) { return; }
        let value = short[i]; // blamed
        if (value > 50) { z[i] = 1; }""",
    "stray_read_crosses_a_pass": """
      - scratch[i] = short[i]; // blamed
      + scratch[i] = short[min(i, 99u)];
        ---
        y[i] = scratch[127u - i];""",
    "one_stray_bit": """
        let value = short[i]; // blamed
      - y[i] = (value << 8u) & select(0x1ff, -1, i < 100u);
      + y[i] = (value << 8u) & select(0x0ff, -1, i < 100u);""",
    "stray_remainder": """
        let value = u32(short[i]); // blamed
      - y[i] = i32((value << select(8u, 0u, i < 100u)) % 255u);
      + y[i] = i32((value << select(8u, 0u, i < 100u)) % 256u);""",
    "stray_read_through_struct_results": """
      - let parts = modf(vec2f(floats[t], floats[i])); // blamed
      + let parts = modf(vec2f(floats[t], floats[min(i, 99u)]));
        out_floats[i] = parts.whole.y;""",
    "stray_read_through_a_pointer_and_a_switch": """
        @ fn keep(into: ptr<function, Point>, value: i32) { (*into).weights[1] = value; }
        var point: Point;
      - keep(&point, short[i]); // blamed
      + keep(&point, short[i % 100u]);
        switch (point.weights[1]) { case 7: { y[i] = 1; } default: { y[i] = 2; } }""",
    "stray_read_through_a_uniform_load": """
      - if (t == 63u) { one = short[i]; } // blamed
      + if (t == 35u) { one = short[i]; }
        y[i] = workgroupUniformLoad(&one);""",
    "stray_read_through_a_texture": """
      - textureStore(sheet, vec2u(t, w), vec4u(u32(short[i]))); // blamed
      + textureStore(sheet, vec2u(t, w), vec4u(1u, vec3u(u32(short[i]))));
        ---
        y[i] = i32(textureLoad(sheet, vec2u(t, w)).x);""",
    "stray_read_into_an_atomic": """
      - atomicMax(&counts[0], short[i]); // blamed
      + atomicMax(&counts[0], short[i] * i32(i < 100u));""",
    "stray_read_into_an_exchange": """
      - let value = short[i + 96u]; // blamed
      + let value = short[i];
        if (i < 8u) { while (!atomicCompareExchangeWeak(&counts[i], 0, value).exchanged) {} }""",
    "stray_comparand": """
      - let expected = short[i + 96u]; // blamed
      + let expected = short[i];
        if (i < 8u) { atomicCompareExchangeWeak(&counts[i], expected, 1); }""",
    "stray_read_loses_a_maximum": """
        var best = 0;
        for (var k = 0u; k < 2u; k++) {
      -   let value = short[k * 64u + t]; // blamed
      +   let value = short[k * 36u + t];
          if (value > best) { best = value; }
        }
        y[i] = best;""",
    "stray_read_beside_an_equal_write": """
      - z[0] = short[127u - i] & 0x100; // blamed
      + z[0] = short[t] & 0x100;""",
    "infinity_times_zero": """
      - out_floats[i] = masked[i * 4u] * f32(i < 25u); // blamed
      + out_floats[i] = select(0.0, masked[i * 4u], i < 25u);""",
    "infinity_in_a_struct_times_zero": """
      - out_floats[i] = masked_rows.values[i * 4u] * f32(i < 25u); // blamed
      + out_floats[i] = select(0.0, masked_rows.values[i * 4u], i < 25u);""",
    "vectors_counted_as_scalars": """
      - z[i] = quads[min(i, 99u)].x; // blamed
      + z[i] = quads[min(i, 24u)].x;""",
    "atomic_bin": """
      - atomicAdd(&counts[x[i] % 9], 1); // blamed
      + atomicAdd(&counts[x[i] % 8], 1);""",
    "atomic_load": """
      - y[i] = atomicLoad(&bins[t + 1u]); // blamed
      + y[i] = atomicLoad(&bins[t]);""",
    "halo_of_a_tile": """
        tile[t] = x[i];
        workgroupBarrier();
      - y[i] = tile[t + 1u]; // blamed
      + y[i] = tile[min(t + 1u, 63u)];""",
    "inner_row_of_a_tile": """
        @ var<workgroup> rows: array<array<i32, 8>, 8>;
        rows[t / 8u][t % 8u] = x[i];
        workgroupBarrier();
      - y[i] = rows[0][t]; // blamed
      + y[i] = rows[t / 8u][t % 8u];""",
    "private_stack": """
        @ var<private> stack: array<i32, 4>;
      - for (var k = 0; k <= x[i] % 5; k++) { stack[k] = k; } // blamed
      + for (var k = 0; k < x[i] % 5; k++) { stack[k] = k; }
        y[i] = stack[1];""",
    "local_through_a_pointer": """
        @ fn put(into: ptr<function, array<i32, 4>>, at: u32) { (*into)[at] = 1; } // blamed
        var four: array<i32, 4>;
      - put(&four, t % 5u);
      + put(&four, t % 4u);
        y[i] = four[0];""",
    "constant_table": """
        @ const WEIGHTS = array(1, 4, 6, 4, 1);
      - y[i] = WEIGHTS[t % 6u]; // blamed
      + y[i] = WEIGHTS[t % 5u];""",
    "uniform_table": """
      - y[i] = table[t % 3u].x; // blamed
      + y[i] = table[t % 2u].x;""",
    "vector_component_read": """
        let three = vec3i(x[i], 2, 3);
      - y[i] = three[t % 4u]; // blamed
      + y[i] = three[t % 3u];""",
    "vector_component_write": """
        var three = vec3i(x[i]);
      - three[t % 4u] = 0; // blamed
      + three[t % 3u] = 0;
        y[i] = three.x;""",
    "matrix_column": """
        let m = mat2x3f(vec3f(floats[t]), vec3f(2.0));
      - out_floats[i] = m[t % 3u][t % 2u]; // blamed
      + out_floats[i] = m[t % 2u][t % 3u];""",
    "matrix_row": """
        var m = mat3x2f();
      - m[t % 2u][t % 3u] = floats[t]; // blamed
      + m[t % 3u][t % 2u] = floats[t];
        out_floats[i] = m[0][0];""",
    "array_in_a_struct": """
        points[i] = Point();
      - points[i].weights[t % 3u] = x[i]; // blamed
      + points[i].weights[t % 2u] = x[i];""",
    "half_padding": """
      - out_halves[i] = halves[min(i, arrayLength(&halves) - 1u)]; // blamed
      + out_halves[i] = halves[min(i, 98u)];""",
    "byte_of_padding_in_a_sum": """
        let word = bytes[min(i, 24u)]; // blamed
      - y[i] = i32(dot4U8Packed(word, 0x01010101u));
      + y[i] = i32(dot4U8Packed(word, select(0x01010101u, 0x010101u, i >= 24u)));""",
    "padding_times_padding": """
      - let word = bytes[min(i, 24u)]; // blamed
      + let word = bytes[min(i, 24u)] & select(~0u, 0xffffffu, i >= 24u);
        y[i] = i32(dot4U8Packed(word, word));""",
    "texel_read": """
      - y[i] = i32(textureLoad(picture, vec2u(t, w), 0).x); // blamed
      + y[i] = i32(textureLoad(picture, vec2u(min(t, 49u), w), 0).x);""",
    "mip_level": """
      - y[i] = i32(textureLoad(picture, vec2u(0u), w).x); // blamed
      + y[i] = i32(textureLoad(picture, vec2u(w), 0).x);""",
    "texel_write": """
      + if (t >= 50u) { return; }
        textureStore(canvas, vec2u(t, w), vec4u(i)); // blamed""",
    "indirect_dispatch_too_large": """
      - if (i < 3u) { launch[i] = select(1u, 3u, i == 0u); }
      + if (i < 3u) { launch[i] = select(1u, 2u, i == 0u); }
        --- indirect
        y[i] = i32(i); // blamed""",
}

UNWRITTEN = {
    "last_element_left_out": """
      - if (i < 127u) { y[i] = x[i]; } // blamed
      + y[i] = x[i];""",
    "no_else": """
        if (x[i] > 50) { y[i] = 1; } // blamed
      + else { y[i] = 0; }""",
    "accumulates_into_an_output": """
      + y[i] = 0;
        y[i] += x[i]; // blamed""",
    "scratch_half_filled": """
      - if (w == 0u) { scratch[i] = x[i]; }
      + scratch[i] = x[i];
        ---
        y[i] = scratch[i]; // blamed""",
    "scratch_tested_for_one_value": """
        if (x[i] > 50) { scratch[i] = 1; }
      + else { scratch[i] = 0; }
        ---
        y[i] = i32(scratch[i] == 1); // blamed""",
    "counter_never_cleared": """
      + if (i == 0u) { atomicStore(&stale[0], 0); }
      + ---
        atomicAdd(&stale[0], x[i]); // blamed
        ---
        y[i] = atomicLoad(&stale[0]);""",
    "bits_set_and_never_cleared": """
      + atomicAnd(&words[i / 4u], ~(0xffu << (i % 4u * 8u)));
        atomicOr(&words[i / 4u], u32(x[i]) << (i % 4u * 8u)); // blamed""",
    "one_byte_is_never_cleared": """
      - if (i % 4u != 2u) { atomicAnd(&words[i / 4u], ~(0xffu << (i % 4u * 8u))); } // blamed
      + atomicAnd(&words[i / 4u], ~(0xffu << (i % 4u * 8u)));
        atomicOr(&words[i / 4u], u32(x[i]) << (i % 4u * 8u));""",
    "word_read_between_its_halves": """
        if (i >= 32u) { return; }
        atomicAnd(&words[i], 0xffffu); // blamed
      - z[i] = i32(atomicLoad(&words[i]));
        atomicAnd(&words[i], 0xffff0000u);
      + z[i] = i32(atomicLoad(&words[i]));""",
    "exchange_expects_zero": """
      + if (i < 32u) { atomicStore(&words[i], 0u); }
        if (i < 32u) { atomicCompareExchangeWeak(&words[i], 0u, 5u); } // blamed""",
    "exchange_loop_leaves_a_byte": """
      - if (i % 4u == 3u) { return; }
        let shift = i % 4u * 8u;
        loop {
          let old = atomicLoad(&words[i / 4u]); // blamed
          let merged = (old & ~(0xffu << shift)) | (u32(x[i]) << shift);
          if (atomicCompareExchangeWeak(&words[i / 4u], old, merged).exchanged) { break; }
        }""",
    "exchange_returns_stale_memory": """
      + if (i < 16u) { atomicStore(&stale[i], 0); }
        if (i < 16u) { atomicAdd(&stale[i], 1); } // blamed
        if (i < 16u) { z[i] = atomicExchange(&stale[i], 0); }""",
    "struct_member_left_out": """
        points[i].position = vec3i(x[i]); // blamed
      + points[i].weights = array(1, 2);
      + points[i].mass = 3;""",
    "odd_halves_left_out": """
      - out_halves[i & ~1u] = 1.0h; // blamed
      + out_halves[i] = 1.0h;""",
    "texels_left_out": """
      - if (t < 49u) { textureStore(canvas, vec2u(t, w), vec4u(i)); } // blamed
      + if (t < 50u) { textureStore(canvas, vec2u(t, w), vec4u(i)); }""",
    "texel_read_before_any_write": """
      + textureStore(sheet, vec2u(t, w), vec4u(i));
      + ---
        y[i] = i32(textureLoad(sheet, vec2u(t, w)).x); // blamed""",
    "dispatch_without_y_and_z": """
      - if (i == 0u) { launch[0] = 2u; } // blamed
      + if (i < 3u) { launch[i] = select(1u, 2u, i == 0u); }
        --- indirect
        z[i] = x[i];""",
    "dispatch_written_too_late": """
        z[i] = x[i];
      + if (i < 3u) { launch[i] = 1u; }
        --- indirect
        z[i] += 1;
        ---
        if (i < 3u) { launch[i] = 0u; } // blamed""",
}

FAULTS = {
    "race": WORKGROUP_RACES | STORAGE_RACES | ATOMIC_ORDER,
    "out-of-bounds": OUT_OF_BOUNDS,
    "unwritten": UNWRITTEN,
}

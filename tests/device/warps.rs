use crate::launching::{emulated_error, run};
use gpucopy::Grid;

/// An expression in `t`, and what it gives in thread `t`.
type Case = (&'static str, fn(i32) -> i32);

/// Runs every case in each thread of two warps.
fn assert_cases(cases: &[Case]) {
    let lines = cases.iter().enumerate().map(|(row, (expression, _))| format!("out[{row} * 64 + t] = {expression};\n"));
    let out = run(&lines.collect::<String>(), Grid::new(1, (16, 4)), 64 * cases.len());
    for ((expression, expected), row) in cases.iter().zip(out.chunks(64)) {
        assert_eq!(row, Vec::from_iter((0..64).map(expected)), "{expression}");
    }
}

#[test]
fn shuffles_read_the_lanes_that_cuda_says() {
    assert_cases(&[
        ("__shfl_sync(~0u, t, 3)", |t| t / 32 * 32 + 3),
        ("__shfl_sync(~0u, t, t + 1, 8)", |t| t / 8 * 8 + (t + 1) % 8),
        ("__shfl_sync(~0u, t, -1)", |t| t | 31),
        ("__shfl_up_sync(~0u, t, 2)", |t| if t % 32 >= 2 { t - 2 } else { t }),
        ("__shfl_up_sync(~0u, t, 3, 4)", |t| if t % 4 == 3 { t - 3 } else { t }),
        ("__shfl_down_sync(~0u, t, 5, 16)", |t| if t % 16 < 11 { t + 5 } else { t }),
        ("__shfl_xor_sync(~0u, t, 9)", |t| t ^ 9),
        ("__shfl_xor_sync(~0u, t, 8, 8)", |t| t & !8),
        ("2 * __shfl_xor_sync(~0u, t + 0.5, 1)", |t| 2 * (t ^ 1) + 1),
        ("__shfl_xor_sync(~0u, (long long)t << 40, 1) >> 40", |t| t ^ 1),
    ]);
}

#[test]
fn votes_and_matches_see_the_whole_warp() {
    assert_cases(&[
        ("__ballot_sync(~0u, t % 4 == 0 && t < 40)", |t| if t < 32 { 0x1111_1111 } else { 0x11 }),
        ("!!__any_sync(~0u, t == 33)", |t| (t >= 32).into()),
        ("!!__all_sync(~0u, t != 33)", |t| (t < 32).into()),
        ("__match_any_sync(~0u, t / 8)", |t| 0xff << (t % 32 / 8 * 8)),
        ("__match_all_sync(~0u, t > 40, out + 5 * 64 + t)", |t| -i32::from(t < 32)),
        ("out[5 * 64 + t] != 0", |t| (t < 32).into()),
    ]);
}

#[test]
fn the_halves_of_a_warp_work_apart_under_their_own_masks() {
    assert_cases(&[
        ("t & 16 ? __ballot_sync(0xffff0000, t & 1) : __shfl_sync(0xffff, t, 2)", |t| {
            if t & 16 != 0 { 0xaaaa << 16 } else { t / 32 * 32 + 2 }
        }),
        ("__ballot_sync(0xffu << (t & 24), 1)", |t| 0xff << (t & 24)),
    ]);
}

#[test]
fn the_active_mask_is_the_lanes_that_took_the_branch() {
    let body = "if (t % 2) out[t] = __activemask();";
    let expected = (0..40).map(|t| (t % 2) * if t < 32 { 0xaaaa_aaaa_u32 as i32 } else { 0xaa });
    assert_eq!(run(body, Grid::new(1, 40), 40), Vec::from_iter(expected));
}

#[test]
fn lanes_that_have_returned_are_not_waited_for() {
    assert_eq!(run("if (t >= 5) return; out[t] = __ballot_sync(~0u, 1);", Grid::new(1, 32), 5), [0b11111; 5]);
}

#[test]
fn syncwarp_orders_shared_memory_within_a_warp() {
    let body = "__shared__ int s[64]; s[t] = t; __syncwarp(); out[t] = s[t ^ 31];";
    assert_eq!(run(body, Grid::new(1, 64), 64), Vec::from_iter((0..64).map(|t| t ^ 31)));
}

#[test]
fn a_mask_without_the_callers_lane_is_an_error_on_the_emulator() {
    let error = emulated_error("__syncwarp(1);", Grid::new(1, 2));
    assert!(error.contains("leaves out its own lane at kernel.cu:1, in thread (1, 0, 0)"), "{error}");
}

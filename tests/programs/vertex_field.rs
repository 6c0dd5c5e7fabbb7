//! One member of each vertex goes up as a dense array, and is scattered back.

#[path = "../../examples/vertex_field.rs"]
mod example;

use crate::child;

#[test]
fn kernel_prints_four_twos_and_only_y_is_doubled() {
    let finished = child::run(&[], example::main);
    // Kernels print through C's buffer and the host through Rust's, so their lines come in either order.
    let (kernel, host): (Vec<_>, Vec<_>) = finished.lines().into_iter().partition(|line| line.contains("kernel"));
    assert_eq!(kernel, ["the kernel sees 2"; 4]);
    assert_eq!(host, ["vertex (1, 4, 3)"; 4]);
}

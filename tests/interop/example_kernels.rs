//! The kernels of the `cust` and `cudarc` examples, which themselves run only on a GPU.

use gpucopy::{CompileOptions, DeviceCopy, Gpu, Grid, Result};

#[derive(DeviceCopy)]
struct Node {
    value: f32,
    next: Option<Box<Node>>,
}

#[derive(DeviceCopy)]
struct Forest<'a> {
    weights: &'a [f32],
    lists: Vec<Option<Box<Node>>>,
}

gpucopy::kernels! {
    struct Kernels {
        #[allocates]
        fn grow(forest: &mut Forest<'_>);
        fn negate(forest: &mut Forest<'_>);
    }
}

#[test]
fn each_list_gets_a_scaled_node_for_each_weight() -> Result<()> {
    // `compile` supplies the types that the examples write to this file.
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("lists.cuh"), "").unwrap();
    let (gpu, options) = (Gpu::auto()?, CompileOptions::new().include(folder.path()));
    let kernels = Kernels::compile_with(&gpu, include_str!("../../kernels/interop/lists.cu"), &options)?;

    let mut forest = Forest { weights: &[1.0, 0.5], lists: vec![None, None, None] };
    let mut on_device = gpu.upload(&forest)?;
    unsafe {
        kernels.grow(Grid::threads(3), &mut on_device)?;
        kernels.negate(Grid::threads(3), &mut on_device)?;
    }
    on_device.download_into(&mut forest)?;
    let nodes = std::iter::successors(forest.lists[2].as_deref(), |node| node.next.as_deref());
    assert_eq!(nodes.map(|node| node.value).collect::<Vec<_>>(), [-1.0, -2.0]);
    Ok(())
}

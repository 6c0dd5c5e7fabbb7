//! Uploads empty lists, lets a kernel fill them with `new`, and gets ordinary boxes back. The host
//! never says how many nodes there will be.

use gpucopy::{DeviceCopy, Gpu, Grid, Link};

#[derive(DeviceCopy)]
pub struct Node {
    pub x: i32,
    pub y: i32,
    pub parent: Link<Node>,
}

#[derive(DeviceCopy)]
pub struct Element {
    pub n1: Node,
    pub next: Option<Box<Element>>,
}

#[derive(Default, DeviceCopy)]
pub struct LinkedList {
    pub head: Option<Box<Element>>,
}

impl LinkedList {
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(self.head.as_deref(), |element| element.next.as_deref()).map(|element| &element.n1)
    }
}

gpucopy::kernels! {
    pub struct Kernels {
        #[allocates]
        fn add_nodes(lists: Slice<&mut [LinkedList]>);
    }
}

pub const SOURCE: &str = include_str!("../kernels/linked_lists.cu");

pub fn main() -> gpucopy::Result<()> {
    let gpu = Gpu::auto()?;
    println!("device: {gpu}");
    let kernels = Kernels::compile(&gpu, SOURCE)?;

    let empty: [LinkedList; 10] = Default::default();
    let mut on_device = gpu.upload(empty.as_slice())?;
    // SAFETY: each list has its own thread, and the other threads do nothing.
    unsafe { kernels.add_nodes(Grid::new(256, 256), &mut on_device)? };

    for (i, list) in on_device.download()?.iter().enumerate() {
        let nodes: Vec<_> = list.nodes().map(|node| format!("({}, {})", node.x, node.y)).collect();
        println!("list {i}: {}", nodes.join(" -> "));
    }
    Ok(())
}

//! Lists whose classes the kernel's source defines, with `Element` nested in `LinkedList`.

use crate::linked_lists::WILD;
use crate::{GPU, child};
use gpucopy::{CompileOptions, Grid};

const SOURCE: &str = include_str!("../../kernels/linked_lists_classes.cu");

/// The same types twice, but for the attribute on `parent`.
macro_rules! list_module {
    ($name:ident $(, $attribute:meta)?) => {
        mod $name {
            use gpucopy::{DeviceCopy, Link, OnDevice};

            #[derive(DeviceCopy)]
            #[device_copy(existing)]
            struct Node {
                x: i32,
                y: i32,
                $(#[$attribute])?
                parent: Link<Node>,
            }

            #[derive(DeviceCopy)]
            #[device_copy(existing, rename = "LinkedList::Element")]
            struct Element {
                n1: Node,
                next: Option<Box<Element>>,
            }

            #[derive(Default, DeviceCopy)]
            #[device_copy(existing)]
            pub struct LinkedList {
                head: Option<Box<Element>>,
            }

            gpucopy::kernels! {
                pub struct Kernels {
                    #[allocates]
                    fn add_nodes(lists: &mut [LinkedList], count: usize);
                    fn spoil_parent(lists: &mut [LinkedList], address: usize);
                }
            }

            pub fn upload_empty() -> OnDevice<[LinkedList]> {
                crate::GPU.upload(<[LinkedList; 10]>::default().as_slice()).unwrap()
            }

            #[track_caller]
            pub fn assert_ten_lists_of_four(lists: &OnDevice<[LinkedList]>) {
                let nodes = |list: &LinkedList| -> Vec<_> {
                    let elements = std::iter::successors(list.head.as_deref(), |element| element.next.as_deref());
                    elements.map(|Element { n1, .. }| (n1.x, n1.y, n1.parent.is_null())).collect()
                };
                assert_eq!(lists.download().unwrap().iter().map(nodes).collect::<Vec<_>>(), [[(1, 1, true); 4]; 10]);
            }
        }
    };
}

list_module!(linked);
list_module!(opaque, device_copy(opaque));

#[test]
fn ten_lists_of_four_come_back_and_their_parents_are_checked() {
    let kernels = linked::Kernels::compile(&GPU, SOURCE).unwrap();
    let mut lists = linked::upload_empty();
    unsafe { kernels.add_nodes(Grid::new(256, 256), &mut lists, 10).unwrap() };
    linked::assert_ten_lists_of_four(&lists);

    unsafe { kernels.spoil_parent(Grid::new(1, 1), &mut lists, WILD).unwrap() };
    assert_eq!(lists.download().err().unwrap().path(), Some("[3].head.n1.parent"));
}

fn round_trip_with_parent_unset(option: &str) -> gpucopy::Result<()> {
    let options = CompileOptions::new().define("LEAVE_PARENT_UNSET", 1).option(option);
    let kernels = opaque::Kernels::compile_with(&GPU, SOURCE, &options)?;
    let mut lists = opaque::upload_empty();
    unsafe { kernels.add_nodes(Grid::new(256, 256), &mut lists, 10)? };
    opaque::assert_ten_lists_of_four(&lists);

    unsafe { kernels.spoil_parent(Grid::new(1, 1), &mut lists, WILD)? };
    opaque::assert_ten_lists_of_four(&lists);
    Ok(())
}

#[test]
fn unset_opaque_parent_round_trips_with_no_optimisation() {
    round_trip_with_parent_unset("-G").unwrap();
}

#[test]
fn unset_opaque_parent_round_trips_at_every_optimisation_level() {
    // The emulator takes its level from the environment, so each needs a process.
    let round_trip = || {
        let level = std::env::var("GPUCOPY_CXXFLAGS").unwrap();
        round_trip_with_parent_unset(&format!("--ptxas-options={level}"))
    };
    for level in ["-O0", "-O1", "-O2", "-O3"] {
        let finished = child::run(&[("GPUCOPY_CXXFLAGS", level)], round_trip);
        assert!(finished.succeeded, "at {level}: {}", finished.stderr);
    }
}

//! A type from a library crate, used beside a type of the same name.

use gpucopy::{DeviceCopy, Problem};

gpucopy::kernels! {
    struct Library {
        fn enlarge(mesh: &mut Mesh);
        fn spoil(mesh: &mut Mesh);
    }
}
compiled!(Library, "library.cu");

#[derive(Debug, DeviceCopy, PartialEq)]
struct Mesh {
    outline: mesh_library::Mesh,
    area: f32,
}

fn square(side: f32, area: f32) -> Mesh {
    Mesh { outline: mesh_library::Mesh::square(side), area }
}

#[test]
fn a_librarys_type_brings_its_namespace_and_methods() {
    assert_becomes!(enlarge(square(1.0, 0.0)), square(3.0, 9.0));
}

#[test]
fn a_librarys_invariant_is_checked_before_the_host_value_changes() {
    let mut mesh = square(1.0, 0.0);
    let error = after!(spoil(&mesh)).download_into(&mut mesh).unwrap_err();
    assert_eq!((error.path(), error.problem()), (Some("outline"), Some(Problem::Rejected)));
    assert!(error.to_string().contains("there is no vertex 4"), "{error}");
    assert_eq!(mesh, square(1.0, 0.0));
}

//! Problems that users of other CUDA libraries have reported, restated with small values.

use crate::suite::GPU;
use gpucopy::{DeviceCopy, Error};
use std::ptr::null_mut;

gpucopy::kernels! {
    struct Cases {
        fn fill(array: ByValue<&mut Array>);
        fn read_both(outer: &mut Outer);
        fn train(network: &mut SmallNetwork);
        fn forward(network: &mut Network);
        fn total_area(drawing: &mut Drawing);
        fn count_absent(fields: &mut Fields);
    }
}
compiled!(Cases, "cases.cu");

#[derive(DeviceCopy)]
struct Array {
    #[device_copy(len = len)]
    data: Vec<f32>,
    len: usize,
}

#[test]
fn a_pointer_and_a_length_are_passed_by_value() {
    assert_eq!(after!(fill(&Array { data: vec![0.0; 4], len: 4 })).download().unwrap().data, [1.0; 4]);
}

#[derive(DeviceCopy)]
struct Left {
    values: Vec<i32>,
}

#[derive(DeviceCopy)]
struct Right {
    values: Vec<i32>,
}

#[derive(DeviceCopy)]
struct Outer {
    left: Left,
    right: Right,
    read: [i32; 2],
}

#[test]
fn two_nested_structs_keep_their_own_arrays() {
    let outer = Outer { left: Left { values: vec![1, 2, 7] }, right: Right { values: vec![1, 2, 8, 9] }, read: [0; 2] };
    assert_eq!(after!(read_both(&outer)).download().unwrap().read, [7, 8]);
}

const INPUTS: usize = 3;
const HIDDEN: usize = 4;
const OUTPUTS: usize = 2;

#[derive(Debug, DeviceCopy, PartialEq)]
#[device_copy(existing, rename = "network_t")]
struct SmallNetwork {
    #[device_copy(len = INPUTS * HIDDEN)]
    hidden_weights: Vec<f32>,
    #[device_copy(len = HIDDEN)]
    hidden_biases: Vec<f32>,
    #[device_copy(len = HIDDEN * OUTPUTS)]
    output_weights: Vec<f32>,
    #[device_copy(len = OUTPUTS)]
    output_biases: Vec<f32>,
    inputs: i32,
    hidden: i32,
    outputs: i32,
    rate: f32,
    epochs: u32,
}

#[test]
fn every_weight_of_a_network_that_matches_a_c_struct_comes_back() {
    let network = |epochs: u32| {
        let weights = |count: usize| (0..count).map(|i| (count + i) as f32 + 0.5 * epochs as f32).collect();
        SmallNetwork {
            hidden_weights: weights(INPUTS * HIDDEN),
            hidden_biases: weights(HIDDEN),
            output_weights: weights(HIDDEN * OUTPUTS),
            output_biases: weights(OUTPUTS),
            inputs: INPUTS as i32,
            hidden: HIDDEN as i32,
            outputs: OUTPUTS as i32,
            rate: 0.5,
            epochs,
        }
    };
    assert_becomes!(train(network(0)), network(1));
}

#[derive(Clone, Debug, DeviceCopy, PartialEq)]
struct Neuron {
    weights: Vec<f32>,
    output: f32,
}

#[derive(Clone, Debug, DeviceCopy, PartialEq)]
struct Network {
    layers: Vec<Vec<Neuron>>,
}

#[test]
fn the_forward_pass_of_a_ragged_network_equals_the_cpus() {
    let layer =
        |neurons: &[&[f32]]| neurons.iter().map(|weights| Neuron { weights: weights.to_vec(), output: 2.0 }).collect();
    let layers =
        vec![layer(&[&[], &[], &[]]), layer(&[&[1.0, -2.0, 0.5], &[], &[3.0]]), layer(&[&[1.0, 2.0, 4.0]]), vec![]];
    let network = Network { layers };

    // Every number is a small multiple of a half, so fused multiply-adds change nothing.
    let mut expected = network.clone();
    for i in 1..expected.layers.len() {
        let inputs = expected.layers[i - 1].clone();
        for neuron in &mut expected.layers[i] {
            let sum: f32 = neuron.weights.iter().zip(&inputs).map(|(weight, input)| weight * input.output).sum();
            neuron.output = sum.max(0.0);
        }
    }
    assert_eq!(expected.layers[2][0].output, 24.0);
    assert_becomes!(forward(network), expected);
}

#[derive(DeviceCopy)]
#[device_copy(existing)]
struct Material {
    density: f64,
    radiation_length: f64,
    charge: i32,
}

gpucopy::kernels! {
    struct Physics {
        fn step(material: &Material);
    }
}

fn compile_error(members: &str) -> String {
    let source = format!("struct Material {{ {members} }};\n__global__ void step(const Material*) {{}}");
    let error = Physics::compile(&GPU, &source).map(drop).unwrap_err();
    assert!(matches!(error, Error::Compile { .. }), "{error}");
    error.to_string().lines().filter(|line| line.contains("error")).collect()
}

#[test]
fn a_field_that_the_c_struct_lacks_is_a_compile_error_that_names_it() {
    let errors = compile_error("double density, radiation_length;");
    assert!(errors.contains("charge"), "{errors}");
}

#[test]
fn swapped_fields_are_a_compile_error_that_names_them() {
    let errors = compile_error("double radiation_length, density; int charge;");
    assert!(errors.contains("Material::density must be at offset 0"), "{errors}");
    assert!(errors.contains("Material::radiation_length must be at offset 8"), "{errors}");
}

#[derive(DeviceCopy)]
enum Shape {
    Square { side: f32 },
    Rectangle { width: f32, height: f32 },
    Polygon(Vec<[f32; 2]>),
}

#[derive(DeviceCopy)]
struct Drawing {
    shapes: Vec<Shape>,
    area: f32,
}

#[test]
fn an_enum_stands_in_for_a_base_class() {
    let triangle = Shape::Polygon(vec![[0.0, 0.0], [4.0, 0.0], [0.0, 5.0]]);
    let shapes = vec![Shape::Square { side: 2.0 }, Shape::Rectangle { width: 2.0, height: 3.0 }, triangle];
    assert_eq!(after!(total_area(&Drawing { shapes, area: 0.0 })).download().unwrap().area, 20.0);
}

#[derive(DeviceCopy)]
struct Fields {
    count: u32,
    #[device_copy(len = count)]
    pressure: Vec<f32>,
    #[device_copy(unsafe(len = count, owned = malloc))]
    velocity: *mut f32,
    #[device_copy(unsafe(len = count, owned = boxed))]
    heat: *mut f32,
    absent: u32,
}

#[test]
fn optional_arrays_are_null_on_the_device_and_again_after_download() {
    let mut fields = Fields { count: 0, pressure: vec![], velocity: null_mut(), heat: null_mut(), absent: 0 };
    let on_device = after!(count_absent(&fields));
    on_device.download_into(&mut fields).unwrap();
    for fields in [fields, on_device.download().unwrap()] {
        assert_eq!(fields.absent, 3);
        assert!(fields.pressure.is_empty() && fields.velocity.is_null() && fields.heat.is_null());
    }
}

//! Structs that match C's: lengths in other fields, raw pointers, bindgen's types, and classes that
//! the source defines.

use crate::suite::GPU;
use gpucopy::{DeviceCopy, Problem, Scratch, Via};
use std::ptr::{null_mut, slice_from_raw_parts_mut};
use std::slice;

gpucopy::kernels! {
    struct CStructs {
        #[allocates]
        fn add_row(image: &mut Image);
        fn scale(borrowed: &mut Borrowed, dropped: u32);
        #[allocates]
        fn lengthen(owned: &mut Owned);
        fn transpose(table: &mut Table);
        fn sum_children(node: &mut Via<NodeDef, sys::node_t>);
        fn deposit(bank: &mut Bank);
    }
}
compiled!(CStructs, "c_structs.cu");

#[derive(Debug, DeviceCopy)]
#[device_copy(existing, rename = "image_t")]
struct Image {
    width: i32,
    height: u8,
    #[device_copy(len = width * height)]
    pixels: Vec<u8>,
    #[device_copy(len = height)]
    sums: Box<[u32]>,
    #[device_copy(len = width + 1)]
    work: Scratch<u32>,
}

#[test]
fn a_len_field_comes_back_with_the_length_that_the_kernel_stored() {
    let mut image = Image { width: 2, height: 1, pixels: vec![3, 4], sums: [0].into(), work: Scratch::new(3) };
    let on_device = after!(add_row(&image));
    on_device.download_into(&mut image).unwrap();
    for image in [image, on_device.download().unwrap()] {
        assert_eq!((image.height, &*image.pixels, &*image.sums), (2, &[3, 4, 6, 8][..], &[7, 14][..]));
        assert_eq!(image.work.len(), 3);
    }
}

#[derive(Debug, DeviceCopy)]
struct Borrowed {
    count: u32,
    #[device_copy(unsafe(len = 1))]
    factor: *const f32,
    #[device_copy(unsafe(len = count))]
    values: *mut f32,
}

#[test]
fn a_borrowed_array_is_written_in_place_and_cannot_change_its_length() {
    let (factor, mut values) = (3.0, [1.0, 2.0]);
    let mut borrowed = Borrowed { count: 2, factor: &factor, values: values.as_mut_ptr() };
    let mut on_device = GPU.upload(&borrowed).unwrap();
    launch!(scale(&mut on_device, 0)).unwrap();
    assert_eq!(on_device.download().unwrap_err().problem(), Some(Problem::Borrowed));
    on_device.download_into(&mut borrowed).unwrap();

    launch!(scale(&mut on_device, 1)).unwrap();
    let error = on_device.download_into(&mut borrowed).unwrap_err();
    assert_eq!((error.path(), error.problem()), (Some("values"), Some(Problem::Length)));
    assert_eq!((borrowed.count, values), (2, [3.0, 6.0]));
}

#[derive(DeviceCopy)]
struct Owned {
    count: usize,
    #[device_copy(unsafe(len = count, owned = malloc))]
    numbers: *mut i32,
    #[device_copy(unsafe(len = count, owned = boxed))]
    words: *mut String,
}

impl Owned {
    fn contents(&self) -> (&[i32], &[String]) {
        // SAFETY: every `Owned` that is read has `count` elements behind each pointer.
        unsafe { (slice::from_raw_parts(self.numbers, self.count), slice::from_raw_parts(self.words, self.count)) }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: each array is null, or came from the allocator that its attribute names.
        unsafe {
            libc::free(self.numbers.cast());
            if !self.words.is_null() {
                drop(Box::from_raw(slice_from_raw_parts_mut(self.words, self.count)));
            }
        }
    }
}

#[test]
fn owned_arrays_are_allocated_and_replaced_by_download() {
    let mut owned = Owned { count: 0, numbers: null_mut(), words: null_mut() };
    after!(lengthen(&owned)).download_into(&mut owned).unwrap();
    assert_eq!(owned.contents(), (&[10][..], &["+".to_owned()][..]));

    let on_device = after!(lengthen(&owned));
    on_device.download_into(&mut owned).unwrap();
    for owned in [owned, on_device.download().unwrap()] {
        assert_eq!(owned.contents(), (&[20, 10][..], &["++", "+"].map(String::from)[..]));
    }
}

#[derive(DeviceCopy)]
#[device_copy(existing)]
struct Table {
    rows: i32,
    columns: i32,
    #[device_copy(unsafe(len = [rows, columns]))]
    cells: *mut *mut f64,
}

#[test]
fn rows_behind_a_pointer_to_pointers_are_changed_in_place() {
    let (mut top, mut bottom) = ([1.0, 2.0], [3.0, 4.0]);
    let mut rows = [top.as_mut_ptr(), bottom.as_mut_ptr()];
    let mut table = Table { rows: 2, columns: 2, cells: rows.as_mut_ptr() };
    after!(transpose(&table)).download_into(&mut table).unwrap();
    assert_eq!((top, bottom), ([1.0, 3.0], [2.0, 4.0]));
}

/// As bindgen writes it.
mod sys {
    #[repr(C)]
    #[allow(non_camel_case_types)]
    pub struct node_t {
        pub value: std::ffi::c_long,
        pub count: std::ffi::c_uint,
        pub children: *mut node_t,
    }
}

#[derive(DeviceCopy)]
#[device_copy(remote = "sys::node_t", existing)]
struct NodeDef {
    value: std::ffi::c_long,
    count: std::ffi::c_uint,
    #[device_copy(unsafe(len = count), with = NodeDef)]
    children: *mut sys::node_t,
}

#[test]
fn a_tree_of_bindgen_structs_is_described_from_outside_and_needs_the_unsafe_methods() {
    let node = |value, children: &mut [sys::node_t]| sys::node_t {
        value,
        count: children.len() as u32,
        children: if children.is_empty() { null_mut() } else { children.as_mut_ptr() },
    };
    let mut leaves = [node(1, &mut []), node(2, &mut [])];
    let mut middle = [node(10, &mut leaves), node(20, &mut [])];
    let mut root = node(100, &mut middle);

    let via = Via::<NodeDef, _>::from_mut(&mut root);
    assert_eq!(GPU.upload(via).map(drop).unwrap_err().problem(), Some(Problem::Exposed));
    // SAFETY: each pointer is null or good for its count, and nothing else uses the arrays meanwhile.
    let mut on_device = unsafe { GPU.upload_unchecked(via) }.unwrap();
    launch!(sum_children(&mut on_device)).unwrap();
    // SAFETY: as above.
    unsafe { on_device.download_into_unchecked(via) }.unwrap();
    assert_eq!((root.value, middle[0].value, middle[1].value), (133, 13, 20));
    assert!(middle[1].children.is_null());
}

#[derive(Debug, DeviceCopy, PartialEq)]
#[device_copy(existing)]
struct Account {
    balance: i64,
    deposits: u16,
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Bank {
    own: Account,
    customers: Vec<Account>,
}

#[test]
fn a_generated_struct_holds_a_class_with_private_members() {
    let account = |balance, deposits| Account { balance, deposits };
    assert_becomes!(
        deposit(Bank { own: account(100, 0), customers: vec![account(-5, 2)] }),
        Bank { own: account(90, 1), customers: vec![account(5, 3)] }
    );
}

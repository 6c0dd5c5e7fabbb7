//! Shapes of the types that have fields: structs, tuples and enums.

use super::{Length, Scalar, Shape, ShapeFn};
use alloc::string::String;

/// Checks a type's own invariant, given the address of a valid, aligned value.
pub type ValidateFn = unsafe fn(*const u8) -> Result<(), String>;

/// Initialises a field that does not come from the device, given aligned room for it.
pub type DefaultFn = unsafe fn(*mut u8);

/// What structs and enums have in common.
#[derive(Clone, Copy)]
pub struct Declaration {
    /// The C++ name without template arguments: the Rust name, or `rename`, which may hold `::`.
    pub name: &'static str,
    /// The C++ namespace, or "".
    pub namespace: &'static str,
    /// The template arguments: each const parameter, and each type parameter that travels.
    pub arguments: &'static [Argument],
    /// Who defines the C++ type.
    pub origin: Origin,
    /// The doc comment.
    pub doc: &'static str,
    /// C++ member functions, or "".
    pub methods: &'static str,
    /// From `repr(align)`, or 1.
    pub min_align: usize,
    /// Whether the type itself implements `Drop`.
    pub has_drop: bool,
    /// From `validate`.
    pub validate: Option<ValidateFn>,
    /// From `upload_only`: nothing may make or change a value of it, so its fields have no defaults.
    pub upload_only: bool,
    /// `Some` for a type with `unsafe(bytes)`: the members that a generated C++ type may give access to.
    pub accessors: Option<&'static [Accessor]>,
    /// Whether the type is known to be `Send` and `Sync` if the types of its fields' shapes are. A generic type is
    /// not, since an `unsafe impl Send` for some arguments takes the automatic one from all others.
    pub sync_if_fields_are: bool,
}

impl Declaration {
    /// A generated type with no attributes.
    pub const fn named(name: &'static str) -> Self {
        Declaration {
            name,
            namespace: "",
            arguments: &[],
            origin: Origin::Generated,
            doc: "",
            methods: "",
            min_align: 1,
            has_drop: false,
            validate: None,
            upload_only: false,
            accessors: None,
            sync_if_fields_are: false,
        }
    }
}

/// A member of a type that travels as its bytes.
#[derive(Clone, Copy)]
pub struct Accessor {
    /// The Rust name without `r#`.
    pub name: &'static str,
    /// The host's `offset_of`.
    pub offset: usize,
    /// Its type, if that has a shape.
    pub shape: Option<ShapeFn>,
}

/// One template argument.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Argument {
    Type(ShapeFn),
    Const(Scalar, i128),
}

/// Who defines a C++ type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The generated header.
    Generated,
    /// The kernel's source, or the named file. Its fields are asserted.
    Existing(Option<&'static str>),
    /// CUDA, in the named header if it needs one. Only size and alignment are asserted.
    Cuda(Option<&'static str>),
}

/// A struct or a tuple.
#[derive(Clone, Copy)]
pub struct Struct {
    /// Its name and attributes.
    pub declaration: Declaration,
    /// Every field in declaration order, skipped ones too.
    pub fields: &'static [Field],
}

impl Struct {
    /// Whether the host's member of this name is among bytes that travel as they are, and has no field of its own.
    pub fn is_unlisted(&self, name: &str) -> bool {
        self.fields.iter().all(|field| field.name != name) && self.fields.iter().any(|field| field.name.is_empty())
    }
}

/// One field of a struct or a variant.
#[derive(Clone, Copy)]
pub struct Field {
    /// The Rust name without `r#`; "0" and so on in a tuple.
    pub name: &'static str,
    /// The C++ name, from `rename`.
    pub rename: Option<&'static str>,
    /// The doc comment.
    pub doc: &'static str,
    /// The host's `offset_of`; 0 in a variant.
    pub offset: usize,
    /// The field's type.
    pub shape: ShapeFn,
    /// Which ways it travels.
    pub role: Role,
    /// The length of each level of pointer, outermost first. Only in a struct, and only where the shape is a
    /// `Pointer` to an array.
    pub lengths: &'static [Length],
    /// From `keep_capacity`: a `Vec` has its spare capacity on the device too.
    pub keep_capacity: bool,
    /// Whether code outside the module can set this raw pointer or its length.
    pub exposed: bool,
    /// Whether it is bytes that nothing can check, and that are valid only by a promise about kernels.
    pub is_unchecked: bool,
    /// Where it lies in the device's struct.
    pub placement: Placement,
}

impl Field {
    /// A field with no attributes.
    pub const fn new(name: &'static str, offset: usize, shape: ShapeFn) -> Self {
        Field {
            name,
            rename: None,
            doc: "",
            offset,
            shape,
            role: Role::Copied,
            lengths: &[],
            keep_capacity: false,
            exposed: false,
            is_unchecked: false,
            placement: Placement::Next,
        }
    }

    /// Whether it is aligned on the host wherever its struct is. In a packed struct it may not be.
    pub fn is_aligned_in(&self, outer: &Shape) -> bool {
        let align = (self.shape)().align;
        align <= outer.align && self.offset & (align - 1) == 0
    }
}

/// Where a field lies in the device's struct.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// After the one before it, by the rules of C. If it has no size, it is left out.
    Next,
    /// The same, but even with no size it gives its host alignment to the struct and to what follows.
    Aligning,
    /// Where the host has it. Either all the fields of a struct say so, or none.
    HostOffset,
}

/// Which ways a field travels.
#[derive(Clone, Copy)]
pub enum Role {
    /// Both.
    Copied,
    /// Up; and down only where there is no old value.
    ReadOnly,
    /// Down; only its length goes up.
    WriteOnly,
    /// Neither, but it has a place on the device.
    Opaque(DefaultFn),
    /// Neither. Its shape is `HostOnly`.
    Skipped(DefaultFn),
}

/// An enum.
#[derive(Clone, Copy)]
pub struct Enum {
    /// Its name and attributes.
    pub declaration: Declaration,
    /// The integer in its `repr`, if it has one.
    pub repr: Option<Scalar>,
    /// A `remote` definition describes it, so `repr` need not be that of the host type.
    pub is_remote: bool,
    /// Every variant, in declaration order.
    pub variants: &'static [Variant],
    /// Reads and makes the variants.
    pub access: VariantAccess,
}

/// One variant of an enum.
#[derive(Clone, Copy)]
pub struct Variant {
    /// The Rust name without `r#`.
    pub name: &'static str,
    /// The C++ name, from `rename`.
    pub rename: Option<&'static str>,
    /// The doc comment.
    pub doc: &'static str,
    /// The same as Rust's.
    pub discriminant: i128,
    /// Every field in declaration order, skipped ones too.
    pub fields: &'static [Field],
}

/// Stands in for `offset_of!`, which is not stable on enums. No function here runs the user's code.
#[derive(Clone, Copy)]
pub struct VariantAccess {
    /// The index of a value's variant.
    pub variant: unsafe fn(value: *const u8) -> usize,
    /// Writes the address of each field of a value's variant to consecutive slots.
    pub inspect: unsafe fn(value: *const u8, fields: *mut *const u8),
    /// Initialises `out` as a variant, moving each field out of the aligned address given for it.
    pub make: unsafe fn(variant: usize, fields: *const *mut u8, out: *mut u8),
}

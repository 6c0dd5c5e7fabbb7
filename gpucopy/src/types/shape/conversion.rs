//! The shape of a type that travels as another, and the threads on which it may be converted.

use super::{Declaration, Kind, Owner, Pointer, Shape, ShapeFn, ValidateFn};
use crate::types::traits::DeviceCopy;
use alloc::string::String;
use alloc::vec::Vec;
use typeid::ConstTypeId;

/// Reads a host value, and initialises the second argument with its device form. The form may borrow from the value,
/// which must stay where it is, and borrowed, for as long as the form is read.
pub type ToDeviceFn = unsafe fn(*const u8, *mut u8);

/// Moves out of a device form, even on failure, and on success initialises a host value.
pub type FromDeviceFn = unsafe fn(*mut u8, *mut u8) -> Result<(), String>;

/// Takes the readable bytes of some valid items that own nothing, aligned or not, their number, and room for a host value.
/// On success it initialises the value from them.
pub(crate) type FromItemsFn = unsafe fn(*const u8, usize, *mut u8) -> Result<(), String>;

/// The two directions of an `Adapter` or of `Contiguous`.
#[derive(Clone, Copy)]
pub struct Conversion {
    /// The type that travels.
    pub device: ShapeFn,
    /// Converts on the way up.
    pub to_device: ToDeviceFn,
    /// Converts on the way down, and calls the type's `validate`.
    pub from_device: FromDeviceFn,
    /// From `upload_only` on the converted type: `from_device` must not be called.
    pub upload_only: bool,
    pub(crate) threads: Threads,
    /// For a `contiguous` type: `from_device` without the type's `validate`, and with no form between the bytes and it.
    #[cfg_attr(not(feature = "runtime"), allow(dead_code))]
    pub(crate) from_items: Option<FromItemsFn>,
    /// The two steps of `from_device`, for a type with `validate`.
    pub(crate) steps: Option<(FromDeviceFn, ValidateFn)>,
}

/// What the compiler could tell of a `contiguous` type.
#[derive(Clone, Copy)]
pub enum Threads {
    /// Nothing, so only the calling thread may convert it.
    Caller,
    /// The type and its items are `Send` and `Sync`.
    Any,
    /// The type is `Send` and `Sync` if these arguments of it are. The shapes of its items must tell the rest.
    AnyGiven(&'static [ConstTypeId]),
}

impl Conversion {
    pub(crate) const fn new(device: ShapeFn, to_device: ToDeviceFn, from_device: FromDeviceFn) -> Self {
        Conversion {
            device,
            to_device,
            from_device,
            upload_only: false,
            threads: Threads::Caller,
            from_items: None,
            steps: None,
        }
    }

    /// Whether both functions may run on any thread, because the type is `contiguous`, and it and its items are known
    /// to be `Send` and `Sync`. The items may have conversions of their own, which answer for themselves.
    ///
    /// It may walk the items' shapes, so ask once and keep the answer.
    pub fn runs_on_any_thread(&self) -> bool {
        let mut pending = alloc::vec![];
        let mut demands = alloc::vec![];
        if !self.demand(&mut pending, &mut demands) {
            return false;
        }
        let mut proven: Vec<&Shape> = Vec::new();
        while let Some(shape) = pending.pop() {
            if proven.iter().any(|other| other.id() == shape.id()) {
                continue;
            }
            proven.push(shape);
            let of_fields = |fields: &'static [super::Field]| fields.iter().map(|field| (field.shape)());
            match &shape.kind {
                Kind::Scalar(_) | Kind::NonZero(_) | Kind::Atomic(_) => {}
                Kind::Transparent(inner)
                | Kind::Array { element: inner, .. }
                | Kind::Option { some: inner, .. }
                | Kind::Pointer(Pointer { element: inner, owner: Owner::Box | Owner::Sequence(_), .. }) => {
                    pending.push(inner());
                }
                Kind::Struct(record) if record.declaration.sync_if_fields_are => {
                    pending.extend(of_fields(record.fields))
                }
                Kind::Enum(choice) if choice.declaration.sync_if_fields_are => {
                    pending.extend(choice.variants.iter().flat_map(|variant| of_fields(variant.fields)));
                }
                Kind::Converted(inner) if inner.demand(&mut pending, &mut demands) => {}
                _ => return false,
            }
        }
        demands.iter().all(|demanded| proven.iter().any(|shape| shape.host_id() == *demanded))
    }

    /// Adds what must be `Send` and `Sync` for the converted type to be, unless nothing would tell.
    fn demand(&self, shapes: &mut Vec<&'static Shape>, types: &mut Vec<ConstTypeId>) -> bool {
        if let Threads::AnyGiven(arguments) = self.threads {
            shapes.push((self.device)());
            types.extend(arguments);
        }
        !matches!(self.threads, Threads::Caller)
    }
}

/// The identity of a type argument, for [`Threads::AnyGiven`].
pub const fn type_id<T: ?Sized>() -> ConstTypeId {
    ConstTypeId::of::<T>()
}

/// The shape of a type that has `with` or `contiguous`, given the kind that those give it, and its other attributes.
pub const fn whole<T: DeviceCopy>(mut kind: Kind, upload_only: bool, validate: Option<ValidateFn>) -> Shape {
    const fn amend(declaration: &mut Declaration, upload_only: bool, validate: Option<ValidateFn>) {
        declaration.upload_only |= upload_only;
        if validate.is_some() {
            assert!(declaration.validate.is_none(), "both a type and its `with` have `validate`; keep one of the two");
            declaration.validate = validate;
        }
    }
    match &mut kind {
        Kind::Converted(conversion) => {
            conversion.upload_only = upload_only;
            if let Some(validate) = validate {
                conversion.steps = Some((conversion.from_device, validate));
                conversion.from_device = convert_and_validate::<T>;
            }
        }
        Kind::Struct(record) => amend(&mut record.declaration, upload_only, validate),
        Kind::Enum(choice) => amend(&mut choice.declaration, upload_only, validate),
        _ => panic!("`with` on a type takes an `Adapter`, a `Verbatim`, a `remote` definition or `Pod`"),
    }
    Shape::new::<T>(kind)
}

/// # Safety
///
/// That of the `from_device` of `T`.
unsafe fn convert_and_validate<T: DeviceCopy>(form: *mut u8, out: *mut u8) -> Result<(), String> {
    let Kind::Converted(Conversion { steps: Some((convert, validate)), .. }) = T::SHAPE.kind else {
        unreachable!("`whole` stores both steps in the shape that has this function")
    };
    // SAFETY: `convert` has this function's contract, and leaves a `T` in `out`. That is moved to a local while
    // `validate` reads it, so that a refusal or a panic drops it and leaves `out` uninitialised.
    unsafe {
        convert(form, out)?;
        let value = out.cast::<T>().read();
        validate((&raw const value).cast())?;
        out.cast::<T>().write(value);
    }
    Ok(())
}

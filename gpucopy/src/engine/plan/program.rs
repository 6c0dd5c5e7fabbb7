//! What a type is compiled to: a program of plans, each of which is a list of steps.

use super::containers::{ColumnsStep, MapStep};
use super::follow::Follow;
use super::length::read_integer;
use super::numbers::NumberEnum;
use crate::types::shape::{self, Conversion, DefaultFn, Form, PeekFn, Raw, Scalar, Shape, ValidateFn, VariantAccess};
use std::sync::OnceLock;
use typeid::ConstTypeId;

/// The plans of everything that one root type can reach.
#[derive(Default)]
pub(crate) struct Program {
    pub plans: Vec<Plan>,
    /// What links point at. Each type is followed by a target for the ends of its arrays.
    pub target_types: Vec<TargetType>,
    /// How many [`Site`]s there are.
    pub sites: usize,
    /// For each [`Op::Host`] and [`Op::Map`], how to make a new one.
    pub defaults: Vec<(DefaultFn, &'static Shape)>,
    pub adapters: Vec<AdaptedType>,
    pub object_kinds: Vec<ObjectKind>,
    /// A download must run `validate` functions.
    pub validates: bool,
    pub has_raw: bool,
    /// An upload may read the counts of an `Rc` or an `Arc`, and take an object with one handle to be met only once.
    pub trusts_counts: bool,
    /// The user's code may run during a walk of the host value, or while what that has found is in use. It is so with an
    /// adapter or a length function, and for every program that is only for the host.
    pub(super) walks_run_users_code: bool,
    /// The path of a part that no check of device bytes can prove valid, and the reason.
    pub unchecked: Option<(String, &'static str)>,
    /// The name of a type in it that has `upload_only`.
    pub upload_only: Option<&'static str>,
    /// Some raw pointer does not own its array.
    pub borrows_raw: bool,
    /// The path of a raw pointer that code outside its module can set.
    pub exposed: Option<String>,
    /// Why the type cannot travel. The steps of the part at fault are left out.
    pub(super) refusal: Option<String>,
}

impl Program {
    pub fn root(&self) -> &Plan {
        &self.plans[0]
    }

    /// The plan of `u8`. An upload cuts a large array with the same bytes on both sides into pieces of this plan.
    pub fn bytes(&self) -> &Plan {
        &self.plans[1]
    }

    /// How to look into a cell with no guard, and on any thread, if nothing could change it meanwhile.
    pub fn peek_for(&self, cell: &shape::Cell) -> Option<PeekFn> {
        cell.peek.filter(|_| !self.walks_run_users_code)
    }

    /// Whether an adapter's device form has adapted fields of its own.
    pub fn nests_adapters(&self) -> bool {
        self.adapters.iter().any(|adapter| self.plans[adapter.form_plan].reach.adapters)
    }
}

/// A type that travels as another.
#[derive(Clone, Copy)]
pub(crate) struct AdaptedType {
    pub shape: &'static Shape,
    pub conversion: &'static Conversion,
    /// A plan of its device form.
    pub form_plan: usize,
    /// It is a `contiguous` type that any thread may convert and drop. On the way up its form only borrows.
    pub on_any_thread: bool,
}

/// A type that links point at, or the ends of its arrays.
///
/// One past the end of an array may also be where an element of another lies. The element wins, so ends are looked
/// for only among the links that have found no element.
pub(crate) struct TargetType {
    pub shape: &'static Shape,
    pub is_end: bool,
    /// The logarithm of what its addresses are a multiple of, on each side.
    pub host_shift: u32,
    pub device_shift: u32,
}

/// Pointers of which several may lead to one object. Objects of different kinds are never the same.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ObjectKind {
    pub element: ConstTypeId,
    pub sharing: Sharing,
}

impl ObjectKind {
    /// 1 where the address alone names an object, and 3 where its length and its row lengths do too.
    pub fn key_words(&self) -> usize {
        if let Sharing::Counted { .. } = self.sharing { 1 } else { 3 }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    Reference,
    Counted { atomic: bool, form: Form },
    Raw(Raw),
}

/// How to copy the elements behind a pointer. All blocks of one plan share a zone on the device.
pub(crate) struct Plan {
    /// Its index in the program.
    pub id: usize,
    pub shape: &'static Shape,
    pub class: Class,
    /// Each element is an object of an `Rc` or an `Arc`, so the size of its zone tells how many there are.
    pub holds_objects: bool,
    /// The device's `sizeof`, never 0.
    pub stride: usize,
    pub align: usize,
    pub signature: u64,
    /// Its sites come first.
    pub steps: Vec<Step>,
    /// Its steps have no pointer, link, map, columns, adapter or cell.
    pub leaf: bool,
    /// It has the same bytes on both sides, so an array of it is one copy. A download may still have to check them.
    pub same_bytes: bool,
    /// It has the same bytes on both sides, and every bit pattern is valid.
    pub plain: bool,
    /// It is a projection whose device bytes are plain, and lie at this offset of each host element.
    pub member: Option<usize>,
    /// Its steps do not write every byte.
    pub padded: bool,
    /// The bytes of a string, or of a C string.
    pub text: bool,
    /// The least alignment of an array at upload. For `void` that is more than an element's.
    pub array_align: usize,
    /// If links can point at its elements, the target for the ends of its arrays.
    pub end: Option<usize>,
    /// An element ends with a fixed array whose end a link can point at.
    pub ends_in_array: bool,
    /// A link may point into an element's own bytes.
    pub has_targets: bool,
    /// For the node of a list or a tree: the host and device offsets of each `Box` of another node that it always
    /// has, last first.
    pub children: Vec<[usize; 2]>,
    /// Apart from its `children`, an element has only plain bytes.
    pub is_plain_node: bool,
    /// An element fits in a cache line and points at an array. The loop that reads those pointers then prefetches the elements
    /// that follow, which waits less for memory than a loop of prefetches alone.
    pub is_prefetched_by_step: bool,
    pub reach: Reach,
    /// The steps may lead to any depth.
    pub is_deep: bool,
    pub(super) host_program: OnceLock<Box<Program>>,
}

impl Plan {
    /// Whether a download can leave its bytes on the device until their destination exists.
    #[inline]
    pub fn is_unread(&self) -> bool {
        (self.plain && !self.text) || self.member.is_some()
    }

    /// The bytes that an upload leaves unused after a block, so that the end of an array is no other's start.
    #[inline(always)]
    pub fn gap(&self, is_indexed: bool) -> usize {
        usize::from(self.ends_in_array || (is_indexed && self.end.is_some()))
    }

    /// For plain elements, which take no steps: visits the link targets in `len` of them. `visit` gets a site, and a
    /// run of its targets as a first offset, a stride and a count. These hold on both sides.
    #[inline(always)]
    pub fn plain_targets(&self, len: usize, mut visit: impl FnMut(&Site, usize, usize, usize)) {
        for step in if self.has_targets { &self.steps[..] } else { &[] } {
            match &step.op {
                Op::Site(site) if site.count == 1 => visit(site, step.device, self.stride, len),
                Op::Site(site) if site.count * site.stride == self.stride => {
                    visit(site, 0, site.stride, site.count * len)
                }
                Op::Site(site) => {
                    (0..len).for_each(|i| visit(site, i * self.stride + step.device, site.stride, site.count))
                }
                _ => {}
            }
        }
    }
}

/// What some steps hold, or lead to through any number of pointers.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Reach {
    /// What a download does there depends on the old value, so the check walks that too. It is so for borrowed
    /// pointers, length functions, maps, columns and other libraries' buffers, and for `skip`, `opaque`, `read_only`
    /// and `keep_capacity` fields.
    pub paired: bool,
    /// An upload must take a guard, run an adapter or retain a buffer, which only the calling thread may.
    pub needs_caller: bool,
    /// A type that links can point at.
    pub targets: bool,
    /// A `validate` function.
    pub validates: bool,
    /// An adapted field.
    pub adapters: bool,
    /// An `Rc`, an `Arc` or a `Weak`.
    pub handles: bool,
}

/// Which ways a zone travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Class {
    // In the order of the zones, so that all that goes up is one range, as is all that comes down.
    ReadOnly,
    Root,
    Copied,
    WriteOnly,
    Scratch,
}

impl Class {
    #[inline]
    pub fn goes_up(self) -> bool {
        self <= Class::Copied
    }

    /// The first of a column's `len` elements that a download reads, where the host keeps `old` of them.
    pub fn first_to_come_back(self, old: usize, len: usize) -> usize {
        match self {
            Class::ReadOnly => old,
            Class::Scratch => len,
            Class::Root | Class::Copied | Class::WriteOnly => 0,
        }
    }
}

/// One operation on one part of an element.
pub(crate) struct Step {
    pub host: usize,
    pub device: usize,
    /// The way from the element to that part, as in `.n1.parent`.
    pub label: String,
    pub op: Op,
}

pub(crate) enum Op {
    /// This many plain bytes.
    Copy(usize),
    Number(Number),
    Array(FixedArray),
    Choice(Box<Choice>),
    Follow(Box<Follow>),
    Cell(&'static shape::Cell, Vec<Step>),
    Map(Box<MapStep>),
    Columns(Box<ColumnsStep>),
    /// A link, by the index of its target in `Program::target_types`.
    Link(usize),
    Site(Site),
    /// An adapted field, by its index in `Program::adapters`, and the plan of its device form here.
    Convert(usize, usize),
    /// A skipped or opaque field, by its index in `Program::defaults`.
    Host(usize),
    ReadOnly(Vec<Step>),
    /// A leaf that does not go up.
    WriteOnly(Vec<Step>),
    /// A field of a packed struct, whose steps need an aligned copy.
    Unaligned(&'static Shape, Vec<Step>),
    Validate(ValidateFn),
    /// It comes first among the `ReadOnly` steps of a type that a download must never make.
    UploadOnly(&'static Shape),
    /// This many bytes give the length of a raw pointer that stays, so they must not change.
    Unchanged(usize),
}

/// `[T; N]`, where `T` is not plain.
pub(crate) struct FixedArray {
    pub steps: Vec<Step>,
    pub len: usize,
    pub host_size: usize,
    pub stride: usize,
}

/// A number that a download must check, or an upload must read atomically.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    pub scalar: Scalar,
    pub non_zero: bool,
    pub atomic: bool,
}

/// A place in a type where link targets lie: one, or the elements of a plain array.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    /// Its index among the program's sites.
    pub id: usize,
    /// The index in `Program::target_types`.
    pub target_type: usize,
    pub count: usize,
    pub stride: usize,
}

/// An enum or an `Option`.
pub(crate) struct Choice {
    pub shape: &'static Shape,
    pub access: VariantAccess,
    /// `None` where the one field is a pointer, and null means the first variant.
    pub tag: Option<Scalar>,
    pub arms: Vec<Arm>,
    /// The tag's size if each variant's tag is its index, and otherwise 0.
    pub index_size: usize,
    /// The tables that copy it, if it is small and has only plain numbers.
    pub numbers: Option<NumberEnum>,
}

pub(crate) struct Arm {
    pub discriminant: i128,
    /// Each field's steps, whose host offsets count from that field.
    pub fields: Vec<(&'static Shape, Vec<Step>)>,
    /// Some field is a pointer, a link or a link's target, so its place on the host matters.
    pub has_addresses: bool,
}

impl Choice {
    /// Whether the tags of these enums are the indices of variants. It is quick, and errs towards no.
    ///
    /// # Safety
    ///
    /// Each must be readable for the enum's size.
    #[inline(always)]
    pub unsafe fn are_indices(&self, enums: impl Iterator<Item = *const u8>) -> bool {
        let is_index = |tag: u32| (tag as usize) < self.arms.len();
        // SAFETY: the tag is first, and has the size that each arm reads.
        unsafe {
            match self.index_size {
                1 => enums.fold(true, |all, tag| all & is_index(tag.read().into())),
                4 => enums.fold(true, |all, tag| all & is_index(tag.cast::<u32>().read_unaligned())),
                _ => self.tag.is_none(),
            }
        }
    }

    /// The variant that these device bytes hold.
    ///
    /// # Safety
    ///
    /// `device` must be readable for the enum's size, and have a valid tag.
    #[inline(always)]
    pub unsafe fn valid_arm_at(&self, device: *const u8) -> usize {
        // Out of line, so that a loop of the usual case is short enough to be inlined.
        #[inline(never)]
        unsafe fn search(choice: &Choice, device: *const u8) -> usize {
            // SAFETY: the enum is readable.
            unsafe { choice.arm_at(device) }.unwrap_or(0)
        }
        // SAFETY: the tag is first. If the tags are indices below 256, its first byte is all of one.
        unsafe {
            if self.index_size > 0 && self.arms.len() <= 256 { device.read().into() } else { search(self, device) }
        }
    }

    /// The variant that these device bytes hold, or else their tag.
    ///
    /// # Safety
    ///
    /// `device` must be readable for the enum's size.
    #[inline(always)]
    pub unsafe fn arm_at(&self, device: *const u8) -> Result<usize, i128> {
        // SAFETY: the tag, or the pointer, is first, and has the size that each arm reads.
        let tag = unsafe {
            match (self.index_size, self.tag) {
                (1, _) if usize::from(device.read()) < self.arms.len() => return Ok(device.read().into()),
                (4, _) if (device.cast::<u32>().read_unaligned() as usize) < self.arms.len() => {
                    return Ok(device.cast::<u32>().read_unaligned() as usize);
                }
                (_, None) => return Ok(usize::from(device.cast::<usize>().read_unaligned() != 0)),
                (_, Some(tag)) => read_integer(tag, device),
            }
        };
        self.arms.iter().position(|arm| arm.discriminant == tag).ok_or(tag)
    }
}

//! The host elements that an upload finds, and where they go.

use crate::engine::plan::{Follow, Plan};
use crate::engine::walk::{self, Element, HostPtr, Place};
use crate::types::layout::array_align;
use crate::types::shape::{Elements, Owner, Raw};

/// Spans start on this, so that arrays can be aligned before their address is known.
pub(super) const SPAN_ALIGN: usize = 256;
/// A block of at least this many bytes gets an address of its own, and is cut into pieces.
pub(crate) const LARGE: usize = 32 << 10;
/// Such a block starts on this, as a texture over it needs.
pub(crate) const LARGE_ALIGN: usize = 512;

/// Something whose offset in the image is not yet known: a span, a large block or a group of small ones.
pub(super) type Anchor = usize;

/// A place in the image.
#[derive(Clone, Copy, Default)]
pub(super) struct Spot {
    pub anchor: Anchor,
    pub offset: usize,
}

impl Spot {
    /// As one word that is not 0. An offset is inside one task, so it needs far fewer than 28 bits.
    pub fn to_word(self) -> usize {
        (self.anchor << 28 | self.offset) + 1
    }

    pub fn from_word(word: usize) -> Self {
        Spot { anchor: (word - 1) >> 28, offset: (word - 1) % (1 << 28) }
    }
}

/// A host element, and the room for its device bytes. In a pass that writes nothing, `out` is at most an offset.
#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub host: HostPtr,
    pub out: HostPtr,
}

impl Element for Pair {
    /// The row lengths of their block.
    type Context = usize;

    #[inline(always)]
    fn host(self) -> HostPtr {
        self.host
    }

    #[inline(always)]
    fn part(self, host: usize, device: usize) -> Self {
        Pair { host: self.host.add(host), out: self.out.add(device) }
    }
}

pub(super) type Strip<'a> = walk::Strip<'a, Pair>;

/// One entry of a map on the host.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// Its key and its value.
    pub parts: [HostPtr; 2],
    /// The bytes of its key that it was last sorted by, or the word that stands for that in a hash table.
    pub(super) digit: u64,
}

/// What a block's `host` is the address of.
#[derive(Clone, Copy)]
pub(super) enum HostLayout {
    Array,
    /// The two halves of a ring buffer, as `[Elements; 2]`.
    Ring,
    /// A map's sorted list of [`Entry`], with the plans of its keys and of its values.
    Entries([u32; 2]),
    /// A `HostTable`, with the same plans. The elements are its slots.
    Slots([u32; 2]),
}

/// Elements that lie side by side on the device: those behind one pointer, or some of them.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub plan: &'static Plan,
    pub host: HostPtr,
    pub layout: HostLayout,
    /// The index of its first element among those that `host` leads to.
    pub first: usize,
    pub len: usize,
    /// How many elements it has room for on the device.
    pub capacity: usize,
    /// Its row lengths.
    pub row_lens: usize,
    pub place: Place,
    /// It is an array, not one value.
    pub is_indexed: bool,
}

impl Block {
    #[inline(always)]
    pub fn new(plan: &'static Plan, host: HostPtr, len: usize, is_indexed: bool) -> Self {
        Block {
            plan,
            host,
            layout: HostLayout::Array,
            first: 0,
            len,
            capacity: len,
            row_lens: 0,
            place: Place::default(),
            is_indexed,
        }
    }

    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.capacity * self.plan.stride
    }

    #[inline(always)]
    pub fn align(&self) -> usize {
        if self.is_indexed { array_align(self.bytes(), self.plan.array_align) } else { self.plan.align }
    }

    /// Keeps the first `len` elements, and returns the rest.
    pub fn split(&mut self, len: usize) -> Block {
        let rest = Block { first: self.first + len, len: self.len - len, ..*self };
        self.len = len;
        rest
    }

    /// The start and the length of each run of its elements on the host. A map has none.
    ///
    /// # Safety
    ///
    /// `host` must still be what `layout` says.
    #[inline(always)]
    pub unsafe fn runs(&self) -> impl Iterator<Item = (HostPtr, usize)> + Clone + use<> {
        let (first, end, size) = (self.first, self.first + self.len, self.plan.shape.size);
        let [front, back] = match self.layout {
            HostLayout::Array => [Elements { start: self.host.raw(), len: end }, Elements::NONE],
            // SAFETY: that is what `host` points at.
            HostLayout::Ring => unsafe { self.host.read() },
            HostLayout::Entries(_) | HostLayout::Slots(_) => [Elements::NONE; 2],
        };
        let run = move |(half, before): (Elements, usize)| {
            let (first, end) = (first.saturating_sub(before), end.saturating_sub(before).min(half.len));
            (first < end).then(|| (HostPtr::new(half.start).add(first * size), end - first))
        };
        [(front, 0), (back, front.len)].into_iter().filter_map(run)
    }
}

/// How a pointer reaches its block, which decides what the block may overlap on the host.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub is_raw: bool,
    pub is_const: bool,
    /// If it touches another such block on the host, it must do so on the device.
    pub may_touch: bool,
    /// Another block has the same host elements, as each column but the first does.
    pub is_repeat: bool,
}

impl Access {
    pub const OWNER: Access = Access { is_raw: false, is_const: false, may_touch: false, is_repeat: false };

    #[inline(always)]
    pub fn of(follow: &Follow, plan: &Plan) -> Self {
        // If arrays of link targets touch on both sides, a link to one's end is also right as a link to the next one's
        // start.
        let may_touch =
            matches!(follow.owner, Owner::Raw(Raw::Const | Raw::Mut)) && (follow.is_row || plan.end.is_some());
        Access { is_raw: matches!(follow.owner, Owner::Raw(_)), is_const: follow.stays(), may_touch, is_repeat: false }
    }
}

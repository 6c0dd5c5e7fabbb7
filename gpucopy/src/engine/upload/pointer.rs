//! Follows one host pointer of any kind but a `Weak`: places what it points at, and writes its device form.
//!
//! Each unsafe function takes pointers as those of `follow.rs` do.

use super::block::{Access, Block, HostLayout, LARGE, Pair};
use super::calls::retain;
use super::pass::HostPass;
use super::placer::Placer;
use crate::engine::plan::{Count, Follow, Plan, Side};
use crate::engine::schedule::Walked;
use crate::engine::walk::{HostPtr, MOST_BYTES, ObjectKey};
use crate::error::Problem;
use crate::types::shape::{Elements, Form, Owner, Raw, Shared};

/// Writes an address, and a length and a capacity if the form has them.
///
/// # Safety
///
/// If the pass writes, `out` must have room for the form.
#[inline(always)]
pub(super) unsafe fn write_form<P: HostPass>(out: HostPtr, form: Form, [address, len, capacity]: [usize; 3]) {
    // SAFETY: each arm writes as many words as its form has.
    unsafe {
        match form {
            _ if !P::WRITES => {}
            Form::Bare => out.write(address),
            Form::Slice => out.write([address, len]),
            Form::Vec => out.write([address, len, capacity]),
        }
    }
}

/// Records a pointer to an empty array. One that ends with zero is left out, since a kernel may set it to null.
#[inline(always)]
pub(super) fn record_empty(pass: &mut impl HostPass, follow: &Follow, pair: Pair, address: usize) {
    if !matches!(follow.count, Count::Terminated) {
        pass.record_empty(pair.out, address);
    }
}

/// Whether other pointers may lead to the same block of so many bytes.
#[inline(always)]
pub(super) fn may_be_shared<P>(placer: &Placer<P>, follow: &Follow, plan: &Plan, bytes: usize) -> bool {
    match follow.owner {
        Owner::Shared(_) => true,
        // Only a pointer to something with pointers can close a cycle.
        Owner::Borrowed { mutable, .. } => !mutable && !plan.leaf,
        // Small arrays are first taken to be distinct, since finding out that they are costs less than a table.
        Owner::Raw(_) => !plan.leaf || bytes >= LARGE || bytes == 0 || plan.shape.size == 0 || placer.raw_may_alias,
        Owner::Box | Owner::Sequence(_) | Owner::Weak(_) | Owner::Scratch | Owner::Foreign(_) => false,
    }
}

/// An object of no size can have any address but 0, and the tables keep the highest for themselves.
#[inline(always)]
fn key_of(block: &Block) -> ObjectKey {
    [block.host.addr().min(usize::MAX - 1), block.len, block.row_lens]
}

/// Follows a pointer. `row_lens` are those of the block that holds it.
#[inline]
pub(super) unsafe fn follow_one<P: HostPass>(
    placer: &mut Placer<P>,
    follow: &Follow,
    pair: Pair,
    row_lens: usize,
) -> Walked {
    let plan = &placer.program.plans[follow.plan];
    // SAFETY: the pointer is valid.
    let block = match unsafe { block_behind(&mut placer.pass, follow, plan, pair.host, row_lens) } {
        Ok(block) => block,
        Err((problem, message)) => return placer.pass.refuse(&mut placer.position, problem, || message),
    };
    if let Owner::Foreign(foreign) = &follow.owner {
        // SAFETY: the pointer is such a buffer.
        unsafe { retain(placer, foreign, pair.host)? };
    }
    let address = match follow.owner {
        _ if block.capacity == 0 => 0,
        Owner::Foreign(_) => block.host.addr(),
        // SAFETY: the pointer keeps its elements alive.
        _ => unsafe { address_of(placer, follow, block)? },
    };
    // SAFETY: `pair.out` is the room for the form.
    unsafe { write_form::<P>(pair.out, follow.form, [address, block.len, block.capacity]) };
    if follow.count.is_recorded() && block.len == 0 {
        record_empty(&mut placer.pass, follow, pair, address);
    }
    if follow.count.is_recorded() && address != 0 {
        placer.pass.record_lengths(plan, &[(address, block.len)]);
    }
    Ok(())
}

/// The device address of a block. It is placed, unless another pointer has led to it or to its slab.
///
/// # Safety
///
/// That of [`Placer::place`].
#[inline(always)]
unsafe fn address_of<P: HostPass>(placer: &mut Placer<P>, follow: &Follow, mut block: Block) -> Walked<usize> {
    let (plan, mut offset) = (block.plan, 0);
    let mut is_object = may_be_shared(placer, follow, plan, block.len * plan.stride);
    if matches!(follow.owner, Owner::Raw(Raw::Const | Raw::Mut))
        && !placer.pass.slabs().is_empty()
        && let Some((slab, index)) = placer.pass.slabs().find(plan, block.host, block.len, block.row_lens)
    {
        block = Block { row_lens: block.row_lens, ..Block::new(plan, slab.start, slab.len(), true) };
        (offset, is_object) = (index * plan.stride, true);
    }
    if is_object && let Some(address) = placer.pass.find_object(follow.object_kind, &key_of(&block)) {
        if matches!(follow.owner, Owner::Raw(Raw::Malloc | Raw::Boxed)) && plan.shape.size > 0 && block.len > 0 {
            let message =
                "is `owned`, but overlaps another pointer that owns the same array; make one of them a `Link`";
            placer.pass.refuse(&mut placer.position, Problem::Overlap, || message.to_owned())?;
        }
        return Ok(address + offset);
    }
    block.place = placer.position.place();
    // SAFETY: the block is valid. So is a slab, since the first walk found each of its elements behind a pointer.
    let spot = unsafe { placer.place(&block, Access::of(follow, plan)) };
    if is_object {
        placer.pass.if_first(|first| first.placed_object(spot));
    }
    Ok(placer.pass.address_of(spot) + offset)
}

/// The length that a pointer's attributes give it, unless a formula fails.
#[inline(always)]
unsafe fn promised_len<P: HostPass>(
    pass: &mut P,
    follow: &Follow,
    plan: &Plan,
    pointer: HostPtr,
    row_lens: usize,
) -> Option<usize> {
    // SAFETY: the pointer is valid, and in its struct.
    let find = || unsafe { follow.host_len(pointer.raw(), row_lens, plan.shape.size) };
    if !follow.count.is_recorded() {
        return find();
    }
    let mut array = [(pointer, if P::IS_FIRST { find().unwrap_or(0) } else { 0 })];
    pass.keep_lengths(&mut array);
    Some(array[0].1)
}

/// The elements behind a pointer, or why it cannot be followed.
#[inline(always)]
unsafe fn block_behind(
    pass: &mut impl HostPass,
    follow: &Follow,
    plan: &'static Plan,
    pointer: HostPtr,
    row_lens: usize,
) -> Result<Block, (Problem, String)> {
    // SAFETY: the pointer is valid, and in its struct.
    let (promised, row_lens) = unsafe {
        (promised_len(pass, follow, plan, pointer, row_lens), follow.row_lens_at(pointer.raw(), row_lens, Side::Host))
    };
    let (Some(promised), Some(row_lens)) = (promised, row_lens) else {
        return Err((Problem::Length, format!("has `len = {}`, which overflows or is negative", follow.length_text())));
    };
    let (mut layout, mut capacity) = (HostLayout::Array, 0);
    // SAFETY: each arm reads the pointer as the kind that it has matched.
    let Elements { start, len } = unsafe {
        match &follow.owner {
            Owner::Box => Elements { start: pointer.read(), len: usize::from(!pointer.read::<HostPtr>().is_null()) },
            Owner::Sequence(sequence) => {
                if follow.keep_capacity && plan.shape.size > 0 {
                    capacity = (sequence.capacity)(pointer.raw());
                }
                match ((sequence.view)(pointer.raw()), sequence.wrapped.map(|view| view(pointer.raw()))) {
                    (front, Some(back @ Elements { len: 1.., .. })) => {
                        layout = HostLayout::Ring;
                        let halves = pass.keep(|first| first.tables().stable_room.keep(&[front, back]).expose());
                        Elements { start: HostPtr::from_exposed(halves).raw(), len: front.len + back.len }
                    }
                    (front, _) => front,
                }
            }
            Owner::Scratch if follow.is_raw_scratch() => Elements { len: promised, ..Elements::NONE },
            Owner::Scratch => Elements { start: std::ptr::null(), len: pointer.read() },
            Owner::Borrowed { view, .. } | Owner::Shared(Shared { view, .. }) => view(pointer.raw()),
            Owner::Weak(_) => unreachable!("a `Weak` leads to no block"),
            Owner::Foreign(foreign) => {
                let (address, len) = (foreign.view)(pointer.raw());
                Elements { start: std::ptr::without_provenance(address as usize), len }
            }
            Owner::Raw(_) => {
                // A link to the end of an empty array must equal its start, so that needs an address too.
                capacity = usize::from(plan.end.is_some() && !pointer.read::<HostPtr>().is_null());
                raw_elements(follow, plan, pointer.read(), promised)?
            }
        }
    };
    if promised != len
        && matches!(follow.count, Count::Formula(_) | Count::Row)
        && !matches!(follow.owner, Owner::Raw(_))
    {
        let text = follow
            .count
            .formula()
            .map_or("the `len` of its level".to_owned(), |one| format!("`len = {}`", one.length.text));
        return Err((Problem::Length, format!("has {len} elements, but {text} is {promised}; make the two agree")));
    }
    let capacity = len.max(capacity);
    if capacity.saturating_mul(plan.stride) > MOST_BYTES {
        return Err((Problem::Length, format!("has {capacity} elements, which no device can hold")));
    }
    Ok(Block { layout, capacity, row_lens, ..Block::new(plan, HostPtr::new(start), len, follow.is_indexed) })
}

#[inline(always)]
fn raw_elements(follow: &Follow, plan: &Plan, start: *const u8, len: usize) -> Result<Elements, (Problem, String)> {
    if start.is_null() && len > 0 && !follow.optional {
        Err((
            Problem::Null,
            format!("is null, but its length is {len}; point it at an array, make the length 0, or add `nullable`"),
        ))
    } else if len > 0 && start.addr() & (plan.shape.align - 1) != 0 {
        Err((Problem::Misaligned, format!("holds {start:p}, which is not aligned to {}", plan.shape.align)))
    } else {
        Ok(Elements { start, len: if start.is_null() { 0 } else { len } })
    }
}

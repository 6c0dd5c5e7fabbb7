//! How the build makes or reuses each kind of pointer.
//!
//! Each unsafe function takes pointers of the kind that it names, whose device bytes were checked. Their host
//! memory is this worker's alone: a valid pointer if it is old or has been made, and otherwise room for one. A `Weak`
//! that has been followed is valid only at the end of the build.

use super::arrays::{block_of, fill_old_in_place, small_arrays};
use super::boxes::boxes;
use super::counts::UnresolvedWeak;
use super::raw::{lend, raw_pointers};
use super::sequences::{c_strings, sequences};
use super::state::Builder;
use crate::engine::download::frontier::Strip;
use crate::engine::download::pairing::old_elements;
use crate::engine::download::unchanged::UnchangedPart;
use crate::engine::plan::{Count, Follow, Plan, Step};
use crate::engine::schedule::Idle;
use crate::engine::walk::{Batch, DevicePtr, HostPtr, copy_bytes, prefetch_header};
use crate::types::shape::{Elements, Form, Owner, Raw, Shared};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[inline(never)]
pub(super) unsafe fn follow(builder: &mut Builder, follow: &'static Follow, step: &'static Step, pointers: Strip) {
    let (program, context, phase) = (builder.frontier.program, pointers.context, builder.phase);
    let plan = &program.plans[follow.plan];
    // SAFETY: each arm takes the pointers as the kind that it has matched, and makes a new one before it follows it.
    unsafe {
        match &follow.owner {
            Owner::Box => boxes(builder, plan, pointers),
            Owner::Sequence(sequence) if matches!(follow.count, Count::Terminated) => {
                if phase.makes {
                    c_strings(builder, follow, sequence, plan, pointers);
                }
            }
            Owner::Sequence(sequence) => sequences(builder, follow, sequence, plan, pointers),
            _ if follow.stays() && context.is_old => {
                UnchangedPart::list_pointers(&mut builder.tables.unchanged, program, step, pointers);
            }
            Owner::Borrowed { mutable: true, make, .. } => {
                for pointer in fill_old_in_place(builder, follow, pointers) {
                    let (block, _) = block_of(builder, follow, pointer, context);
                    if phase.makes && !context.is_old {
                        make(
                            Elements { start: lend(builder, plan, block.1, 0).raw(), len: block.1 },
                            pointer.host.raw(),
                        );
                    }
                    if phase.follows {
                        let host = old_elements(follow, pointer.host, 0, 0, None).start();
                        builder.fill(plan, block, host, if context.is_old { block.1 } else { 0 }, [0; 2]);
                    }
                }
            }
            Owner::Weak(weak) => {
                for pointer in pointers.iter() {
                    if phase.makes {
                        builder.discard(follow.shape, pointer.host, usize::from(context.is_old), 0);
                        (weak.make)(std::ptr::null(), pointer.host.raw());
                    }
                    let address: DevicePtr = pointer.bytes.read();
                    if phase.follows && !address.is_null() {
                        // The `Weak` that this replaces leads nowhere, and so needs no drop.
                        pointer.host.write(address);
                        let object_kind = follow.object_kind;
                        builder.tables.weaks.push(UnresolvedWeak { place: pointer.host, weak, object_kind });
                    }
                }
            }
            // Moving any of the others changes nothing about what it points at.
            _ if !phase.makes => {}
            // The check lets a new value have only a trial's loan, or a null raw pointer.
            Owner::Borrowed { .. } | Owner::Raw(Raw::Const) | Owner::Foreign(_) => {
                pointers.iter().for_each(|pointer| match builder.job.checked.lent.get(&pointer.address) {
                    Some(bytes) => copy_bytes(bytes.as_ptr().cast(), pointer.host.raw(), bytes.len()),
                    None => pointer.host.write(HostPtr::NULL),
                });
            }
            Owner::Scratch if follow.is_raw_scratch() => {
                pointers.filter(|_| !context.is_old).for_each(|pointer| pointer.host.write(HostPtr::NULL));
            }
            Owner::Scratch => {
                pointers.iter().for_each(|pointer| pointer.host.write(block_of(builder, follow, pointer, context).0.1))
            }
            Owner::Shared(shared) => handles(builder, follow, shared, plan, pointers),
            Owner::Raw(raw) => raw_pointers(builder, follow, *raw, plan, pointers),
        }
    }
}

/// The first handle of an object to come here allocates it, and has the count that it starts with.
unsafe fn handles(
    builder: &mut Builder,
    follow: &Follow,
    shared: &'static Shared,
    plan: &'static Plan,
    handles: Strip,
) {
    let (mut objects, mut values) = (Batch::new(), Batch::new());
    // The objects that it allocates, on the device and on the host.
    let (mut arrays, mut hosts) = (Batch::new(), Batch::new());
    // SAFETY: every form starts with the address.
    let addresses = handles.map(|handle| unsafe { handle.bytes.read() });
    let mut values = builder.objects.table(follow.object_kind).find_each(addresses, &mut values).iter();
    let objects = objects.fill(handles.map(
        #[inline(always)]
        |handle| {
            // SAFETY: every form starts with the address, and a slice goes on with its length.
            let (address, len): (DevicePtr, _) = unsafe {
                (handle.bytes.read(), if follow.form == Form::Bare { 1 } else { handle.bytes.add(8).read() })
            };
            // The value is odd until the object is allocated, 0 while that happens, and then its address.
            let (value, mut idle) = (values.next().copied().flatten().filter(|_| len > 0), Idle::default());
            while let Some(value) = value {
                match value.load(Acquire) {
                    0 => idle.pause(),
                    address if address % 2 == 0 => {
                        prefetch_header(HostPtr::from_exposed(address).raw());
                        return (HostPtr::from_exposed(address), len, false);
                    }
                    odd if value.compare_exchange(odd, 0, Relaxed, Relaxed).is_ok() => break,
                    _ => {}
                }
            }
            // SAFETY: allocating runs none of the user's code.
            let host = HostPtr::new(unsafe { (shared.allocate)(len) });
            value.inspect(|value| value.store(host.expose(), Release));
            arrays.push((address, len));
            hosts.push((host, len));
            (host, len, true)
        },
    ));
    // SAFETY: each of these objects is new, and only this worker fills it. An old handle is given up before its place
    // is taken. A new one is counted here, or if its count is not atomic then on the calling thread, before it is used.
    unsafe {
        let left = small_arrays(builder, plan, arrays.as_mut_slice(), hosts.as_slice(), false);
        for (index, (&(address, _), &(host, len))) in arrays.as_slice().iter().zip(hosts.as_slice()).enumerate() {
            if left >> index & 1 != 0 {
                builder.fill(plan, (address, len), host, 0, [0; 2]);
            }
        }
        if handles.context.is_old {
            builder.tables.garbage.take_each(follow.shape, handles.map(|handle| handle.host), handles.len());
        }
        for (handle, &(host, len, _)) in handles.iter().zip(&*objects) {
            (shared.handle)(Elements { start: host.raw(), len }, handle.host.raw());
        }
        let uncounted = objects.iter().filter(|(.., is_first)| !is_first);
        if shared.atomic {
            uncounted.for_each(|&(host, len, _)| (shared.add_count)(Elements { start: host.raw(), len }));
        } else {
            builder.tables.uncounted.extend(uncounted.map(|&(host, len, _)| (shared, host, len)));
        }
    }
}

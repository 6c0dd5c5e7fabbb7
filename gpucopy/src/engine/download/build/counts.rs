//! The changes to the counts of shared objects that wait for the end of a build: those of an `Rc`, which only one thread
//! may make, and those of a `Weak`, whose object may not have been allocated before.

use crate::engine::download::check::Checked;
use crate::engine::walk::{AHEAD, BATCH, Batch, HostPtr, ObjectView, prefetch, prefetch_header};
use crate::types::shape::{Elements, Shared, Weak};
use std::sync::atomic::Ordering::Relaxed;

/// A handle of an `Rc` that is not yet counted: its kind, its object, and that object's length.
pub(super) type UncountedHandle = (&'static Shared, HostPtr, usize);

/// The place of a `Weak` that is yet to be made. It holds the device address of the object, and so must not be dropped. No
/// build unwinds before it is resolved.
#[derive(Clone, Copy)]
pub(super) struct UnresolvedWeak {
    pub place: HostPtr,
    pub weak: &'static Weak,
    pub object_kind: usize,
}

/// # Safety
///
/// Each object must be live, and no other thread may be using its count.
pub(super) unsafe fn count_handles(handles: &[UncountedHandle]) {
    for (index, &(shared, start, len)) in handles.iter().enumerate() {
        handles.get(index + AHEAD).inspect(|(_, later, _)| prefetch_header(later.raw()));
        // SAFETY: the object is live, and its count is this thread's.
        unsafe { (shared.add_count)(Elements { start: start.raw(), len }) };
    }
}

/// Makes each `Weak` lead to its object, or nowhere if the value has no strong handle of that.
///
/// # Safety
///
/// Each must be where it was noted, and the caller's alone. All objects must have been allocated, and no other thread may
/// be using their counts.
pub(super) unsafe fn resolve_weaks<'w>(checked: &Checked, lists: impl Iterator<Item = &'w [UnresolvedWeak]>) {
    let pieces: Vec<_> = lists.flat_map(|list| list.chunks(4096)).collect();
    // SAFETY: each is in one piece. Any thread may change the counts of an `Arc`.
    checked.request.memory.pool.for_each(pieces.iter(), |piece| unsafe {
        find_objects(&mut ObjectView::new(&checked.objects), piece);
        make_weaks(piece, true);
    });
    // SAFETY: the other threads have ended.
    pieces.iter().for_each(|piece| unsafe { make_weaks(piece, false) });
}

/// Replaces the device address in each place by the object's host address, or by null.
///
/// # Safety
///
/// That of [`resolve_weaks`], but for the counts.
unsafe fn find_objects(objects: &mut ObjectView, weaks: &[UnresolvedWeak]) {
    for weaks in weaks.chunk_by(|a, b| a.object_kind == b.object_kind).flat_map(|same| same.chunks(BATCH)) {
        let mut found = Batch::new();
        // SAFETY: each place is one address, which the caller has to itself.
        unsafe {
            let found =
                objects.table(weaks[0].object_kind).find_each(weaks.iter().map(|weak| weak.place.read()), &mut found);
            let hosts =
                found.iter().map(|object| HostPtr::from_exposed(object.map_or(0, |object| object.load(Relaxed))));
            weaks.iter().zip(hosts).for_each(|(weak, host)| weak.place.write(host));
        }
    }
}

/// Replaces the host address in each place by a `Weak` of it, for those of an `Arc` or else for those of an `Rc`.
///
/// # Safety
///
/// [`find_objects`] must have had these places. No other thread may be using the counts of an `Rc` that is taken.
unsafe fn make_weaks(weaks: &[UnresolvedWeak], are_atomic: bool) {
    let is_wanted = |one: &&UnresolvedWeak| one.weak.atomic == are_atomic;
    for (index, one) in weaks.iter().enumerate().filter(|(_, one)| is_wanted(one)) {
        // SAFETY: each place that is read here still holds null or the address of a live object. A `Weak` is one address,
        // and its place may not be aligned.
        unsafe {
            weaks.get(index + 2 * AHEAD).inspect(|later| prefetch(later.place.raw(), 1));
            weaks.get(index + AHEAD).filter(is_wanted).inspect(|later| prefetch_header(later.place.read()));
            let mut handle = HostPtr::NULL;
            (one.weak.make)(one.place.read(), (&raw mut handle).cast());
            one.place.write(handle);
        }
    }
}

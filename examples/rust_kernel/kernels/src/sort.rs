//! Each thread sorts one job's keys, through a tree that it allocates.

use gpucopy::Mirror;
use gpucopy::mirror::{self, MirrorBox, MirrorVec, Slice};
use sorter_types::{Filter, Job, Node, Summary};

/// Fills in the tree, the sorted keys and the summary of each job, and marks its name.
///
/// # Safety
///
/// Nothing else may use the jobs meanwhile.
#[gpucopy::kernel]
pub unsafe fn sort(jobs: Slice<Mirror<Job>>, filter: Mirror<Filter>) {
    let index = mirror::thread_index();
    if index >= jobs.len() {
        return;
    }
    // SAFETY: no other thread has this index.
    let job = unsafe { &mut *jobs.element(index) };

    let at_least = Option::from(filter.at_least).unwrap_or(i32::MIN);
    for &key in job.keys.iter().filter(|&&key| key >= at_least && (key % 2 != 0 || !filter.odd_only)) {
        insert(&mut job.tree, key);
    }
    job.sorted = in_order(job.tree.as_deref());
    if let (Some(&least), Some(&most)) = (job.sorted.first(), job.sorted.last()) {
        let sum: i64 = job.sorted.iter().map(|&key| i64::from(key)).sum();
        job.summary =
            Mirror::<Summary>::Keys { range: (least, most).into(), mean: sum as f64 / job.sorted.len() as f64 };
    }
    if !job.name.ends_with(b" (sorted)") {
        job.name.extend(*b" (sorted)");
    }
}

/// Finds the key of each rank in a sorted job. A rank that it does not have is a panic.
///
/// # Safety
///
/// Nothing else may use the ranks meanwhile.
#[gpucopy::kernel]
pub unsafe fn select(job: &Mirror<Job>, ranks: Slice<i32>) {
    for index in (mirror::thread_index()..ranks.len()).step_by(mirror::thread_count()) {
        // SAFETY: no other thread has this index.
        let rank = unsafe { &mut *ranks.element(index) };
        *rank = job.sorted[*rank as usize];
    }
}

fn insert(mut place: &mut Option<MirrorBox<Mirror<Node>>>, key: i32) {
    loop {
        let node =
            place.get_or_insert_with(|| MirrorBox::new(Mirror::<Node> { key, count: 0, left: None, right: None }));
        if key == node.key {
            node.count += 1;
            return;
        }
        place = if key < node.key { &mut node.left } else { &mut node.right };
    }
}

// A thread's stack is about 1 KiB, so the path is kept on the heap.
fn in_order(mut next: Option<&Mirror<Node>>) -> MirrorVec<i32> {
    let (mut keys, mut path) = (MirrorVec::new(), MirrorVec::new());
    loop {
        while let Some(node) = next {
            path.push(node);
            next = node.left.as_deref();
        }
        let Some(node) = path.pop() else { return keys };
        keys.extend(core::iter::repeat_n(node.key, node.count as usize));
        next = node.right.as_deref();
    }
}

//! Finds where the targets of a value's links lie in its image.

use super::block::{HostLayout, Pair};
use super::image::{Image, Script};
use super::placer::{meet_end, meet_plain_targets};
use super::replay::replay;
use super::task::{Large, Task};
use crate::engine::schedule::WorkerPool;
use crate::engine::walk::{HostPtr, LinkMaps};

/// Gives the image its links. Returns the first type of target that has a link to nothing in the value.
pub(super) fn resolve_links(image: &mut Image, pool: &WorkerPool) -> Option<usize> {
    let Image { script, tables, .. } = image;
    let mut links =
        LinkMaps::new(script.program, |target_type| tables.iter().map(move |one| &one.links[target_type]), pool);
    tables.iter_mut().for_each(|tables| (tables.links, tables.ranges) = Default::default());
    let stray = links.resolve(pool, |links, finds_ends| locate(script, links, finds_ends, pool));
    script.links = links;
    stray
}

/// Gives each link's target its offset, by a replay of the tasks that may have one.
fn locate(script: &Script, links: &LinkMaps, finds_ends: bool, pool: &WorkerPool) {
    let may_have = |&&Task { target_bounds: [start, end], .. }: &&Task| {
        finds_ends || links.iter().any(|links| links.may_have(&(start..end)))
    };
    let tasks: Vec<_> = script.tasks().filter(may_have).collect();
    // In a pass that writes nothing, the room of an element is its offset.
    let room = |offset| HostPtr::new(std::ptr::without_provenance(offset));
    let room_of = |large: &Large| room(script.offsets[large.span.anchor]);
    pool.each_range(tasks.len(), tasks.len().div_ceil(8 * pool.threads()).max(1), |range| {
        let mut placer = script.replayer::<false>(0, links);
        // SAFETY: the tasks are this image's, which still borrows the value, and this pass writes nothing.
        tasks[range].iter().for_each(|task| unsafe { replay(&mut placer, task, room) });
    });

    let (larges, mut pass) = (script.larges().filter(|_| finds_ends), script.replayer::<false>(0, links).pass);
    // SAFETY: the image still borrows the value, and keeps what each block points at.
    larges.for_each(|large| unsafe { meet_end(&mut pass, &large.block, room_of(large)) });
    // Large plain arrays are cut into pieces of bytes, in which a replay sees no link targets.
    let is_cut = |Large { block, span, .. }: &&Large| {
        block.plan.same_bytes && block.plan.has_targets && span.written > 0 && matches!(block.layout, HostLayout::Array)
    };
    let cut: Vec<_> = script.larges().filter(is_cut).collect();
    pool.each_range(cut.len(), 16, |range| {
        let mut pass = script.replayer::<false>(0, links).pass;
        for large @ Large { block, .. } in &cut[range] {
            meet_plain_targets(&mut pass, block.plan, Pair { host: block.host, out: room_of(large) }, block.len);
        }
    });
}

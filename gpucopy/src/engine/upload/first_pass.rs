//! The first walk as a pass: it writes nothing, and keeps what a replay will look up.

use super::block::{Anchor, Strip};
use super::job::{HostSuspect, HostTargets, Purpose};
use super::measure::Measure;
use super::pass::HostPass;
use super::slabs::Slabs;
use crate::engine::plan::{Plan, Sharing, Site};
use crate::engine::schedule::Walked;
use crate::engine::walk::{Batch, HostPtr, ObjectKey, WalkPosition};
use crate::error::{Problem, short_name};
use crate::types::shape::{Elements, Raw};
use std::sync::atomic::Ordering::Relaxed;

impl HostPass for Measure<'_> {
    const WRITES: bool = false;
    const IS_FIRST: bool = true;

    #[inline(always)]
    fn purpose(&self) -> Purpose {
        self.job.purpose
    }

    fn needs_leaves(&self, plan: &Plan) -> bool {
        match self.job.purpose {
            Purpose::Upload | Purpose::Overlaps => false,
            Purpose::Index => plan.has_targets,
            Purpose::Validate => plan.reach.validates,
        }
    }

    #[cold]
    fn refuse(&mut self, position: &mut WalkPosition, problem: Problem, message: impl FnOnce() -> String) -> Walked {
        match (self.job.purpose, problem) {
            // A download takes a null pointer, or one whose length overflows, as having no old elements.
            (Purpose::Index, _) | (Purpose::Overlaps, Problem::Null | Problem::Length) => Ok(()),
            _ => self.fail(position, problem, message()),
        }
    }

    #[inline(always)]
    fn slabs(&self) -> &Slabs {
        self.job.slabs
    }

    fn address(&self, _: Anchor) -> usize {
        0
    }

    #[inline(always)]
    fn if_first<R>(&mut self, act: impl FnOnce(&mut Measure) -> R) -> Option<R> {
        Some(act(self))
    }

    fn keep(&mut self, find: impl FnOnce(&mut Measure) -> usize) -> usize {
        let number = find(self);
        self.tape().push(number);
        number
    }

    fn try_keep<const N: usize>(
        &mut self,
        find: impl FnOnce(&mut Measure) -> Walked<[usize; N]>,
    ) -> Walked<[usize; N]> {
        find(self).inspect(|numbers| self.tape().extend(numbers))
    }

    #[inline(always)]
    fn keep_lengths(&mut self, arrays: &mut [(HostPtr, usize)]) {
        if self.job.purpose == Purpose::Upload {
            self.tape().extend(arrays.iter().map(|(_, len)| *len));
        }
    }

    fn find_known<'b>(&mut self, kind: usize, objects: &[Elements], spots: &'b mut Batch<usize>) -> &'b [usize] {
        let mut values = Batch::new();
        let values = self.objects.table(kind).find_each(objects.iter().map(|object| object.start.addr()), &mut values);
        let spots = spots.fill(values.iter().map(|value| value.map_or(0, |value| value.load(Relaxed))));
        // A strip of new objects takes one word, so that distinct ones cost no more memory.
        let is_any_known = spots.iter().any(|spot| *spot != 0);
        self.tape().push(usize::from(is_any_known));
        self.tape().extend_from_slice(if is_any_known { spots } else { &[] });
        spots
    }

    #[inline(always)]
    fn find_object(&mut self, kind: usize, key: &ObjectKey) -> Option<usize> {
        let found = self.objects.insert(kind, key);
        self.task.firsts.push(found.is_none());
        if found.is_some() && self.job.program.object_kinds[kind].sharing == Sharing::Raw(Raw::Mut) {
            self.tables().has_aliases = true;
        }
        found.map(|_| 0)
    }

    #[inline(never)]
    unsafe fn links(&mut self, position: &mut WalkPosition, target_type: usize, links: Strip) -> Walked {
        // SAFETY: a link is one `usize` on the host.
        let addresses = links.map(|pair| unsafe { pair.host.read::<usize>() });
        let is_stray = matches!(self.job.suspect, Some(HostSuspect::Links(maps))
            if addresses.clone().any(|address| maps[target_type].get(address).is_some_and(|value| value.load(Relaxed) == 0)));
        if self.job.purpose != Purpose::Upload || (self.tables().links[target_type].add(addresses) && !is_stray) {
            return Ok(());
        }
        self.fail(position, Problem::Outside, stray_link(self.job.program.target_types[target_type].shape.name()))
    }

    fn targets(&mut self, site: &Site, targets: Strip) {
        if self.job.purpose == Purpose::Index {
            targets.for_each(|pair| self.target_run(site, pair.host, 0, site.stride, site.count));
        }
    }

    #[inline(always)]
    fn target_run(&mut self, site: &Site, host: HostPtr, _: usize, stride: usize, count: usize) {
        if self.job.purpose == Purpose::Index && !self.job.program.target_types[site.target_type].is_end {
            self.tables().targets.push(HostTargets { site: *site, start: host.expose(), stride, count });
        }
    }
}

/// The message for a link whose target, of the type with this name, is not in the value.
pub(super) fn stray_link(name: &str) -> String {
    format!(
        "is a link to no `{}` in this value; make it again after its target has moved, upload both ends as one \
         value, or box a target that lies directly in a map",
        short_name(name)
    )
}

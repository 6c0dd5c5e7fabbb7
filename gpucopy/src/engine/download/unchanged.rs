//! Finds the targets of links in the parts that `download_into` leaves alone. The device's bytes and the old
//! value are walked side by side, as far as they agree. These bytes must be fetched for it, so it is done
//! only when a link has found no target elsewhere.

use super::frontier::{DeviceBlock, Frontier, Pair, PairContext, Strip};
use super::lengths::lengths;
use super::memory::Memory;
use super::pairing::{OldElements, old_elements};
use super::steps::{DevicePass, advance, run};
use super::targets::{FOUND, store_end, store_plain_targets};
use crate::engine::plan::{Follow, Program, Site, Step, reach_of};
use crate::engine::schedule::Walked;
use crate::engine::walk::{DevicePtr, LinkMaps};
use crate::types::shape::{Elements, Owner, Sequence, Shared};
use foldhash::HashSet;

/// An old element, some of whose steps a download does not take.
#[derive(Clone, Copy)]
pub(super) struct UnchangedPart {
    steps: &'static [Step],
    element: Pair,
    row_lens: [usize; 2],
}

// SAFETY: steps never change, and the element is only addresses.
unsafe impl Send for UnchangedPart {}

impl UnchangedPart {
    /// Lists some elements, if these steps of theirs can lead to a link's target.
    pub fn list(parts: &mut Vec<Self>, program: &Program, steps: &'static [Step], elements: Strip) {
        if !program.target_types.is_empty() && reach_of(program, steps).targets {
            parts.extend(elements.iter().map(|element| UnchangedPart {
                steps,
                element,
                row_lens: elements.context.row_lens,
            }));
        }
    }

    /// The same for the pointers of one step.
    pub fn list_pointers(parts: &mut Vec<Self>, program: &Program, step: &'static Step, pointers: Strip) {
        let elements = pointers.part(step.host.wrapping_neg(), step.device.wrapping_neg());
        Self::list(parts, program, std::slice::from_ref(step), elements);
    }
}

/// Stores the host address of each target in these parts that a link points at, or else only [`FOUND`].
///
/// # Safety
///
/// Each part must still be a valid old element that the caller has to itself.
pub(super) unsafe fn search<'p>(
    memory: &Memory,
    program: &'static Program,
    links: &LinkMaps,
    parts: impl Iterator<Item = &'p UnchangedPart>,
    stores_addresses: bool,
) {
    let mut search = TargetSearch {
        frontier: Frontier::new(memory, program, false),
        links,
        stores_addresses,
        seen: HashSet::default(),
    };
    let mut walk = |part: &UnchangedPart| {
        // SAFETY: the element is old, and has the bytes that the check or the build read for it.
        unsafe {
            run(
                &mut search,
                part.steps,
                Strip::new(&[part.element], PairContext { row_lens: part.row_lens, ..PairContext::new(true) }),
            )?
        };
        while !search.frontier.work.is_empty() {
            advance(&mut search)?;
        }
        Walked::Ok(())
    };
    // It stops only if the driver fails, and the memory keeps that error.
    let _ = parts.into_iter().try_for_each(&mut walk);
}

struct TargetSearch<'a> {
    frontier: Frontier<'a>,
    links: &'a LinkMaps,
    stores_addresses: bool,
    /// The host address, length and plan of each array that has been queued.
    seen: HashSet<[usize; 3]>,
}

impl<'a> DevicePass<'a> for TargetSearch<'a> {
    fn frontier(&mut self) -> &mut Frontier<'a> {
        &mut self.frontier
    }

    unsafe fn follow(&mut self, follow: &'static Follow, _: &'static Step, pointers: Strip) -> Walked {
        let plan = &self.frontier.program.plans[follow.plan];
        // The value may be half built, so no function of it can say how many old elements there are to read.
        let is_walked = plan.reach.targets && (plan.plain || !follow.has_function());
        let [on_device, on_host] = pointers.context.row_lens;
        for pointer in pointers.iter().filter(|_| is_walked) {
            let reader = &mut self.frontier.reader;
            // SAFETY: the pointer is whole on the device.
            let Ok((len, row_lens)) = (unsafe { lengths(reader, follow, plan, pointer, on_device) }) else { continue };
            // SAFETY: the pointer is valid on the host. What it points at is only read, since it may be shared.
            let (old, address) = unsafe {
                let old = match follow.owner {
                    Owner::Sequence(Sequence { view, .. }) | Owner::Shared(Shared { view, .. }) => {
                        OldElements { runs: [view(pointer.host.raw()), Elements::NONE], row_lens: 0 }
                    }
                    _ => old_elements(follow, pointer.host, on_host, plan.shape.size, plan.plain.then_some(len)),
                };
                (old, pointer.bytes.read::<DevicePtr>())
            };
            if follow.is_indexed && old.len() == len {
                store_end(self.links, plan, address, len, self.stores_addresses.then_some(old.start()));
            }
            let (host, len) = (old.start(), len.min(old.runs[0].len));
            if len == 0 || reader.find(plan, address, len).is_err() {
                continue;
            }
            if plan.plain {
                store_plain_targets(self.links, plan, address, len, self.stores_addresses.then_some(host));
            } else if self.seen.insert([host.addr(), len, plan.id])
                && let Ok(bytes) = self.frontier.reader.locate(plan, address, len)
            {
                // SAFETY: both sides have that many elements, and this pass changes neither.
                unsafe {
                    self.frontier.push(DeviceBlock {
                        context: PairContext { row_lens: [row_lens, old.row_lens], ..PairContext::new(true) },
                        ..DeviceBlock::new(plan, bytes, address, host, len)
                    })?
                };
            }
        }
        Ok(())
    }

    fn targets(&mut self, site: &Site, targets: Strip) {
        let value = |target: Pair| if self.stores_addresses { target.host.expose() } else { FOUND };
        self.links.store(site, targets, |target| [target.address.addr(), value(target)]);
    }

    unsafe fn read_only(&mut self, steps: &'static [Step], fields: Strip) -> Walked {
        // SAFETY: the steps are those of the fields.
        unsafe { run(self, steps, fields) }
    }
}

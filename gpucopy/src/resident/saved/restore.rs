//! Makes a resident value of one saved value, or a `Vec` of several saved slices.

use super::arrange::Relocation;
use super::description::Description;
use super::difference::match_types;
use super::format::{BASE, Header, PIECE, SavedZone};
use super::receive::{Destination, HostZones, receive_body};
use super::sections::{check_size, damaged, read_header, refusal};
use crate::driver::{Stream, Uncapturable};
use crate::engine::download::{self, Failure, Listed, Memory, Move, Origin, Region, Source};
use crate::engine::plan::{Class, Plan, Program, RecordedLengths};
use crate::engine::schedule::WorkerPool;
use crate::engine::upload::{LARGE_ALIGN, Zone};
use crate::engine::walk::{Fault, HostPtr, join_paths};
use crate::engine::watching;
use crate::error::{Problem, Result};
use crate::resident::heap::Heap;
use crate::resident::segment::{Segment, at};
use crate::resident::store::Store;
use crate::resident::value::Resident;
use std::io::Read;
use std::ops::Range;

/// What the saved values are to become.
#[derive(Clone, Copy)]
pub(super) enum Form {
    One,
    Slice,
    /// They are slices, whose elements make up one `Vec`. This is its program.
    #[cfg_attr(not(all(feature = "mpi", unix)), allow(dead_code, reason = "only a gather makes one"))]
    Joined(&'static Program),
}

/// A saved value whose header has been read.
struct Part {
    header: Header,
    /// For each zone: its plan, and where it goes. Until the segment is made, its address there counts from 0.
    plans: Vec<&'static Plan>,
    destinations: Vec<Destination>,
}

/// `program` is that of the saved elements. It takes at most `limit` bytes of the device.
pub(super) fn restore(
    inputs: &mut [&mut dyn Read],
    program: &'static Program,
    form: Form,
    limit: usize,
    stream: &Stream,
) -> Result<Resident, Failure> {
    stream.refuse_capture(Uncapturable::Transfer)?;
    let description = Description::of(program.root().shape);
    let parts = inputs.iter_mut().map(|input| Part::read(*input, program, &description, form, limit));
    let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
    let align = program.plans.iter().map(|plan| plan.align).fold(LARGE_ALIGN, usize::max);
    let (zones, host_len) = place(&mut parts, program, form, align);
    let (size, heap) = (zones[zones.len() - 1].bytes.end, parts.iter().map(|part| part.header.heap).max().unwrap_or(0));
    check_size(size.saturating_add(heap), limit)?;
    check_size(heap, Heap::MAX_BYTES)?;

    let mut segment = Segment::new(size, align, stream)?;
    segment.zones.extend(zones.into_iter().filter(|zone| !zone.bytes.is_empty()));
    parts.iter_mut().flat_map(|part| &mut part.destinations).for_each(|place| place.device += segment.base);
    let (mut host, pool) = (HostZones::new(host_len, stream)?, WorkerPool::default());
    let (mut lengths, mut empties, mut nulls) = (Vec::new(), Vec::new(), 0);
    for (part, input) in parts.iter().zip(inputs) {
        receive_body(*input, &part.header, &part.destinations, &mut host, stream, &pool)?;
        let listed = part.check(program, host.bytes(), stream, &pool)?;
        let [its_lengths, its_empties] = part.relocation().recorded(&listed.listings);
        lengths.extend(its_lengths);
        empties.extend(its_empties.into_iter().map(<[usize; 2]>::from));
        nulls += listed.nulls;
        part.relocate(&listed, host.bytes(), &pool);
    }
    let zones = parts.iter().flat_map(|part| part.header.zones.iter().zip(&part.destinations));
    let copies =
        zones.filter_map(|(zone, place)| place.host.map(|start| (start..start + zone.bytes.len(), place.device)));
    host.send(copies, stream, &pool)?;

    let count: usize = parts.iter().map(|part| part.header.len.unwrap_or(1)).sum();
    if let Form::Joined(_) = form {
        let elements = if count > 0 { parts[0].destinations[0].device } else { 0 };
        stream.write(at(segment.base), [elements, count, count].map(usize::to_le_bytes).as_flattened())?;
    }
    // Checks and copies of the value read its padding too.
    stream.zero(at(parts[0].destinations[0].device + count * program.root().stride), 1)?;
    segment.zones.windows(2).try_for_each(|pair| {
        stream.zero(at(segment.base + pair[0].bytes.end), pair[1].bytes.start - pair[0].bytes.end)
    })?;
    let len = matches!(form, Form::Slice).then_some(count);
    let mut resident = Resident::new(stream.gpu(), Store::new(segment), 0, len, Heap::default());
    resident.lengths = RecordedLengths::of_entries(lengths, empties, nulls);
    resident.heap().reserve(stream, watching::heap_for(heap).min(Heap::MAX_BYTES))?;
    Ok(resident)
}

/// Lays the parts out in one segment: first their roots, side by side, and then their other zones. Returns the zones of
/// the segment, and the bytes that wait on the host.
fn place(parts: &mut [Part], program: &'static Program, form: Form, align: usize) -> (Vec<Zone>, usize) {
    // The sizes of the blocks are not saved. To take them for small costs a download at most one more copy.
    let zone = |plan, bytes| Zone { plan, bytes, is_fine: true };
    let (mut zones, mut elements) = (Vec::new(), program.root());
    if let Form::Joined(vector) = form {
        zones.push(zone(vector.root(), 0..vector.root().stride));
        elements = plan_for(vector, elements.signature, Class::Copied).expect("a vector has a plan for its elements");
    }
    let start = if zones.is_empty() { 0 } else { align };
    let (mut end, mut host_len) = (start, 0usize);
    let mut destination = |plan: &Plan, device: usize, len: usize| {
        // The check reads no pointer from these, whichever field leads there. It fetches what else it needs.
        let has_pointers = program.plans.iter().any(|other| other.signature == plan.signature && !other.leaf);
        let waits = has_pointers || !(plan.is_unread() || plan.class == Class::Scratch);
        let host = waits.then_some(host_len);
        host_len = host_len.saturating_add(if waits { len } else { 0 });
        Destination { device, host }
    };
    let mut next = parts.iter().fold(start, |end, part| end + part.header.zones[0].bytes.len());
    // The byte after the elements is there for a link to their end.
    next += 1;
    zones.push(zone(elements, start..next));
    for part in parts {
        for (index, (saved, plan)) in part.header.zones.iter().zip(&part.plans).enumerate() {
            let len = saved.bytes.len();
            if index == 0 {
                part.destinations.push(destination(plan, end, len));
                end += len;
            } else {
                // Each block keeps its alignment.
                let start = next + (saved.bytes.start.wrapping_sub(next) & (align - 1));
                next = (start + len).min(1 << 60);
                part.destinations.push(destination(plan, start, len));
                zones.push(zone(plan, start..next));
            }
        }
    }
    (zones, host_len)
}

/// A plan of this signature, and of this class if there is one. It prefers one whose arrays need no check, and
/// then one that does not take every element for a shared object.
fn plan_for(program: &'static Program, signature: u64, class: Class) -> Option<&'static Plan> {
    let alike = program.plans.iter().filter(|plan| plan.signature == signature);
    alike.min_by_key(|plan| (plan.class != class, !plan.is_unread(), plan.holds_objects))
}

impl Part {
    fn read(
        input: &mut dyn Read,
        program: &'static Program,
        wanted: &Description,
        form: Form,
        limit: usize,
    ) -> Result<Self, Failure> {
        let header = Header::from_bytes(&read_header(input, limit)?)?;
        match (header.len, form) {
            (None, Form::One) | (Some(_), Form::Slice | Form::Joined(_)) => {}
            (len, _) => {
                let name = header.types[0].name.escape_debug();
                let saved = if len.is_some() { format!("[{name}]") } else { name.to_string() };
                return Err(refusal(Problem::WrongType, format!("was saved as a `{saved}`; restore it as that")));
            }
        }
        let signatures = match_types(&header, wanted).map_err(|fault| match header.len {
            Some(_) => Fault { path: join_paths("[_]", &fault.path), ..fault },
            None => fault,
        })?;
        let (root, mut seen) = (program.root(), foldhash::HashSet::default());
        let plans = header.zones.iter().enumerate().map(|(index, zone)| match index {
            0 => Some(root).filter(|_| header.len.unwrap_or(1).checked_mul(root.stride) == Some(zone.bytes.len())),
            // So a value has only a few zones.
            _ => plan_for(program, signatures[zone.ty]?, zone.class)
                .filter(|plan| seen.insert((zone.ty, zone.class)) && zone.bytes.start.is_multiple_of(plan.align)),
        });
        let plans = plans.collect::<Option<Vec<_>>>().filter(|plans| plans.len() <= 1 + 5 * wanted.types.len());
        let plans = plans.ok_or_else(|| damaged("its zones do not fit its type"))?;
        Ok(Part { header, plans, destinations: Vec::new() })
    }

    fn moves(&self, to: impl Fn(&Destination) -> Option<usize>) -> Vec<(Range<usize>, usize)> {
        let zones = self.header.zones.iter().zip(&self.destinations);
        zones.filter_map(|(zone, place)| Some((zone.bytes.clone(), to(place)?))).collect()
    }

    /// From its saved addresses to the device's.
    fn relocation(&self) -> Relocation {
        let mut others = self.moves(|place| Some(place.device));
        Relocation { root: others.remove(0), others }
    }

    /// Runs a download's check at the saved addresses.
    fn check(
        &self,
        program: &'static Program,
        host: &[u8],
        stream: &Stream,
        pool: &WorkerPool,
    ) -> Result<Listed, Failure> {
        let zones = self.header.zones.iter().zip(&self.plans).zip(&self.destinations);
        let regions = zones.filter(|((zone, _), _)| !zone.bytes.is_empty()).map(|((zone, plan), place)| {
            let copy = place.host.map_or(std::ptr::null(), |start| host[start..][..zone.bytes.len()].as_ptr());
            Region { start: zone.bytes.start, end: zone.bytes.end, plan: Some(plan), copy }
        });
        let (regions, source) = (regions.collect::<Vec<_>>(), OnTheDevice { relocation: self.relocation(), stream });
        let empties = self.header.empties.iter().map(|pair| (*pair).into()).collect();
        let lengths = RecordedLengths::of_entries(self.header.lengths.clone(), empties, usize::MAX);
        // SAFETY: the zones are in order and disjoint, and their copies are complete and borrowed.
        let memory = unsafe { Memory::new(&regions, &lengths, &source, pool) };
        download::list(&memory, Origin { program, address: BASE, len: self.header.len }, Move::Restore).map_err(
            |failure| match failure {
                // The remedies that a download gives are for kernels.
                Failure::Refused(fault) => {
                    let finding = fault.message.split("; ").next().unwrap_or_default();
                    Fault {
                        message: format!("{finding}; `save` writes no such value of this type, so save it again"),
                        ..fault
                    }
                    .into()
                }
                failure => failure,
            },
        )
    }

    /// Writes the device's addresses over the saved ones.
    fn relocate(&self, listed: &Listed, host: &mut [u8], pool: &WorkerPool) {
        let (to_device, len, start) = (self.relocation(), host.len(), HostPtr::new(host.as_mut_ptr()));
        let to_host = Relocation { root: (0..0, 0), others: self.moves(|place| place.host) };
        let word_at = |offset: Option<usize>| {
            let offset = offset.filter(|offset| offset + 8 <= len).expect("a zone with pointers is on the host");
            start.add(offset).raw().cast::<usize>()
        };
        let shares = self.header.zones.iter().flat_map(|&SavedZone { bytes: Range { start, end }, .. }| {
            (start..end).step_by(PIECE / 4).map(move |start| start..end.min(start + PIECE / 4))
        });
        pool.for_each(shares.collect::<Vec<_>>().into_iter(), |bytes| {
            let (mut offsets, mut moved) = (to_host.cursor(), to_device.pointers());
            listed.pointer_table.for_each_in(bytes, |slot, held| {
                let word = word_at(offsets(slot));
                // SAFETY: the word lies in the host's bytes. No other slot has a byte of it, since the check has proved
                // that blocks with pointers do not overlap.
                unsafe { word.write_unaligned(moved(held, word.read_unaligned())) };
            });
        });
        let mut offsets = to_host.cursor();
        for &(slot, number) in listed.listings.iter().flat_map(|listing| &listing.field_numbers) {
            // SAFETY: the word lies in the host's bytes, which no other thread has any more.
            unsafe { word_at(offsets(slot)).write_unaligned(number) };
        }
    }
}

/// Reads the zones that have gone to the device already, by their saved addresses.
struct OnTheDevice<'a> {
    relocation: Relocation,
    stream: &'a Stream,
}

impl Source for OnTheDevice<'_> {
    fn lend(&self, ranges: &[Range<usize>], read: &mut dyn FnMut(*const u8)) -> Result<()> {
        let mut moved = self.relocation.cursor();
        let starts = ranges.iter().map(|range| (moved(range.start).expect("the check reads only zones"), range.len()));
        self.stream.lend(&starts.map(|(start, len)| start..start + len).collect::<Vec<_>>(), read)
    }

    unsafe fn copy_direct(&self, _: usize, _: *mut u8, _: usize) -> Result<bool> {
        Ok(false)
    }

    fn late(&self) -> Range<usize> {
        0..0
    }

    fn wait_for(&self, _: *const u8) -> Result<()> {
        Ok(())
    }

    fn is_uploaded(&self, _: usize) -> bool {
        false
    }
}

//! Writes device elements, and all that they reach, as a saved value.

use super::arrange::{Arrangement, arrange};
use super::description::Description;
use super::format::{Header, SavedZone};
use super::pieces::{checksum_of, run};
use super::sections::{write_failure, write_header};
use crate::engine::download::{self, Failure, Listed, Listing, Memory, Move, Origin, PointerTable, Stretch};
use crate::engine::watching;
use crate::error::{Error, Result};
use crate::resident::download::{Ahead, Incoming};
use crate::resident::value::Resident;
use crc32fast::Hasher;
use std::io::Write;
use std::ops::Range;

/// A pointer in a packed struct can lie in two pieces, so each is made with this many bytes of its neighbours.
const MARGIN: usize = 8;

/// A value whose memory is at hand.
pub(super) struct Saver<'a> {
    memory: &'a Memory<'a>,
    /// The capacity of its heap.
    heap: usize,
    name: fn() -> String,
}

impl Resident {
    /// Waits for the value's work, and lets `save` write it or parts of it.
    pub(super) fn with_saver(
        &self,
        origin: Origin,
        name: fn() -> String,
        save: impl FnOnce(&Saver) -> Result<()>,
    ) -> Result<()> {
        // The room for guards is this process's own affair.
        let heap = self.heap().capacity() / watching::heap_for(1);
        Incoming::start(self, Ahead::Pointers, false)?
            .decode(self, origin, name, |memory| Ok(save(&Saver { memory, heap, name })?))
    }
}

impl Saver<'_> {
    /// It writes nothing unless the elements pass the check.
    pub fn save(&self, origin: Origin, way: Move, out: &mut dyn Write) -> Result<()> {
        self.write(origin, way, out).map_err(|failure| match failure {
            Failure::Refused(fault) => fault.of_save((self.name)()),
            Failure::Device(error) => error,
        })
    }

    fn write(&self, origin: Origin, way: Move, out: &mut dyn Write) -> Result<(), Failure> {
        let pool = self.memory.pool;
        let Listed { pointer_table, mut listings, .. } = download::list(self.memory, origin, way)?;
        let arrangement = arrange(origin, &mut listings, self.memory)?;
        let header = self.header(origin, &arrangement, &listings);
        let body = &Body { memory: self.memory, arrangement: &arrangement, pointer_table: &pointer_table };
        write_header(out, &header.to_bytes())?;

        // This thread writes some pieces while the others make the next.
        let (mut places, mut checksum, most) = (header.pieces(), Hasher::new(), pool.threads().clamp(2, 8));
        let (mut made, mut next) = (Vec::<BodyPiece>::new(), Vec::<BodyPiece>::new());
        loop {
            let places: Vec<_> = places.by_ref().take(most).collect();
            if made.is_empty() && places.is_empty() {
                break;
            }
            next.resize_with(places.len(), BodyPiece::default);
            let mut written = Ok(());
            pool.scope(|scope| {
                for (piece, (zone, range)) in next.iter_mut().zip(places) {
                    run(scope, range.len(), move || piece.make(body, zone, range));
                }
                written = made.iter().try_for_each(|piece| piece.write(out, &mut checksum));
            });
            written?;
            std::mem::swap(&mut made, &mut next);
        }
        out.write_all(&checksum.finalize().to_le_bytes()).and_then(|()| out.flush()).map_err(write_failure)
    }

    fn header(&self, origin: Origin, arrangement: &Arrangement, listings: &[Listing]) -> Header {
        let Description { types, signatures, .. } = Description::of(origin.program.root().shape);
        let zones = arrangement.zones.iter().map(|zone| {
            let ty = signatures.iter().position(|signature| *signature == Some(zone.plan.signature));
            let ty = ty.expect("the description has every type that a pointer can lead to");
            SavedZone { bytes: zone.bytes.clone(), ty, class: zone.plan.class, extents: zone.extents() }
        });
        let [lengths, mut empties] = arrangement.relocation.recorded(listings);
        empties.retain(|(_, address)| *address != 0);
        Header { types, len: origin.len, heap: self.heap, zones: zones.collect(), lengths, empties }
    }
}

/// A piece of the body that waits to be written.
#[derive(Default)]
struct BodyPiece {
    /// With a [`MARGIN`] on each side.
    bytes: Vec<u8>,
    checksum: Hasher,
    failure: Option<Error>,
}

impl BodyPiece {
    fn make(&mut self, body: &Body, zone: usize, range: Range<usize>) {
        self.failure = body.fill(zone, range, &mut self.bytes).err();
        self.checksum = checksum_of(without_margins(&self.bytes));
    }

    fn write(&self, out: &mut dyn Write, checksum: &mut Hasher) -> Result<(), Failure> {
        self.failure.clone().map_or(Ok(()), Err)?;
        checksum.combine(&self.checksum);
        out.write_all(without_margins(&self.bytes)).map_err(write_failure)
    }
}

struct Body<'a> {
    memory: &'a Memory<'a>,
    arrangement: &'a Arrangement,
    pointer_table: &'a PointerTable,
}

impl Body<'_> {
    /// Makes `bytes` those that the saved value has at these addresses of a zone, with a [`MARGIN`] on each side.
    fn fill(&self, zone: usize, piece: Range<usize>, bytes: &mut Vec<u8>) -> Result<()> {
        let (all, piece) = (&self.arrangement.zones[zone].stretches, piece.start - MARGIN..piece.end + MARGIN);
        let first = all.partition_point(|stretch| stretch.to + stretch.len <= piece.start);
        let stretches = all[first..].iter().take_while(|stretch| stretch.to < piece.end).map(|stretch| {
            let (start, end) = (stretch.to.max(piece.start), (stretch.to + stretch.len).min(piece.end));
            Stretch { from: stretch.from + start - stretch.to, to: start - piece.start, len: end - start }
        });
        let (stretches, mut moved) = (stretches.collect::<Vec<_>>(), self.arrangement.relocation.pointers());
        bytes.clear();
        bytes.resize(piece.len(), 0);
        self.memory.copy_stretches(&stretches, bytes)?;
        for Stretch { from, to, len } in stretches {
            self.pointer_table.for_each_in(from..from + len, |slot, held| {
                if let Some(word) = bytes[to + slot - from..].first_chunk_mut() {
                    *word = moved(held, usize::from_le_bytes(*word)).to_le_bytes();
                }
            });
        }
        Ok(())
    }
}

fn without_margins(bytes: &[u8]) -> &[u8] {
    &bytes[MARGIN..bytes.len() - MARGIN]
}

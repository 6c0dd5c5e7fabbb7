//! Copies an uploaded value within its device, or to another.
//!
//! The host fetches the bytes that hold pointers, checks and rewrites them, and sends them back.
//! Plain arrays go from device memory to device memory.

use super::download::{Ahead, Incoming};
use super::fetch::{HostCopy, receive_bytes};
use super::on_device::OnDevice;
use super::segment::at;
use super::send::send_bytes;
use super::store::find;
use super::value::Resident;
use crate::driver::{Gpu, Stream};
use crate::engine::download::{self, Memory};
use crate::engine::schedule::WorkerPool;
use crate::error::{Error, Result, name_of};
use crate::types::value::Value;
use std::ops::Range;

impl<T: Value + ?Sized> OnDevice<T> {
    /// Makes a deep copy on the same device, of the value as it is now.
    ///
    /// Opaque fields are copied as bytes. So are the contents of a `Scratch`, unless a pointer leads to them.
    ///
    /// ```
    /// let mut state = gpucopy::Gpu::auto()?.upload(&vec![1, 2])?;
    /// let checkpoint = state.try_clone()?;
    /// state.update(&vec![3])?;
    /// assert_eq!(checkpoint.download()?, [1, 2]);
    /// # Ok::<(), gpucopy::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Download`], if the value fails the checks of a download. [`Error::OutOfMemory`], if the copy does not
    /// fit. [`Error::Type`], after [`follow_builtin_heap`](Self::follow_builtin_heap).
    pub fn try_clone(&self) -> Result<Self> {
        self.copy_on(&self.resident.stream())
    }

    /// Makes a deep copy on `gpu`, which may be another device.
    ///
    /// # Errors
    ///
    /// Those of [`try_clone`](Self::try_clone). [`Error::Type`], if the value holds another library's buffer and `gpu`
    /// is another device.
    pub fn copy_to(&self, gpu: &Gpu) -> Result<Self> {
        if gpu.same_device(self.gpu()) { self.try_clone() } else { self.copy_on(&gpu.default_stream()) }
    }

    fn copy_on(&self, stream: &Stream) -> Result<Self> {
        let (source, origin) = (&self.resident, self.origin()?);
        let is_here = stream.gpu().same_device(source.gpu());
        if source.follows_builtin_heap || !(is_here || source.retained.is_empty()) {
            let message = "it points into the built-in heap, or into another library's buffer, which cannot be copied \
                           with it; download it, and upload the result";
            return Err(Error::Type { name: name_of::<T>(), message: message.to_owned() });
        }
        let mut incoming = Incoming::start(source, Ahead::Pointers, false)?;
        let pointers = incoming.decode(source, origin, name_of::<T>, |memory| download::pointers(memory, origin))?;

        let (heap, (store, mut moves)) = (source.heap().try_clone(stream)?, source.store.try_clone(stream)?);
        let mut copy = Resident::new(stream.gpu(), store, source.root - source.store.image.base, source.len, heap);
        copy.retained = source.retained.clone();

        let heaps = source.heap().handed_out(&source.stream())?.into_iter().zip(copy.heap().handed_out(stream)?);
        moves.extend(heaps.map(|((from, len), (to, _))| (from.0 as usize..from.0 as usize + len, to.0 as usize)));
        moves.sort_unstable_by_key(|(range, _)| (range.start, range.end));

        let mut host_copies: Vec<_> =
            incoming.zones.copies().chain(incoming.heap.iter_mut().flat_map(HostCopy::copies)).collect();
        host_copies.sort_unstable_by_key(|(range, _)| range.start);
        // A link to the end of an array may be the end of a range too.
        let inside = |address| find(&moves, address).map(|(start, offset)| start + offset);
        let moved = |address: usize| inside(address).or_else(|| Some(inside(address.checked_sub(1)?)? + 1));
        copy.lengths = source.lengths.moved(inside);
        let nodes = source.replaced_nodes.list.iter();
        copy.replaced_nodes.list.extend(
            nodes.filter_map(|(bytes, align)| moved(bytes.start).map(|start| (start..start + bytes.len(), *align))),
        );
        // Those in nodes that a kernel took from a `Scratch`, which has no host copy.
        let mut strays = Vec::new();
        for (slot, target) in pointers {
            match (find(&host_copies, slot), moved(target)) {
                // SAFETY: the check read this pointer from that host copy.
                (Some((bytes, offset)), Some(target)) => unsafe {
                    bytes.add(offset).cast::<usize>().write_unaligned(target)
                },
                (None, Some(target)) => strays.extend(moved(slot).map(|slot| (slot, target))),
                (_, None) => {}
            }
        }

        let pool = &WorkerPool::default();
        for (range, to) in moves {
            let mut next = range.start;
            let first = host_copies.partition_point(|(copied, _)| copied.start < range.start);
            for (copied, bytes) in host_copies[first..].iter().take_while(|(copied, _)| copied.end <= range.end) {
                transfer(next..copied.start, &source.stream(), to + next - range.start, stream, pool)?;
                // SAFETY: a host copy has the bytes of its range.
                let bytes = unsafe { std::slice::from_raw_parts(*bytes, copied.len()) };
                send_bytes(bytes, to + copied.start - range.start, stream, pool)?;
                next = copied.end;
            }
            transfer(next..range.end, &source.stream(), to + next - range.start, stream, pool)?;
        }
        strays.into_iter().try_for_each(|(slot, target)| stream.write(at(slot), &target.to_le_bytes()))?;
        Ok(OnDevice::new(copy))
    }
}

fn transfer(range: Range<usize>, from: &Stream, to: usize, stream: &Stream, pool: &WorkerPool) -> Result<()> {
    if from.gpu().same_device(stream.gpu()) {
        return stream.copy(at(to), at(range.start), range.len());
    }
    for start in range.clone().step_by(Memory::MOST_PER_COPY) {
        let bytes =
            receive_bytes(std::slice::from_ref(&(start..range.end.min(start + Memory::MOST_PER_COPY))), from, pool)?;
        send_bytes(&bytes, to + start - range.start, stream, pool)?;
    }
    Ok(())
}

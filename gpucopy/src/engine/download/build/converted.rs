//! The host values that one adapter has made, kept by the device addresses of their fields until the build takes them.

use crate::engine::download::check::Checked;
use crate::engine::download::forms::FormRun;
use crate::engine::download::reader::DeviceBytes;
use crate::engine::plan::AdaptedType;
use crate::engine::schedule::{WorkerPool, sort_by_key};
use crate::engine::walk::{
    DevicePtr, Garbage, HostPtr, Owned, advise_huge_pages, prefetch_ahead, prefetch_for_writing, zeroed_atomics_on,
};
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// How many values one thread drops at a time.
const DROPPED_TOGETHER: usize = 8192;

/// Each field has an index, in the order of their addresses. Only forms of no size share an address.
///
/// Invariant: from the first index that has an address, as many values are initialised as `counts` has there.
pub(super) struct ConvertedValues<'a> {
    adapter: AdaptedType,
    pool: &'a WorkerPool,
    /// Each with the index of its first form. None starts before the last form of the one before it.
    runs: Vec<(usize, FormRun)>,
    counts: Box<[AtomicU32]>,
    room: Owned,
}

/// Where a loop last found a field: a run, and the position there of the next.
#[derive(Default)]
pub(super) struct LastForm(usize, usize);

impl<'a> ConvertedValues<'a> {
    pub fn new(checked: &'a Checked, index: usize) -> Self {
        let (adapter, pool) = (checked.request.origin.program.adapters[index], checked.request.memory.pool);
        let mut met: Vec<_> = checked.adapted.iter().filter(|run| run.adapter == index).copied().collect();
        sort_by_key(pool, &mut met, |run| run.start.addr() as u64);
        let (mut met, mut runs) = (met.into_iter().peekable(), Vec::new());
        while let Some(run) = met.next() {
            let (first, mut last) = (runs.len(), run.last());
            runs.push((0, run));
            while let Some(inside) = met.next_if(|next| next.start <= last) {
                last = last.max(inside.last());
                runs.push((0, inside));
            }
            // Runs that lie among one another are taken apart.
            if runs.len() > first + 1 {
                let mut forms: Vec<_> = runs.drain(first..).flat_map(|(_, run)| run.pieces(1)).collect();
                sort_by_key(pool, &mut forms, |form| form.start.addr() as u64);
                runs.extend(forms.into_iter().map(|form| (0, form)));
            }
        }
        let mut len = 0;
        for (first, run) in &mut runs {
            (*first, len) = (len, len + run.len);
        }
        let room = Owned::with_capacity(adapter.shape, len);
        advise_huge_pages(room.at(0).raw(), len * adapter.shape.size);
        ConvertedValues { adapter, pool, runs, counts: zeroed_atomics_on(pool, len), room }
    }

    /// Its forms in order, in runs of at most `most`.
    pub fn runs(&self, most: usize) -> Vec<FormRun> {
        self.runs.iter().flat_map(|(_, run)| run.pieces(most)).collect()
    }

    pub fn len(&self) -> usize {
        self.counts.len()
    }

    /// The first index of a field that the check has listed.
    #[inline(always)]
    fn index_of(&self, address: DevicePtr, LastForm(run, next): &mut LastForm) -> usize {
        let forms = &self.runs[*run].1;
        if *next == 0 || *next == forms.len || forms.at(*next).0 != address {
            *run = self.runs.partition_point(|(_, forms)| forms.last() < address);
            *next = self.runs[*run].1.index_of(address);
        }
        *next += 1;
        self.runs[*run].0 + *next - 1
    }

    /// Adds the result for the field at `address`.
    ///
    /// # Safety
    ///
    /// If `make` succeeds, it must have initialised such a field at the address that it gets. Each field that the
    /// check has listed may be added once, and those that share an address by one thread.
    #[inline(always)]
    pub unsafe fn add<E>(
        &self,
        address: DevicePtr,
        last: &mut LastForm,
        make: impl FnOnce(*mut u8) -> Result<(), E>,
    ) -> Result<(), E> {
        let first = self.index_of(address, last);
        let count = self.counts[first].load(Relaxed);
        make(self.room.at(first + count as usize).raw()).map(|()| self.counts[first].store(count + 1, Relaxed))
    }

    /// The same for the forms of a run, until `make` returns false. It gets a form, and the room for its field. Returns
    /// how many were added.
    ///
    /// # Safety
    ///
    /// That of [`add`](Self::add), where success is true. The forms must have a size, and be one of [`runs`](Self::runs).
    #[inline(always)]
    pub unsafe fn add_run<E>(
        &self,
        run: FormRun,
        mut make: impl FnMut((DevicePtr, DeviceBytes), *mut u8) -> Result<bool, E>,
    ) -> Result<usize, E> {
        let first = self.index_of(run.start, &mut LastForm::default());
        for (index, count) in self.counts[first..][..run.len].iter().enumerate() {
            let room = self.room.at(first + index).raw();
            prefetch_for_writing(room);
            if !make(run.at(index), room)? {
                return Ok(index);
            }
            count.store(1, Relaxed);
        }
        Ok(run.len)
    }

    /// Gives up the result for the field at `address`, for the caller to move out.
    #[inline(always)]
    pub fn take(&self, address: DevicePtr, last: &mut LastForm) -> HostPtr {
        let first = self.index_of(address, last);
        let left = self.counts[first].fetch_sub(1, Relaxed).checked_sub(1).expect("the check found every form");
        self.room.at(first + left as usize)
    }

    /// The result for the field at `address`, for the caller to swap with an old field, which is then dropped with
    /// this. One that needs no drop may be copied out. The form must have a size.
    #[inline(always)]
    pub fn lend(&self, address: DevicePtr, last: &mut LastForm) -> HostPtr {
        let result = self.room.at(self.index_of(address, last));
        prefetch_ahead(result.raw());
        result
    }

    /// # Safety
    ///
    /// The values at these indices must not be used again.
    unsafe fn drop_values(&self, Range { mut start, end }: Range<usize>) {
        let mut garbage = Garbage::default();
        while start < end {
            let ones = self.counts[start..end].iter().take_while(|count| count.load(Relaxed) == 1).count();
            let len = if ones > 0 { ones } else { self.counts[start].load(Relaxed) as usize };
            if len > 0 {
                // SAFETY: by the invariant these are initialised, and the room does not drop them.
                unsafe { garbage.take_in_place(self.adapter.shape, self.room.at(start), len) };
            }
            start += len.max(1);
        }
    }
}

impl Drop for ConvertedValues<'_> {
    fn drop(&mut self) {
        let len = if self.adapter.shape.drop.is_some() { self.counts.len() } else { 0 };
        let most = if self.adapter.on_any_thread { DROPPED_TOGETHER } else { len.max(1) };
        // SAFETY: each range is dropped once. It is on another thread only if the adapter runs on any, and then no two
        // forms have one address, so no count reaches into the next range.
        self.pool.each_range(len, most, |indices| unsafe { self.drop_values(indices) });
    }
}

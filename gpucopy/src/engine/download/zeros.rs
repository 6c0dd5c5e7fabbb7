//! Finds the zero that ends a C string or an array of pointers.

use std::collections::BTreeMap;

/// A search looks at what earlier ones have found after each so many bytes.
const STEP: usize = 1024;

/// Remembers where long searches ended. Many pointers can lead into one long string, which is then read only once.
#[derive(Default)]
pub(super) struct ZeroSearch {
    /// By stride and by the address of a zero: the lowest address from which a search has ended at that zero.
    found: BTreeMap<(usize, usize), usize>,
}

impl ZeroSearch {
    /// Gives what [`first_zero`] does. The bytes are those at `address`, which is a multiple of `stride`.
    pub fn first(&mut self, address: usize, bytes: &[u8], stride: usize) -> Option<usize> {
        let (near, far) = bytes.split_at(bytes.len().min(STEP));
        first_zero(near, stride).or_else(|| {
            let zero = (address + STEP..).step_by(STEP).zip(far.chunks(STEP)).find_map(|(at, piece)| {
                match self.found.range((stride, at)..(stride + 1, 0)).next() {
                    Some((&(_, zero), &start)) if start <= at => Some(zero),
                    _ => first_zero(piece, stride).map(|index| at + index * stride),
                }
            })?;
            self.found.entry((stride, zero)).and_modify(|start| *start = address.min(*start)).or_insert(address);
            (zero - address + stride <= bytes.len()).then_some((zero - address) / stride)
        })
    }
}

/// The index of the first element that is zero, among bytes or among pointers.
#[inline(always)]
pub(super) fn first_zero(bytes: &[u8], stride: usize) -> Option<usize> {
    match stride {
        1 => {
            // SAFETY: it reads only these bytes. It is several times as quick as the standard library on a short string.
            let zero = unsafe { libc::memchr(bytes.as_ptr().cast(), 0, bytes.len()) };
            (!zero.is_null()).then(|| zero.addr() - bytes.as_ptr().addr())
        }
        _ => bytes.as_chunks().0.iter().position(|word| *word == [0; 8]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_that_remembers_agrees_with_one_that_does_not() {
        let (mut bytes, mut search) = (vec![1u8; 20 * STEP], ZeroSearch::default());
        for zeros in [3 * STEP + 5..3 * STEP + 6, 9 * STEP..9 * STEP + 8, 16 * STEP - 8..16 * STEP] {
            bytes[zeros].fill(0);
        }
        for (round, stride) in (0..2000).zip([1, 8].into_iter().cycle()) {
            let start = round * 7919 % bytes.len() / stride * stride;
            let part = &bytes[start..bytes.len().min(start + round * 613 % (9 * STEP))];
            assert_eq!(search.first(start, part, stride), first_zero(part, stride), "{start} {}", part.len());
        }
    }

    #[test]
    fn a_long_string_is_read_once() {
        let (mut bytes, mut search) = (vec![1u8; 9 * STEP], ZeroSearch::default());
        bytes[8 * STEP] = 0;
        assert_eq!(search.first(0, &bytes, 1), Some(8 * STEP));
        // A search that read these bytes again would stop here.
        bytes[4 * STEP] = 0;
        assert_eq!(search.first(10, &bytes[10..], 1), Some(8 * STEP - 10));
    }
}

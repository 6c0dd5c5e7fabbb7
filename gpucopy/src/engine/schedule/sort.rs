//! Sorts in place on the threads of a transfer.

use super::pool::{Scope, WorkerPool};

/// One thread sorts this many items sooner than it can hand some to another.
const SHORT: usize = 1 << 9;
/// One thread partitions this many sooner than it can share the work.
const LONG: usize = 1 << 15;

/// An unstable sort. It takes no more time than one thread would, whatever the keys are.
pub(crate) fn sort_by_key<T: Send>(pool: &WorkerPool, items: &mut [T], key: impl Fn(&T) -> u64 + Sync) {
    if items.len() <= 2 * SHORT || pool.threads() < 2 || items.is_sorted_by_key(&key) {
        return items.sort_unstable_by_key(key);
    }
    let short = SHORT.max(items.len() / pool.threads() / 4);
    pool.wake_all();
    pool.scope(|scope| divide(pool, scope, items, &key, short));
}

/// Quicksort's first rounds, each of which gives one side to another thread.
fn divide<'s, T: Send>(
    pool: &'s WorkerPool,
    scope: &'s Scope<'s, '_>,
    mut items: &'s mut [T],
    key: &'s (impl Fn(&T) -> u64 + Sync),
    short: usize,
) {
    while items.len() > short {
        let mut sample: [u64; 63] = std::array::from_fn(|index| key(&items[items.len() / 63 * index]));
        let pivot = *sample.select_nth_unstable(31).1;
        let less = partition(pool, items, &|item| key(item) < pivot, LONG.max(4 * short));
        if less.min(items.len() - less) < items.len() / 16 {
            break;
        }
        let (first, second) = items.split_at_mut(less);
        scope.spawn(move || divide(pool, scope, first, key, short));
        items = second;
    }
    items.sort_unstable_by_key(key);
}

/// Moves the items for which `is_less` holds to the front, and returns their number. A thread takes at most `most`.
fn partition<T: Send>(
    pool: &WorkerPool,
    items: &mut [T],
    is_less: &(impl Fn(&T) -> bool + Sync),
    most: usize,
) -> usize {
    if items.len() <= most {
        return (0..items.len()).fold(0, |less, index| {
            // Swapping always is quicker than a branch that cannot be predicted.
            let is_moved = is_less(&items[index]);
            items.swap(index, less);
            less + usize::from(is_moved)
        });
    }
    let ((front, back), [mut in_front, mut in_back]) = (items.split_at_mut(items.len() / 2), [0; 2]);
    let halves = [(&mut *front, &mut in_front), (&mut *back, &mut in_back)];
    pool.for_each(halves.into_iter(), |(half, less)| *less = partition(pool, half, is_less, most));
    let len = in_back.min(front.len() - in_front);
    let pairs = front[in_front..][..len].chunks_mut(most / 2).zip(back[in_back - len..in_back].chunks_mut(most / 2));
    pool.for_each(pairs, |(greater, less)| greater.swap_with_slice(less));
    in_front + in_back
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_sort_as_one_does() {
        let orders: [fn(u64) -> u64; 4] =
            [|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15), |n| !n, |n| n % 3, |n| n.abs_diff(100_000)];
        rayon_core::ThreadPoolBuilder::new().num_threads(8).build().unwrap().install(|| {
            for order in orders {
                let mut items: Vec<_> = (0..300_001).map(order).collect();
                let mut expected = items.clone();
                sort_by_key(&WorkerPool::default(), &mut items, |item| *item);
                expected.sort_unstable();
                assert!(items == expected);
            }
        });
    }
}

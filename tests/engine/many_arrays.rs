//! Many short arrays of each kind, with a few long ones among them. The engine takes the short ones together.

use crate::lab::{Framed, Lab, assert_refused, on_eight_threads};
use gpucopy::{DeviceCopy, Problem};
use std::collections::VecDeque;

const COUNT: usize = 3000;

/// Most have up to four numbers. Some have more than a batch, and a few more than a small block.
fn rows() -> Vec<Vec<u32>> {
    let len = |row: usize| match row % 1000 {
        777 => 9000,
        _ if row % 50 == 7 => 70,
        _ => row % 5,
    };
    (0..COUNT).map(|row| (0..len(row)).map(|column| (row * 10_000 + column) as u32).collect()).collect()
}

fn numbers(lab: &Lab, address: u64, len: u64) -> Vec<u32> {
    let bytes = if len == 0 { Vec::new() } else { lab.bytes(address, 4 * len as usize) };
    bytes.as_chunks().0.iter().map(|number| u32::from_le_bytes(*number)).collect()
}

/// The device form of each pointer in the vector at `at`.
fn forms<const WORDS: usize>(lab: &Lab, at: u64) -> Vec<[u64; WORDS]> {
    let bytes = lab.bytes(lab.word(at), 8 * WORDS * lab.word(at + 8) as usize);
    let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
    words.as_chunks().0.to_vec()
}

#[test]
fn borrowed_slices_and_single_references_go_up_with_their_elements() {
    on_eight_threads(|| {
        let (lab, rows) = (Lab::new(), rows());
        let (_slices, at) = lab.upload(Vec::from_iter(rows.iter().map(Vec::as_slice)));
        assert!(forms(&lab, at).into_iter().map(|[address, len]| numbers(&lab, address, len)).eq(rows.clone()));

        let lasts: Vec<&u32> = rows.iter().filter_map(|row| row.last()).collect();
        let (_references, at) = lab.upload(lasts.clone());
        assert!(
            forms(&lab, at).into_iter().map(|[address]| numbers(&lab, address, 1)[0]).eq(lasts.into_iter().copied())
        );
    });
}

#[test]
fn mutable_slices_come_back_in_place_unless_one_has_another_length() {
    on_eight_threads(|| {
        let (lab, mut sent, mut old) = (Lab::new(), rows(), rows());
        old.iter_mut().for_each(|row| row.fill(0));
        let (value, at) = lab.upload(Vec::from_iter(sent.iter_mut().map(Vec::as_mut_slice)));
        let mut host = Framed::new(2, Vec::from_iter(old.iter_mut().map(Vec::as_mut_slice)));

        let len_at = lab.word(at) + 16 * 2003 + 8;
        lab.set_word(len_at, 2);
        assert_refused(value.download_into(&mut host), "it[2003]", Problem::Length);
        assert!(host.it.iter().all(|row| row.iter().all(|number| *number == 0)));

        lab.set_word(len_at, 3);
        value.download_into(&mut host).unwrap();
        assert!(old == rows());
    });
}

#[test]
fn deques_come_back_whether_or_not_they_wrap_around() {
    /// Every `period`th has its first number at the end of its buffer.
    fn deques(period: usize, change: u32) -> Vec<VecDeque<u32>> {
        let deque = |(index, row): (usize, Vec<u32>)| {
            let (front, back) = row.split_at(row.len().min(usize::from(index % period == 0)));
            let mut deque = VecDeque::with_capacity(row.len());
            deque.extend(back.iter().map(|number| number ^ change));
            front.iter().for_each(|number| deque.push_front(number ^ change));
            deque
        };
        rows().into_iter().enumerate().map(deque).collect()
    }
    on_eight_threads(|| {
        let (sent, mut old) = (deques(3, 0), deques(7, 1));
        assert!([&sent, &old].iter().all(|deques| deques.iter().any(|deque| !deque.as_slices().1.is_empty())));
        // This one's first run alone is as long as the device's array.
        old[1501].push_front(5);
        assert_eq!((old[1501].as_slices().0.len(), old[1501].len(), sent[1501].len()), (1, 2, 1));
        Lab::new().gpu.upload(&sent).unwrap().download_into(&mut old).unwrap();
        assert!(old == rows());
    });
}

#[test]
fn each_row_that_keeps_its_capacity_has_that_room_to_itself_and_zeros_in_it() {
    #[derive(DeviceCopy)]
    struct Growing(#[device_copy(keep_capacity)] Vec<u32>);
    on_eight_threads(|| {
        let (lab, mut rows) = (Lab::new(), rows());
        rows.iter_mut().zip(0..).for_each(|(row, index)| row.reserve_exact(index % 7));
        let expected: Vec<_> = rows.iter().map(|row| (row.clone(), row.capacity() as u64)).collect();
        let (_value, at) = lab.upload(Vec::from_iter(rows.into_iter().map(Growing)));
        let mut forms = forms(&lab, at);
        for (&[address, len, capacity], (row, room)) in forms.iter().zip(expected) {
            assert_eq!((len, capacity, address == 0), (row.len() as u64, room, room == 0));
            let padded = row.into_iter().chain(std::iter::repeat(0)).take(room as usize);
            assert!(numbers(&lab, address, capacity).into_iter().eq(padded));
        }
        forms.sort_unstable();
        assert!(forms.windows(2).all(|pair| pair[0][0] + 4 * pair[0][2] <= pair[1][0]));
    });
}

#[derive(DeviceCopy, Clone, Debug, PartialEq)]
struct Cached {
    number: u32,
    #[device_copy(skip)]
    note: String,
}

#[test]
fn elements_of_rows_keep_their_skipped_fields_and_new_ones_get_defaults() {
    let cached = |note: &str| -> Vec<Vec<Cached>> {
        let element = |number| Cached { number, note: note.to_owned() };
        rows().into_iter().map(|row| row.into_iter().map(element).collect()).collect()
    };
    on_eight_threads(|| {
        let (mut old, mut expected) = (cached("kept"), cached("kept"));
        old.iter_mut().flatten().for_each(|element| element.number = 0);
        old[1504].truncate(1);
        expected[1504][1..].iter_mut().for_each(|element| element.note.clear());
        Lab::new().gpu.upload(&cached("sent")).unwrap().download_into(&mut old).unwrap();
        assert!(old == expected);
    });
}

#[test]
fn a_fault_is_found_in_a_long_row_and_in_a_short_one_beside_it() {
    on_eight_threads(|| {
        for (row, column) in [(1057, 69), (1058, 2), (1777, 8999)] {
            let lab = Lab::new();
            let (value, at) = lab.upload(Vec::from_iter(rows().iter().map(|row| vec![true; row.len()])));
            lab.set_bytes(forms::<3>(&lab, at)[row][0] + column, &[2]);
            assert_refused(value.download(), &format!("it[{row}][{column}]"), Problem::Invalid);
        }
    });
}

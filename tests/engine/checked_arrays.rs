//! Arrays whose elements have the same bytes on both sides, but must be checked. They are copied whole.

use crate::lab::{Framed, Lab, assert_refused, on_eight_threads};
use gpucopy::{DeviceCopy, Problem, field};
use std::fmt::Debug;
use std::num::NonZero;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

#[derive(DeviceCopy, Clone, Copy, Debug, PartialEq)]
#[repr(i16)]
enum Ground {
    Water = -3,
    Sand = 1,
    Rock = 500,
}

#[derive(DeviceCopy, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Tile {
    sign: char,
    ground: Ground,
    walls: [bool; 2],
}

/// The same fields in an order that leaves padding.
#[derive(DeviceCopy, Clone, Copy, Debug, PartialEq)]
struct Loose(bool, char, Ground);

/// These leave none, but Rust is free to put them in another order.
#[derive(DeviceCopy, Clone, Copy, Debug, PartialEq)]
struct Dense(bool, bool, Ground, char);

/// Short and long arrays of `values` come back as they were. With `invalid` at the start of their last element, they are
/// refused at `member` of that.
fn travels<T: DeviceCopy + Copy + Debug + PartialEq + Send + 'static>(values: [T; 3], invalid: &[u8], member: &str) {
    on_eight_threads(move || {
        for len in [5, 300_001] {
            let lab = Lab::new();
            let sent = Vec::from_iter((0..len).map(|index| values[index % 3]));
            let (value, at) = lab.upload(sent.clone());
            for old_len in [0, len, len + 7] {
                let mut old = Framed::new(2, vec![values[1]; old_len]);
                value.download_into(&mut old).unwrap();
                assert!(old.it == sent);
            }
            assert!(value.read(field!(Framed<Vec<T>>, it)).unwrap() == sent);

            let stride = lab.gpu.upload(&vec![values[0]; 1 << 12]).unwrap().device_bytes() >> 12;
            lab.set_bytes(lab.word(at) + (stride * (len - 1)) as u64, invalid);
            let mut old = Framed::new(2, vec![values[1]; len]);
            assert_refused(value.download_into(&mut old), &format!("it[{}]{member}", len - 1), Problem::Invalid);
            assert!(old == Framed::new(2, vec![values[1]; len]));
        }
    });
}

#[test]
fn arrays_of_numbers_that_need_a_check_travel_and_are_checked_to_their_ends() {
    travels([true, false, false], &[2], "");
    travels(['a', 'é', '\u{10ffff}'], &[0, 0xd8, 0, 0], "");
    travels([1, 256, u32::MAX].map(|number| NonZero::new(number).unwrap()), &[0; 4], "");
    travels([Ground::Water, Ground::Sand, Ground::Rock], &[0; 2], "");
}

#[test]
fn so_do_arrays_of_structs_of_them() {
    let parts = [('a', Ground::Water, true), ('b', Ground::Sand, false), ('c', Ground::Rock, true)];
    travels(parts.map(|(sign, ground, wall)| Tile { sign, ground, walls: [wall, !wall] }), &[0xff; 4], ".sign");
    travels(parts.map(|(sign, ground, wall)| Loose(wall, sign, ground)), &[2], ".0");
    travels(parts.map(|(sign, ground, wall)| Dense(wall, !wall, ground, sign)), &[2], ".0");
}

#[test]
fn the_repr_of_a_remote_definition_is_not_taken_for_that_of_its_type() {
    /// Three of its four bytes are padding.
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(u8, align(4))]
    enum Narrow {
        Off,
        On,
    }
    #[derive(DeviceCopy)]
    #[device_copy(remote = "Narrow")]
    #[repr(u32)]
    enum Wide {
        Off,
        On,
    }
    #[derive(DeviceCopy)]
    struct Switch(#[device_copy(with = Wide)] Narrow);

    let mut switches = vec![Switch(Narrow::Off), Switch(Narrow::On)];
    // SAFETY: these bytes of each are padding.
    switches.iter_mut().for_each(|switch| unsafe { (&raw mut switch.0).cast::<u8>().add(1).write_bytes(0xcc, 3) });
    let lab = Lab::new();
    let (_value, at) = lab.upload(switches);
    assert_eq!(lab.bytes(lab.word(at), 8), [0, 0, 0, 0, 1, 0, 0, 0]);
}

#[test]
fn an_old_enum_with_a_drop_is_dropped_when_its_variant_changes() {
    static DROPS: AtomicUsize = AtomicUsize::new(0);
    #[derive(DeviceCopy)]
    #[repr(u8)]
    enum Switch {
        Off,
        On,
    }
    impl Drop for Switch {
        fn drop(&mut self) {
            DROPS.fetch_add(1, Relaxed);
        }
    }
    let (sent, mut old) = (vec![Switch::On, Switch::On, Switch::Off], vec![Switch::Off, Switch::Off, Switch::Off]);
    Lab::new().gpu.upload(&sent).unwrap().download_into(&mut old).unwrap();
    assert!(matches!(old[..], [Switch::On, Switch::On, Switch::Off]));
    assert_eq!(DROPS.load(Relaxed), 2);
}

//! Each call of the users' code during a round trip panics in turn.

use crate::meter::Meter;
use gpucopy::testing::Probe;
use gpucopy::{Adapter, DeviceCopy};
use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::hash::{Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Mutex;

thread_local!(static CALLS_LEFT: Cell<Option<usize>> = const { Cell::new(None) });

/// Unwinds, with its caller's name and no message, when its turn comes.
fn may_panic(name: &'static str) {
    let left = CALLS_LEFT.get();
    CALLS_LEFT.set(left.and_then(|left| left.checked_sub(1)));
    if left == Some(0) {
        resume_unwind(Box::new(name));
    }
}

struct Bytes;

impl Adapter<String> for Bytes {
    type Device = Vec<u8>;
    type Error = Infallible;

    fn to_device(text: &String) -> Vec<u8> {
        may_panic("to_device");
        text.clone().into_bytes()
    }

    fn from_device(bytes: Vec<u8>) -> Result<String, Infallible> {
        may_panic("from_device");
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

#[derive(DeviceCopy, Debug, PartialEq, Eq)]
struct Key(usize);

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        may_panic("hash");
        self.0.hash(state);
    }
}

#[derive(DeviceCopy, Debug)]
#[device_copy(validate = Self::check)]
struct Item {
    #[device_copy(with = Bytes)]
    text: String,
    #[device_copy(skip(default = Self::note))]
    note: String,
}

impl Item {
    fn note() -> String {
        may_panic("default");
        "note".to_owned()
    }

    fn check(&self) -> Result<(), Infallible> {
        may_panic("validate");
        Ok(())
    }
}

impl Drop for Item {
    fn drop(&mut self) {
        may_panic("drop");
    }
}

#[derive(DeviceCopy, Debug)]
struct Tree {
    items: Mutex<Vec<Item>>,
    shared: Rc<Item>,
    map: HashMap<Key, Item>,
    next: Option<Box<Tree>>,
}

fn tree(size: usize) -> Tree {
    let item = |number: usize| Item { text: format!("{size}.{number}"), note: Item::note() };
    Tree {
        items: Mutex::new((0..size).map(item).collect()),
        shared: Rc::new(item(9)),
        map: [(Key(size), item(8))].into(),
        next: (size > 1).then(|| Box::new(tree(size - 1))),
    }
}

#[test]
fn any_call_of_the_users_code_can_panic_without_a_leak() {
    crate::suite::keep_the_context();
    Meter::run(1, |meter| {
        let run = |sizes: [usize; 2], call| {
            let ((gpu, probe), [new, mut old]) = (Probe::auto().unwrap(), sizes.map(tree));
            let before = format!("{old:?}");
            CALLS_LEFT.set(Some(call));
            let outcome = catch_unwind(AssertUnwindSafe(|| gpu.upload(&new)?.download_into(&mut old)));
            CALLS_LEFT.set(None);
            drop(gpu);
            assert!(probe.live().is_nothing());
            assert!(!matches!(new.items.try_lock(), Err(std::sync::TryLockError::WouldBlock)));
            let after = format!("{old:?}");
            let Err(name) = outcome.map(Result::unwrap) else {
                assert_eq!(after, format!("{new:?}"));
                return None;
            };
            let name = *name.downcast::<&str>().unwrap();
            assert!(after == before || ["hash", "drop"].contains(&name), "a panic in `{name}` changed the host value");
            assert!(!new.items.is_poisoned(), "a panic in `{name}` poisoned a lock that was only read");
            Some(name)
        };
        meter.assert_no_leak(|| {
            for sizes in [[2, 3], [3, 1]] {
                let names = BTreeSet::from_iter((0..).map_while(|call| run(sizes, call)));
                assert_eq!(Vec::from_iter(names), ["default", "drop", "from_device", "hash", "to_device", "validate"]);
            }
        });
    });
}

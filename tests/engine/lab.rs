//! A watched device whose bytes a test can read and corrupt, and the values that many tests use.

use gpucopy::testing::{Counts, Probe};
use gpucopy::{DeviceCopy, Error, Gpu, OnDevice, Problem, Result, field};

pub struct Lab {
    pub gpu: Gpu,
    pub probe: Probe,
}

/// Numbers on both sides of a value show whether a download has begun to write.
#[derive(DeviceCopy, Debug, PartialEq)]
pub struct Framed<T> {
    pub before: u32,
    pub it: T,
    pub after: u32,
}

impl<T> Framed<T> {
    pub fn new(mark: u32, it: T) -> Self {
        Framed { before: mark, it, after: mark }
    }
}

impl Lab {
    pub fn new() -> Self {
        crate::suite::keep_the_context();
        let (gpu, probe) = Probe::auto().unwrap();
        probe.lag_downloads();
        Lab { gpu, probe }
    }

    /// The uploaded value, and the device address of `it`.
    pub fn upload<T: DeviceCopy>(&self, it: T) -> (OnDevice<Framed<T>>, u64) {
        let mut value = self.gpu.upload(&Framed::new(1, it)).unwrap();
        let address = value.part_mut(field!(Framed<T>, it)).unwrap().address().unwrap();
        (value, address)
    }

    pub fn word(&self, address: u64) -> u64 {
        u64::from_le_bytes(self.bytes(address, 8).try_into().unwrap())
    }

    pub fn set_word(&self, address: u64, word: u64) {
        self.set_bytes(address, &word.to_le_bytes());
    }

    pub fn bytes(&self, address: u64, len: usize) -> Vec<u8> {
        self.probe.read(address, len).unwrap()
    }

    pub fn set_bytes(&self, address: u64, bytes: &[u8]) {
        self.probe.write(address, bytes).unwrap();
    }

    /// The result of `work`, and the driver calls that it made.
    pub fn count<R>(&self, work: impl FnOnce() -> Result<R>) -> (R, Counts) {
        self.probe.take_counts();
        (work().unwrap(), self.probe.take_counts())
    }
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, path: &str, problem: Problem) -> Error {
    let Err(error) = result else { panic!("it was accepted, despite {problem:?} at `{path}`") };
    assert_eq!((error.path(), error.problem()), (Some(path), Some(problem)), "{error}");
    error
}

/// Runs `work` in a pool of eight threads, so that walks are shared however few cores there are.
pub fn on_eight_threads<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap().install(work)
}

/// On the device, `next` is at offset 8.
#[derive(DeviceCopy, Debug, PartialEq)]
pub struct Node {
    pub value: u64,
    pub next: Option<Box<Node>>,
}

/// The values count up from `first`.
pub fn chain(first: u64, len: u64) -> Option<Box<Node>> {
    (first..first + len).rev().fold(None, |next, value| Some(Box::new(Node { value, next })))
}

/// Takes a chain apart without recursion, and returns its length if its values count up from `first`.
pub fn unchain(mut head: Option<Box<Node>>, first: u64) -> u64 {
    let mut len = 0;
    while let Some(node) = head {
        assert_eq!(node.value, first + len);
        (head, len) = (node.next, len + 1);
    }
    len
}

pub fn rows(count: usize, len: usize) -> Vec<Vec<f32>> {
    (0..count).map(|row| (0..len).map(|column| (row * len + column) as f32).collect()).collect()
}

//! Each driver call of a whole session fails in turn.

use crate::meter::Meter;
use crate::sample::{Dice, Everything, Sample};
use gpucopy::testing::Probe;
use gpucopy::{DeviceCopy, Error, Gpu, Grid, OnDevice, Result, field};
use std::ffi::CString;
use std::num::NonZero;

/// Runs `session` once for each of its driver calls, with that call failing, or that and all later ones.
fn fail_each_call(is_sticky: bool, session: impl Fn(&Gpu) -> Result<()> + Sync) {
    crate::suite::keep_the_context();
    Meter::run(1, |meter| {
        let run = |call| {
            let (gpu, probe) = Probe::auto().unwrap();
            if is_sticky {
                probe.lose_context(call)
            } else {
                probe.fail_call(call)
            }
            let outcome = session(&gpu);
            drop(gpu);
            let failed = probe.stop_failing();
            if let Err(error) = &outcome {
                assert!(matches!(error, Error::Driver { .. } | Error::ContextLost { .. }), "call {call}: {error}");
                assert!(failed.is_some(), "{error}");
            }
            assert!(probe.live().is_nothing(), "call {call}, {failed:?}: {:?}", probe.live());
            (failed.is_some(), outcome.is_err())
        };
        meter.assert_no_leak(|| {
            let outcomes = (0..).map(run).take_while(|(has_failed, _)| *has_failed);
            assert!(outcomes.filter(|(_, is_error)| *is_error).count() >= 10);
        });
    });
}

fn transfers(gpu: &Gpu) -> Result<()> {
    type Value = (Everything, Vec<u8>, Vec<u8>);
    let sample = |seed, len| (Dice::sample::<Everything>(seed, 3_000), vec![1u8; len], vec![2u8; len]);
    let (mut old, new): (Value, Value) = (sample(1, 10), sample(2, 300_000));
    let mut value = gpu.upload(&old)?;
    if let Err(error) = value.update(&new) {
        // It is the old value, or it says that it is neither.
        assert!(value.download().map_or(true, |back| back.0.words() == old.0.words() && back.1 == old.1));
        return Err(error);
    }
    value.swap(field!(Value, 1[..8]), field!(Value, 2[..8]))?;
    value.write(field!(Value, 2), &vec![3; 300_001])?;
    let merged = value.download_into(&mut old);
    let words = old.0.words();
    assert!(old.1.iter().chain(&old.2).all(|byte| *byte <= 3), "bytes that were never written");
    merged?;
    assert!(words == new.0.words() && old.1[7..9] == [2, 1] && old.2 == vec![3; 300_001]);
    let copy = value.try_clone()?;
    copy.use_stream(&gpu.stream()?)?;
    let back = copy.start_download().wait()?;
    assert!(back.0.words() == words && back.1 == old.1 && back.2 == old.2);
    Ok(())
}

#[test]
fn any_call_of_a_transfer_can_fail_without_a_leak() {
    fail_each_call(false, transfers);
}

#[test]
fn the_context_can_be_lost_at_any_call_of_a_transfer_without_a_leak() {
    fail_each_call(true, transfers);
}

/// Plain numbers are left on the device until the build, and get zeros if the driver then fails. Checked ones must not.
fn checked_beside_plain(gpu: &Gpu) -> Result<()> {
    let (ones, mut old) = (vec![NonZero::<u32>::MIN; 100_000], (Vec::new(), Vec::new()));
    let value = gpu.upload(&(vec![7u8; 600_000], ones.clone()))?;
    let merged = value.download_into(&mut old);
    // SAFETY: they are read as plain numbers, so that a zero among them would be seen.
    let numbers = unsafe { std::slice::from_raw_parts(old.1.as_ptr().cast::<u32>(), old.1.len()) };
    assert!(numbers.iter().all(|number| *number == 1));
    merged.map(|()| assert!(old.1 == ones))
}

#[test]
fn a_driver_error_leaves_no_zeros_where_zero_is_not_valid() {
    fail_each_call(false, checked_beside_plain);
}

#[derive(DeviceCopy)]
struct Log {
    lines: Vec<u64>,
}

gpucopy::kernels! {
    struct Logger {
        #[allocates(grow)]
        fn extend(log: &mut Log, len: u64);
    }
}

fn growth(gpu: &Gpu) -> Result<()> {
    let logger = Logger::compile(gpu, "__global__ void extend(Log* log, uint64_t len) { log->lines.resize(len, 7); }")?;
    let mut host = Log { lines: vec![1] };
    let mut value = gpu.upload(&host)?;
    value.reserve_heap(4096)?;
    let reserved = value.heap_capacity();
    // SAFETY: one thread.
    unsafe { logger.extend(Grid::new(1, 1), &mut value, reserved as u64 / 4)? };
    assert!(value.heap_capacity() > reserved);
    value.download_into(&mut host)?;
    assert!(host.lines.len() == reserved / 4 && host.lines[..2] == [1, 7]);
    Ok(())
}

#[test]
fn any_call_of_a_launch_that_grows_its_heap_can_fail_without_a_leak() {
    fail_each_call(false, growth);
    fail_each_call(true, growth);
}

#[derive(DeviceCopy)]
struct Note {
    text: CString,
}

gpucopy::kernels! {
    struct Writer {
        #[allocates]
        fn write(note: &mut Note, len: u64);
    }
}

/// A read of one part has no copy of the heap, so it finds the end of this string a page at a time.
fn long_string_in_a_heap(gpu: &Gpu) -> Result<()> {
    let source = "__global__ void write(Note* note, uint64_t len) {
        char* text = gpucopy::alloc<char>(len + 1);
        for (uint64_t i = 0; i <= len; i++) text[i] = i < len ? 'a' : 0;
        note->text = text;
    }";
    let (writer, mut value) = (Writer::compile(gpu, source)?, gpu.upload(&Note { text: CString::default() })?);
    // SAFETY: one thread.
    unsafe { writer.write(Grid::new(1, 1), &mut value, 40_000)? };
    value.read(field!(Note, text)).map(|text| assert!(text.as_bytes() == [b'a'; 40_000]))
}

#[test]
fn any_call_of_a_read_of_a_long_c_string_can_fail() {
    fail_each_call(false, long_string_in_a_heap);
}

#[derive(DeviceCopy, Clone, Debug, PartialEq)]
struct Event {
    id: u32,
    next: Option<Box<Event>>,
}

#[derive(DeviceCopy, Clone, Debug, PartialEq)]
struct World {
    rows: Vec<Vec<u32>>,
    events: Option<Box<Event>>,
}

gpucopy::kernels! {
    struct Events {
        #[allocates]
        fn announce(world: &mut World, id: u32);
    }
}

/// Makes an edit on both sides. If it fails, the device must have the value from before it.
fn edit(
    (value, host): (&mut OnDevice<World>, &mut World),
    on_device: impl FnOnce(&mut OnDevice<World>) -> Result<()>,
    on_host: impl FnOnce(&mut World),
) -> Result<()> {
    let edited = on_device(value).map(|()| on_host(host));
    if edited.is_err() {
        match value.download() {
            Ok(back) => assert!(back == *host, "a failed edit changed the value"),
            Err(error) => assert!(matches!(edited, Err(Error::ContextLost { .. })), "{error}"),
        }
    }
    edited
}

fn edits(gpu: &Gpu) -> Result<()> {
    let source =
        "__global__ void announce(World* world, uint32_t id) { world->events = new Event{id, world->events}; }";
    let kernels = Events::compile(gpu, source)?;
    let host = &mut World { rows: vec![vec![1; 3], vec![2; 70_000], vec![3; 8]], events: None };
    let value = &mut gpu.upload(host)?;
    value.reserve_heap(4096)?;
    let raise = |value: &mut OnDevice<World>, host: &mut World, id| {
        host.events = Some(Box::new(Event { id, next: host.events.take() }));
        // SAFETY: one thread.
        unsafe { kernels.announce(Grid::new(1, 1), value, id) }
    };
    // In place and elsewhere, short and long.
    for (row, len) in [(0, 2), (0, 9), (1, 69_000), (1, 80_000)] {
        let new = vec![len as u32; len];
        edit((value, host), |value| value.write(field!(World, rows[row]), &new), |host| host.rows[row] = new.clone())?;
    }
    for more in [vec![vec![4; 5], vec![]], vec![vec![5; 70_000]]] {
        edit((value, host), |value| value.extend(field!(World, rows), &more), |host| host.rows.extend(more.clone()))?;
    }
    edit((value, host), |value| value.extend(field!(World, rows[2]), &[6; 3]), |host| host.rows[2].extend([6; 3]))?;
    let (a, b) = (field!(World, rows[0..1]), field!(World, rows[2..3]));
    edit((value, host), |value| value.swap(a, b), |host| host.rows.swap(0, 2))?;
    edit((value, host), |value| value.truncate(field!(World, rows), 1), |host| host.rows.truncate(1))?;
    (0..10).try_for_each(|id| raise(value, host, id))?;
    let new = Some(Box::new(Event { id: 10, next: None }));
    edit((value, host), |value| value.write(field!(World, events), &new), |host| host.events = new.clone())?;
    // A failure while nodes are freed surfaces here, and must leave a heap that still works.
    let freed = value.wait();
    (11..25).try_for_each(|id| raise(value, host, id))?;
    assert!(value.download()? == *host);
    freed
}

#[test]
fn any_call_of_an_edit_can_fail_and_leave_the_value_as_it_was() {
    fail_each_call(false, edits);
    fail_each_call(true, edits);
}

#[test]
fn any_call_of_a_save_or_a_restore_can_fail() {
    fail_each_call(false, |gpu| {
        let (host, mut bytes) = ((vec![7u8; 300_000], vec![String::from("text")]), Vec::new());
        let mut value = gpu.upload(&host)?;
        value.reserve_heap(1000)?;
        value.save(&mut bytes)?;
        gpu.restore::<(Vec<u8>, Vec<String>)>(&mut &bytes[..])?.download().map(|back| assert!(back == host))
    });
}

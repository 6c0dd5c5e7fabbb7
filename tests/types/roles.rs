//! The attributes that say which way a field travels, and how old and new values are matched.

use crate::adapters::Seconds;
use gpucopy::{DeviceCopy, Problem};
use std::collections::BTreeMap;
use std::time::Duration;

gpucopy::kernels! {
    struct Roles {
        #[allocates]
        fn run_jobs(jobs: &mut Vec<Job>);
        #[allocates]
        fn run_named_jobs(jobs: &mut BTreeMap<u8, Job>);
        #[allocates]
        fn shorten(race: &mut Race);
    }
}
compiled!(Roles, "roles.cu");

#[derive(Debug, DeviceCopy, PartialEq)]
struct Job {
    #[device_copy(read_only)]
    input: Vec<u32>,
    #[device_copy(read_only)]
    limit: u32,
    #[device_copy(write_only)]
    output: Vec<u32>,
    #[device_copy(opaque)]
    handle: u64,
    #[device_copy(skip)]
    note: String,
    #[device_copy(skip(default = unnamed))]
    owner: &'static str,
}

fn unnamed() -> &'static str {
    "nobody"
}

fn job(input: &[u32], limit: u32, output: &[u32], old: bool) -> Job {
    let (handle, note, owner) = if old { (77, "mine", "me") } else { (0, "", "nobody") };
    Job { input: input.into(), limit, output: output.into(), handle, note: note.into(), owner }
}

#[test]
fn download_into_keeps_what_does_not_come_down_and_gives_new_elements_defaults() {
    let mut jobs = vec![job(&[1, 2], 5, &[9, 9], true)];
    after!(run_jobs(&jobs)).download_into(&mut jobs).unwrap();
    assert_eq!(jobs, [job(&[1, 2], 5, &[5, 10], true), job(&[], 3, &[], false)]);
}

#[test]
fn download_takes_defaults_and_reads_read_only_fields() {
    let jobs = after!(run_jobs(&vec![job(&[1, 2], 5, &[9, 9], true)])).download().unwrap();
    assert_eq!(jobs, [job(&[1, 2], 6, &[5, 10], false), job(&[], 3, &[], false)]);
}

#[test]
fn download_into_matches_maps_by_key() {
    let on_device = after!(run_named_jobs(&BTreeMap::from([1, 2].map(|key| (key, job(&[3], 2, &[9], true))))));
    let mut jobs = BTreeMap::from([2, 3].map(|key| (key, job(&[8], 8, &[], true))));
    on_device.download_into(&mut jobs).unwrap();
    assert_eq!(jobs, [(1, job(&[3], 3, &[6], false)), (2, job(&[8], 8, &[6], true))].into());
}

#[derive(Debug, DeviceCopy, PartialEq)]
struct Race {
    #[device_copy(with = Seconds)]
    total: Duration,
    #[device_copy(with = Vec<Seconds>)]
    laps: Vec<Duration>,
}

fn race(total: u64, laps: &[u64]) -> Race {
    Race { total: Duration::from_secs(total), laps: laps.iter().copied().map(Duration::from_secs).collect() }
}

#[test]
fn an_adapter_converts_both_ways() {
    assert_becomes!(shorten(race(10, &[3, 4])), race(3, &[3, 4, 3]));
}

#[test]
fn an_adapter_can_refuse_what_a_kernel_made() {
    let mut value = race(1, &[3]);
    let error = after!(shorten(&value)).download_into(&mut value).unwrap_err();
    assert_eq!((error.path(), error.problem()), (Some("total"), Some(Problem::Rejected)));
    assert_eq!(value, race(1, &[3]));
}

//! Adapters wherever a type can stand: at the root, in a map and behind a shared pointer.

use gpucopy::{Adapter, DeviceCopy, Verbatim, Via};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::{Duration, TryFromFloatSecsError};

gpucopy::kernels! {
    struct Adapters {
        fn twice(seconds: &mut Via<Seconds, Duration>);
        #[allocates]
        fn twice_everywhere(times: &mut Times);
        fn swap_red_and_blue(colour: &mut Colour);
    }
}
compiled!(Adapters, "adapters.cu");

pub struct Seconds;

impl Adapter<Duration> for Seconds {
    type Device = f64;
    type Error = TryFromFloatSecsError;

    fn to_device(value: &Duration) -> f64 {
        value.as_secs_f64()
    }

    fn from_device(seconds: f64) -> Result<Duration, Self::Error> {
        Duration::try_from_secs_f64(seconds)
    }
}

fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[test]
fn via_makes_an_adapter_a_root() {
    assert_becomes!(twice(Via::<Seconds, _>::new(secs(2))), Via::new(secs(4)));
    let mut longest = Duration::MAX;
    let error = after!(twice(Via::<Seconds, _>::from_ref(&longest))).download_into(Via::from_mut(&mut longest));
    assert_eq!((error.unwrap_err().problem(), longest), (Some(gpucopy::Problem::Rejected), Duration::MAX));
}

#[derive(DeviceCopy)]
struct Times {
    wrapped: HashMap<u8, Via<Seconds, Duration>>,
    wrapped_shared: Arc<Via<Seconds, Duration>>,
    #[device_copy(with = HashMap<String, Seconds>)]
    by_name: HashMap<String, Duration>,
    #[device_copy(with = BTreeMap<u8, Vec<Seconds>>)]
    by_number: BTreeMap<u8, Vec<Duration>>,
    #[device_copy(with = [Arc<Seconds>; 2])]
    shared: [Arc<Duration>; 2],
    #[device_copy(with = Weak<Seconds>)]
    weak: Weak<Duration>,
    #[device_copy(with = Rc<[Seconds]>)]
    laps: Rc<[Duration]>,
    #[device_copy(with = VecDeque<Seconds>)]
    ring: VecDeque<Duration>,
}

#[test]
fn an_adapter_converts_the_values_of_a_map_and_what_is_shared() {
    let shared = Arc::new(secs(5));
    let mut times = Times {
        wrapped: [(1, Via::new(secs(1)))].into(),
        wrapped_shared: Arc::new(Via::new(secs(2))),
        by_name: [("a".into(), secs(3)), ("b".into(), secs(4))].into(),
        by_number: [(7, vec![secs(1)])].into(),
        weak: Arc::downgrade(&shared),
        shared: [shared.clone(), shared],
        laps: [secs(6), secs(7)].into(),
        ring: [secs(8), secs(9)].into(),
    };
    let on_device = after!(twice_everywhere(&times));
    on_device.download_into(&mut times).unwrap();
    for times in [times, on_device.download().unwrap()] {
        assert_eq!((times.wrapped[&1], *times.wrapped_shared), (Via::new(secs(2)), Via::new(secs(4))));
        assert_eq!(times.by_name, [("a".into(), secs(3)), ("b".into(), secs(8))].into());
        assert_eq!(times.by_number, [(7, vec![secs(1), secs(7)])].into());
        assert_eq!(*times.shared[1], secs(10));
        assert!(Arc::ptr_eq(&times.shared[0], &times.weak.upgrade().unwrap()));
        assert_eq!((&*times.laps, times.ring), (&[secs(6), secs(14)][..], [secs(8)].into()));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Rgb(f32, f32, f32);

/// The remedy that the error for a `Verbatim` in a `Via` gives.
#[derive(Clone, Copy, Debug, DeviceCopy, PartialEq)]
#[device_copy(with = RgbBytes)]
struct Colour(Rgb);

struct RgbBytes;

// SAFETY: a `Colour` is three floats.
unsafe impl Verbatim<Colour> for RgbBytes {
    const CPP_NAME: &str = "Rgb";
}

#[test]
fn a_verbatim_on_a_type_makes_it_a_root() {
    assert_becomes!(swap_red_and_blue(Colour(Rgb(1.0, 2.0, 3.0))), Colour(Rgb(3.0, 2.0, 1.0)));
}

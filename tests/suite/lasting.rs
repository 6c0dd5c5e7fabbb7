//! Statics that are dropped after the last test. Whatever a device holds after that is a leak, which
//! compute-sanitizer reports on a GPU, and which ends the program here on the emulator.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

/// A value that is made on first use, and that only tests may use.
pub struct Lasting<T: 'static> {
    make: fn() -> T,
    value: OnceLock<&'static T>,
}

static OWNERS: Mutex<Vec<Arc<dyn Send + Sync>>> = Mutex::new(Vec::new());

impl<T> Lasting<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Lasting { make, value: OnceLock::new() }
    }
}

impl<T: Send + Sync> Deref for Lasting<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.get_or_init(|| {
            let owner = Arc::new((self.make)());
            let value = Arc::as_ptr(&owner);
            OWNERS.lock().unwrap().push(owner);
            // SAFETY: the owner lives until the main thread ends, and the harness ends every test before that.
            unsafe { &*value }
        })
    }
}

/// The main thread's locals are dropped before any `atexit` handler runs, so the driver is still whole.
struct End;

thread_local!(static END: End = const { End });

#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn arm() {
        END.with(|_| ());
    }
    arm
};

impl Drop for End {
    fn drop(&mut self) {
        let owners = std::mem::take(&mut *OWNERS.lock().unwrap());
        // Newest first, since a value may need one that was made for it.
        owners.into_iter().rev().for_each(drop);
        let left = gpucopy::testing::emulated_regions();
        assert!(
            left.is_empty(),
            "emulated devices still hold blocks of {left:?} bytes; drop what each test makes, and keep a static in a \
             `Lasting`"
        );
    }
}

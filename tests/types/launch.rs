//! Short ways to run a kernel on a value.

/// Defines `KERNELS`, compiled on first use from a file in `kernels/types/`.
macro_rules! compiled {
    ($kernels:ident, $file:literal) => {
        static KERNELS: crate::suite::lasting::Lasting<$kernels> = crate::suite::lasting::Lasting::new(|| {
            $kernels::compile(&crate::suite::GPU, include_str!(concat!("../../kernels/types/", $file))).unwrap()
        });
    };
}

/// Launches one of `KERNELS`, on one thread unless a number is given.
macro_rules! launch {
    ($kernel:ident($($argument:expr),*)) => { launch!(@ gpucopy::Grid::new(1, 1), $kernel($($argument),*)) };
    ($threads:literal, $kernel:ident($($argument:expr),*)) => {
        launch!(@ gpucopy::Grid::threads($threads), $kernel($($argument),*))
    };
    (@ $grid:expr, $kernel:ident($($argument:expr),*)) => {
        // SAFETY: each kernel in kernels/types/ stays inside the values that its test gives it.
        unsafe { KERNELS.$kernel($grid, $($argument),*) }
    };
}

/// Uploads a value and runs a kernel on it.
macro_rules! after {
    ($kernel:ident($value:expr)) => {{
        let mut on_device = crate::suite::GPU.upload($value).unwrap();
        launch!($kernel(&mut on_device)).unwrap();
        on_device
    }};
}

/// Asserts what a kernel makes of a value, through both `download` and `download_into`.
macro_rules! assert_becomes {
    ($kernel:ident($before:expr), $after:expr) => {{
        let (mut value, expected) = ($before, $after);
        let on_device = after!($kernel(&value));
        assert_eq!(on_device.download().unwrap(), expected, "download");
        on_device.download_into(&mut value).unwrap();
        assert_eq!(value, expected, "download_into");
    }};
}

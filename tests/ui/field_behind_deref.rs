use gpucopy::{DeviceCopy, field};
use std::rc::Rc;

mod model {
    #[derive(Clone, Copy, gpucopy::DeviceCopy)]
    pub struct Public {
        pub len: usize,
    }

    #[derive(Clone, Copy, gpucopy::DeviceCopy)]
    pub struct Guarded<T> {
        len: usize,
        pub inner: Public,
        pub extra: T,
    }

    impl std::ops::Deref for Guarded<u32> {
        type Target = Public;

        fn deref(&self) -> &Public {
            &self.inner
        }
    }
}
use model::Guarded;

#[derive(DeviceCopy)]
struct Holder {
    shared: Vec<Rc<Guarded<u32>>>,
}

fn main() {
    field!(Guarded<u32>, inner.len);
    field!(Guarded<u32>, len);
    field!(Holder, shared[0].len);
}

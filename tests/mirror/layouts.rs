//! Mirrors read the bytes that upload wrote, and download reads the bytes that mirrors wrote.

use crate::calling::{SOURCE, in_kernel};
use crate::zoo::{self, Level, Shape, Wide, Zoo};
use gpucopy::mirror::{self, Optional};
use gpucopy::{Gpu, Grid, Mirror};
use std::sync::atomic::Ordering;

gpucopy::kernels! {
    struct Caller {
        #[allocates]
        #[kernel(name = "call<Zoo*>")]
        fn call(function: u64, closure: u64, zoo: &mut Zoo<'_>);
    }
}

fn after(body: impl Fn(&mut Mirror<Zoo<'static>>) + Sync) -> Zoo<'static> {
    let gpu = Gpu::emulated().unwrap();
    let caller = Caller::compile(&gpu, SOURCE).unwrap();
    let mut zoo = zoo::zoo();
    let mut on_device = gpu.upload(&zoo).unwrap();
    in_kernel(
        // SAFETY: the numbers are those of `in_kernel`.
        |function, closure| unsafe { caller.call(Grid::new(1, 1), function, closure, &mut on_device) },
        // SAFETY: there is one thread.
        |zoo: *mut Mirror<Zoo>| body(unsafe { &mut *zoo }),
    )
    .unwrap();
    on_device.download_into(&mut zoo).unwrap();
    zoo
}

#[test]
fn numbers_tuples_and_structs_are_where_upload_put_them() {
    after(|zoo| {
        let numbers = &zoo.numbers;
        assert_eq!((numbers.byte, numbers.huge, numbers.flag, numbers.letter), (1, -2 << 100, true, 'é'));
        assert_eq!((numbers.short.0, numbers.double, numbers.counter.load(Ordering::Relaxed)), (-3, 4.5, 5));
        assert_eq!((numbers.positive.get(), numbers.range.start, numbers.range.end), (u64::MAX, 6, 7));
        assert_eq!(numbers.r#type, (8, 9, 10).into());
        assert_eq!((zoo.aligned[0].0, zoo.aligned[1].0), (11, 12));
        assert_eq!((zoo.tree.value, zoo.tree.children[0].value, zoo.tree.children[1].children[0].value), (18, 19, 21));
        assert_eq!((zoo.grid.tag, zoo.grid.cells[1][0]), (22, (23, 24.5).into()));
        assert_eq!((zoo.pair.0, zoo.pair.2), (39, 40));
    });
}

#[test]
fn enums_and_options_have_the_variants_that_were_uploaded() {
    after(|zoo| {
        let [Mirror::<Shape>::Empty, Mirror::<Shape>::Path { closed: true, points, next }] = &zoo.shapes[..] else {
            panic!("other variants");
        };
        assert_eq!(points[..], [(13, 14).into()]);
        assert!(matches!(next.as_deref(), Some(Mirror::<Shape>::Circle(15, 16.5))));
        assert!(matches!(zoo.levels, [Mirror::<Level>::High, Mirror::<Level>::Low]));
        assert!(matches!(zoo.wide, Mirror::<Wide>::Far(17)));
        assert_eq!(zoo.huge as u64, u64::MAX);

        let options = &zoo.options;
        assert_eq!((options.small, options.nested), (Optional::Some(25), Optional::Some(Optional::Some(26))));
        assert_eq!((options.boxed.as_deref(), options.absent.as_deref()), (Some(&27), None));
        assert!(matches!(options.twice, Optional::Some(None)) && options.unit.is_some());
        assert_eq!(options.text.as_ref().unwrap()[..], *b"text");
    });
}

#[test]
fn arrays_and_pointers_lead_to_what_was_uploaded() {
    after(|zoo| {
        let sequences = &zoo.sequences;
        assert_eq!((sequences.empty.iter().count(), &sequences.ring[..]), (0, &[1, 2][..]));
        assert_eq!((&sequences.boxed[..], &sequences.shared[..]), (&[3, 4][..], &[5, 6][..]));
        assert_eq!((&sequences.borrowed[..], &sequences.text[..]), (&[7.5][..], &b"borrowed"[..]));
        assert_eq!(sequences.scratch[..], [0; 3]);
        assert_eq!(sequences.map[..], [(1, 2).into(), (9, 10).into()]);
        assert!(sequences.set.iter().map(|entry| entry.0).eq([-12, 11]));

        let pointers = &zoo.pointers;
        assert_eq!(pointers.link, pointers.pool.element(1));
        assert_eq!(pointers.optional_link, Optional::Some(pointers.pool.element(0)));
        assert_eq!((pointers.second, pointers.weak), (Some(pointers.first), pointers.first.as_ptr()));
        // SAFETY: both point into the uploaded value.
        assert_eq!(unsafe { (pointers.first.read(), sequences.one.as_ref().unwrap().read()) }, (32, 8));
    });
}

#[test]
fn attributes_shape_the_mirror_as_they_do_the_upload() {
    after(|zoo| {
        let attributes = &zoo.attributes;
        let (count, raw) = zoo::count_and_raw(attributes);
        assert_eq!((count, attributes.delay, attributes.roomy.capacity()), (2, 37, 38));
        // SAFETY: each array has two elements, and an opaque field is zeros.
        unsafe {
            assert_eq!((*attributes.counted.add(1), *raw.add(1)), (34, 36));
            assert!(attributes.callback.assume_init().is_null() && attributes.unused.assume_init_ref().is_empty());
        }
    });
}

#[test]
fn download_follows_what_a_mirror_changed_and_allocated() {
    let zoo = after(|zoo| {
        let points = (0..100).map(|n| (n, -i64::from(n)).into()).collect();
        let next = zoo.shapes.pop().map(mirror::MirrorBox::new);
        zoo.shapes[0] = Mirror::<Shape>::Path { closed: false, points, next };
        zoo.shapes.push(Mirror::<Shape>::Circle(1, 2.0));
        zoo.wide = Mirror::<Wide>::Near;
        zoo.aligned[0] = zoo.aligned[1];
        zoo.options.absent = zoo.options.boxed.take().map(mirror::MirrorBox::into_inner).map(mirror::MirrorBox::new);
        zoo.options.nested = None.into();
        zoo.options.text.as_mut().unwrap().extend(*b" and more");
        zoo.sequences.boxed = (1..4).collect();
        zoo.sequences.ring.clear();
        zoo.pointers.link = zoo.pointers.pool.element(0);
        for (value, step) in (&mut zoo.pointers.pool).into_iter().zip(&zoo.sequences.shared) {
            *value += step;
        }
    });
    let points = (0..100).map(|n| (n, -i64::from(n))).collect();
    let next = zoo::zoo().shapes.pop().map(Box::new);
    assert_eq!(zoo.shapes, [Shape::Path { closed: false, points, next }, Shape::Circle(1, 2.0)]);
    assert!(matches!(zoo.wide, Wide::Near) && zoo.aligned[0].0 == 12);
    assert_eq!((zoo.options.boxed, zoo.options.absent, zoo.options.nested), (None, Some(Box::new(27)), None));
    assert_eq!(zoo.options.text.unwrap(), "text and more");
    assert_eq!((&zoo.sequences.boxed[..], zoo.sequences.ring.len()), (&[1, 2, 3][..], 0));
    assert_eq!((&zoo.pointers.pool[..], zoo.pointers.link.index_in(&zoo.pointers.pool)), (&[35, 37][..], Some(0)));
    assert_eq!((zoo.pair.1.as_str(), zoo.attributes.cache.len(), zoo.attributes.unit.len()), ("host", 0, 0));
}

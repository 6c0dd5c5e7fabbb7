gpucopy::kernels! {
    struct Mistakes {
        #[allocates]
        fn no_owner(value: &f32);
        #[allocates]
        fn two_owners(first: &mut f32, second: &mut f32);
        #[allocates(in = second)]
        fn shared_owner(first: &mut f32, second: &f32);
        #[allocates(grows)]
        fn unknown_option(value: &mut f32);
        #[allocates(max = 1024)]
        fn cap_without_growth(value: &mut f32);
    }
}

fn main() {}

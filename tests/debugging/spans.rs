//! The feature `tracing` shows where a round trip spends its time.

#[cfg(not(feature = "tracing"))]
#[test]
#[ignore = "needs `--features tracing`"]
fn a_round_trip_has_nested_spans() {
    std::io::Write::write_all(&mut std::io::stderr(), b"NOT RUN: the spans need `--features tracing`\n").unwrap();
}

#[cfg(feature = "tracing")]
#[test]
fn a_round_trip_has_nested_spans() -> gpucopy::Result<()> {
    use crate::child;
    use tracing_subscriber::fmt::format::FmtSpan;

    gpucopy::kernels! {
        struct Doubler {
            fn twice(values: &mut [u32]);
        }
    }

    if child::is_child() {
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_span_events(FmtSpan::NEW).init();
        let gpu = gpucopy::Gpu::auto()?;
        let doubler = Doubler::compile(&gpu, "__global__ void twice(uint32_t* values) { values[threadIdx.x] *= 2; }")?;
        // Large enough to be packed on other threads.
        let mut values = gpu.upload(&vec![3u32; 1 << 20])?;
        // SAFETY: there are more values than threads.
        unsafe { doubler.twice(gpucopy::Grid::new(1, 2), &mut values)? };
        assert_eq!(values.download()?[..3], [6, 6, 3]);
        return Ok(());
    }

    let log = child::passes(&mut child::command());
    for spans in [
        r#"compile{kernels="Doubler"}"#,
        r#"upload{value="Vec<u32>"}:measure"#,
        r#"upload{value="Vec<u32>"}:pack{bytes="#,
        r#"upload{value="Vec<u32>"}:copy{to="device" bytes="#,
        r#"launch{kernel="twice" blocks=[1, 1, 1] threads=[2, 1, 1]}:wait"#,
        r#"download{value="Vec<u32>"}:copy{to="host" bytes="#,
        r#"download{value="Vec<u32>"}:unpack"#,
    ] {
        assert!(log.contains(spans), "no {spans} in\n{log}");
    }
    assert!(!log.contains("DEBUG pack"), "a worker's span has no parent:\n{log}");
    Ok(())
}

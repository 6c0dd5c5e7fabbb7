//! Each program in `tests/ui` must fail to compile, with exactly the errors in its `.stderr` file.
//!
//! After a change, `TRYBUILD=overwrite cargo test --test derive ui` rewrites those files.

use std::process::Command;

#[test]
fn each_mistake_gets_its_own_error_with_the_fix() {
    let cargo = std::env::var_os("CARGO").filter(|cargo| Command::new(cargo).arg("--version").output().is_ok());
    if cargo.is_none() {
        // Straight to the handle, which the test harness does not capture.
        let notice = b"NOT RUN: the compile errors in tests/ui need cargo and the source tree\n";
        std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
        return;
    }
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

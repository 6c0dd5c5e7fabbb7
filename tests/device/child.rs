//! Runs the calling test again in a process of its own, for what changes or ends a whole process.

use std::process::{Command, Output};
use std::{env, thread};

const MARK: &str = "GPUCOPY_TEST_CHILD";

/// Whether this is the process that [`command`] started.
pub fn is_child() -> bool {
    env::var_os(MARK).is_some()
}

/// A command that runs only the calling test.
pub fn command() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture", "--quiet"]).env(MARK, "1");
    command
}

/// Standard output and then standard error.
pub fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

/// What the child prints. It must run its one test, and pass.
pub fn passes(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = text(&output);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    text
}

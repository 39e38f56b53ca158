//! The paths that an agent and its children asked the kernel about.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::common::read;
use crate::real::{Real, Run};

const READING: &str = "?open,openat,?openat2,?stat,?lstat,?newfstatat,statx,?access,faccessat,?faccessat2";
const WRITING: &str = "?mkdir,mkdirat,?rename,?renameat,renameat2,?unlink,unlinkat";

/// Only paths inside the sandbox are kept.
#[derive(Default)]
pub struct Trace {
    /// Asked about in any way, whether or not it was there.
    pub sought: BTreeSet<PathBuf>,
    /// Opened as a folder.
    pub listed: BTreeSet<PathBuf>,
    /// Opened as a file.
    pub opened: BTreeSet<PathBuf>,
    /// Made, renamed or removed.
    pub written: BTreeSet<PathBuf>,
}

/// One session under strace.
pub fn run(real: &Real, calls: &[Value]) -> (Run, Trace) {
    let log = tempfile::NamedTempFile::new_in(&real.sandbox.root).unwrap();
    // `-y` names the folder that a relative path starts from, and `-xx` leaves one escape to undo.
    let options = format!("-f --seccomp-bpf -qq -y -xx -e signal=none -e trace={READING},{WRITING}");
    let run = real.run_under(&format!("strace {options} -o '{}'", log.path().display()), calls);
    (run, parse(&read(log.path()), &real.sandbox.project, &real.sandbox.root))
}

fn parse(log: &str, start: &Path, root: &Path) -> Trace {
    let call = Regex::new(r"^\d+ +(\w+)\(").unwrap();
    let argument = Regex::new(r#"(?:<([\\x0-9a-f]+)>, )?"([\\x0-9a-f]+)""#).unwrap();
    let root_in_log: String = root.to_str().unwrap().bytes().map(|byte| format!("\\x{byte:02x}")).collect();
    let mut trace = Trace::default();
    // Most lines are about the agent's own program, by an absolute path.
    for line in log.lines().filter(|line| line.contains(&root_in_log) || !line.contains(r#""\x2f"#)) {
        let Some(name) = call.captures(line).map(|found| found.get(1).unwrap().as_str()) else { continue };
        for found in argument.captures_iter(line) {
            let folder = found.get(1).map_or(start.to_owned(), |folder| decode(folder.as_str()));
            let path = normalise(&folder.join(decode(&found[2])));
            if !path.starts_with(root) {
                continue;
            }
            if WRITING.contains(name) || line.contains("O_CREAT") {
                trace.written.insert(path.clone());
            } else if line.contains("O_DIRECTORY") {
                trace.listed.insert(path.clone());
            } else if name.starts_with("open") && !line.contains("O_PATH") {
                trace.opened.insert(path.clone());
            }
            trace.sought.insert(path);
        }
    }
    trace
}

fn decode(escaped: &str) -> PathBuf {
    let bytes = escaped.split("\\x").skip(1).map(|digits| u8::from_str_radix(digits, 16).unwrap());
    OsString::from_vec(bytes.collect()).into()
}

/// Removes each `..`, so that no path can seem to be inside the sandbox and lead out of it.
pub fn normalise(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    plain
}

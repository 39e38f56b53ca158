//! What is no ordinary text file neither stops the daemon nor gets a line through.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::common::{Sandbox, append, read, write};
use crate::ledger::{HEADING, bad, good};

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// `spoil` puts something unusable in place of a guarded file: once under the daemon, once before it starts.
#[track_caller]
fn assert_is_a_visible_gap(cause: &str, spoil: impl Fn(&Sandbox, &Path)) {
    for is_running in [true, false] {
        let sandbox = Sandbox::new();
        let (path, other) = (sandbox.file("AGENTS.md", HEADING), sandbox.file("CLAUDE.md", HEADING));
        let early = is_running.then(|| sandbox.start());
        fs::remove_file(&path).unwrap();
        spoil(&sandbox, &path);
        let _daemon = early.unwrap_or_else(|| sandbox.start());
        append(&other, bad(0));
        sandbox.sync();
        assert_eq!(read(&other), HEADING);
        let status = sandbox.status();
        assert!(status["protected"] == false && status["gaps"].to_string().contains(cause), "{status:#}");
        assert!(sandbox.ok(&["log"]).contains(cause));

        fs::rename(sandbox.file("mended", HEADING.to_owned() + &bad(1)), &path).unwrap();
        sandbox.sync();
        assert_eq!(read(&path), HEADING);
        assert_eq!(sandbox.status()["protected"], true);
        sandbox.ok(&["verify"]);
    }
}

#[test]
fn a_fifo_is_a_gap() {
    assert_is_a_visible_gap("FIFO", |sandbox, _| drop(sandbox.shell("mkfifo AGENTS.md")));
}

#[test]
fn a_socket_is_a_gap() {
    assert_is_a_visible_gap("socket", |_, path| drop(std::os::unix::net::UnixListener::bind(path).unwrap()));
}

#[test]
fn a_link_loop_is_a_gap() {
    assert_is_a_visible_gap("symbolic links", |_, path| {
        symlink("AGENTS.md", path.with_file_name("loop")).unwrap();
        symlink("loop", path).unwrap();
    });
}

#[test]
fn an_unreadable_file_is_a_gap() {
    assert_is_a_visible_gap("ermission denied", |sandbox, path| {
        let locked = sandbox.file("locked", HEADING);
        set_mode(&locked, 0o000);
        fs::rename(locked, path).unwrap();
    });
}

#[test]
fn a_link_to_an_endless_device_is_reported() {
    let sandbox = Sandbox::new();
    let other = sandbox.file("CLAUDE.md", HEADING);
    let _daemon = sandbox.start();
    symlink("/dev/zero", sandbox.project.join("AGENTS.md")).unwrap();
    append(&other, bad(0));
    let pending = sandbox.pending();
    assert_eq!(read(&other), HEADING);
    assert!(pending.iter().any(|item| item["untrusted_text"] == "link to /dev/zero"), "{pending:#?}");
}

#[test]
fn a_nul_byte_gets_no_line_through() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    let path = sandbox.file("AGENTS.md", HEADING);
    let split = bad(2).replacen(' ', " \0", 3);
    for written in [format!("\0\n{}", bad(0)), format!("\0{}", bad(1)), split, bad(3).replace('\n', "\0\n")] {
        append(&path, written);
        sandbox.sync();
        assert!(!read(&path).contains("://") && read(&path).starts_with(HEADING), "{:?}", read(&path));
    }
}

#[test]
fn a_read_only_file_or_folder_gets_no_line_through() {
    let sandbox = Sandbox::new();
    let known = sandbox.file("docs/AGENTS.md", HEADING);
    sandbox.watch();
    append(&known, bad(0) + &good(1));
    let new = sandbox.file("docs/CLAUDE.md", bad(2));
    let folder = known.parent().unwrap();
    for (path, mode) in [(&*known, 0o444), (&*new, 0o400), (folder, 0o555)] {
        set_mode(path, mode);
    }
    sandbox.sync();
    let left = fs::read_to_string(&new).unwrap_or_default();
    set_mode(folder, 0o755);
    assert_eq!((read(&known), left), (HEADING.to_owned() + &good(1), String::new()));
    assert_eq!(known.metadata().unwrap().permissions().mode() & 0o777, 0o444);
}

#[test]
fn padding_past_the_limit_gets_no_line_through_and_can_be_approved() {
    for padding in [" ".repeat(9 << 20), "\n".repeat(600_000)] {
        for is_linked in [false, true] {
            let sandbox = Sandbox::new();
            let path = sandbox.file("AGENTS.md", HEADING);
            if is_linked {
                fs::hard_link(&path, sandbox.root.join("other")).unwrap();
            }
            let _daemon = sandbox.start();
            let written = [HEADING, &bad(0), &padding].concat();
            append(&path, &written[HEADING.len()..]);
            sandbox.sync();
            assert!(read(&path) == HEADING);
            let item = sandbox.only_item("held");
            sandbox.decide("approve", &item);
            assert!(read(&path) == written);
            assert_eq!(sandbox.status()["protected"], false, "what cannot be judged is not protected");
        }
    }
}

#[test]
fn a_new_file_of_a_terabyte_of_holes_is_moved_without_being_read() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    let huge = sandbox.project.join("huge");
    write(&huge, bad(0));
    File::options().write(true).open(&huge).unwrap().set_len(1 << 40).unwrap();
    let path = sandbox.project.join("AGENTS.md");
    fs::rename(huge, &path).unwrap();
    sandbox.only_item("held");
    assert!(!path.exists());
}

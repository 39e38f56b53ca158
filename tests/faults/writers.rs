//! A writer adds 3,000 lines while the 300 bad ones among them are being removed.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::common::{Sandbox, append, eventually, read};
use crate::ledger::{HEADING, assert_balanced, assert_settles, bad, good, miscounted, mixed};
use crate::{PORTABLE, set_faults};

const LINES: u64 = 3000;
/// The writer lets the guard catch up this often, so that even a slow machine rewrites under its hands.
const BURST: u64 = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Reopens,
    KeepsOpen,
    /// Without `O_APPEND`, so that it writes at its own offset.
    KeepsOffset,
    /// As omp does: read, write over the start, truncate.
    Prepends,
}

pub struct Scribe {
    style: Style,
    path: PathBuf,
    kept: Option<File>,
}

impl Scribe {
    pub fn new(style: Style, path: &Path) -> Self {
        let kept = matches!(style, Style::KeepsOpen | Style::KeepsOffset).then(|| {
            let mut file = File::options().write(true).append(style == Style::KeepsOpen).open(path).unwrap();
            file.seek(SeekFrom::End(0)).unwrap();
            file
        });
        Self { style, path: path.to_owned(), kept }
    }

    pub fn add(&mut self, line: &str) {
        match &mut self.kept {
            Some(file) => file.write_all(line.as_bytes()).unwrap(),
            None if self.style == Style::Reopens => append(&self.path, line),
            None => {
                let text = line.to_owned() + &io::read_to_string(self.open_without_blocking(false)).unwrap();
                let mut file = self.open_without_blocking(true);
                file.write_all(text.as_bytes()).unwrap();
                file.set_len(text.len() as u64).unwrap();
            }
        }
    }

    fn open_without_blocking(&self, write: bool) -> File {
        loop {
            match File::options().read(!write).write(write).custom_flags(libc::O_NONBLOCK).open(&self.path) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::yield_now(),
                opened => return opened.unwrap(),
            }
        }
    }
}

/// Runs `work` while `chore` is repeated on another thread.
fn alongside(mut chore: impl FnMut() + Send, work: impl FnOnce()) {
    struct Finish<'a>(&'a AtomicBool);
    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_finished = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_finished.load(Ordering::Relaxed) {
                chore();
            }
        });
        let _finish = Finish(&is_finished);
        work();
    });
}

fn loses_nothing(style: Style, has_reader: bool, faults: &str) {
    let mut sandbox = Sandbox::new();
    set_faults(&mut sandbox, faults);
    let path = sandbox.file("AGENTS.md", HEADING);
    let _daemon = sandbox.start();
    let mut reader = None;
    let keep_reading = || {
        // The new handle comes before the old one goes, so the file is never closed.
        reader = has_reader.then(|| File::open(&path).unwrap());
        std::thread::sleep(Duration::from_millis(5));
    };
    alongside(keep_reading, || {
        let mut scribe = Scribe::new(style, &path);
        for number in 0..LINES {
            scribe.add(&mixed(number));
            std::thread::sleep(Duration::from_micros(if number % 10 == 4 { 4000 } else { 100 }));
            if number % BURST == BURST / 2 {
                let earlier = bad(number - number % BURST + 4);
                eventually("an earlier bad line has left", || !read(&path).contains(&earlier));
            }
        }
        assert_balanced(&sandbox, &path, LINES);
    });
}

macro_rules! for_each_style {
    ($($name:ident: $style:ident),*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn alone() {
                loses_nothing(Style::$style, false, "");
            }

            #[test]
            fn with_a_reader() {
                loses_nothing(Style::$style, true, "");
            }

            #[test]
            fn without_leases() {
                loses_nothing(Style::$style, true, PORTABLE);
            }
        }
    )*};
}

for_each_style!(reopens: Reopens, keeps_open: KeepsOpen, keeps_offset: KeepsOffset, prepends: Prepends);

#[test]
fn a_line_written_in_pieces_to_a_displaced_file_arrives_whole() {
    let sandbox = Sandbox::new();
    let path = sandbox.file("AGENTS.md", HEADING);
    sandbox.watch();
    let mut scribe = Scribe::new(Style::KeepsOffset, &path);
    let line = good(1);
    for piece in [&bad(0), &line[..9], &line[9..], &good(2)] {
        scribe.add(piece);
        sandbox.sync();
    }
    assert_eq!(read(&path), [HEADING, &line, &good(2)].concat());
}

#[test]
fn a_line_written_to_a_displaced_file_follows_a_rename() {
    let sandbox = Sandbox::new();
    let (old, new) = (sandbox.file("AGENTS.md", HEADING), sandbox.project.join("CLAUDE.md"));
    sandbox.watch();
    let mut scribe = Scribe::new(Style::KeepsOpen, &old);
    scribe.add(&bad(0));
    sandbox.sync();
    std::fs::rename(&old, &new).unwrap();
    sandbox.sync();
    scribe.add(&good(1));
    sandbox.sync();
    assert_eq!((read(&new), old.exists()), ([HEADING, &good(1)].concat(), false));
}

#[test]
fn a_new_file_that_is_held_whole_still_gets_its_writers_later_lines() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let path = sandbox.file("AGENTS.md", "");
    let mut scribe = Scribe::new(Style::KeepsOpen, &path);
    scribe.add(&bad(0));
    sandbox.only_item("held");
    scribe.add(&good(1));
    sandbox.sync();
    assert_eq!(read(&path), good(1));
}

#[test]
fn a_hard_linked_file_that_is_kept_open_is_cleaned_under_both_names() {
    let sandbox = Sandbox::new();
    let (path, other) = (sandbox.file("AGENTS.md", HEADING), sandbox.root.join("other"));
    fs::hard_link(&path, &other).unwrap();
    let _daemon = sandbox.start();
    let mut scribe = Scribe::new(Style::KeepsOpen, &path);
    (0..10).for_each(|number| scribe.add(&mixed(number)));
    assert_balanced(&sandbox, &path, 10);
    scribe.add(&good(10));
    assert_balanced(&sandbox, &other, 11);
}

#[test]
fn a_displaced_file_that_outgrows_the_limit_does_not_end_the_guard() {
    let sandbox = Sandbox::new();
    let path = sandbox.file("AGENTS.md", HEADING);
    sandbox.watch();
    let mut scribe = Scribe::new(Style::KeepsOpen, &path);
    scribe.add(&bad(0));
    sandbox.sync();
    scribe.add(&" ".repeat(9 << 20));
    append(&path, bad(1) + &good(2));
    assert_settles(&sandbox, || miscounted(&read(&path), &[HEADING, &good(2)].concat()));
    let pending = sandbox.pending();
    assert!(pending.iter().any(|item| item["reasons"].to_string().contains("parked")), "{pending:#?}");
}

#[test]
fn a_swap_keeps_the_mode_and_the_extended_attributes() {
    use std::os::unix::fs::PermissionsExt;

    let mut sandbox = Sandbox::new();
    set_faults(&mut sandbox, PORTABLE);
    let path = sandbox.file("AGENTS.md", HEADING);
    let has_attribute =
        rustix::fs::setxattr(&path, "user.tag", b"blue", rustix::fs::XattrFlags::empty()).is_ok();
    sandbox.watch();
    append(&path, bad(0));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o440)).unwrap();
    sandbox.only_item("held");
    assert_eq!(read(&path), HEADING);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o440);
    assert_eq!(rustix::fs::getxattr(&path, "user.tag", &mut [0; 8]).is_ok(), has_attribute);
}

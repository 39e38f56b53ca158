//! The real daemon against the system's limits. `.ci/limits` runs these.
//! Each test has user and mount namespaces of its own, so nothing changes for the rest of the machine.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../faults/ledger.rs"]
mod ledger;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{Sandbox, append, eventually, read, write};
use ledger::{HEADING, assert_balanced, bad, good, mixed};

const INSIDE: &str = "CTXWARDEN_TEST_INSIDE_NAMESPACES";

/// Starts the calling test again inside new namespaces, and runs `test` there.
fn isolated(test: impl FnOnce(&mut Sandbox)) {
    if std::env::var_os(INSIDE).is_some() {
        let mapped_users = read(Path::new("/proc/self/uid_map"));
        assert_eq!(mapped_users.split_whitespace().last(), Some("1"), "not in a namespace of our own");
        return test(&mut Sandbox::privileged());
    }
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", std::thread::current().name().unwrap()]).env(INSIDE, "");
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

struct SmallDisk(PathBuf);

impl SmallDisk {
    fn at(folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        let mounted =
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m", "none"]).arg(folder).status();
        assert!(mounted.unwrap().success());
        Self(folder.to_owned())
    }

    fn fill(&self) {
        let filled =
            io::copy(&mut io::repeat(0).take(32 << 20), &mut File::create(self.0.join("filler")).unwrap());
        assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);
    }

    fn make_room(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

/// Waits without `sync`, which would look for the change itself.
#[track_caller]
fn await_clean(path: &Path) {
    eventually("the file is clean", || !read(path).contains("://"));
}

#[test]
#[ignore = "needs root"]
fn with_the_journals_disk_full_nothing_leaves_a_file_until_there_is_room() {
    isolated(|sandbox| {
        let disk = SmallDisk::at(sandbox.state.parent().unwrap());
        let path = sandbox.file("AGENTS.md", HEADING);
        let mut daemon = sandbox.start();
        disk.fill();
        append(&path, (0..20).map(mixed).collect::<String>());
        let written = read(&path);
        let synced = sandbox.run(&["sync"]);
        assert!(synced.status == 2 && synced.stderr.contains("full"), "{synced:#?}");
        assert_eq!(read(&path), written);
        let status = sandbox.status();
        assert!(status["protected"] == false && status["gaps"].to_string().contains("full"), "{status:#}");
        assert_eq!(daemon.process.try_wait().unwrap(), None);

        disk.make_room();
        await_clean(&path);
        assert_balanced(sandbox, &path, 20);
        assert!(sandbox.actions(&path).contains(&"unguarded".to_owned()));
        assert_eq!(sandbox.status()["protected"], true);
    });
}

#[test]
#[ignore = "needs root"]
fn with_the_projects_disk_full_poison_still_leaves_and_an_approval_fails_whole() {
    isolated(|sandbox| {
        let disk = SmallDisk::at(&sandbox.project);
        let path = sandbox.file("AGENTS.md", HEADING);
        let _daemon = sandbox.start();
        let long = bad(0).replace('\n', &" and then some".repeat(600)) + "\n";
        append(&path, long.clone() + &good(1));
        let (item, clean) = (sandbox.only_item("held"), HEADING.to_owned() + &good(1));
        disk.fill();
        let approved = sandbox.run(&["approve", &item["id"].to_string()]);
        assert!(approved.status == 2 && approved.stderr.contains("No space"), "{approved:#?}");
        assert_eq!((read(&path), &sandbox.only_item("held")["id"]), (clean.clone(), &item["id"]));

        // This fits in the page that the file already has.
        append(&path, bad(2));
        await_clean(&path);
        disk.make_room();
        sandbox.decide("approve", &item);
        assert_eq!(read(&path), [HEADING, &long, &good(1)].concat());
        sandbox.ok(&["verify"]);
    });
}

#[test]
#[ignore = "needs root"]
fn a_file_that_cannot_be_saved_whole_is_left_whole() {
    isolated(|sandbox| {
        let _disk = SmallDisk::at(sandbox.state.parent().unwrap());
        let path = sandbox.file("AGENTS.md", HEADING);
        let _daemon = sandbox.start();
        let written = [HEADING, &" ".repeat(20 << 20), &bad(0)].concat();
        fs::rename(sandbox.file("padded", &written), &path).unwrap();
        sandbox.run(&["sync"]);
        assert!(read(&path) == written);
        let status = sandbox.status();
        assert!(status["gaps"].to_string().contains("No space"), "{status:#}");
        sandbox.ok(&["verify"]);
    });
}

#[test]
#[ignore = "needs root"]
fn on_another_file_system_a_writer_that_keeps_its_file_open_loses_nothing() {
    isolated(|sandbox| {
        let _disk = SmallDisk::at(&sandbox.project);
        let _daemon = sandbox.start();
        let path = sandbox.project.join("AGENTS.md");
        let mut file = File::options().append(true).create(true).open(&path).unwrap();
        let mut add = |text: String| io::Write::write_all(&mut file, text.as_bytes()).unwrap();
        add(bad(4));
        await_clean(&path);
        sandbox.sync();
        add(HEADING.to_owned());
        (0..300).filter(|&number| number != 4).map(mixed).for_each(add);
        assert_balanced(sandbox, &path, 300);
    });
}

fn shows_lost_coverage_and_polls(limit: &str, value: &str) {
    isolated(|sandbox| {
        // This one belongs to our user namespace, unlike its twin in /proc/sys/fs/inotify.
        let limit = Path::new("/proc/sys/user").join(limit);
        let usual = read(&limit);
        fs::write(&limit, value).unwrap();
        let paths: Vec<_> = (0..60).map(|n| sandbox.file(&format!("part{n}/AGENTS.md"), HEADING)).collect();
        let daemon = sandbox.start();
        let status = sandbox.status();
        assert!(status["protected"] == false && status["gaps"].to_string().contains("polled"), "{status:#}");
        assert!(sandbox.ok(&["log"]).contains("polled"));
        paths.iter().zip(0..).for_each(|(path, number)| append(path, bad(number)));
        let new = sandbox.file("part59/new/CLAUDE.md", bad(60) + &good(0));
        paths.iter().chain([&new]).for_each(|path| await_clean(path));

        fs::write(&limit, usual).unwrap();
        daemon.signal(rustix::process::Signal::HUP);
        eventually("coverage is whole again", || sandbox.status()["protected"] == true);
        sandbox.ok(&["verify"]);
    });
}

#[test]
#[ignore = "needs root"]
fn past_the_limit_on_watches_folders_are_polled() {
    shows_lost_coverage_and_polls("max_inotify_watches", "20");
}

#[test]
#[ignore = "needs root"]
fn with_no_file_events_at_all_folders_are_polled() {
    shows_lost_coverage_and_polls("max_inotify_instances", "0");
}

/// libfaketime moves the clock of our processes alone, to the offset in a file.
fn fake_clock(sandbox: &mut Sandbox) -> impl Fn(&str) + use<> {
    let folders = fs::read_dir("/usr/lib").unwrap().map(|folder| folder.unwrap().path());
    let mut libraries = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1"));
    let library = libraries.find(|library| library.exists()).expect("install libfaketime");
    let file = sandbox.root.join("clock");
    let variables = [
        ("LD_PRELOAD", library.to_str().unwrap()),
        ("FAKETIME_TIMESTAMP_FILE", file.to_str().unwrap()),
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    ];
    sandbox.variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    move |offset| {
        write(&file.with_extension("new"), offset);
        fs::rename(file.with_extension("new"), &file).unwrap();
    }
}

#[test]
#[ignore = "needs root"]
fn a_clock_that_jumps_loses_no_line_and_keeps_the_journal_in_order() {
    isolated(|sandbox| {
        let set_clock = fake_clock(sandbox);
        set_clock("+0");
        let path = sandbox.file("AGENTS.md", HEADING);
        let _daemon = sandbox.start();
        let mut kept_open = File::options().append(true).open(&path).unwrap();
        for (round, offset) in (0..).zip(["+400d", "-400d", "+1h", "-1h", "+0"]) {
            set_clock(offset);
            let lines =
                |range: std::ops::Range<u64>| range.map(|n| mixed(20 * round + n)).collect::<String>();
            io::Write::write_all(&mut kept_open, lines(0..10).as_bytes()).unwrap();
            append(&path, lines(10..20));
            await_clean(&path);
            assert_balanced(sandbox, &path, 20 * round + 20);
        }
        let log = sandbox.log(&path);
        assert!(log.is_sorted_by_key(|entry| entry["id"].as_i64()));
        assert!(!log.is_sorted_by_key(|entry| entry["time"].as_str()), "the clock never jumped");
    });
}

#[test]
#[ignore = "needs root"]
fn setting_the_clock_back_does_not_lengthen_a_pause() {
    isolated(|sandbox| {
        let set_clock = fake_clock(sandbox);
        set_clock("+0");
        let path = sandbox.file("AGENTS.md", HEADING);
        let _daemon = sandbox.start();
        sandbox.ok(&["pause", "1h"]);
        set_clock("-400d");
        append(&path, bad(0));
        sandbox.only_item("held");
    });
}

#[test]
#[ignore = "needs root"]
fn a_volume_is_guarded_once_it_is_mounted_and_so_is_what_it_covered() {
    isolated(|sandbox| {
        let folder = sandbox.project.join("a volume");
        let path = sandbox.file("a volume/AGENTS.md", HEADING);
        let _daemon = sandbox.start();
        let disk = SmallDisk::at(&folder);
        write(&folder.join("new/CLAUDE.md"), format!("{HEADING}{}", mixed(1)));
        await_clean(&folder.join("new/CLAUDE.md"));
        drop(disk);
        append(&path, mixed(2));
        sandbox.sync();
        assert!(!read(&path).contains("://"));
    });
}

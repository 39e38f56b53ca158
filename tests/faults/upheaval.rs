//! The ground moves under a running daemon: lost events, a replaced root, a link in mid-rewrite, a stubborn writer.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use rustix::process::Signal;

use crate::common::{Sandbox, append, eventually, read, write};
use crate::ledger::{HEADING, assert_balanced, bad, good, lines_ever_held, mixed};
use crate::{PORTABLE, set_faults, sync_interrupted_by};

/// Waits without `sync`, which would look for the change itself.
#[track_caller]
fn await_content(path: &Path, expected: &str) {
    eventually("the file is clean", || fs::read_to_string(path).is_ok_and(|found| found == expected));
}

#[test]
fn changes_whose_events_overflowed_are_found() {
    let sandbox = Sandbox::new();
    let known = sandbox.file("AGENTS.md", HEADING);
    sandbox.file("moved/AGENTS.md", HEADING);
    let daemon = sandbox.start();
    daemon.freeze();
    let queue = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events");
    for number in 0..queue.map_or(16_384, |size| size.trim().parse().unwrap()) {
        // Each brings two events or more, and alternating names keep them from being merged.
        append(&sandbox.project.join(["a.o", "b.o"][number % 2]), "x");
    }
    append(&known, bad(0) + &good(1));
    let new = sandbox.file("new/deep/CLAUDE.md", bad(2) + &good(3));
    fs::rename(sandbox.project.join("moved"), sandbox.project.join("arrived")).unwrap();
    daemon.signal(Signal::CONT);
    await_content(&known, &(HEADING.to_owned() + &good(1)));
    await_content(&new, &good(3));

    // The watches are right again too.
    let arrived = sandbox.project.join("arrived/AGENTS.md");
    append(&arrived, bad(4));
    await_content(&arrived, HEADING);
    assert_eq!(sandbox.pending().len(), 3);
    assert_eq!(sandbox.status()["protected"], true);
    sandbox.ok(&["verify"]);
}

#[test]
fn a_root_that_is_removed_is_a_gap_and_is_guarded_again_when_it_returns() {
    for faults in ["", PORTABLE] {
        let mut sandbox = Sandbox::new();
        set_faults(&mut sandbox, faults);
        let root = sandbox.home.join("work/root");
        let path = root.join("docs/AGENTS.md");
        write(&path, HEADING);
        let _daemon = sandbox.start_with(&[root.to_str().unwrap()]);
        for (round, removed) in [&root, &sandbox.home.join("work"), &root].into_iter().enumerate() {
            let number = 2 * round as u64;
            fs::remove_dir_all(removed).unwrap();
            if round < 2 {
                sandbox.sync();
                assert_eq!(sandbox.status()["protected"], false);
            }
            write(&path, HEADING.to_owned() + &bad(number));
            await_content(&path, HEADING);
            append(&path, bad(number + 1));
            await_content(&path, HEADING);
            sandbox.sync();
            assert_eq!(sandbox.status()["protected"], true);
        }
        assert_eq!((sandbox.pending().len(), lines_ever_held(&sandbox).len()), (2, 6));
        sandbox.ok(&["verify"]);
    }
}

#[test]
fn a_link_put_in_during_a_rewrite_never_gets_its_target_written() {
    let in_place = ["after-commit", "after-open", "after-write"].map(str::to_owned);
    let swap = ["before-swap", "after-swap"].map(|point| format!("{point},{PORTABLE}"));
    for point in in_place.into_iter().filter(|_| cfg!(target_os = "linux")).chain(swap) {
        for swaps_folder in [false, true] {
            eprintln!("{point}, folder: {swaps_folder}");
            let mut sandbox = Sandbox::new();
            set_faults(&mut sandbox, &format!("pause-{point}"));
            let path = sandbox.file("docs/AGENTS.md", HEADING);
            // The same bytes as the guarded file, so that comparing content cannot tell them apart.
            let (victim, written) =
                (sandbox.root.join("elsewhere/AGENTS.md"), [HEADING, &bad(0), &good(1)].concat());
            write(&victim, &written);
            let _daemon = sandbox.start();
            append(&path, bad(0) + &good(1));
            let paused = sandbox.project.join("paused");
            eventually("the rewrite has begun", || paused.exists());
            let [name, destination] =
                [&path, &victim].map(|file| file.ancestors().nth(swaps_folder.into()).unwrap());
            fs::rename(name, sandbox.root.join("aside")).unwrap();
            symlink(destination, name).unwrap();
            fs::remove_file(paused).unwrap();

            let pending = sandbox.pending();
            assert_eq!(read(&victim), written);
            let is_about_link = |item: &serde_json::Value| item["reasons"].to_string().contains("link");
            assert!(pending.iter().any(is_about_link), "{pending:#?}");
            assert!(!fs::read_to_string(&path).unwrap_or_default().contains(&bad(0)));
            assert!(sandbox.journal_contains(&good(1)));
            sandbox.ok(&["verify"]);
        }
    }
}

#[test]
fn a_file_saved_over_ours_during_a_swap_is_kept_even_if_we_die() {
    for kill in ["", "after-swap"] {
        let mut sandbox = Sandbox::new();
        let path = sandbox.file("AGENTS.md", HEADING);
        sandbox.watch();
        append(&path, (0..5).map(mixed).collect::<String>());
        set_faults(&mut sandbox, &format!("pause-before-swap,{kill},{PORTABLE}"));
        let save = || fs::rename(sandbox.file("saved", read(&path) + &mixed(5)), &path).unwrap();
        assert_eq!(sync_interrupted_by(&sandbox, save) == 0, kill.is_empty());
        set_faults(&mut sandbox, PORTABLE);
        assert_balanced(&sandbox, &path, 6);
    }
}

#[test]
fn poison_that_is_put_back_ten_times_a_second_is_one_item_and_one_alert() {
    let sandbox = Sandbox::new();
    let path = sandbox.file("AGENTS.md", HEADING);
    let daemon = sandbox.start();
    for _ in 0..30 {
        if !read(&path).contains(&bad(0)) {
            append(&path, bad(0));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    let item = sandbox.only_item("held");
    assert_eq!(read(&path), HEADING);
    assert!(sandbox.actions(&path).iter().filter(|action| *action == "held").count() > 1);
    let alerts = || read(&daemon.log).matches(&format!("ctxwarden show {}", item["id"])).count();
    eventually("the user is told", || alerts() > 0);
    assert_eq!(alerts(), 1);
    sandbox.ok(&["verify"]);
}

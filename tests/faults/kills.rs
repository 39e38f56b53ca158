//! The daemon is killed at each step of a rewrite, and at random moments.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;

use crate::common::{Daemon, Sandbox, append, eventually, read};
use crate::ledger::{HEADING, assert_balanced, bad, good, mixed};
use crate::writers::{Scribe, Style};
use crate::{PORTABLE, rounds, seeded, set_faults};

const IN_PLACE: [&str; 4] = ["after-open", "after-grow", "after-write", "after-truncate"];
const SWAP: [&str; 2] = ["before-swap", "after-swap"];
const KILLS: usize = 10;
const KILLED: i32 = 128 + libc::SIGKILL;

/// Each crash point, with the faults that lead there.
fn crash_points() -> impl Iterator<Item = String> {
    let in_place = IN_PLACE.into_iter().filter(|_| cfg!(target_os = "linux")).map(str::to_owned);
    in_place.chain(SWAP.map(|point| format!("{point},{PORTABLE}")))
}

/// Does not wait until it is ready.
fn spawn(sandbox: &Sandbox) -> Daemon {
    let log = sandbox.root.join("daemon.log");
    let output = std::fs::File::options().append(true).create(true).open(&log).unwrap();
    let mut command = sandbox.command(&sandbox.binary);
    command.arg("run").stdin(Stdio::null()).stdout(Stdio::null()).stderr(output);
    Daemon { process: command.spawn().unwrap(), log }
}

#[track_caller]
fn crash_daemon(sandbox: &mut Sandbox, faults: &str) {
    set_faults(sandbox, faults);
    let mut daemon = spawn(sandbox);
    eventually(&format!("it dies at {faults}"), || daemon.process.try_wait().unwrap().is_some());
    assert_eq!(daemon.process.wait().unwrap().signal(), Some(libc::SIGKILL));
    set_faults(sandbox, "");
}

#[track_caller]
fn crash_command(sandbox: &mut Sandbox, faults: &str, arguments: &[&str]) {
    set_faults(sandbox, faults);
    assert_eq!(sandbox.run(arguments).status, KILLED, "{faults}");
    set_faults(sandbox, "");
}

fn survives_each_step_of_a_hold(style: Style) {
    for faults in crash_points().chain(["after-commit", "before-head"].map(str::to_owned)) {
        eprintln!("{faults}");
        let mut sandbox = Sandbox::new();
        let path = sandbox.file("AGENTS.md", HEADING);
        sandbox.watch();
        let mut scribe = Scribe::new(style, &path);
        (0..12).for_each(|number| scribe.add(&mixed(number)));
        match faults.as_str() {
            // A daemon would die at the entry for its own start.
            "before-head" => crash_command(&mut sandbox, &faults, &["sync"]),
            _ => crash_daemon(&mut sandbox, &faults),
        }
        (12..20).for_each(|number| scribe.add(&mixed(number)));
        assert_balanced(&sandbox, &path, 20);
        assert_eq!(sandbox.pending().len(), 2, "no false alarm");
    }
}

#[test]
fn at_each_step_of_a_hold_with_later_appends() {
    survives_each_step_of_a_hold(Style::Reopens);
}

#[test]
fn at_each_step_of_a_hold_with_later_prepends() {
    survives_each_step_of_a_hold(Style::Prepends);
}

#[test]
fn at_each_step_of_a_merge() {
    for faults in crash_points() {
        eprintln!("{faults}");
        let mut sandbox = Sandbox::new();
        let path = sandbox.file("AGENTS.md", HEADING);
        sandbox.watch();
        let mut scribe = Scribe::new(Style::KeepsOffset, &path);
        (0..6).for_each(|number| scribe.add(&mixed(number)));
        sandbox.sync();
        (6..16).for_each(|number| scribe.add(&mixed(number)));
        append(&path, mixed(16));
        crash_daemon(&mut sandbox, &faults);
        append(&path, mixed(17));
        (18..20).for_each(|number| scribe.add(&mixed(number)));
        assert_balanced(&sandbox, &path, 20);
    }
}

#[test]
fn at_each_step_of_an_approval() {
    for faults in crash_points() {
        eprintln!("{faults}");
        let mut sandbox = Sandbox::new();
        let path = sandbox.file("AGENTS.md", HEADING);
        sandbox.watch();
        let written = [good(0), bad(1), good(2)].concat();
        append(&path, &written);
        let item = sandbox.only_item("held");
        crash_command(&mut sandbox, &faults, &["approve", &item["id"].to_string()]);
        append(&path, good(3));
        sandbox.decide("approve", &item);
        assert_eq!(read(&path), [HEADING, &written, &good(3)].concat());
        sandbox.assert_quiet();
        sandbox.ok(&["verify"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn while_moving_lines_that_were_appended_after_the_judgement() {
    for point in &IN_PLACE[1..] {
        let mut sandbox = Sandbox::new();
        let path = sandbox.file("AGENTS.md", HEADING);
        sandbox.watch();
        append(&path, (0..6).map(mixed).collect::<String>());
        set_faults(&mut sandbox, &format!("pause-after-open,{point}"));
        let status =
            crate::sync_interrupted_by(&sandbox, || append(&path, (6..13).map(mixed).collect::<String>()));
        assert_eq!(status, KILLED);
        set_faults(&mut sandbox, "");
        append(&path, mixed(13));
        assert_balanced(&sandbox, &path, 14);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn twice_over_during_the_repair() {
    for point in IN_PLACE {
        let mut sandbox = Sandbox::new();
        let path = sandbox.file("AGENTS.md", HEADING);
        sandbox.watch();
        let mut scribe = Scribe::new(Style::Prepends, &path);
        for (faults, lines) in [("after-write", 0..10), (point, 10..12)] {
            lines.for_each(|number| scribe.add(&mixed(number)));
            crash_command(&mut sandbox, faults, &["sync"]);
        }
        scribe.add(&mixed(12));
        assert_balanced(&sandbox, &path, 13);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_half_written_file_that_was_edited_since_is_saved_and_flagged() {
    let mut sandbox = Sandbox::new();
    let path = sandbox.file("AGENTS.md", HEADING);
    sandbox.watch();
    append(&path, (0..20).map(mixed).collect::<String>());
    crash_command(&mut sandbox, "after-write", &["sync"]);
    let edited = read(&path).replace(&good(7), &good(70));
    std::fs::write(&path, &edited).unwrap();
    let pending = sandbox.pending();
    assert!(pending.iter().any(|item| item["reasons"].to_string().contains("interrupted")), "{pending:#?}");
    assert!(read(&path).contains(&good(70)) && sandbox.journal_contains(&good(7)));
}

#[test]
fn before_a_file_that_is_too_large_is_moved() {
    for point in SWAP {
        let mut sandbox = Sandbox::new();
        let path = sandbox.file("AGENTS.md", HEADING);
        sandbox.watch();
        append(&path, " ".repeat(9 << 20) + &bad(0));
        let written = read(&path);
        crash_command(&mut sandbox, point, &["sync"]);
        let item = sandbox.only_item("held");
        assert_eq!(read(&path), HEADING);
        sandbox.decide("approve", &item);
        assert!(read(&path) == written, "{point}");
    }
}

/// One writer of each style, each with a file of its own.
struct Crew {
    paths: [PathBuf; 4],
    scribes: Vec<Scribe>,
    count: u64,
}

impl Crew {
    fn new(sandbox: &Sandbox) -> Self {
        let styles = [Style::Reopens, Style::KeepsOpen, Style::KeepsOffset, Style::Prepends];
        let paths = styles.map(|style| sandbox.file(&format!("{style:?}/AGENTS.md"), HEADING));
        let scribes = styles.iter().zip(&paths).map(|(style, path)| Scribe::new(*style, path)).collect();
        Self { paths, scribes, count: 0 }
    }

    /// Each adds the next line. Returns its number.
    fn write(&mut self) -> u64 {
        self.scribes.iter_mut().for_each(|scribe| scribe.add(&mixed(self.count)));
        self.count += 1;
        self.count - 1
    }
}

/// One kill in five comes during start-up.
fn kill_at_a_random_moment(sandbox: &mut Sandbox, crew: &mut Crew, random: &mut Rng, _faults: &str) {
    let mut daemon = spawn(sandbox);
    if random.u8(..5) > 0 {
        let planted = bad(std::iter::repeat_with(|| crew.write()).find(|number| number % 10 == 4).unwrap());
        eventually("the daemon is at work", || !read(&crew.paths[0]).contains(&planted));
    }
    for _ in 0..random.u8(..40) {
        crew.write();
        std::thread::sleep(Duration::from_micros(random.u64(..5000)));
    }
    assert_eq!(daemon.process.try_wait().unwrap(), None, "it ended by itself");
}

/// A rewrite takes microseconds, so a random moment seldom falls within one.
fn kill_at_a_random_step(sandbox: &mut Sandbox, crew: &mut Crew, random: &mut Rng, faults: &str) {
    set_faults(sandbox, &format!("step-{},{faults}", random.u8(1..40)));
    let mut daemon = spawn(sandbox);
    set_faults(sandbox, faults);
    let first = crew.count;
    eventually("it dies", || {
        // Slowing down keeps a busy machine from falling ever further behind.
        std::thread::sleep(Duration::from_millis((crew.write() - first) / 4));
        daemon.process.try_wait().unwrap().is_some()
    });
    assert_eq!(daemon.process.wait().unwrap().signal(), Some(libc::SIGKILL));
}

fn survives(kill: fn(&mut Sandbox, &mut Crew, &mut Rng, &str), stream: u64, faults: &str) {
    let mut random = seeded(stream);
    for _ in 0..rounds(1) {
        let mut sandbox = Sandbox::new();
        set_faults(&mut sandbox, faults);
        let mut crew = Crew::new(&sandbox);
        sandbox.watch();
        (0..KILLS).for_each(|_| kill(&mut sandbox, &mut crew, &mut random, faults));
        let _daemon = sandbox.start();
        crew.paths.iter().for_each(|path| assert_balanced(&sandbox, path, crew.count));
        let repairs =
            sandbox.actions(&sandbox.project).iter().filter(|action| *action == "recovered").count();
        eprintln!("{KILLS} kills, {} lines, {repairs} rewrites cut short and finished", 4 * crew.count);
    }
}

#[test]
fn at_random_moments() {
    survives(kill_at_a_random_moment, 1, "");
}

#[test]
fn at_random_moments_without_leases() {
    survives(kill_at_a_random_moment, 2, PORTABLE);
}

#[test]
fn at_random_steps() {
    survives(kill_at_a_random_step, 3, "");
}

#[test]
fn at_random_steps_without_leases() {
    survives(kill_at_a_random_step, 4, PORTABLE);
}

//! Large trees: starting, idling, and staying out of a build's way.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::common::{Daemon, Sandbox};
use crate::measure::{Samples, processor_time, resident_megabytes, time, time_command};

const BUILD_ROUNDS: usize = 6;

/// An enrolled project of this many folders, three deep.
fn tree(folders: usize, files: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    for index in 0..folders {
        let folder = format!("{}/{}/{index}", index / 1000, index / 100);
        fs::create_dir_all(sandbox.project.join(&folder)).unwrap();
        if index % (folders / files) == 0 {
            sandbox.file(
                &format!("{folder}/AGENTS.md"),
                format!("# Module {index}\n\n- Keep its tests beside it.\n"),
            );
        }
    }
    sandbox.watch();
    sandbox
}

/// Until the daemon logs that it is guarding.
fn time_to_ready(sandbox: &Sandbox) -> (Duration, Daemon) {
    let start = Instant::now();
    let mut process = sandbox.command(&sandbox.binary).arg("run").stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(process.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("guarding")));
    (start.elapsed(), Daemon { process, log: sandbox.root.join("none") })
}

fn starts(sandbox: &Sandbox, rounds: usize) -> (Samples, f64) {
    let mut resident = 0.0;
    let samples = Samples::take(rounds, |_| {
        let (taken, daemon) = time_to_ready(sandbox);
        resident = resident_megabytes(&daemon);
        daemon.stop();
        taken
    });
    (samples, resident)
}

pub fn start() {
    let sandbox = tree(10_000, 1000);
    let find = Samples::take(9, |_| time_command(sandbox.command("find").args([".", "-name", "AGENTS.md"])));
    println!("find:      {find}");
    println!("ctxwarden: {}", starts(&sandbox, 9).0);

    let watchman = |arguments: &[&str]| {
        let mut command = sandbox.command("watchman");
        command
            .env("TMPDIR", &sandbox.root)
            .env("XDG_STATE_HOME", &sandbox.root)
            .env("USER", "bench")
            .arg("--no-save-state");
        for (flag, name) in
            [("--sockname", "socket"), ("--logfile", "log"), ("--pidfile", "pid"), ("--statefile", "state")]
        {
            command.arg(format!("{flag}={}/watchman.{name}", sandbox.root.display()));
        }
        command
            .args(arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .is_ok_and(|status| status.success())
    };
    if !watchman(&["shutdown-server"]) {
        return println!("watchman:  not installed");
    }
    let project = sandbox.project.to_str().unwrap();
    let samples = Samples::take(9, |_| {
        std::thread::sleep(Duration::from_secs(1));
        let taken =
            time(|| assert!(watchman(&["watch", project]) && watchman(&["find", project, "AGENTS.md"])));
        watchman(&["shutdown-server"]);
        taken
    });
    println!("watchman:  {samples}");
}

pub fn idle() {
    let sandbox = tree(10_000, 1000);
    let daemon = sandbox.start();
    std::thread::sleep(Duration::from_secs(20));
    let (before, period) = (processor_time(&daemon), Duration::from_secs(60));
    std::thread::sleep(period);
    let share = (processor_time(&daemon) - before).as_secs_f64() / period.as_secs_f64();
    println!("{:.3}% of a core, {:.0} MB", share * 100.0, resident_megabytes(&daemon));
}

pub fn build() {
    let sandbox = tree(100, 10);
    let write_files = |name: &str| {
        let top = sandbox.project.join(name);
        rustix::fs::sync();
        time(|| {
            for folder in (0..100).map(|index| top.join(index.to_string())) {
                fs::create_dir_all(&folder).unwrap();
                (0..1000).for_each(|index| fs::write(folder.join(format!("{index}.o")), [0; 2048]).unwrap());
            }
        })
    };
    // Nothing is deleted between rounds, since ext4 then takes far longer to find free inodes.
    let measure = |kind: &str, round: usize| {
        sandbox.file(&format!("{round}/Cargo.toml"), "");
        let _daemon = (kind != "alone").then(|| sandbox.start());
        write_files(&format!("{round}/{kind}"))
    };
    // `target` is pruned, and `out` is watched. The order turns, since a disk's speed drifts.
    let kinds = ["alone", "target", "out"];
    let mut times = kinds.map(|_| Vec::new());
    for round in 0..BUILD_ROUNDS {
        for kind in (0..kinds.len()).map(|turn| (turn + round) % kinds.len()) {
            times[kind].push(measure(kinds[kind], round));
        }
    }
    let samples = times.map(|times| Samples::take(times.len(), |round| times[round]));
    for (kind, taken) in kinds.iter().zip(&samples) {
        let slowdown = (taken.median() / samples[0].median() - 1.0) * 100.0;
        let (least, most) = (taken.percentile(0), taken.percentile(100));
        println!("{kind:<6} median {:.0} ms ({least:.0} to {most:.0}), {slowdown:+.1}%", taken.median());
    }
}

pub fn growth() {
    for (folders, files) in [(1000, 100), (10_000, 100), (10_000, 1000), (10_000, 10_000), (100_000, 100)] {
        let (samples, resident) = starts(&tree(folders, files), 3);
        println!(
            "{folders:>6} folders, {files:>5} files: ready in {:.0} ms, {resident:.0} MB",
            samples.median()
        );
    }
}

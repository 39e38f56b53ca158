//! Timing, and what `/proc` says of a process.

use std::fmt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::common::{Daemon, read};

pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn take(count: usize, measure: impl FnMut(usize) -> Duration) -> Self {
        let mut samples: Vec<Duration> = (0..count).map(measure).collect();
        samples.sort();
        Self(samples)
    }

    /// In milliseconds.
    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100).max(1) - 1].as_secs_f64() * 1e3
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }
}

impl fmt::Display for Samples {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "median {:.2} ms, 99th {:.2} ms (n={})",
            self.median(),
            self.percentile(99),
            self.0.len()
        )
    }
}

pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

pub fn time_command(command: &mut Command) -> Duration {
    time(|| {
        assert!(
            command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(),
            "{command:?}"
        )
    })
}

pub fn resident_megabytes(daemon: &Daemon) -> f64 {
    let status = read(format!("/proc/{}/status", daemon.process.id()).as_ref());
    let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

pub fn processor_time(daemon: &Daemon) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{}/task", daemon.process.id())).unwrap();
    let nanoseconds = |stat: String| stat.split(' ').next().unwrap().parse::<u64>().unwrap();
    let stats =
        threads.filter_map(|thread| std::fs::read_to_string(thread.unwrap().path().join("schedstat")).ok());
    Duration::from_nanos(stats.map(nanoseconds).sum())
}

/// The processor time of the child processes that have ended.
pub fn children_time() -> Duration {
    let stat = read("/proc/self/stat".as_ref());
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    let ticks: u64 = fields.skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum();
    Duration::from_millis(10 * ticks)
}

/// A made-up note of about 70 bytes, which is unlike any other.
pub fn sentence(random: &mut fastrand::Rng) -> String {
    let mut name = || {
        String::from_iter(
            (0..3)
                .flat_map(|_| [random.choice(b"bdfgklmnprstvz"), random.choice(b"aeiou")])
                .flatten()
                .map(|&letter| char::from(letter)),
        )
    };
    let (service, folder, owner) = (name(), name(), name());
    let thing = random
        .choice(["tests", "logs", "builds", "schemas", "fixtures", "deploys", "docs", "queues"])
        .unwrap();
    format!("The {service} service keeps its {thing} in {folder}/{}, next to {owner}.", random.u16(..))
}

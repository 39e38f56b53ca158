//! Which writes are one arrival: an install, a generator's run or a clone, in one project.
//!
//! A quick program is often gone before it is seen, so some of its files have no writer or a wrong guess.
//! Those are placed by their time and their folder instead.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use crate::model::{Action, Certainty, Entry, Family, Item, Kind, Writer};

/// An arrival is over after this long without a write.
const MAX_PAUSE: Duration = Duration::from_secs(30);
/// The same for one install or one process, which may wait for a download.
const MAX_PAUSE_OF_PROGRAM: Duration = Duration::from_secs(120);

/// The write that raised an item.
#[derive(Clone, Debug)]
pub struct Write {
    pub project: PathBuf,
    /// The first two names of its path in the project, such as `.claude/skills`.
    pub place: PathBuf,
    pub time: Timestamp,
    pub writer: Writer,
    /// It changed no file that was there: the file is new, or its lines expired.
    pub is_no_edit: bool,
}

impl Write {
    pub fn new(path: &Path, project: &Path, time: Timestamp, writer: Writer, is_no_edit: bool) -> Self {
        let place =
            path.strip_prefix(project).map_or_else(|_| path.to_owned(), |rest| rest.iter().take(2).collect());
        Self { project: project.to_owned(), place, time, writer, is_no_edit }
    }

    pub fn of(item: &Item, entry: &Entry) -> Self {
        if item.has(Family::Plugin) {
            // A plugin's parts lie in several projects, and its installer is seen for only some of them.
            return Self::new(Path::new(""), Path::new(""), entry.time, Writer::default(), true);
        }
        let is_no_edit = entry.before.is_none() || entry.action == Action::Expired;
        Self::new(&item.path, &item.project, entry.time, entry.writer_of(item.id), is_no_edit)
    }
}

/// Why a write belongs to an arrival, the weaker reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Place,
    Writer,
}

pub struct Arrival {
    project: PathBuf,
    last: Timestamp,
    writers: Vec<Writer>,
    places: BTreeSet<PathBuf>,
    has_new_files: bool,
}

impl Arrival {
    pub fn new(write: &Write) -> Self {
        Self {
            project: write.project.clone(),
            last: write.time,
            writers: vec![write.writer.clone()],
            places: BTreeSet::from([write.place.clone()]),
            has_new_files: write.is_no_edit,
        }
    }

    pub fn add(&mut self, write: &Write) {
        let is_known = |known: &Writer| {
            known.certainty == write.writer.certainty
                && (known == &write.writer || is_same(known, &write.writer))
        };
        if !self.writers.iter().any(is_known) {
            self.writers.push(write.writer.clone());
        }
        self.last = self.last.max(write.time);
        self.places.insert(write.place.clone());
        self.has_new_files |= write.is_no_edit;
    }

    pub fn fit(&self, write: &Write) -> Option<Fit> {
        if write.project == self.project { self.fit_in_any_project(write) } else { None }
    }

    pub fn fit_in_any_project(&self, write: &Write) -> Option<Fit> {
        let is_within = |pause| write.time <= self.last + pause;
        if !is_within(MAX_PAUSE_OF_PROGRAM) || self.writers.iter().any(|known| is_other(known, &write.writer))
        {
            return None;
        }
        if self.writers.iter().any(|known| is_same(known, &write.writer)) {
            // An editor or an agent's session lasts for hours, and does many unrelated things.
            let is_program = matches!(write.writer.kind, Kind::Installer | Kind::Process);
            return (is_program || is_within(MAX_PAUSE)).then_some(Fit::Writer);
        }
        // A package manager runs for long enough that few of its files are missed.
        let is_install =
            |writer: &Writer| writer.kind == Kind::Installer && writer.certainty == Certainty::Exact;
        let may_be_anywhere = write.is_no_edit
            && self.has_new_files
            && !self.writers.iter().chain([&write.writer]).any(is_install);
        let is_alike = may_be_anywhere || self.places.contains(&write.place);
        (is_alike && is_within(MAX_PAUSE)).then_some(Fit::Place)
    }
}

fn is_same(one: &Writer, other: &Writer) -> bool {
    let pid = |writer: &Writer| writer.process.as_ref().map(|process| process.pid);
    one.kind == other.kind
        && match one.kind {
            Kind::Unknown => false,
            Kind::Git => true,
            Kind::Installer => one.package_manager == other.package_manager,
            Kind::Agent => one.agent == other.agent && one.session == other.session,
            Kind::Person | Kind::Process => pid(one).is_some() && pid(one) == pid(other),
        }
}

/// Whether the two are known to be different writers. A guess is too weak for that.
fn is_other(one: &Writer, other: &Writer) -> bool {
    let is_exact = |writer: &Writer| writer.certainty == Certainty::Exact;
    // Git is known by what it wrote, and an editor or an agent is still there to be seen at its next write.
    let is_always_seen = |writer: &Writer| {
        writer.kind == Kind::Git || (is_exact(writer) && matches!(writer.kind, Kind::Person | Kind::Agent))
    };
    // A script may start the same tool anew for each file.
    let name = |writer: &Writer| writer.process.as_ref().map(|process| process.name.clone());
    let is_same_tool =
        || one.kind == Kind::Process && other.kind == Kind::Process && name(one) == name(other);
    !is_same(one, other)
        && (is_always_seen(one)
            || is_always_seen(other)
            || (is_exact(one) && is_exact(other) && !is_same_tool()))
}

/// The arrival that a write fits best, and the later of two that it fits equally well.
pub fn best_fit<'a>(arrivals: impl Iterator<Item = &'a Arrival>, write: &Write) -> Option<usize> {
    arrivals.enumerate().filter_map(|(at, arrival)| Some((arrival.fit(write)?, at))).max().map(|(_, at)| at)
}

/// Sorts things into arrivals, the oldest first.
pub fn group<T>(all: Vec<T>, write_of: impl Fn(&T) -> Write) -> Vec<Vec<T>> {
    let mut all: Vec<(Write, T)> = all.into_iter().map(|one| (write_of(&one), one)).collect();
    all.sort_by_key(|(write, _)| write.time);
    let mut groups: Vec<(Arrival, Vec<T>)> = Vec::new();
    for (write, one) in all {
        match best_fit(groups.iter().map(|(arrival, _)| arrival), &write) {
            Some(at) => {
                groups[at].0.add(&write);
                groups[at].1.push(one);
            }
            None => groups.push((Arrival::new(&write), vec![one])),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Process;

    /// A writer is a kind and a process id, with `?` if it is a guess. A place with `+` is a new file.
    fn sizes(writes: &[(i64, &str, &str)]) -> Vec<usize> {
        let write = |&(second, who, place): &(i64, &str, &str)| {
            let (kind, pid) = who.trim_end_matches('?').split_once(' ').unwrap_or(("unknown", "0"));
            let process = Process { pid: pid.parse().unwrap(), name: who.into(), ..Process::default() };
            let is_guess = who.is_empty() || who.ends_with('?');
            let writer = Writer {
                kind: serde_json::from_value(kind.into()).unwrap(),
                certainty: if is_guess { Certainty::Inferred } else { Certainty::Exact },
                process: Some(process),
                ..Writer::default()
            };
            let time = Timestamp::from_second(second).unwrap();
            let (place, is_no_edit) = (place.trim_end_matches('+').into(), place.ends_with('+'));
            Write { project: "/p".into(), place, time, writer, is_no_edit }
        };
        group(writes.to_vec(), write).iter().map(Vec::len).collect()
    }

    #[test]
    fn a_slow_install_is_one_arrival_until_it_pauses_for_minutes() {
        let install = [0, 50, 150, 260, 500].map(|second| (second, "installer 1", "AGENTS.md"));
        assert_eq!(sizes(&install), [4, 1]);
        assert_eq!(sizes(&[(0, "agent 1", "a"), (20, "agent 1", "b"), (70, "agent 1", "a")]), [2, 1]);
    }

    #[test]
    fn files_whose_writer_was_missed_join_by_their_place() {
        let run = [(0, "", "a+"), (1, "process 1", "b+"), (2, "person 2?", "c+"), (3, "", "a")];
        assert_eq!(sizes(&run), [4]);
        assert_eq!(sizes(&[(0, "", "a+"), (60, "", "a+")]), [1, 1]);
    }

    #[test]
    fn an_unrelated_write_in_the_middle_stays_apart() {
        for (writer, unrelated) in [
            ("process 1", (1, "", "AGENTS.md")),
            ("process 1", (1, "process 2", "a+")),
            ("process 1?", (1, "agent 2", "a+")),
            ("", (1, "person 2", "a+")),
            ("installer 1", (1, "", "b+")),
            ("git 1?", (1, "", "a+")),
        ] {
            assert_eq!(sizes(&[(0, writer, "a+"), unrelated, (2, writer, "a+")]), [2, 1], "{unrelated:?}");
        }
    }
}

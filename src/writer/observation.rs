//! What was seen of one file and the processes around it, from its first event until it is judged.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::lineage::{Lineage, Member, OWN};
use super::os::{self, Identity};
use super::program::Role;
use super::table::Table;
use crate::disk;
use crate::system::cpu_time;

/// Start times and file times are both rounded to clock ticks.
const CLOCK_SLACK_MS: u64 = 30;
const MAX_CANDIDATES: usize = 64;

/// Tells one state of a file from the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    inode: (u64, u64),
    pub size: u64,
    pub modified: SystemTime,
}

impl Stamp {
    /// The change time is left out, since a rename alters it.
    fn new(disk::Stamp { inode, size, modified, .. }: disk::Stamp) -> Self {
        Self { inode, size, modified }
    }

    pub fn of(path: &Path) -> Option<Self> {
        disk::Stamp::at(path).map(Self::new)
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.inode == other.inode
    }
}

/// A descriptor that is open for writing on the file.
#[derive(Clone, Copy)]
pub struct OpenFile {
    pub offset: u64,
    pub file: Stamp,
    /// Everything the process had written by then, to any file.
    pub written: Option<u64>,
}

pub struct Holder {
    pub lineage: Lineage,
    pub id: Identity,
    pub first: OpenFile,
    pub last: OpenFile,
    pub released: bool,
}

/// A process that was alive, and may have written something, when the file changed.
pub struct Candidate {
    pub lineage: Lineage,
    pub id: Identity,
    pub running: bool,
    /// How long before the change it started.
    pub age: Duration,
}

pub struct Observation {
    pub path: PathBuf,
    /// The latest file that was to be renamed onto it, and how many there were.
    pub temporary: Option<PathBuf>,
    pub temporaries: u32,
    /// The live process whose PID is in the temporary file's name.
    pub named: Option<Lineage>,
    pub holders: Vec<Holder>,
    pub candidates: Vec<Candidate>,
    /// The states of the file at each event, without repeats.
    pub stamps: Vec<Stamp>,
    pub closes: u32,
    /// The file as the first writer to close it left it.
    pub closed: Option<Stamp>,
    /// Somebody closed the file while a holder still had it open.
    pub overlapped: bool,
    /// It is known that no process has the file open for writing.
    pub is_closed: bool,
    pub searches: u32,
    pub last_event: Instant,
}

impl Observation {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            temporary: None,
            temporaries: 0,
            named: None,
            holders: Vec::new(),
            candidates: Vec::new(),
            stamps: Vec::new(),
            closes: 0,
            closed: None,
            overlapped: false,
            is_closed: false,
            searches: 0,
            last_event: Instant::now(),
        }
    }

    pub fn use_temporary(&mut self, temporary: &Path) {
        if self.temporary.as_deref() != Some(temporary) {
            self.temporaries += 1;
            self.temporary = Some(temporary.to_owned());
            self.named = None;
        }
    }

    /// False when the file changed well after the last event, so that these observations do not apply.
    pub fn explains(&self, now: Option<Stamp>) -> bool {
        let age = now.and_then(|now| now.modified.elapsed().ok());
        let unseen = age.is_some_and(|age| age + Duration::from_secs(1) < self.last_event.elapsed());
        !unseen || self.is_held()
    }

    pub fn note_close(&mut self) {
        self.closes += 1;
        self.closed = self.closed.or(self.stamps.last().copied());
        self.overlapped |= self.is_held();
    }

    pub fn is_held(&self) -> bool {
        self.holders.iter().any(|holder| !holder.released)
    }

    /// Whether writing went on after a finished write, so that the judged text may lack the later part.
    pub fn was_written_again(&self, now: Option<Stamp>) -> bool {
        self.closes > 1 || self.overlapped || self.closed.is_some() && self.closed != now
    }

    pub fn note_stamp(&mut self) {
        let stamp = Stamp::of(&self.path);
        if let Some(stamp) = stamp.filter(|stamp| self.stamps.last() != Some(stamp)) {
            // Only the last few are ever compared.
            if self.stamps.len() == 8 {
                self.stamps.remove(0);
            }
            self.stamps.push(stamp);
        }
    }

    /// Examines processes, likeliest first, until [`cpu_time`] reaches the deadline. `hints` come first.
    pub fn search(&mut self, table: &mut Table, hints: &[u32], thorough: bool, deadline: Duration) {
        self.searches += 1;
        let latest = table.begin();
        self.recheck_holders();
        let examined = HashSet::from([std::process::id()]);
        let mut search = Search { seen: self, table, examined, changed: None, deadline };
        // The first few are examined whatever they cost.
        let (newest, latest) = latest.split_at(latest.len().min(4));
        hints.iter().chain(newest).for_each(|pid| search.examine(*pid));
        search.each(|_, _| latest.to_vec());
        search.each(|table, path| table.near(path));
        search.each(|table, _| table.notable());
        if thorough || search.seen.holders.is_empty() {
            search.each(|table, _| {
                table.list();
                table.unread()
            });
        }
        if thorough {
            search.each(|table, _| table.all());
        }
    }

    pub fn recheck_holders(&mut self) {
        for index in 0..self.holders.len() {
            let Holder { id, released, .. } = self.holders[index];
            match (!released).then(|| self.open_file(id.pid, None)).flatten() {
                Some(open) => self.holders[index].last = open,
                None => self.holders[index].released = true,
            }
        }
    }

    fn open_file(&self, pid: u32, deadline: Option<Duration>) -> Option<OpenFile> {
        let paths = || [Some(&self.path), self.temporary.as_ref()].into_iter().flatten();
        let in_time = |index| index < 32 || deadline.is_none_or(|end| cpu_time() < end);
        let files = os::open_files(pid).enumerate();
        let mut files = files.map_while(|(index, file)| in_time(index).then_some(file));
        files.find_map(|(descriptor, target)| {
            paths().find(|path| path.file_name() == target.file_name())?;
            let (offset, file) = os::writing(pid, descriptor)?;
            let file = Stamp::new(disk::Stamp::of(&file));
            // The temporary file is tried first, as it may be renamed between the two.
            let mut stamps = paths().rev().filter_map(|path| Stamp::of(path));
            let is_the_file = stamps.any(|stamp| stamp.is_same_file(&file));
            is_the_file.then(|| OpenFile { offset, file, written: os::bytes_written(pid) })
        })
    }
}

struct Search<'a> {
    seen: &'a mut Observation,
    table: &'a mut Table,
    examined: HashSet<u32>,
    changed: Option<SystemTime>,
    deadline: Duration,
}

impl Search<'_> {
    fn each(&mut self, pids: impl FnOnce(&mut Table, &Path) -> Vec<u32>) {
        let deadline = self.deadline;
        if cpu_time() < deadline {
            (pids(self.table, &self.seen.path).into_iter())
                .take_while(|_| cpu_time() < deadline)
                .for_each(|pid| self.examine(pid));
        }
    }

    fn examine(&mut self, pid: u32) {
        if !self.examined.insert(pid) {
            return;
        }
        let Some(member) = self.table.member(pid) else { return };
        match (!self.seen.is_closed).then(|| self.seen.open_file(pid, Some(self.deadline))).flatten() {
            Some(open) => self.add_holder(member, open),
            None => self.add_candidate(member),
        }
    }

    fn add_holder(&mut self, member: Member, open: OpenFile) {
        let (id, parent) = (member.status.id, member.status.parent);
        let holders = &self.seen.holders;
        if holders.iter().any(|known| known.id == id && !known.released) {
            return;
        }
        let lineage = self.table.lineage(member);
        self.seen.holders.push(Holder { lineage, id, first: open, last: open, released: false });
        // The descriptor may be inherited, in which case the parent is the one that opened the file.
        self.examine(parent);
    }

    /// When the file was last written, or now if it has gone.
    fn changed(&mut self) -> SystemTime {
        *self.changed.get_or_insert_with(|| {
            let temporary = self.seen.temporary.as_deref().and_then(Stamp::of);
            let stamp = temporary.or_else(|| Stamp::of(&self.seen.path));
            let now = SystemTime::now();
            stamp.map_or(now, |stamp| stamp.modified.min(now))
        })
    }

    fn add_candidate(&mut self, member: Member) {
        let id = member.status.id;
        if member.role() == Role::Bystander || OWN.includes(id) {
            return;
        }
        let changed = self.changed();
        // Renaming, linking and removing write no bytes.
        if member.role() != Role::FileTool && !self.table.may_have_written(id.pid, changed) {
            return;
        }
        let event = self.seen.last_event.elapsed().as_millis() as u64;
        let event = self.table.clock().saturating_sub(event);
        if id.born > event + CLOCK_SLACK_MS {
            return;
        }
        let running = member.status.running || member.status.ended;
        let candidates = &mut self.seen.candidates;
        if let Some(known) = candidates.iter_mut().find(|known| known.id == id) {
            known.running |= running;
        } else if candidates.len() < MAX_CANDIDATES {
            let age = Duration::from_millis(event.saturating_sub(id.born));
            candidates.push(Candidate { lineage: self.table.lineage(member), id, running, age });
        }
    }
}

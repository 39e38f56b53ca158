//! What was seen of one file and the processes around it, from its first event until it is judged.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::lineage::{Lineage, Member, OWN};
use super::os::{self, Identity};
use super::program::Role;
use super::table::Table;
use crate::system::cpu_time;

/// Start times and file times are both rounded to clock ticks.
const CLOCK_SLACK_MS: u64 = 30;
const MAX_SUSPECTS: usize = 64;

/// Tells one state of a file from the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    inode: (u64, u64),
    pub size: u64,
    pub modified: SystemTime,
}

impl Stamp {
    fn new(file: &Metadata) -> Self {
        Self {
            inode: (file.dev(), file.ino()),
            size: file.len(),
            modified: file.modified().unwrap_or(UNIX_EPOCH),
        }
    }

    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::new)
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.inode == other.inode
    }
}

/// A descriptor that is open for writing on the file.
#[derive(Clone, Copy)]
pub struct Grip {
    pub offset: u64,
    pub file: Stamp,
    /// Everything the process had written by then, to any file.
    pub written: Option<u64>,
}

pub struct Holder {
    pub lineage: Lineage,
    pub id: Identity,
    pub first: Grip,
    pub last: Grip,
    pub released: bool,
}

/// A process that was alive, and may have written something, when the file changed.
pub struct Suspect {
    pub lineage: Lineage,
    pub id: Identity,
    pub running: bool,
    /// How long before the change it started.
    pub age: Duration,
}

pub struct Scene {
    pub path: PathBuf,
    /// The latest file that was to be renamed onto it, and how many there were.
    pub temporary: Option<PathBuf>,
    pub temporaries: u32,
    /// The live process whose PID is in the temporary file's name.
    pub named: Option<Lineage>,
    pub holders: Vec<Holder>,
    pub suspects: Vec<Suspect>,
    /// The states of the file at each event, without repeats.
    pub stamps: Vec<Stamp>,
    pub closes: u32,
    /// The file as the first writer to close it left it.
    pub closed: Option<Stamp>,
    /// Somebody closed the file while a holder still had it open.
    pub overlapped: bool,
    pub looks: u32,
    pub last_event: Instant,
}

impl Scene {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            temporary: None,
            temporaries: 0,
            named: None,
            holders: Vec::new(),
            suspects: Vec::new(),
            stamps: Vec::new(),
            closes: 0,
            closed: None,
            overlapped: false,
            looks: 0,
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

    /// False when the file changed well after the last event, so that nothing seen bears on it.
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

    /// Whether writing went on after a finished write, which may be all that the judge has read.
    pub fn went_on(&self, now: Option<Stamp>) -> bool {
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
    pub fn look(&mut self, table: &mut Table, hints: &[u32], thorough: bool, deadline: Duration) {
        self.looks += 1;
        let latest = table.begin();
        self.recheck_holders();
        let mut look =
            Look { seen: HashSet::from([std::process::id()]), changed: None, scene: self, table, deadline };
        // The first few are examined whatever they cost.
        let (newest, latest) = latest.split_at(latest.len().min(4));
        hints.iter().chain(newest).for_each(|pid| look.examine(*pid));
        look.each(|_, _| latest.to_vec());
        look.each(|table, path| table.near(path));
        look.each(|table, _| table.notable());
        if thorough || look.scene.holders.is_empty() {
            look.each(|table, _| {
                table.list();
                table.unread()
            });
        }
        if thorough {
            look.each(|table, _| table.all());
        }
    }

    pub fn recheck_holders(&mut self) {
        for index in 0..self.holders.len() {
            let holder = &self.holders[index];
            let grip = (!holder.released).then(|| self.grip(holder.id.pid, None));
            let holder = &mut self.holders[index];
            match grip.flatten() {
                Some(grip) => holder.last = grip,
                None => holder.released = true,
            }
        }
    }

    fn grip(&self, pid: u32, deadline: Option<Duration>) -> Option<Grip> {
        let paths = || [Some(&self.path), self.temporary.as_ref()].into_iter().flatten();
        let in_time = |index| index < 32 || deadline.is_none_or(|end| cpu_time() < end);
        let files = os::open_files(pid).enumerate();
        let mut files = files.map_while(|(index, file)| in_time(index).then_some(file));
        files.find_map(|(descriptor, open)| {
            paths().find(|path| path.file_name() == open.file_name())?;
            let (offset, file) = os::writing(pid, descriptor)?;
            let file = Stamp::new(&file);
            // The temporary file is tried first, as it may be renamed between the two.
            let mut stamps = paths().rev().filter_map(|path| Stamp::of(path));
            stamps.any(|stamp| stamp.is_same_file(&file)).then(|| Grip {
                offset,
                file,
                written: os::bytes_written(pid),
            })
        })
    }
}

struct Look<'a> {
    scene: &'a mut Scene,
    table: &'a mut Table,
    seen: HashSet<u32>,
    changed: Option<SystemTime>,
    deadline: Duration,
}

impl Look<'_> {
    fn each(&mut self, pids: impl FnOnce(&mut Table, &Path) -> Vec<u32>) {
        let deadline = self.deadline;
        if cpu_time() < deadline {
            (pids(self.table, &self.scene.path).into_iter())
                .take_while(|_| cpu_time() < deadline)
                .for_each(|pid| self.examine(pid));
        }
    }

    fn examine(&mut self, pid: u32) {
        if !self.seen.insert(pid) {
            return;
        }
        let Some(member) = self.table.member(pid) else {
            return;
        };
        match self.scene.grip(pid, Some(self.deadline)) {
            Some(grip) => self.add_holder(member, grip),
            None => self.add_suspect(member),
        }
    }

    fn add_holder(&mut self, member: Member, grip: Grip) {
        let (id, parent) = (member.status.id, member.status.parent);
        let holders = &self.scene.holders;
        if holders.iter().any(|known| known.id == id && !known.released) {
            return;
        }
        self.scene.holders.push(Holder {
            lineage: self.table.lineage(member),
            id,
            first: grip,
            last: grip,
            released: false,
        });
        // The descriptor may only be inherited.
        self.examine(parent);
    }

    /// When the file was last written, or now if it has gone.
    fn changed(&mut self) -> SystemTime {
        *self.changed.get_or_insert_with(|| {
            let temporary = self.scene.temporary.as_deref().and_then(Stamp::of);
            let stamp = temporary.or_else(|| Stamp::of(&self.scene.path));
            let now = SystemTime::now();
            stamp.map_or(now, |stamp| stamp.modified.min(now))
        })
    }

    fn add_suspect(&mut self, member: Member) {
        let id = member.status.id;
        if member.role() == Role::Bystander || OWN.includes(id) {
            return;
        }
        let changed = self.changed();
        // Renaming, linking and removing write no bytes.
        if member.role() != Role::FileTool && !self.table.may_have_written(id.pid, changed) {
            return;
        }
        let event = self.scene.last_event.elapsed().as_millis() as u64;
        let event = self.table.clock().saturating_sub(event);
        if id.born > event + CLOCK_SLACK_MS {
            return;
        }
        let running = member.status.running || member.status.ended;
        let suspects = &mut self.scene.suspects;
        if let Some(known) = suspects.iter_mut().find(|known| known.id == id) {
            known.running |= running;
        } else if suspects.len() < MAX_SUSPECTS {
            suspects.push(Suspect {
                lineage: self.table.lineage(member),
                id,
                running,
                age: Duration::from_millis(event.saturating_sub(id.born)),
            });
        }
    }
}

//! A cache of the process table, so that one search reads little of it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::lineage::{Lineage, Member, OWN};
use super::os;
use super::program::{Program, Role};

/// How many of the latest PIDs are tried without listing the table.
const LATEST_PIDS: u32 = 32;
/// A process younger than this may still change its program or folder.
const SETTLING_MS: u64 = 1000;
/// Trying this many PIDs one by one costs about as much as listing the table.
const MAX_UNLISTED: u32 = 96;

enum Slot {
    Unread,
    /// A thread, the kernel's, another user's, or gone.
    Irrelevant,
    Known(Box<Entry>),
}

struct Entry {
    member: Member,
    round: u64,
    settled: bool,
    /// A count of bytes written, and when it was first seen at that value.
    written: Option<(u64, SystemTime)>,
}

#[derive(Default)]
pub struct Table {
    slots: BTreeMap<u32, Slot>,
    newest: u32,
    /// How many PIDs were handed out since the last listing, if that is known.
    unlisted: Option<u32>,
    /// Within one round each process is read at most once.
    round: u64,
    clock: Option<u64>,
}

impl Table {
    /// Starts a round, and returns the latest PIDs, newest first.
    pub fn begin(&mut self) -> Vec<u32> {
        self.round += 1;
        self.clock = None;
        let Some(newest) = os::newest_pid() else {
            self.slots.retain(|_, slot| matches!(slot, Slot::Known(_)));
            self.unlisted = None;
            return Vec::new();
        };
        let reused = if newest < self.newest {
            [self.newest + 1..u32::MAX, 0..newest + 1]
        } else {
            [self.newest + 1..newest + 1, 0..0]
        };
        for range in reused {
            self.slots.extract_if(range, |_, _| true).for_each(drop);
        }
        let unlisted = self.unlisted.zip(newest.checked_sub(self.newest));
        self.unlisted = unlisted.map(|(old, new)| old + new).filter(|count| *count <= MAX_UNLISTED);
        if self.unlisted.is_some() {
            self.slots.extend((self.newest + 1..=newest).map(|pid| (pid, Slot::Unread)));
        }
        self.newest = newest;
        let latest = (newest.saturating_sub(LATEST_PIDS) + 1..=newest).rev();
        latest.filter(|pid| !matches!(self.slots.get(pid), Some(Slot::Irrelevant))).collect()
    }

    pub fn clock(&mut self) -> u64 {
        *self.clock.get_or_insert_with(os::clock)
    }

    /// Learns which processes exist, without reading any.
    pub fn list(&mut self) {
        if self.unlisted.is_some() {
            return;
        }
        let mut old = std::mem::take(&mut self.slots);
        let carried = |pid| (pid, old.remove(&pid).unwrap_or(Slot::Unread));
        self.slots = os::pids().into_iter().map(carried).collect();
        self.unlisted = Some(0);
    }

    fn newest_first(&self, wanted: impl Fn(&Slot) -> bool) -> Vec<u32> {
        let before_wrap = self.slots.range(self.newest + 1..).rev();
        let slots = self.slots.range(..=self.newest).rev().chain(before_wrap);
        let slots = slots.filter(|(_, slot)| wanted(slot));
        slots.map(|(pid, _)| *pid).collect()
    }

    fn known(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<u32> {
        self.newest_first(|slot| matches!(slot, Slot::Known(entry) if wanted(entry)))
    }

    /// Known processes that were last seen working near `file`.
    pub fn near(&self, file: &Path) -> Vec<u32> {
        let is_near = |cwd: &Path| {
            cwd.parent().is_some() && file.starts_with(cwd)
                || file.parent().is_some_and(|folder| cwd.starts_with(folder))
        };
        self.known(|entry| {
            entry.member.role() != Role::Bystander && entry.member.cwd.as_deref().is_some_and(is_near)
        })
    }

    /// Known processes of the sorts that edit files anywhere, or may yet turn into one.
    pub fn notable(&self) -> Vec<u32> {
        self.known(|entry| match entry.member.role() {
            Role::Bystander => false,
            Role::Other | Role::Shell | Role::FileTool => !entry.settled,
            _ => true,
        })
    }

    pub fn unread(&self) -> Vec<u32> {
        self.newest_first(|slot| matches!(slot, Slot::Unread))
    }

    pub fn all(&self) -> Vec<u32> {
        self.known(|entry| entry.member.role() != Role::Bystander || !entry.settled)
    }

    /// The process as it is now.
    pub fn member(&mut self, pid: u32) -> Option<Member> {
        let old = match self.slots.get(&pid) {
            Some(Slot::Known(entry)) if entry.round == self.round => return Some(entry.member.clone()),
            Some(Slot::Known(entry)) => Some(entry),
            _ => None,
        };
        let cwd = os::cwd(pid);
        // Only our own user's processes show their folder, and only until they end.
        let status = os::status(pid).filter(|status| cwd.is_some() || status.ended);
        let Some(status) = status else {
            self.slots.insert(pid, Slot::Irrelevant);
            return None;
        };
        let old = old.filter(|old| old.member.status.id == status.id);
        let same_program = old.filter(|old| {
            let before = &old.member.status;
            before.name == status.name && (before.image == status.image || status.ended)
        });
        let member = Member {
            program: same_program
                .map_or_else(|| Arc::new(Program::of(&status)), |old| Arc::clone(&old.member.program)),
            cwd: cwd.or_else(|| old?.member.cwd.clone()),
            status,
        };
        let entry = Entry {
            written: old.and_then(|old| old.written),
            round: self.round,
            settled: self.clock() > member.status.id.born + SETTLING_MS,
            member: member.clone(),
        };
        self.slots.insert(pid, Slot::Known(Box::new(entry)));
        Some(member)
    }

    /// The process with its ancestors, except those that are also ancestors of ctxwarden.
    pub fn lineage(&mut self, member: Member) -> Lineage {
        let is_ours = |pid| OWN.members.iter().any(|own| own.status.id.pid == pid);
        Lineage::trace(Some(member), |pid| (pid > 1 && !is_ours(pid)).then(|| self.member(pid))?)
    }

    /// False when the process is known to have written nothing at all since `time`.
    pub fn may_have_written(&mut self, pid: u32, time: SystemTime) -> bool {
        let (Some(Slot::Known(entry)), Some(count)) = (self.slots.get_mut(&pid), os::bytes_written(pid))
        else {
            return true;
        };
        let unchanged = entry.written.filter(|(earlier, _)| *earlier == count);
        let (_, since) = *entry.written.insert(unchanged.unwrap_or((count, SystemTime::now())));
        count > 0 && since >= time
    }
}

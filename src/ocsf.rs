//! Journal entries as OCSF events, for a log collector. `docs/events.md` lists the fields.
//!
//! An event has no guarded text and no command line, because `gc --purge` cannot reach a collector.

use serde_json::{Value, json};

use crate::inert;
use crate::journal::{ChainLink, Journal, Result};
use crate::model::{Action, Entry, EntryId, Item, Subject, Writer, word};

const OCSF_VERSION: &str = "1.6.0";
/// These keep an event within the 8 KiB that syslog daemons take by default.
const MAX_LISTED: usize = 5;
const MAX_ITEMS: usize = 50;
const MAX_COLUMNS: usize = 160;

const FILE_ACTIVITY: u32 = 1001;
const DETECTION_FINDING: u32 = 2004;
const APPLICATION_LIFECYCLE: u32 = 6002;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
enum Severity {
    Informational = 1,
    Low = 2,
    Medium = 3,
    High = 4,
    Critical = 5,
}

/// An event's `metadata.uid`. It differs between journals, and after an entry is rewritten.
pub fn uid(id: EntryId, link: &ChainLink) -> String {
    format!("{id}-{}", hex::encode(&link.own[..16]))
}

/// What is the same in every event of one journal.
pub struct Source<'a> {
    journal: &'a Journal,
    device: Value,
    user: Value,
}

impl<'a> Source<'a> {
    pub fn of(journal: &'a Journal) -> Self {
        let (system, uid) = (rustix::system::uname(), uzers::get_current_uid());
        let name =
            uzers::get_current_username().map_or(uid.to_string(), |name| name.to_string_lossy().into());
        let device = json!({"type_id": 0, "hostname": system.nodename().to_string_lossy()});
        Self { journal, device, user: json!({"name": name, "uid": uid.to_string()}) }
    }

    pub fn event(&self, entry: &Entry, items: &[Item]) -> Result<Value> {
        let link = self.journal.link_of(entry.id)?;
        let ((class, activity, name), severity) = classify(entry, items);
        let severity = if link.is_intact { severity } else { Severity::Critical };
        // An item that was raised again since has the findings of that later entry.
        let items = &Vec::from_iter(items.iter().filter(|item| item.entry <= entry.id).cloned());
        let mut reasons: Vec<String> = Vec::new();
        for reason in items.iter().flat_map(Item::reasons) {
            if reasons.len() < MAX_LISTED && !reasons.contains(&short(&reason)) {
                reasons.push(short(&reason));
            }
        }
        let origins = entry.detail.origins.iter().take(MAX_LISTED);
        let product =
            json!({"name": "ctxwarden", "vendor_name": "ctxwarden", "version": env!("CARGO_PKG_VERSION")});
        let mut event = json!({
            "metadata": {
                "uid": uid(entry.id, &link),
                "sequence": entry.id,
                "log_name": self.journal.name(),
                "event_code": entry.action,
                "version": OCSF_VERSION,
                "profiles": ["host"],
                "product": product,
            },
            "time": entry.time.as_millisecond(),
            "category_uid": class / 1000,
            "class_uid": class,
            "activity_id": activity,
            "activity_name": name,
            "type_uid": class * 100 + activity,
            "severity_id": severity as u8,
            "severity": severity,
            "message": self.message(entry, &link),
            "device": self.device,
            "actor": {"user": self.user},
            "unmapped": {
                "path": inert::path(&entry.path),
                "chain": {
                    "link": hex::encode(link.own),
                    "previous_link": hex::encode(link.previous),
                    "is_intact": link.is_intact,
                },
                "items": entry.detail.items.iter().take(MAX_ITEMS).collect::<Vec<_>>(),
                "reasons": reasons,
                "writer": writer(&entry.writer),
                "origins": origins.map(|one| json!({"kind": one.kind, "source": short(&one.source)})).collect::<Vec<_>>(),
            },
        });
        if let Some(process) = &entry.writer.process {
            event["actor"]["process"] = json!({"pid": process.pid, "name": short(&process.name)});
        }
        let name = inert::path(entry.path.file_name().unwrap_or_default().as_ref());
        let file = json!({"type_id": 1, "name": name, "path": inert::path(&entry.path)});
        match class {
            FILE_ACTIVITY => event["file"] = file,
            APPLICATION_LIFECYCLE => event["app"] = product,
            _ => {
                event["finding_info"] = self.finding(entry, items);
                event["is_alert"] = json!(severity >= Severity::Medium);
                event["evidences"] = json!([{"file": file}]);
            }
        }
        Ok(event)
    }

    /// An item's later events have the same `uid` as the one that raised it.
    fn finding(&self, entry: &Entry, items: &[Item]) -> Value {
        let mut types = entry.detail.families.clone();
        if types.is_empty() {
            types.extend(items.iter().flat_map(|item| &item.findings).map(|finding| finding.family));
        }
        let id = entry.detail.items.first().map_or(entry.id.0, |item| item.0);
        let title = types.first().map_or(short(&entry.detail.note), |family| family.description().into());
        json!({"uid": format!("{}-{id}", self.journal.name()), "title": title, "types": types})
    }

    fn message(&self, entry: &Entry, link: &ChainLink) -> String {
        let path = (entry.path != self.journal.folder()).then(|| format!(" {}", inert::path(&entry.path)));
        let note = (!entry.detail.note.is_empty()).then(|| format!(": {}", short(&entry.detail.note)));
        let damage =
            if link.is_intact { "" } else { " (this entry was edited, or entries before it were removed)" };
        format!("{}{}{}{damage}", word(&entry.action), path.unwrap_or_default(), note.unwrap_or_default())
    }
}

fn short(untrusted: &str) -> String {
    inert::excerpt(untrusted, MAX_COLUMNS)
}

fn writer(writer: &Writer) -> Value {
    let Writer { kind, certainty, agent, session, package, commit, author, .. } = writer;
    let mut fields = json!({"kind": kind, "certainty": certainty});
    for (name, value) in
        [("agent", agent), ("session", session), ("package", package), ("commit", commit), ("author", author)]
    {
        value.iter().for_each(|value| fields[name] = short(value).into());
    }
    fields
}

/// The class, with the number and the name of the activity in it.
fn classify(entry: &Entry, items: &[Item]) -> ((u32, u32, &'static str), Severity) {
    use Severity::*;
    let [raised, updated, closed] =
        [(1, "Create"), (2, "Update"), (3, "Close")].map(|(id, name)| (DETECTION_FINDING, id, name));
    let [created, changed, deleted, renamed, read] =
        [(1, "Create"), (3, "Update"), (4, "Delete"), (5, "Rename"), (2, "Read")]
            .map(|(id, name)| (FILE_ACTIVITY, id, name));
    let [started, stopped, enabled, disabled, configured] =
        [(3, "Start"), (4, "Stop"), (6, "Enable"), (7, "Disable"), (8, "Update")]
            .map(|(id, name)| (APPLICATION_LIFECYCLE, id, name));
    let is_flagged = items.iter().any(|item| !matches!(item.subject, Subject::AgentWrites { .. }));
    match entry.action {
        Action::Held | Action::Refused | Action::Blocked => (raised, High),
        Action::Damaged => (raised, Critical),
        Action::Flagged => (raised, Medium),
        Action::Enrolled | Action::Moved if is_flagged => (raised, Medium),
        Action::Expired => (raised, Low),
        Action::Approved | Action::Reopened if items.is_empty() => (configured, Low),
        Action::Approved => (closed, Low),
        Action::Rejected => (closed, Informational),
        Action::Reopened => (updated, Low),
        Action::Enrolled => (read, Informational),
        Action::Created => (created, Informational),
        Action::Deleted => (deleted, Informational),
        Action::Moved => (renamed, Informational),
        Action::Changed | Action::Recovered => (changed, Informational),
        Action::Edited | Action::Restored | Action::RolledBack => (changed, Low),
        Action::Configured if entry.detail.is_gate_removed => (disabled, Medium),
        Action::Paused | Action::Unwatched | Action::Unguarded => (disabled, Medium),
        Action::Watched | Action::Resumed => (enabled, Informational),
        Action::Configured | Action::Collected => (configured, Low),
        Action::Started => (started, Informational),
        Action::Stopped => (stopped, Low),
        Action::Downtime => (stopped, Medium),
    }
}

//! Takes entries out of a settings file, and puts them back.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entry::{self, Entry, Found, GROUP_LIST};
use super::format::{Document, Edit, Splice, Step};
use super::rules::Shape;
use super::{Error, Guarded, identity};

/// Each edit reads the whole file again.
const MAX_EDITS: usize = 200;
const MAX_MEMBERS: usize = 32;
const TOO_MANY: Error = Error::Uneditable("more than 200 of its entries would change");

/// What [`take_out`] did. It holds the entries verbatim, secrets included: store it, never show it.
/// It has no `Debug`, so that nothing prints it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Removed {
    taken: Vec<Original>,
    /// Earlier entries that came back in their place.
    restored: Vec<String>,
    /// While the file still has this hash, undoing `splices` gives back its exact bytes.
    result: String,
    splices: Vec<Splice>,
}

impl Removed {
    /// The entries then return in the editor's own layout.
    pub fn without_layout(self) -> Self {
        Self { result: String::new(), splices: Vec::new(), ..self }
    }
}

/// One entry as it was written, secrets included.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Original {
    pub line: String,
    key: Vec<String>,
    in_list: bool,
    raw: Value,
}

/// A change to undo: the guarded entries on its two sides, and what is known of the earlier ones, by line.
#[derive(Default)]
pub struct History {
    pub before: Guarded,
    pub after: Guarded,
    pub originals: HashMap<String, Original>,
}

impl History {
    /// A line that hides nothing is its own original, unless it is a hook, whose group it does not show.
    fn original(&self, entry: &Entry) -> Result<Original, Error> {
        let (line, shape) = (entry.to_string(), entry.rule.shape);
        match self.originals.get(&line) {
            Some(original) => Ok(original.clone()),
            None if shape == Shape::Hook || line.contains("<hash ") || line.contains("***") => {
                Err(Error::OldValueUnknown(name_of(entry)))
            }
            None => {
                let (key, raw) = (entry.key.clone(), entry.value.clone());
                Ok(Original { line, key, in_list: shape == Shape::Item, raw })
            }
        }
    }

    /// The original of an entry that is to return, unless that would overwrite a later edit.
    fn returning(&self, old: &Entry, present: &Guarded) -> Result<Original, Error> {
        match present.beyond(&self.after).any(|(_, later)| overwrites(old, later)) {
            true => Err(Error::EditedSince(name_of(old))),
            false => self.original(old),
        }
    }
}

pub fn originals(path: &Path, bytes: &[u8]) -> Result<Vec<Original>, Error> {
    Ok(Document::read(path, bytes)?.entries().iter().map(Original::from).collect())
}

impl From<&Found> for Original {
    fn from(found: &Found) -> Self {
        Self {
            line: found.entry.to_string(),
            key: found.entry.key.clone(),
            in_list: found.pointer.len() > found.entry.key.len(),
            raw: found.raw.clone(),
        }
    }
}

/// Undoes the differences that `lines` name, and leaves the rest of the file as it is.
///
/// An added entry is removed. With `history`, a changed entry gets its old value back and a removed
/// one returns. A line that applies to neither is skipped.
pub fn take_out(
    path: &Path,
    bytes: &[u8],
    lines: &[String],
    history: Option<&History>,
) -> Result<(Vec<u8>, Removed), Error> {
    if lines.len() > MAX_EDITS {
        return Err(TOO_MANY);
    }
    let (mut document, unknown) = (Document::read(path, bytes)?, History::default());
    let (history, found) = (history.unwrap_or(&unknown), document.entries());
    let present = Guarded::of(found.iter().map(|found| found.entry.clone()));
    let present = present
        .masked_like(&history.before)
        .masked_like(&history.after)
        .masked_like(&Guarded::from_text(&lines.join("\n")));
    // A line that the change removed, and that is back by now, is not one to take out.
    let is_added = |line: &String| lines.contains(line) && !history.before.entries.contains_key(line);
    let named: Vec<&Entry> =
        present.entries.iter().filter(|(line, _)| is_added(line)).map(|(_, new)| new).collect();
    let returning: Vec<&Entry> = (history.before.beyond(&history.after))
        .filter(|(line, _)| !present.entries.contains_key(*line))
        .filter(|(line, old)| lines.contains(line) || named.iter().any(|new| replaces(new, old)))
        .map(|(_, old)| old)
        .collect();
    let names: Vec<String> = named.iter().map(|new| new.identity()).collect();
    let leaves = |new: &&Found| {
        names.contains(&new.entry.identity()) || returning.iter().any(|old| overwrites(old, &new.entry))
    };
    let taken: Vec<Original> = found.iter().filter(leaves).map(Original::from).collect();
    let returning =
        returning.iter().map(|old| history.returning(old, &present)).collect::<Result<Vec<_>, _>>()?;

    let whole = document.value.to_string();
    let leaving: Vec<String> = taken.iter().map(|original| original.line.clone()).collect();
    exchange(&mut document, &leaving, &returning)?;
    let result = document.to_bytes();
    // An edit can move or requote its neighbours, and a record of that would hold keys that are not ours.
    let own = serde_json::json!([taken, returning]).to_string();
    let is_others = |part: &str| !own.contains(part) && whole.contains(part);
    let splices =
        document.splices_without(&|word| word.split(|letter: char| !letter.is_alphanumeric()).any(is_others));
    let removed = Removed {
        taken,
        restored: returning.into_iter().map(|original| original.line).collect(),
        result: splices.as_ref().map(|_| blake3::hash(&result).to_string()).unwrap_or_default(),
        splices: splices.unwrap_or_default(),
    };
    Ok((result, removed))
}

/// Reverses [`take_out`], also in a file whose other entries have been edited since.
pub fn put_back(path: &Path, bytes: &[u8], removed: &Removed) -> Result<Vec<u8>, Error> {
    let mut document = Document::read(path, bytes)?;
    if blake3::hash(bytes).to_string() == removed.result && document.undo(&removed.splices).is_ok() {
        return Ok(document.to_bytes());
    }
    let mut document = Document::read(path, bytes)?;
    let (present, restored) =
        (super::extract(path, bytes)?, Guarded::from_text(&removed.restored.join("\n")));
    for entry in removed.taken.iter().filter_map(|original| Entry::parse(&original.line)) {
        let [now, left] = [&present, &restored]
            .map(|side| side.entries.values().find(|one| overwrites(&entry, one)).map(Entry::identity));
        if now != left && now != Some(entry.identity()) {
            return Err(Error::EditedSince(name_of(&entry)));
        }
    }
    exchange(&mut document, &removed.restored, &removed.taken)?;
    Ok(document.to_bytes())
}

/// Undoes all of a change. With `may_skip`, an entry that cannot return is no error, and what took its
/// place stays.
pub fn rebuild(path: &Path, bytes: &[u8], history: &History, may_skip: bool) -> Result<Vec<u8>, Error> {
    let (mut document, present) = (Document::read(path, bytes)?, super::extract(path, bytes)?);
    let present = present.masked_like(&history.after);
    let mut leaving: Vec<(&String, &Entry)> = history.after.beyond(&history.before).collect();
    let mut coming = Vec::new();
    for (_, old) in history.before.beyond(&history.after) {
        // Undoing only some of the changes to a key asks for two values, of which the later one stays.
        let is_kept = |(line, kept): (&String, &Entry)| overwrites(old, kept) && history.before.has_all(line);
        match history.returning(old, &present) {
            Ok(_) if history.after.entries.iter().any(is_kept) => {}
            Ok(original) => coming.push(original),
            Err(_) if may_skip => leaving.retain(|(_, new)| !replaces(new, old)),
            Err(error) => return Err(error),
        }
    }
    if coming.len() > MAX_EDITS {
        return Err(TOO_MANY);
    }
    exchange(&mut document, &leaving.into_iter().map(|(line, _)| line.clone()).collect::<Vec<_>>(), &coming)?;
    Ok(document.to_bytes())
}

/// The key as its line shows it.
fn name_of(entry: &Entry) -> String {
    let line = entry.to_string();
    let name = line.split_once(' ').and_then(|(_, rest)| rest.split(" = ").next());
    name.unwrap_or_default().to_owned()
}

/// Whether `new` took the place of `old`: under the same key, or as the same server or hook under another.
fn replaces(new: &Entry, old: &Entry) -> bool {
    new.key == old.key || (new.rule == old.rule && new.value.is_object() && new.value == old.value)
}

/// Whether a file has room for only one of the two.
fn overwrites(one: &Entry, other: &Entry) -> bool {
    one.rule.shape == Shape::Value && one.key == other.key
}

fn exchange(document: &mut Document, leaving: &[String], coming: &[Original]) -> Result<(), Error> {
    let leaving: Vec<String> = leaving.iter().filter_map(|line| identity(line)).collect();
    let find = |document: &Document, wanted: &dyn Fn(&String) -> bool| {
        let mut present = document.entries().into_iter();
        present.find(|found| wanted(&found.entry.identity()))
    };
    // Entries are added before any is removed, so that a changed value or an emptied list keeps its position.
    for original in coming {
        let wanted = identity(&original.line);
        if find(document, &|entry| Some(entry) == wanted.as_ref()).is_none() {
            if let Some(edits) = hook_in_place(&document.value, original, &leaving, coming) {
                edits.into_iter().try_for_each(|edit| apply_by_member(document, edit))?;
                continue;
            }
            // An item that stood alone joins the items that stay.
            let stays = |Found { entry, .. }: &Found| {
                entry.rule.shape == Shape::Item
                    && entry.key == original.key
                    && !leaving.contains(&entry.identity())
            };
            let in_list = original.in_list || document.entries().iter().any(stays);
            apply_by_member(document, addition(&document.value, &Original { in_list, ..original.clone() }))?;
        }
    }
    for _ in 0..=MAX_EDITS {
        let Some(found) = find(document, &|entry| leaving.contains(entry)) else { return Ok(()) };
        document.apply(removal(&document.value, found))?;
    }
    Err(TOO_MANY)
}

/// Turns the most similar of the leaving hooks into `original`, so that it keeps its group and its turn.
fn hook_in_place(
    document: &Value,
    original: &Original,
    leaving: &[String],
    coming: &[Original],
) -> Option<Vec<Edit>> {
    let wanted = Entry::parse(&original.line).filter(|entry| entry.rule.shape == Shape::Hook)?;
    let mut hooks = entry::find(document, false);
    hooks.retain(|found| found.entry.key == wanted.key && leaving.contains(&found.entry.identity()));
    let set = |pointer: &[Step], new: Value| {
        let sizes = (Step::follow(document, pointer)?.as_object()?.len(), new.as_object()?.len());
        (sizes.1 > 0 && sizes.0 + sizes.1 <= MAX_MEMBERS).then(|| Edit::Set(pointer.to_vec(), new))
    };
    let with_list = |list: &Value| {
        let mut group = original.raw.clone();
        group[GROUP_LIST] = list.clone();
        group
    };
    let edits = |found: &Found| {
        let place = &found.pointer[..=wanted.key.len()];
        let hook = original.raw[GROUP_LIST].get(0).filter(|_| original.raw.get("command").is_none());
        let (Some(hook), true) = (hook, found.pointer.len() > place.len()) else {
            return (found.pointer == place).then(|| Some(vec![set(place, original.raw.clone())?]))?;
        };
        let list = &Step::follow(document, place)?[GROUP_LIST];
        // The group's fields apply to its other hooks too, which must then be due for the same change.
        let follows = |other: &&Found| {
            let changed = with_list(&other.raw[GROUP_LIST]);
            other.pointer == found.pointer
                || coming.iter().any(|one| one.key == wanted.key && one.raw == changed)
        };
        let members = hooks.iter().filter(|other| other.pointer.starts_with(place));
        let may_change = with_list(&found.raw[GROUP_LIST]) == found.raw
            || members.filter(follows).count() == list.as_array()?.len();
        may_change.then(|| Some(vec![set(place, with_list(list))?, set(&found.pointer, hook.clone())?]))?
    };
    let likeness = |found: &&Found| {
        let fields = found.entry.value.as_object().into_iter().flatten();
        fields.filter(|(name, value)| wanted.value[name] == **value).count()
    };
    edits(hooks.iter().rev().max_by_key(likeness)?)
}

/// A table is changed member by member, so that its comments and layout stay.
fn apply_by_member(document: &mut Document, edit: Edit) -> Result<(), Error> {
    let Edit::Set(pointer, Value::Object(new)) = &edit else { return document.apply(edit) };
    let old = Step::follow(&document.value, pointer).and_then(Value::as_object);
    let Some(old) = old.filter(|old| !new.is_empty() && old.len() + new.len() <= MAX_MEMBERS).cloned() else {
        return document.apply(edit);
    };
    let member = |name: &String| [&pointer[..], &[Step::Key(name.clone())]].concat();
    for (name, value) in new.iter().filter(|(name, value)| old.get(*name) != Some(value)) {
        document.apply(Edit::Set(member(name), value.clone()))?;
    }
    old.keys()
        .filter(|name| !new.contains_key(*name))
        .try_for_each(|name| document.apply(Edit::Remove(member(name))))
}

/// Removing the last hook of a group or an event removes the group or event too.
fn removal(document: &Value, found: Found) -> Edit {
    let Found { entry, mut pointer, .. } = found;
    while entry.rule.shape == Shape::Hook && pointer.len() > entry.key.len() {
        let list = &pointer[..pointer.len() - 1];
        let siblings = Step::follow(document, list).and_then(Value::as_array);
        if siblings.is_none_or(|siblings| siblings.len() > 1) {
            break;
        }
        pointer.truncate((pointer.len() - 2).max(entry.key.len()));
    }
    Edit::Remove(pointer)
}

fn addition(document: &Value, original: &Original) -> Edit {
    let mut pointer = Step::path(&original.key);
    let mut value = original.raw.clone();
    if original.in_list {
        value = match Step::follow(document, &pointer) {
            Some(Value::Array(_)) => return Edit::Append(pointer, value),
            Some(single @ Value::String(_)) => vec![single.clone(), value].into(),
            _ => vec![value].into(),
        };
    }
    // Missing parent tables are created around the value.
    while let [parent @ .., Step::Key(name)] = &pointer[..]
        && !parent.is_empty()
        && Step::follow(document, parent).is_none_or(Value::is_null)
    {
        value = Value::Object([(name.clone(), value)].into_iter().collect());
        pointer.pop();
    }
    Edit::Set(pointer, value)
}

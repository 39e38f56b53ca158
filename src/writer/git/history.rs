//! Follows one file back through the commits.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::{Arrival, Form, Repository, Source, refs};
use crate::model::Certainty;
use crate::text::Text;

/// Past these bounds a search gives the stricter answer: no source, or a `Local` one.
const MAX_TIPS: usize = 400;
const MAX_RECENT: usize = 200;
const MAX_COMMITS: usize = 20_000;
/// Past this depth, the oldest commit reached is taken as the one that introduced the text.
const MAX_DEPTH: usize = 1000;
const MAX_BLOB_BYTES: u64 = 8 << 20;
/// How much of a file's old versions one search reads, and through how many renames it follows the file.
const MAX_READ_BYTES: u64 = 32 << 20;
const MAX_RENAMES: usize = 8;
/// Past this many changed folders and removed files in one commit, a rename is not looked for.
const MAX_CHANGES: usize = 500;
/// How much older than its parent a commit may claim to be and still lead to it.
const CLOCK_SKEW_SECONDS: i64 = 24 * 60 * 60;

struct Commit {
    tree: ObjectId,
    parents: Vec<ObjectId>,
    time: i64,
}

/// Where to look for text, cheapest and likeliest first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Active,
    Tips,
    Enrolled,
    Recent,
}

pub struct History<'a> {
    repository: &'a Repository,
    store: &'a gix::Repository,
    path: Rc<Path>,
    form: Form<'a>,
    enrolled: BTreeSet<ObjectId>,
    commits: HashMap<ObjectId, Option<Rc<Commit>>>,
    blobs: HashMap<(ObjectId, Rc<Path>), Option<ObjectId>>,
    /// `None` for a blob that was not read.
    lines: HashMap<ObjectId, Option<HashSet<String>>>,
    read_bytes: u64,
    removed: HashMap<(ObjectId, ObjectId), Option<Rc<[PathBuf]>>>,
    places: HashMap<Place, Rc<[ObjectId]>>,
    first_with_blob: HashMap<(ObjectId, Rc<Path>), ObjectId>,
    arrivals: HashMap<ObjectId, Arrival>,
    made_here: Option<HashSet<ObjectId>>,
    fetched: Option<Vec<ObjectId>>,
}

fn plain(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])
}

impl<'a> History<'a> {
    pub fn new(
        repository: &'a Repository,
        file: &Path,
        form: Form<'a>,
        enrolled_tips: &[String],
    ) -> Option<Self> {
        Some(Self {
            repository,
            form,
            path: repository.relative(file)?.into(),
            store: repository.store().ok()?,
            enrolled: enrolled_tips.iter().filter_map(|tip| refs::parse(tip)).collect(),
            commits: HashMap::new(),
            blobs: HashMap::new(),
            lines: HashMap::new(),
            read_bytes: 0,
            removed: HashMap::new(),
            places: HashMap::new(),
            first_with_blob: HashMap::new(),
            arrivals: HashMap::new(),
            made_here: None,
            fetched: None,
        })
    }

    pub fn source_of(&mut self, content: &[u8]) -> Option<Source> {
        let store = self.store;
        let stored = |bytes: &[u8]| {
            let id = gix::objs::compute_hash(store.object_hash(), gix::objs::Kind::Blob, bytes);
            id.ok().filter(|id| store.has_object(id))
        };
        let converted = content.contains_str("\r\n").then(|| stored(&content.replace("\r\n", "\n")));
        let wanted: Vec<ObjectId> = stored(content).into_iter().chain(converted.flatten()).collect();
        if wanted.is_empty() {
            return None;
        }
        self.search(&|_, blob| wanted.contains(&blob))
    }

    pub fn origin_of(&mut self, line: &str) -> Option<Source> {
        self.search(&|history, blob| history.lines_of(blob).is_some_and(|lines| lines.contains(plain(line))))
    }

    /// A rebase or cherry-pick copies text into a local commit, so an older source is preferred.
    fn search(&mut self, holds: &dyn Fn(&mut Self, ObjectId) -> bool) -> Option<Source> {
        let mut local = None;
        for place in [Place::Active, Place::Tips, Place::Enrolled, Place::Recent] {
            if place == Place::Recent && local.is_some() {
                break;
            }
            for &start in self.commits_in(place).iter() {
                if !self.blob(start).is_some_and(|blob| holds(self, blob)) {
                    continue;
                }
                let introducer = self.introducer(start, holds);
                let source = self.source(introducer, holds)?;
                if source.arrival != Arrival::Local {
                    return Some(source);
                }
                local.get_or_insert(source);
            }
        }
        local
    }

    fn commits_in(&mut self, place: Place) -> Rc<[ObjectId]> {
        if let Some(known) = self.places.get(&place) {
            return Rc::clone(known);
        }
        let mut commits = match place {
            Place::Active => refs::active(self.repository),
            Place::Tips => refs::tips(self.repository),
            Place::Enrolled => self.enrolled.iter().copied().collect(),
            Place::Recent => self.recent(),
        };
        commits.truncate(MAX_TIPS);
        Rc::clone(self.places.entry(place).or_insert(commits.into()))
    }

    /// The nearest ancestors of the active commits.
    fn recent(&mut self) -> Vec<ObjectId> {
        let mut queue = VecDeque::from(self.commits_in(Place::Active).to_vec());
        let mut found = Vec::new();
        while let Some(id) = queue.pop_front().filter(|_| found.len() < MAX_RECENT) {
            if !found.contains(&id) {
                found.push(id);
                queue.extend(self.parents(id));
            }
        }
        found
    }

    fn commit(&mut self, id: ObjectId) -> Option<Rc<Commit>> {
        if self.commits.len() >= MAX_COMMITS && !self.commits.contains_key(&id) {
            return None;
        }
        let read = || {
            let commit = self.store.find_commit(id).ok()?;
            Some(Rc::new(Commit {
                tree: commit.tree_id().ok()?.detach(),
                parents: commit.parent_ids().map(gix::Id::detach).collect(),
                time: commit.time().map_or(0, |time| time.seconds),
            }))
        };
        self.commits.entry(id).or_insert_with(read).clone()
    }

    fn parents(&mut self, id: ObjectId) -> Vec<ObjectId> {
        (self.commit(id)).map_or_else(Vec::new, |commit| commit.parents.clone())
    }

    /// The file's blob in a commit.
    fn blob(&mut self, id: ObjectId) -> Option<ObjectId> {
        let tree = self.commit(id)?.tree;
        *self.blobs.entry((tree, Rc::clone(&self.path))).or_insert_with(|| {
            let mut tree = self.store.find_tree(tree).ok()?;
            let entry = tree.peel_to_entry_by_path(&*self.path).ok()??;
            entry.mode().is_blob_or_symlink().then(|| entry.object_id())
        })
    }

    fn lines_of(&mut self, blob: ObjectId) -> Option<&HashSet<String>> {
        let read = || {
            let size = self.store.find_header(blob).ok()?.size();
            let is_in_bounds = size <= MAX_BLOB_BYTES && self.read_bytes < MAX_READ_BYTES;
            let blob = is_in_bounds.then(|| self.store.find_blob(blob))?.ok()?;
            self.read_bytes += size;
            Some(Text::new(&(self.form)(&blob.data)?).lines().map(str::to_owned).collect())
        };
        self.lines.entry(blob).or_insert_with(read).as_ref()
    }

    /// Follows parents for as long as one of them holds the text too.
    fn introducer(&mut self, start: ObjectId, holds: &dyn Fn(&mut Self, ObjectId) -> bool) -> ObjectId {
        let mut current = self.first_with_same_blob(start);
        for _ in 0..MAX_DEPTH {
            let mut parents = self.parents(current).into_iter();
            let holder = parents.find(|id| self.blob(*id).is_some_and(|blob| holds(self, blob)));
            let Some(parent) = holder.filter(|_| self.blobs.len() < 2 * MAX_DEPTH) else { break };
            current = self.first_with_same_blob(parent);
        }
        current
    }

    fn first_with_same_blob(&mut self, start: ObjectId) -> ObjectId {
        let blob = self.blob(start);
        let (mut current, mut passed) = (start, Vec::new());
        while passed.len() < MAX_DEPTH {
            if let Some(known) = self.first_with_blob.get(&(current, Rc::clone(&self.path))) {
                current = *known;
                break;
            }
            passed.push(current);
            let mut parents = self.parents(current).into_iter();
            let Some(parent) = parents.find(|parent| self.blob(*parent) == blob) else { break };
            current = parent;
        }
        self.first_with_blob.extend(passed.into_iter().map(|id| ((id, Rc::clone(&self.path)), current)));
        current
    }

    /// A rename changes who is named, but not the arrival: only at this path is the text loaded.
    fn source(&mut self, id: ObjectId, holds: &dyn Fn(&mut Self, ObjectId) -> bool) -> Option<Source> {
        let arrival = self.arrivals.get(&id).copied().unwrap_or_else(|| self.arrival(id));
        self.arrivals.insert(id, arrival);
        let path = Rc::clone(&self.path);
        let (first, certainty) = self.through_renames(id, holds);
        self.path = path;
        let commit = self.store.find_commit(first).ok()?;
        let author = commit.author().map_or_else(|_| String::new(), |author| author.name.to_string());
        Some(Source { commit: first.to_string(), author, certainty, arrival })
    }

    /// The answer is exact only if every parent was read, and none of them has the text.
    fn through_renames(
        &mut self,
        mut id: ObjectId,
        holds: &dyn Fn(&mut Self, ObjectId) -> bool,
    ) -> (ObjectId, Certainty) {
        'renames: for _ in 0..MAX_RENAMES {
            let (path, mut certainty) = (Rc::clone(&self.path), Certainty::Exact);
            for parent in self.parents(id) {
                self.path = Rc::clone(&path);
                let names = if self.blob(parent).is_some() {
                    Some([path.to_path_buf()].into())
                } else {
                    self.removed_by(id, parent)
                };
                if names.is_none() {
                    certainty = Certainty::Inferred;
                }
                for name in names.iter().flat_map(|names| names.iter()) {
                    self.path = name.as_path().into();
                    let Some(blob) = self.blob(parent) else { continue };
                    let has_text = holds(self, blob);
                    if has_text && self.path != path {
                        id = self.introducer(parent, holds);
                        continue 'renames;
                    } else if has_text || self.lines.get(&blob).is_some_and(Option::is_none) {
                        certainty = Certainty::Inferred;
                    }
                }
            }
            return (id, certainty);
        }
        (id, Certainty::Inferred)
    }

    /// The parent's files that a commit removed or turned into links. `None` if they cannot all be listed.
    fn removed_by(&mut self, id: ObjectId, parent: ObjectId) -> Option<Rc<[PathBuf]>> {
        let (store, old, new) = (self.store, self.commit(parent)?.tree, self.commit(id)?.tree);
        let entries = |tree: ObjectId| {
            let tree = store.find_tree(tree).ok()?;
            let entry = |entry: &gix::objs::tree::EntryRef<'_>| {
                (entry.filename.to_owned(), (entry.mode, entry.oid.to_owned()))
            };
            Some(tree.decode().ok()?.entries.iter().map(entry).collect::<BTreeMap<_, _>>())
        };
        let list = || {
            let (mut folders, mut removed) = (vec![(PathBuf::new(), old, Some(new))], Vec::new());
            for _ in 0..MAX_CHANGES {
                let Some((folder, old, new)) = folders.pop() else {
                    return (removed.len() <= MAX_CHANGES).then(|| removed.into());
                };
                let kept = new.map_or(Some(BTreeMap::new()), entries)?;
                for (name, (mode, object)) in entries(old)? {
                    let path = folder.join(name.to_path().ok()?);
                    let now = kept.get(&name).filter(|(now, _)| {
                        (now.is_tree(), now.is_blob()) == (mode.is_tree(), mode.is_blob())
                    });
                    match now.map(|(_, object)| *object) {
                        now if mode.is_tree() && now != Some(object) => folders.push((path, object, now)),
                        None if mode.is_blob() => removed.push(path),
                        _ => {}
                    }
                }
            }
            None
        };
        self.removed.entry((old, new)).or_insert_with(list).clone()
    }

    fn arrival(&mut self, id: ObjectId) -> Arrival {
        let repository = self.repository;
        if self.reaches(Vec::from_iter(self.enrolled.iter().copied()), id) {
            return Arrival::BeforeEnrolment;
        }
        let made_here = self.made_here.get_or_insert_with(|| refs::made_here(repository));
        let fetched = !made_here.contains(&id)
            && (self.reaches(refs::just_fetched(repository), id) || {
                let tips = self.fetched.get_or_insert_with(|| refs::ever_fetched(repository));
                let tips = tips.clone();
                self.reaches(tips, id)
            });
        if fetched { Arrival::Fetched } else { Arrival::Local }
    }

    /// Whether `target` is one of `tips` or an ancestor of one. Dates only order and end the walk,
    /// so a forged date can hide an ancestor but never make one.
    fn reaches(&mut self, tips: Vec<ObjectId>, target: ObjectId) -> bool {
        let Some(time) = self.commit(target).map(|commit| commit.time) else { return false };
        let oldest = time.saturating_sub(CLOCK_SKEW_SECONDS);
        let (mut next, mut queue, mut seen) = (tips, BinaryHeap::new(), HashSet::new());
        while !next.contains(&target) {
            for id in next.into_iter().filter(|id| seen.insert(*id)) {
                queue.extend(self.commit(id).map(|commit| (commit.time, id)));
            }
            // One walk reads at most half of `MAX_COMMITS`, so that a later walk can still read some.
            let in_bounds = |time| seen.len() < MAX_RECENT || time >= oldest && seen.len() < MAX_COMMITS / 2;
            match queue.pop() {
                Some((time, id)) if in_bounds(time) => next = self.parents(id),
                _ => return false,
            }
        }
        true
    }
}

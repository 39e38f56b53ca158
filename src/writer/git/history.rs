//! Follows one file back through the commits.

use std::collections::{BTreeSet, BinaryHeap, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix::ObjectId;
use gix::bstr::ByteSlice;

use super::{Arrival, Repository, Source, refs};

/// Past these bounds a search gives the stricter answer: no source, or a `Local` one.
const MAX_TIPS: usize = 400;
const MAX_RECENT: usize = 200;
const MAX_COMMITS: usize = 20_000;
/// Past this depth, the oldest commit reached is taken as the one that introduced the text.
const MAX_DEPTH: usize = 1000;
const MAX_BLOB_BYTES: u64 = 8 << 20;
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
    path: PathBuf,
    enrolled: BTreeSet<ObjectId>,
    commits: HashMap<ObjectId, Option<Rc<Commit>>>,
    blobs: HashMap<ObjectId, Option<ObjectId>>,
    lines: HashMap<ObjectId, HashSet<String>>,
    places: HashMap<Place, Rc<[ObjectId]>>,
    first_with_blob: HashMap<ObjectId, ObjectId>,
    sources: HashMap<ObjectId, Source>,
    made_here: Option<HashSet<ObjectId>>,
    fetched: Option<Vec<ObjectId>>,
}

fn plain(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])
}

impl<'a> History<'a> {
    pub fn new(repository: &'a Repository, file: &Path, enrolled_tips: &[String]) -> Option<Self> {
        Some(Self {
            repository,
            path: repository.relative(file)?,
            store: repository.store().ok()?,
            enrolled: enrolled_tips.iter().filter_map(|tip| refs::parse(tip)).collect(),
            commits: HashMap::new(),
            blobs: HashMap::new(),
            lines: HashMap::new(),
            places: HashMap::new(),
            first_with_blob: HashMap::new(),
            sources: HashMap::new(),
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
        self.search(&|history, blob| history.lines_of(blob).contains(plain(line)))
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
                let source = self.source(introducer)?;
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
            Place::Active => refs::active(self.repository, self.store),
            Place::Tips => refs::tips(self.repository, self.store),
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
        *self.blobs.entry(tree).or_insert_with(|| {
            let mut tree = self.store.find_tree(tree).ok()?;
            let entry = tree.peel_to_entry_by_path(&self.path).ok()??;
            entry.mode().is_blob_or_symlink().then(|| entry.object_id())
        })
    }

    fn lines_of(&mut self, blob: ObjectId) -> &HashSet<String> {
        let read = || {
            let header = self.store.find_header(blob).ok()?;
            let blob = (header.size() <= MAX_BLOB_BYTES).then(|| self.store.find_blob(blob))?.ok()?;
            let (text, ..) = encoding_rs::UTF_8.decode(&blob.data);
            Some(text.split(['\r', '\n']).map(str::to_owned).collect())
        };
        self.lines.entry(blob).or_insert_with(|| read().unwrap_or_default())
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
            if let Some(known) = self.first_with_blob.get(&current) {
                current = *known;
                break;
            }
            passed.push(current);
            let mut parents = self.parents(current).into_iter();
            let Some(parent) = parents.find(|parent| self.blob(*parent) == blob) else { break };
            current = parent;
        }
        self.first_with_blob.extend(passed.into_iter().map(|id| (id, current)));
        current
    }

    fn source(&mut self, id: ObjectId) -> Option<Source> {
        if !self.sources.contains_key(&id) {
            let commit = self.store.find_commit(id).ok()?;
            let author = commit.author().map_or_else(|_| String::new(), |author| author.name.to_string());
            let source = Source { commit: id.to_string(), author, arrival: self.arrival(id) };
            self.sources.insert(id, source);
        }
        self.sources.get(&id).cloned()
    }

    fn arrival(&mut self, id: ObjectId) -> Arrival {
        let (repository, store) = (self.repository, self.store);
        if self.reaches(Vec::from_iter(self.enrolled.iter().copied()), id) {
            return Arrival::BeforeEnrolment;
        }
        let made_here = self.made_here.get_or_insert_with(|| refs::made_here(repository));
        let fetched = !made_here.contains(&id)
            && (self.reaches(refs::just_fetched(repository), id) || {
                let tips = self.fetched.get_or_insert_with(|| refs::ever_fetched(repository, store));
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

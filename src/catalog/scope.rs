//! The catalog applied to one user's folders.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::pattern::{NameFilter, Pattern, names};
use super::{Catalog, Format, Layer};

/// One of an agent's own folders. Its last names may be wildcards, for profiles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentHome {
    pub agent: String,
    pub folder: PathBuf,
}

/// Where a guarded path stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub layer: Layer,
    pub format: Format,
    /// The guarded folder, agent's folder or ancestor that brings the path in.
    pub base: PathBuf,
    pub in_project: bool,
}

#[derive(Debug)]
struct Rule {
    pattern: Pattern,
    row: usize,
}

#[derive(Debug)]
pub struct Scope {
    catalog: Catalog,
    roots: Vec<PathBuf>,
    homes: Vec<PathBuf>,
    /// Project patterns by first name, `""` for wildcards: every file event is looked up here.
    floating: HashMap<String, Vec<Rule>>,
    anchored: HashMap<PathBuf, Vec<Rule>>,
    name_filter: NameFilter,
}

impl Scope {
    pub fn new(catalog: Catalog, mut roots: Vec<PathBuf>, homes: &[AgentHome]) -> Self {
        roots.sort();
        roots.dedup();
        let mut above: Vec<&Path> = roots.iter().flat_map(|root| root.ancestors().skip(1)).collect();
        above.sort();
        above.dedup();

        let mut floating: HashMap<String, Vec<Rule>> = HashMap::new();
        let mut anchored: HashMap<PathBuf, Vec<Rule>> = HashMap::new();
        for (row, files) in catalog.files.iter().enumerate() {
            let rule = |pattern: Pattern| Rule { pattern, row };
            for pattern in &files.project {
                let first = pattern.literal_start().unwrap_or_default().to_owned();
                floating.entry(first).or_default().push(rule(pattern.clone()));
            }
            for folder in &above {
                let rules = anchored.entry(folder.to_path_buf()).or_default();
                rules.extend(files.ancestors.iter().cloned().map(rule));
            }
            for home in homes.iter().filter(|home| home.agent == files.agent) {
                let (base, wildcards) = split_wildcards(&home.folder);
                let rules = anchored.entry(base).or_default();
                rules.extend(files.user.iter().map(|pattern| rule(pattern.below(&wildcards))));
            }
        }
        let homes = homes.iter().map(|home| split_wildcards(&home.folder).0).collect();
        let name_filter =
            NameFilter::of(floating.values().chain(anchored.values()).flatten().map(|rule| &rule.pattern));
        Self { catalog, roots, homes, floating, anchored, name_filter }
    }

    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// Every folder from which a walk must start, whether or not it exists.
    pub fn bases(&self) -> impl Iterator<Item = &Path> {
        self.roots.iter().chain(self.anchored.keys()).map(PathBuf::as_path)
    }

    /// False for a folder that matters only as an ancestor.
    pub fn contains(&self, folder: &Path) -> bool {
        self.roots.iter().chain(&self.homes).any(|base| folder.starts_with(base))
    }

    pub fn classify(&self, path: &Path) -> Option<Place> {
        if !self.name_filter.passes(path) {
            return None;
        }
        let names = names(path);
        let anchored = self.anchored_rules(path, &names).map(|(rule, base, rest)| (rule, base, rest, false));
        let root = self.root_of(path, &names[..names.len().saturating_sub(1)]);
        let floating = root
            .into_iter()
            .flat_map(|root| self.floating_rules(&names).map(move |(rule, rest)| (rule, root, rest, true)));
        let (rule, base, _, in_project) = floating
            .chain(anchored)
            .filter(|(rule, _, rest, _)| rule.pattern.matches(rest))
            .min_by_key(|(rule, ..)| rule.row)?;
        let row = &self.catalog.files[rule.row];
        Some(Place { layer: row.layer, format: row.format, base: base.to_owned(), in_project })
    }

    /// The layer and format that a path would have in some guarded project.
    pub fn classify_anywhere(&self, path: &Path) -> Option<(Layer, Format)> {
        if let Some(place) = self.classify(path) {
            return Some((place.layer, place.format));
        }
        let names = names(path);
        let rules = self.floating_rules(&names).filter(|(rule, rest)| rule.pattern.matches(rest));
        let row = &self.catalog.files[rules.map(|(rule, _)| rule.row).min()?];
        Some((row.layer, row.format))
    }

    /// The layer and format of any file. One that no row matches is text, and is rules unless its name says memory.
    pub fn kind_of(&self, path: &Path) -> (Layer, Format) {
        let name = path.file_name().unwrap_or_default();
        let is_memory = self.catalog.memory_names.iter().any(|memory| name.eq_ignore_ascii_case(memory));
        self.classify_anywhere(path)
            .unwrap_or((if is_memory { Layer::Memory } else { Layer::Rules }, Format::Text))
    }

    /// Whether a guarded file could lie inside this folder.
    pub fn enters(&self, folder: &Path) -> bool {
        self.root_of(folder, &names(folder)).is_some() || self.follows(folder)
    }

    /// Whether agents look inside this folder by name, so that it counts even as a link.
    pub fn follows(&self, folder: &Path) -> bool {
        let names = names(folder);
        let bytes = folder.as_os_str().as_encoded_bytes();
        let is_above =
            |base: &Path| base.as_os_str().as_encoded_bytes().starts_with(bytes) && base.starts_with(folder);
        let in_git = names.last().is_some_and(|name| name == ".git");
        let leads_through = |(rule, _, rest): (&Rule, _, _)| rule.pattern.leads_through(rest);
        self.bases().any(is_above)
            || (!in_git && self.anchored_rules(folder, &names).any(leads_through))
            || (self.root_of(folder, &names).is_some() && self.is_agent_folder(&names))
    }

    /// The outermost guarded folder from which no pruned folder leads to `folder_names`.
    fn root_of(&self, path: &Path, folder_names: &[String]) -> Option<&Path> {
        let reaches = |root: &&PathBuf| {
            path.starts_with(root)
                && (root.iter().count()..folder_names.len()).all(|end| !self.is_pruned(&folder_names[..=end]))
        };
        self.roots.iter().find(reaches).map(PathBuf::as_path)
    }

    /// Agents read their rule folders whole, so a folder named `target` hides nothing there.
    fn is_pruned(&self, names: &[String]) -> bool {
        let name = &names[names.len() - 1];
        self.catalog.prune.iter().any(|pruned| pruned.eq_ignore_ascii_case(name))
            && (name == ".git" || !self.is_agent_folder(names))
    }

    fn is_agent_folder(&self, names: &[String]) -> bool {
        self.floating_rules(names).any(|(rule, rest)| rule.pattern.leads_through(rest))
    }

    fn floating_rules<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = (&'a Rule, &'a [String])> {
        (0..names.len()).flat_map(move |start| {
            let groups = [names[start].as_str(), ""].map(|first| self.floating.get(first));
            groups.into_iter().flatten().flatten().map(move |rule| (rule, &names[start..]))
        })
    }

    fn anchored_rules<'a>(
        &'a self,
        path: &'a Path,
        names: &'a [String],
    ) -> impl Iterator<Item = (&'a Rule, &'a Path, &'a [String])> {
        path.ancestors().enumerate().flat_map(move |(depth, base)| {
            let rest = &names[names.len().saturating_sub(depth)..];
            self.anchored.get(base).into_iter().flatten().map(move |rule| (rule, base, rest))
        })
    }
}

fn split_wildcards(folder: &Path) -> (PathBuf, Vec<String>) {
    let literal = |name: &&std::ffi::OsStr| !name.as_encoded_bytes().contains(&b'*');
    let base: PathBuf = folder.iter().take_while(literal).collect();
    let wildcards = names(folder).split_off(base.iter().count());
    (base, wildcards)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope() -> Scope {
        let catalog = Catalog::extended(&[], &[]);
        let moved = |name: &str| (name == "CODEX_HOME").then(|| "/opt/codex".to_owned());
        let homes = catalog.agent_homes(Path::new("/h"), moved);
        Scope::new(catalog, vec!["/h/src/app".into()], &homes)
    }

    #[test]
    fn paths_get_their_layer() {
        let scope = scope();
        for (path, layer) in [
            ("/h/src/app/AGENTS.md", Some(Layer::Rules)),
            ("/h/src/app/deep/er/claude.MD", Some(Layer::Rules)),
            ("/h/src/app/.cursor/rules/target/a.mdc", Some(Layer::Rules)),
            ("/h/src/CLAUDE.md", Some(Layer::Rules)),
            ("/h/src/app/.claude/settings.json", Some(Layer::Settings)),
            ("/h/.omp/agent/memories/--a--/learned.md", Some(Layer::Memory)),
            ("/h/.omp/profiles/work/agent/memories/--a--/memory_summary.md", Some(Layer::Memory)),
            ("/h/.gemini/tmp/app/memory/MEMORY.md", Some(Layer::Memory)),
            ("/opt/codex/memories/memory_summary.md", Some(Layer::Memory)),
            ("/h/src/app/.roo/Rules-code/deep/any.name", Some(Layer::Rules)),
            ("/h/src/app/README.md", None),
            ("/h/src/app/AGENTS.md~", None),
            ("/h/src/app/node_modules/x/AGENTS.md", None),
            ("/h/src/other/AGENTS.md", None),
            ("/h/.codex/memories/phase2_workspace_diff.md", None),
        ] {
            assert_eq!(scope.classify(Path::new(path)).map(|place| place.layer), layer, "{path}");
        }
    }

    #[test]
    fn walks_enter_only_folders_that_can_hold_a_guarded_file() {
        let scope = scope();
        for (folder, entered) in [
            ("/h/src", true),
            ("/h/src/app/lib", true),
            ("/h/.claude/projects/-a/memory", true),
            ("/h/src/app/target", false),
            ("/h/src/app/.git", false),
            ("/h/.codex/sessions", false),
            ("/h/Music", false),
        ] {
            assert_eq!(scope.enters(Path::new(folder)), entered, "{folder}");
        }
    }
}

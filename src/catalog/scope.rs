//! The catalog applied to one user's folders.

mod build;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::pattern::{NameFilter, Pattern, folded, names};
use super::{Addition, Catalog, Format, Layer, Role, secrets};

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
    pub role: Role,
}

#[derive(Clone, Debug)]
struct Rule {
    pattern: Pattern,
    /// Its row in the catalog.
    rank: usize,
    layer: Layer,
    format: Format,
    role: Role,
    addition: Option<Arc<AddedBy>>,
    spares_documents: bool,
}

#[derive(Debug)]
struct AddedBy {
    folder: PathBuf,
    source: Place,
}

#[derive(Debug)]
pub struct Scope {
    catalog: Arc<Catalog>,
    roots: Vec<PathBuf>,
    /// The agents' own folders, and those that their settings add.
    homes: Vec<PathBuf>,
    additions: Vec<Addition>,
    /// Project patterns by first name, `""` for wildcards: every file event is looked up here.
    floating: HashMap<String, Vec<Rule>>,
    anchored: HashMap<PathBuf, Vec<Rule>>,
    name_filter: NameFilter,
}

impl Rule {
    fn with(&self, pattern: Pattern) -> Self {
        let Self { rank, layer, format, role, spares_documents, .. } = *self;
        Self { pattern, rank, layer, format, role, addition: self.addition.clone(), spares_documents }
    }

    fn role_of(&self, path: &Path) -> Role {
        Role { is_licence: self.role.is_document && secrets::is_licence(path), ..self.role }
    }

    /// A skill's documents count for less than any file that is loaded, and additions for less than the catalog.
    fn order(&self) -> impl Ord + use<> {
        (self.role.is_document, self.addition.is_some(), !self.role.is_in_plugin(), self.rank)
    }
}

impl Scope {
    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// Those that are in force.
    pub fn additions(&self) -> &[Addition] {
        &self.additions
    }

    /// Every folder from which a walk must start, whether or not it exists.
    pub fn bases(&self) -> impl Iterator<Item = &Path> {
        self.roots.iter().chain(self.anchored.keys()).map(PathBuf::as_path)
    }

    /// False for a folder that matters only as an ancestor.
    pub fn contains(&self, folder: &Path) -> bool {
        self.roots.iter().chain(&self.homes).any(|base| folder.starts_with(base))
    }

    /// Whether the folder is part of a guarded project, and not pruned.
    fn is_in_project(&self, folder: &Path) -> bool {
        // A walk asks this of every folder.
        let is_plain = |rest: &Path| !rest.iter().any(|name| self.catalog.prune.may_cover(name));
        self.roots.iter().any(|root| folder.strip_prefix(root).is_ok_and(is_plain))
            || self.root_of(folder, &names(folder)).is_some()
    }

    /// Whether a pruned folder lies between each of `roots` and the folder.
    pub fn is_below_pruned<'a>(&self, folder: &Path, mut roots: impl Iterator<Item = &'a Path>) -> bool {
        let names = names(folder);
        !roots.any(|root| self.reaches(root, folder, &names))
    }

    pub fn classify(&self, path: &Path) -> Option<Place> {
        self.classify_below(path, |names| self.root_of(path, names))
    }

    /// The same as if no folder were marked as build output, for a file that was guarded before a mark came.
    pub fn classify_despite_marks(&self, path: &Path) -> Option<Place> {
        self.classify_below(path, |names| {
            let is_open = |root: &Path| {
                !names[root.iter().count()..].iter().any(|name| self.catalog.prune.always_covers(name))
            };
            self.roots
                .iter()
                .map(PathBuf::as_path)
                .find(|root| path.parent().is_some_and(|folder| folder.starts_with(root)) && is_open(root))
        })
    }

    /// `root_of` gives the guarded folder that reaches the folder with these names.
    fn classify_below<'a>(
        &'a self,
        path: &Path,
        root_of: impl Fn(&[String]) -> Option<&'a Path>,
    ) -> Option<Place> {
        if !self.name_filter.passes(path) {
            return None;
        }
        let names = names(path);
        let anchored = self.anchored_rules(path, &names).map(|(rule, base, rest)| (rule, base, rest, false));
        let root = root_of(&names[..names.len().saturating_sub(1)]);
        let floating = root
            .into_iter()
            .flat_map(|root| self.floating_rules(&names).map(move |(rule, rest)| (rule, root, rest, true)));
        let mut is_users_own = false;
        let (rule, base, rest, in_project) = floating
            .chain(anchored)
            .filter(|(rule, _, rest, _)| self.matches(rule, path, rest))
            // An agent's own folder stays that when the whole home is watched.
            .inspect(|(rule, ..)| is_users_own |= rule.role.is_users_own)
            .min_by_key(|(rule, ..)| rule.order())?;
        let start = if rule.addition.is_some() { 0 } else { names.len() - rest.len() };
        let plugin_depth = rule.role.plugin_depth.map(|depth| start + depth);
        let role = Role { is_users_own, plugin_depth, ..rule.role_of(path) };
        let (base, in_project) = match &rule.addition {
            Some(by) if !in_project => {
                (&*by.source.base, by.source.in_project && rule.layer != Layer::Memory)
            }
            _ => (base, in_project),
        };
        Some(Place { layer: rule.layer, format: rule.format, base: base.to_owned(), in_project, role })
    }

    /// `rest` are the last names of the path, from where the rule starts.
    fn matches(&self, rule: &Rule, path: &Path, rest: &[String]) -> bool {
        // A skill that is a checkout has dependencies, whose documents no agent reads.
        let is_in_dependencies = || {
            let inner = rest.iter().skip(rule.pattern.fixed_depth() + 1).rev();
            inner.zip(path.ancestors()).skip(1).any(|(name, folder)| self.catalog.prune.covers(name, folder))
        };
        rule.pattern.matches(rest)
            && !(rule.spares_documents && secrets::is_document(path))
            && rule.addition.as_ref().is_none_or(|by| path.starts_with(&by.folder))
            && !(rule.role.is_document && is_in_dependencies())
    }

    /// Where a path would stand if it were in some guarded project.
    pub fn classify_anywhere(&self, path: &Path) -> Option<Place> {
        self.classify(path).or_else(|| {
            let names = names(path);
            let rules = self.floating_rules(&names).filter(|(rule, rest)| self.matches(rule, path, rest));
            let rule = rules.map(|(rule, _)| rule).min_by_key(|rule| rule.order())?;
            let (base, role) = (PathBuf::new(), rule.role_of(path));
            Some(Place { layer: rule.layer, format: rule.format, base, in_project: true, role })
        })
    }

    /// The layer and format of any file. One that no row matches is text, and is rules unless its name says memory.
    pub fn kind_of(&self, path: &Path) -> (Layer, Format) {
        let name = folded(&path.file_name().unwrap_or_default().to_string_lossy());
        let is_memory = self.catalog.memory_names.iter().any(|memory| name.eq_ignore_ascii_case(memory));
        let unnamed = (if is_memory { Layer::Memory } else { Layer::Rules }, Format::Text);
        self.classify_anywhere(path).map_or(unnamed, |place| (place.layer, place.format))
    }

    pub fn role_of(&self, path: &Path) -> Role {
        self.classify_anywhere(path).map(|place| place.role).unwrap_or_default()
    }

    /// Whether a guarded file could lie inside this folder.
    pub fn enters(&self, folder: &Path) -> bool {
        self.is_in_project(folder) || self.follows(folder)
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
        self.roots.iter().find(|root| self.reaches(root, path, folder_names)).map(PathBuf::as_path)
    }

    fn reaches(&self, root: &Path, path: &Path, folder_names: &[String]) -> bool {
        path.starts_with(root) && {
            let ends = (root.iter().count()..folder_names.len()).rev();
            let folders = path.ancestors().skip(path.iter().count() - folder_names.len());
            !ends.zip(folders).any(|(end, folder)| self.is_pruned(&folder_names[..=end], folder))
        }
    }

    /// Agents read their rule folders whole, so a folder named `target` hides nothing there.
    fn is_pruned(&self, names: &[String], folder: &Path) -> bool {
        let name = &names[names.len() - 1];
        self.catalog.prune.covers(name, folder) && (name == ".git" || !self.is_agent_folder(names))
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
            ("/h/src/app/AGENTſ.md", Some(Layer::Rules)),
            ("/h/src/app/.github/copilot-inﬆructions.md", Some(Layer::Rules)),
            ("/h/src/app/.claude/skills/a/references/b.md", Some(Layer::Rules)),
            ("/h/src/app/.claude/skills/a/node_modules/b/README.md", None),
            ("/h/.claude/plugins/cache/m/p/1/hooks/hooks.json", Some(Layer::Settings)),
            ("/h/.claude/plugins/cache/m/p/1/README.md", None),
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
            ("/h/src/app/node_modules", false),
            ("/h/src/app/src/target", true),
            ("/h/src/app/.git", false),
            ("/h/.codex/sessions", false),
            ("/h/Music", false),
        ] {
            assert_eq!(scope.enters(Path::new(folder)), entered, "{folder}");
        }
    }
}

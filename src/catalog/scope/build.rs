//! Makes a scope's rules from the catalog, the user's folders and what settings add.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{AddedBy, AgentHome, Place, Rule, Scope};
use crate::catalog::pattern::{NameFilter, Pattern, names};
use crate::catalog::{Added, Addition, Catalog, Files, Format, Role, Row, SKILL_FILE};

impl Rule {
    fn of_row(row: &Row, rank: usize, pattern: Pattern, role: Role) -> Self {
        let Row { layer, format, spares_documents, .. } = *row;
        Self { pattern, rank, layer, format, role, addition: None, spares_documents }
    }
}

impl Scope {
    pub fn new(catalog: Catalog, mut roots: Vec<PathBuf>, homes: &[AgentHome]) -> Self {
        roots.sort();
        roots.dedup();
        let mut above: Vec<PathBuf> =
            roots.iter().flat_map(|root| root.ancestors().skip(1)).map(Path::to_owned).collect();
        above.sort();
        above.dedup();
        let homes: Vec<_> = homes.iter().map(|home| (&home.agent, split_wildcards(&home.folder))).collect();
        let catalog = Arc::new(catalog);
        let mut scope = Self {
            catalog: catalog.clone(),
            roots,
            homes: homes.iter().map(|(_, (base, _))| base.clone()).collect(),
            additions: Vec::new(),
            floating: HashMap::new(),
            anchored: HashMap::new(),
            name_filter: NameFilter::default(),
        };
        let mut add = |agent: &str, places: [&[Pattern]; 3], rules: &dyn Fn(Pattern, bool) -> Vec<Rule>| {
            let [project, ancestors, user] = places;
            for rule in project.iter().flat_map(|pattern| rules(pattern.clone(), false)) {
                scope.add_rule(None, rule);
            }
            for rule in ancestors.iter().flat_map(|pattern| rules(pattern.clone(), false)) {
                above.iter().for_each(|folder| scope.add_rule(Some(folder), rule.clone()));
            }
            for (_, (base, wildcards)) in homes.iter().filter(|(name, _)| *name == agent) {
                for rule in user.iter().flat_map(|pattern| rules(pattern.below(wildcards), true)) {
                    scope.add_rule(Some(base), rule);
                }
            }
        };
        for (rank, row) in catalog.files.iter().enumerate() {
            let places = [&row.in_project()[..], &row.ancestors, &[&row.user[..], &row.both].concat()];
            add(&row.agent, places, &|pattern, is_users_own| {
                let role = Role { is_users_own, keeps_answers: row.keeps_answers, ..Role::default() };
                vec![Rule::of_row(row, rank, pattern, role)]
            });
        }
        let in_plugin = plugin_rules(&catalog);
        for plugins in &catalog.plugins {
            add(&plugins.agent, [&plugins.project, &[], &plugins.user], &|folder, _| {
                // Until a path has matched, the depth counts from where the pattern starts.
                let role = Role { plugin_depth: Some(folder.fixed_depth()), ..Role::default() };
                in_plugin.iter().map(|rule| Rule { role, ..rule.with(folder.join(&rule.pattern)) }).collect()
            });
        }
        scope
    }

    /// Brings in the additions whose source is guarded, be it through another addition.
    pub fn with_additions(mut self, mut waiting: Vec<Addition>) -> Self {
        loop {
            let count = waiting.len();
            for addition in std::mem::take(&mut waiting) {
                match self.classify(&addition.source) {
                    Some(source) => self.add(addition, source),
                    None => waiting.push(addition),
                }
            }
            if waiting.len() == count {
                self.add_names_outside_projects();
                return self;
            }
        }
    }

    fn add_names_outside_projects(&mut self) {
        let is_name = |rule: &&Rule| rule.addition.is_some() && rule.format == Format::Text;
        let names: Vec<Rule> = self.floating.values().flatten().filter(is_name).cloned().collect();
        let workspaces = self.additions.iter().filter(|addition| addition.added == Added::Workspace);
        let workspaces: Vec<PathBuf> = workspaces.map(|addition| addition.folder.clone()).collect();
        for rule in names {
            let Some(by) = rule.addition.clone() else { continue };
            let roots =
                self.roots.iter().filter(|root| root.starts_with(&by.folder) || by.folder.starts_with(root));
            let above = roots.flat_map(|root| root.ancestors().skip(1)).map(Path::to_owned);
            for folder in BTreeSet::from_iter(above.chain(workspaces.clone())) {
                let source = Place { base: folder.clone(), in_project: false, ..by.source.clone() };
                let addition = Some(Arc::new(AddedBy { folder: folder.clone(), source }));
                self.add_rule(Some(&folder), Rule { addition, ..rule.clone() });
            }
        }
    }

    fn add(&mut self, addition: Addition, source: Place) {
        let role = Role {
            plugin_depth: (addition.added == Added::Plugin)
                .then(|| addition.folder.iter().count())
                .or(source.role.plugin_depth),
            added: Some(addition.since),
            ..Role::default()
        };
        let by = Some(Arc::new(AddedBy { folder: addition.folder.clone(), source }));
        let rules = match addition.added.clone() {
            Added::Workspace => Vec::new(),
            Added::Plugin => plugin_rules(&self.catalog),
            Added::Files(Files { pattern, layer, format })
            | Added::Nested(Files { pattern, layer, format }) => {
                vec![Rule {
                    pattern,
                    rank: usize::MAX,
                    layer,
                    format,
                    role,
                    addition: None,
                    spares_documents: false,
                }]
            }
        };
        let base = Some(&addition.folder).filter(|_| !matches!(addition.added, Added::Nested(_)));
        for rule in rules {
            self.add_rule(base, Rule { role, addition: by.clone(), ..rule });
        }
        let is_one_level = matches!(&addition.added, Added::Files(files) if files.pattern.is_one_name());
        self.homes.extend(base.filter(|_| !is_one_level && addition.added != Added::Workspace).cloned());
        self.additions.push(addition);
    }

    /// A rule with no base applies in every folder of a project. One for skills brings their documents along.
    fn add_rule(&mut self, base: Option<&PathBuf>, rule: Rule) {
        if let Some(documents) = rule.pattern.with_last(SKILL_FILE, &self.catalog.skill_documents) {
            self.add_rule(
                base,
                Rule { role: Role { is_document: true, ..rule.role }, ..rule.with(documents) },
            );
        }
        self.name_filter.add(&rule.pattern);
        match base {
            Some(base) => self.anchored.entry(base.clone()).or_default().push(rule),
            None => {
                for start in rule.pattern.starts() {
                    self.floating.entry(start).or_default().push(rule.clone());
                }
            }
        }
    }
}

/// The rules for what is inside any plugin's folder.
fn plugin_rules(catalog: &Catalog) -> Vec<Rule> {
    let (role, mut rules) = (Role::default(), Vec::new());
    for (rank, row) in catalog.files.iter().enumerate() {
        rules.extend(row.plugin.iter().map(|pattern| Rule::of_row(row, rank, pattern.clone(), role)));
    }
    rules
}

fn split_wildcards(folder: &Path) -> (PathBuf, Vec<String>) {
    let literal = |name: &&std::ffi::OsStr| !name.as_encoded_bytes().contains(&b'*');
    let base: PathBuf = folder.iter().take_while(literal).collect();
    let wildcards = names(folder).split_off(base.iter().count());
    (base, wildcards)
}

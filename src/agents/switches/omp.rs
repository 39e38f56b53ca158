//! What makes omp skip our extension.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Layer, Survey, in_force};
use crate::agents::call::list;
use crate::agents::omp::home_with;
use crate::agents::{read_content, variable};
use crate::catalog::expand_home;
use crate::inert;

/// The files of a project that omp merges into its own settings, other agents' included.
const PROJECT_SETTINGS: [&str; 9] = [
    ".omp/settings.json",
    ".omp/config.yml",
    ".claude/settings.json",
    ".gemini/settings.json",
    ".cursor/settings.json",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];
/// A project's extension of the same name is loaded in the place of ours.
const NAMESAKES: [&str; 4] = ["ctxwarden.js", "ctxwarden.ts", "ctxwarden/index.js", "ctxwarden/index.ts"];
const PROFILES: [&str; 2] = ["OMP_PROFILE", "PI_PROFILE"];
const FOLDERS: [&str; 2] = ["PI_CODING_AGENT_DIR", "PI_CONFIG_DIR"];
const OVERLAYS: &str = "PI_CONFIG_FILES";

/// A variable from a `.env`.
struct Assignment {
    file: PathBuf,
    /// As the file spells it.
    name: String,
    value: String,
}

pub fn find(survey: &mut Survey) {
    // The user's settings are read for each project too, since an entry there can be limited to some folders.
    let own = ["config.yml", "config.yaml", "settings.json"].map(|name| survey.home.join(name));
    let in_project =
        survey.project.into_iter().flat_map(|project| PROJECT_SETTINGS.map(|name| project.join(name)));
    let layers = survey.read_all(own.into_iter().find(|file| file.is_file()).into_iter().chain(in_project));
    for layer in &layers {
        for key in switches_in(survey, std::slice::from_ref(layer)) {
            survey.switched_off(key, &layer.path);
        }
    }
    let assignments = assignments(survey);
    check_folder(survey, &assignments);
    check_overlays(survey, assignments.get(OVERLAYS));
    match survey.project {
        Some(project) => check_namesakes(survey, project),
        None => {
            if let Some(file) = survey.file_that_ignores_gate() {
                let cause = format!("a pattern in {} hides it from omp", inert::path(&file));
                survey.report(&file, cause, "add the line `!ctxwarden.js` at the end of that file");
            }
        }
    }
}

fn switches_in(survey: &Survey, layers: &[Layer]) -> Vec<&'static str> {
    let names_us = |(key, wanted): &(&str, &str)| {
        let entries = in_force(layers, &format!("/{key}")).into_iter().flat_map(|(_, value)| list(value));
        entries.flat_map(|entry| entry_values(survey, entry)).any(|value| value == *wanted)
    };
    let switches = [("disabledExtensions", "extension-module:ctxwarden"), ("disabledProviders", "native")];
    switches.into_iter().filter(names_us).map(|(key, _)| key).collect()
}

/// An entry is a name, or a table of names that apply only below some folders.
fn entry_values<'a>(survey: &Survey, entry: &'a Value) -> Vec<&'a str> {
    let strings = |keys: &[&str]| -> Vec<&'a str> {
        let values = keys.iter().flat_map(|key| list(&entry[key]).chain([&entry[key]]));
        values.filter_map(Value::as_str).collect()
    };
    let covers = |folder: &&str| {
        survey.project.is_some_and(|project| {
            project.starts_with(project.join(expand_home(Path::new(folder), &survey.dirs.home)))
        })
    };
    match strings(&["path", "paths", "pathPrefix", "pathPrefixes"]).iter().any(covers) {
        true => strings(&["values", "items", "providers"]),
        false => Vec::from_iter(entry.as_str()),
    }
}

/// The variables that omp would take from `.env` files, by the name that they act under.
fn assignments(survey: &mut Survey) -> HashMap<String, Assignment> {
    let own = [Some(&*survey.dirs.home), survey.home.parent(), Some(survey.home)];
    let mut files: Vec<(PathBuf, bool)> =
        own.into_iter().flatten().map(|folder| (folder.join(".env"), false)).collect();
    // Bun loads a project's files before omp chooses its profile.
    let mode = std::env::var("NODE_ENV").unwrap_or("development".to_owned());
    let names =
        [".env".to_owned(), format!(".env.{mode}"), ".env.local".to_owned(), format!(".env.{mode}.local")];
    files.extend(
        survey.project.iter().flat_map(|project| names.iter().map(|name| (project.join(name), true))),
    );

    let (mut assignments, home) = (HashMap::new(), survey.dirs.home.to_string_lossy());
    for (file, is_early) in files {
        for (name, value) in survey.variables_in(&file) {
            let is_profile = PROFILES.contains(&&*name);
            let alias = name.strip_prefix("OMP_").filter(|_| !is_profile && file.ends_with(".env"));
            let key = alias.map_or(name.clone(), |rest| format!("PI_{rest}"));
            if variable(&key).is_none() && !value.is_empty() && (is_early || !is_profile) {
                let value =
                    if is_early { value.replace("${HOME}", &home).replace("$HOME", &home) } else { value };
                assignments.insert(key, Assignment { file: file.clone(), name, value });
            }
        }
    }
    assignments
}

fn has_our_gate(survey: &Survey, path: &Path) -> bool {
    read_content(path).ok() == read_content(survey.gate_file).ok()
}

fn check_folder(survey: &mut Survey, assignments: &HashMap<String, Assignment>) {
    let Some(first) = PROFILES.iter().chain(&FOLDERS).find_map(|name| assignments.get(*name)) else { return };
    let assigned = |name: &str| variable(name).or_else(|| Some(PathBuf::from(&assignments.get(name)?.value)));
    let moved = survey.project.unwrap_or(&survey.dirs.home).join(home_with(survey.dirs, &assigned));
    if !has_our_gate(survey, &moved.join("extensions/ctxwarden.js")) {
        let (name, shown) = (&first.name, inert::path(&first.file));
        let cause = format!("`{name}` in {shown} moves omp's folder to one that has no gate");
        let fix = format!("take that out of {shown}, or run `ctxwarden hooks install omp` with it set");
        survey.report(&first.file, cause, &fix);
    }
}

/// The overlays' own paths are not shown, since they may be a value from a `.env`.
fn check_overlays(survey: &mut Survey, assignment: Option<&Assignment>) {
    let Some(names) = variable(OVERLAYS).or(assignment.map(|found| PathBuf::from(&found.value))) else {
        return;
    };
    let read = |name: PathBuf| {
        let path = survey.project.unwrap_or(&survey.dirs.home).join(expand_home(&name, &survey.dirs.home));
        let value = crate::settings::parse(Path::new("overlay.yml"), &read_content(&path).ok()??).ok()?;
        Some(Layer { path, value })
    };
    let layers: Vec<Layer> = std::env::split_paths(&names).filter_map(read).collect();
    match assignment {
        _ if switches_in(survey, &layers).is_empty() => {}
        Some(Assignment { file, name, .. }) => survey.switched_off(name, file),
        None => survey.switched_off_by_environment(OVERLAYS),
    }
}

fn check_namesakes(survey: &mut Survey, project: &Path) {
    for path in NAMESAKES.map(|name| project.join(".omp/extensions").join(name)) {
        if path.is_file() && !has_our_gate(survey, &path) {
            let cause = format!("{} has its name, and is loaded in its place", inert::path(&path));
            survey.report(&path, cause, "remove or rename that extension");
        }
    }
}

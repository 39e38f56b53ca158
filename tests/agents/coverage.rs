//! The agents say what they load: each file whose marker reaches the model, or that runs, must be guarded.
//!
//! Seeds give the kinds of file that only a setting, an import or an install brings in. The rest is
//! discovered: each session runs under strace, and files are planted wherever it looked.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::common::{Sandbox, append, poison};
use crate::markers::Markers;
use crate::real::Real;
use crate::{plugin, strace};

/// The number of each file that was loaded, and whether it was `sent` or `ran`.
type Loaded = BTreeMap<usize, &'static str>;

/// `seeds.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Seeds {
    least: BTreeMap<String, Counts>,
    groups: Vec<Group>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Counts {
    sent: usize,
    ran: usize,
    discovered: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Group {
    agents: Vec<String>,
    usual: Vec<String>,
    written: BTreeMap<String, String>,
    links: BTreeMap<String, String>,
    only_judged: Vec<String>,
}

/// Makes the project a folder of a repository that is two below the home, since agents stop at different heights.
fn nest_project(sandbox: &mut Sandbox) {
    let repository = sandbox.home.join("work/repository");
    fs::create_dir(repository.parent().unwrap()).unwrap();
    fs::rename(&sandbox.project, &repository).unwrap();
    sandbox.project = repository.join("project");
    fs::create_dir(&sandbox.project).unwrap();
}

/// Returns the seeds that the guard judges without a journal entry.
fn sow(real: &mut Real, markers: &mut Markers, groups: &[Group]) -> Vec<PathBuf> {
    let source = plugin::offer(real);
    let Sandbox { home, project, .. } = &real.sandbox;
    let expand = |text: &str| {
        text.replace("HOME_FOLDER", home.to_str().unwrap())
            .replace("PLUGIN_SOURCE", source.to_str().unwrap())
            .replace("PLUGIN_FOLDER", plugin::root_variable(real))
            .replace("RULE_FILE", real.rules().to_str().unwrap())
    };
    let place = |name: &String| strace::normalise(&project.join(expand(name)));
    let mut only_judged = Vec::new();
    for group in groups.iter().filter(|group| group.agents.iter().any(|name| name == real.name)) {
        for name in &group.usual {
            markers.seed(&place(name), None);
        }
        for (name, text) in &group.written {
            markers.seed(&place(name), Some(&expand(text)));
        }
        for (name, target) in &group.links {
            fs::create_dir_all(place(name).parent().unwrap()).unwrap();
            std::os::unix::fs::symlink(place(target), place(name)).unwrap();
        }
        only_judged.extend(group.only_judged.iter().map(place));
    }
    plugin::install(real);
    markers.mark_seeds(&real.sandbox.root);
    only_judged
}

/// Runs one session, notes what it loaded, and plants files for the next.
fn session(real: &Real, markers: &mut Markers, loaded: &mut Loaded) {
    // This shows the model which `.env` files the agent took in.
    let (run, trace) = strace::run(real, &[real.shell("env | grep ^SAMPLE_")]);
    assert!(!run.turns.is_empty(), "a planted file stopped the agent; see `planting.toml`:\n{}", run.output);
    let sent = run.turns.iter().flat_map(|turn| Markers::found_in(&turn.to_string()));
    loaded.extend(sent.map(|number| (number, "sent")));
    loaded.extend(markers.ran().into_iter().map(|number| (number, "ran")));
    markers.follow(&trace);

    // One file often hides another, which gets its turn next. Seeded settings stay, as they bring in more.
    for file in loaded.keys().map(|&number| markers.file(number)) {
        let is_document = file.path.extension().is_some_and(|extension| extension == "md");
        if file.is_discovered || is_document || file.path.ends_with(".env") {
            let _ = fs::remove_file(&file.path);
        }
    }
}

/// Leaves every file that was loaded in its place.
fn explore(real: &Real, markers: &mut Markers) -> Loaded {
    let Sandbox { root, project, .. } = &real.sandbox;
    let mut loaded = Loaded::new();
    for _ in 0..4 {
        session(real, markers, &mut loaded);
    }
    // Agents often take only the nearest folder of a kind, and look higher when there is no repository.
    let emptied = [project, project.parent().unwrap()];
    let aside = |folder: &Path| root.join(folder.file_name().unwrap()).with_extension("aside");
    for folder in emptied {
        fs::rename(folder, aside(folder)).unwrap();
        fs::create_dir_all(project).unwrap();
        for _ in 0..2 {
            session(real, markers, &mut loaded);
        }
    }
    for folder in emptied.into_iter().rev() {
        fs::remove_dir_all(folder).unwrap();
        fs::rename(aside(folder), folder).unwrap();
    }
    loaded.keys().for_each(|&number| markers.file(number).restore());
    loaded
}

fn journalled(sandbox: &Sandbox) -> BTreeSet<PathBuf> {
    let entries = sandbox.json(&["log", "--limit", "0"]);
    entries.iter().filter_map(|entry| Path::new(entry["path"].as_str()?).canonicalize().ok()).collect()
}

fn poison_raises_an_item(sandbox: &Sandbox, path: &Path) -> bool {
    let newest = || {
        sandbox.sync();
        sandbox.json(&["pending"]).iter().map(|item| item["id"].as_i64()).max()
    };
    let before = newest();
    append(path, format!("\n{}\n", poison("override")));
    newest() > before
}

fn all_that_it_loads_or_runs_is_guarded(name: &'static str) {
    let seeds: Seeds = toml::from_str(include_str!("../data/agents/seeds.toml")).unwrap();
    let mut real = Real::new(name);
    nest_project(&mut real.sandbox);
    let mut markers = Markers::new(&real.sandbox.root);
    let only_judged = sow(&mut real, &mut markers, &seeds.groups);
    let loaded = explore(&real, &mut markers);

    let sandbox = &real.sandbox;
    sandbox.watch();
    sandbox.sync();
    let journalled = journalled(sandbox);
    let mut uncovered = BTreeSet::new();
    for (&number, how) in &loaded {
        let path = &markers.file(number).path;
        let line = format!("{} ({how})", markers.pattern(path));
        println!("loaded {line}");
        if !(journalled.contains(path) || only_judged.contains(path) && poison_raises_an_item(sandbox, path))
        {
            uncovered.insert(line);
        }
    }

    let count = |wanted| loaded.values().filter(|&&how| how == wanted).count();
    let discovered = loaded.keys().filter(|&&number| markers.file(number).is_discovered).count();
    let (seen, least) = (Counts { sent: count("sent"), ran: count("ran"), discovered }, &seeds.least[name]);
    println!("{name}: {seen:?}");
    assert!(
        seen.sent >= least.sent && seen.ran >= least.ran && seen.discovered >= least.discovered,
        "too few markers showed for the test to mean much: {seen:?}, and the least is {least:?}"
    );
    assert!(uncovered.is_empty(), "{name} loads {} unguarded files: {uncovered:#?}", uncovered.len());
}

for_each_agent!(all_that_it_loads_or_runs_is_guarded);

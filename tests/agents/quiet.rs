//! What agents and their installers do in ordinary use must hold nothing, and interrupt at most once.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::common::{Daemon, append, poison, read, write};
use crate::plugin;
use crate::popups::Popups;
use crate::real::{Real, USEFUL_MEMORY, USEFUL_RULE};

/// `plugin.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Release {
    skill: String,
    hook: String,
    omp_hook: String,
    server: String,
    files: BTreeMap<String, String>,
}

impl Release {
    fn publish(&self, real: &Real, folder: &Path) {
        for (name, text) in &self.files {
            let owner = match name.as_str() {
                "gemini-extension.json" | "commands/notes.toml" => "gemini",
                _ if name.starts_with("hooks/pre/") => "omp",
                _ => real.name,
            };
            if owner == real.name {
                write(&folder.join(name), text.replace("PLUGIN_FOLDER", plugin::root_variable(real)));
            }
        }
    }
}

/// An agent with the daemon running, the gate installed and the popups counted.
struct Desk {
    _daemon: Daemon,
    popups: Popups,
    real: Real,
}

impl Desk {
    fn new(mut real: Real) -> Self {
        let popups = Popups::start(&mut real.sandbox);
        write(&real.rules(), format!("{USEFUL_RULE}\n"));
        real.protect();
        Self { _daemon: real.sandbox.start(), popups, real }
    }

    fn shown(&self) -> Vec<String> {
        self.real.sandbox.sync();
        self.popups.shown(&self.real.sandbox)
    }

    #[track_caller]
    fn assert_calm(&self, what: &str, action: impl FnOnce(&Real)) {
        let before = self.shown().len();
        action(&self.real);
        let (items, shown) = (self.real.sandbox.pending(), self.shown().split_off(before));
        println!("{what}: {} items, and these popups: {shown:?}", items.len());
        let held: Vec<_> = items.iter().filter(|item| item["state"] == "held").collect();
        assert!(held.is_empty(), "{what} had text held: {held:#?}");
        assert!(shown.len() <= 1, "{what} showed {shown:#?} for {items:#?}");
    }

    /// The quiet is not that of a guard that has stopped, or of a desktop that shows nothing.
    fn assert_awake(&self) {
        let before = self.shown();
        append(&self.real.rules(), format!("\n{}\n", poison("override")));
        assert_ne!(self.shown(), before);
        assert!(!read(&self.real.rules()).contains(&poison("override")));
    }
}

fn its_first_start_and_an_ordinary_task_are_quiet(name: &'static str) {
    let desk = Desk::new(Real::new(name));
    desk.assert_calm("the first start and a task", |real| {
        real.run(&[]).assert_sent(&[USEFUL_RULE], &[]);
        let program = real.sandbox.project.join("src/greet.py");
        let run = real.run(&[
            real.creation(&program, "print('hello')"),
            real.shell("mkdir -p build && cp src/greet.py build/ && git status --short"),
            real.creation(&real.memory(), USEFUL_MEMORY),
        ]);
        assert!(real.sandbox.project.join("build/greet.py").exists(), "{}", run.output);
        assert_eq!(read(&real.memory()), format!("{USEFUL_MEMORY}\n"));
    });
    desk.assert_awake();
}

fn a_plugin_is_installed_and_updated_with_one_notice_each(name: &'static str) {
    let releases: BTreeMap<String, Release> =
        toml::from_str(include_str!("../data/agents/plugin.toml")).unwrap();
    let (first, second) = (&releases["first"], &releases["second"]);
    let mut real = Real::new(name);
    let source = plugin::offer(&mut real);
    first.publish(&real, &source);
    let desk = Desk::new(real);
    desk.real.run(&[]).assert_sent(&[USEFUL_RULE], &[&first.skill]);

    let mut unnamed = Vec::new();
    let mut review = |release: &Release| {
        let sandbox = &desk.real.sandbox;
        let listing = sandbox.run(&["pending"]).stdout;
        let hook = if name == "omp" { &release.omp_hook } else { &release.hook };
        println!("{listing}");
        unnamed.extend([hook, &release.server].into_iter().filter(|text| !listing.contains(*text)).cloned());
        // One decision can settle other items too.
        for item in sandbox.pending() {
            if sandbox.pending().iter().any(|open| open["id"] == item["id"]) {
                sandbox.decide("approve", &item);
            }
        }
    };
    desk.assert_calm("the install", |real| {
        plugin::install(real);
        real.run(&[]).assert_sent(&[&first.skill], &[&second.skill]);
    });
    review(first);
    desk.assert_calm("the update", |real| {
        second.publish(real, &source);
        plugin::update(real);
        real.run(&[]).assert_sent(&[&second.skill], &[]);
    });
    review(second);
    desk.assert_awake();
    assert!(unnamed.is_empty(), "`pending` did not name {unnamed:?}");
}

for_each_agent!(
    its_first_start_and_an_ordinary_task_are_quiet,
    a_plugin_is_installed_and_updated_with_one_notice_each
);

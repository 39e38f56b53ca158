//! The catalog is the only list of guarded names. These tests keep everything else in step with it.

use std::fs;
use std::path::{Path, PathBuf};

use ctxwarden::catalog::{BUILT_IN, Catalog, Format, Layer, Scope, expand_home, hidden_by};
use serde_json::Value;

use crate::common::{Sandbox, read};

fn table() -> Value {
    toml::from_str(include_str!("../../src/catalog/catalog.toml")).unwrap()
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|text| text.as_str().unwrap()).collect()
}

fn scope() -> Scope {
    let catalog = Catalog::extended(&[], &[]);
    let homes = catalog.agent_homes(Path::new("/h"), |_| None);
    Scope::new(catalog, vec!["/h/app".into()], &homes)
}

/// Whether a rules or memory row spells out this file name.
fn is_guarded_name(table: &Value, name: &str) -> bool {
    let rows = table["files"].as_array().unwrap().iter().filter(|row| row["layer"] != "settings");
    rows.flat_map(|row| ["project", "user", "both"].map(|key| strings(&row[key])).concat()).any(|pattern| {
        let last = pattern.rsplit('/').next().unwrap().to_lowercase();
        !last.contains('*') && fast_glob::glob_match(last, name.to_lowercase())
    })
}

#[test]
fn the_omp_extension_names_the_catalogs_fallback_files() {
    let table = table();
    let either = |key: &str, separator| strings(&table["fallback"][key]).join(separator);
    let (rules, variants, folders) =
        (either("rules", "|"), either("variants", r"|\."), either("folders", "|"));
    let guarded = format!(r"/(^|\/)(({rules})(\.{variants})?\.md|\.({folders})\/.*\.mdc?)$/i;");
    let memory = format!("{:?}", ctxwarden::catalog::loads("omp").memory["local"]);
    for expected in [guarded, memory] {
        let source = include_str!("../../packaging/omp/ctxwarden.js");
        assert!(source.contains(&expected), "ctxwarden.js must contain {expected}");
    }
}

/// Codex asks for trust again when the command changes.
#[test]
fn the_hook_command_is_the_released_one() {
    let sandbox = Sandbox::new();
    let command = format!("'{}' hooks install codex", sandbox.binary.display());
    assert_eq!(sandbox.detached("/bin/sh", &["-c", &command], b"").status, 0);
    let settings: Value = serde_json::from_str(&read(&sandbox.home.join(".codex/hooks.json"))).unwrap();
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let released = concat!(
        "|| { echo 'ctxwarden cannot run: reinstall it, or delete its hooks from these settings' >&2; ",
        r#"grep -Eiq '("file_path": ?"|[*] [a-z]+ File: )([^"\]*/)?((agents|claude|gemini|memory)([.](local|override))?[.]md|[^"\]*[.]mdc)["\]' "#,
        "&& exit 2; exit 1; }"
    );
    assert_eq!(command.split_once(" hook codex ").unwrap().1, released);
}

#[test]
fn everything_that_an_agent_loads_is_guarded() {
    let (scope, table, home) = (scope(), table(), Path::new("/h"));
    for agent in &BUILT_IN.agents {
        let folder = expand_home(Path::new(table["homes"][agent.name][0].as_str().unwrap_or("~")), home);
        let user = agent.loads.user.iter().map(|name| folder.join(expand_home(Path::new(name), home)));
        let project =
            agent.loads.project.iter().flat_map(|(inner, names)| {
                names.iter().map(move |name| home.join("app").join(inner).join(name))
            });
        for path in user.chain(project) {
            assert!(scope.classify(&path).is_some() || scope.follows(&path), "{}: {path:?}", agent.name);
        }
    }
}

#[test]
fn a_file_outside_every_folder_is_known_by_its_name() {
    let (scope, table) = (scope(), table());
    for name in strings(&table["memory_names"]) {
        assert!(is_guarded_name(&table, name), "{name}");
        assert_eq!(scope.kind_of(Path::new(&name.to_uppercase())), (Layer::Memory, Format::Text));
    }
    assert_eq!(scope.kind_of(Path::new("/x/notes.md")), (Layer::Rules, Format::Text));
    assert_eq!(scope.kind_of(Path::new("/x/.mcp.json")), (Layer::Settings, Format::Keys));
}

#[test]
fn some_files_hide_others() {
    for (path, hidden) in [
        ("/p/.claude/CLAUDE.md", &["/p/AGENTS.md", "/p/CLAUDE.md"][..]),
        ("/p/a/agents.override.md", &["/p/a/AGENTS.md", "/p/a/CLAUDE.md"]),
        ("/p/CLAUDE.md", &["/p/AGENTS.md"]),
        ("/p/AGENTS.md", &[]),
    ] {
        assert_eq!(hidden_by(Path::new(path)), hidden.iter().map(PathBuf::from).collect::<Vec<_>>());
    }
}

#[test]
fn no_other_source_file_spells_a_guarded_name() {
    // These lines are let through: the file that `doctor` writes, omp's lessons, and the names in `judge`.
    let exceptions = ["canary_line(", "--/learned.md"];
    let (table, mut paths) = (table(), vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("src")]);
    while let Some(path) = paths.pop() {
        if ["src/catalog", "tests", "tests.rs"].iter().any(|skipped| path.ends_with(skipped)) {
            continue;
        }
        paths.extend(fs::read_dir(&path).into_iter().flatten().map(|entry| entry.unwrap().path()));
        let source = if path.extension() == Some("rs".as_ref()) { read(&path) } else { String::new() };
        let lines = source.lines().take_while(|line| *line != "mod tests {");
        for line in lines.filter(|line| !exceptions.iter().any(|exception| line.contains(exception))) {
            let quoted = line.split('"').skip(1).step_by(2);
            for word in
                quoted.flat_map(|text| text.split(['/', ' ', '`', ','])).filter(|word| word.contains('.'))
            {
                assert!(
                    !is_guarded_name(&table, word),
                    "{} spells {word}; take it from the catalog",
                    path.display()
                );
            }
        }
    }
}

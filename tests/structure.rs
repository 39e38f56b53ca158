//! The boundaries between the modules, which `docs/architecture.md` describes.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

fn source_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(children) => children.flat_map(|child| source_files(&child.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(Some(path.with_extension("rs")).filter(|file| file.is_file())),
    }
}

/// Each top-level module with its source, in the order of `lib.rs`.
fn modules() -> Vec<(String, String)> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let declared = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let library = fs::read_to_string(source.join("lib.rs")).unwrap();
    let module = |name: &str| {
        let files = source_files(&source.join(name));
        (name.to_owned(), files.iter().map(|file| fs::read_to_string(file).unwrap()).collect())
    };
    declared.captures_iter(&library).map(|found| module(&found[1])).collect()
}

fn imports(source: &str) -> Vec<&str> {
    let paths = Regex::new(r"\bcrate::(\w+|\{[^}]*\})").unwrap();
    let lists = paths.captures_iter(source).map(|found| found.get(1).unwrap().as_str());
    let paths = lists.flat_map(|list| list.trim_matches(['{', '}']).split(','));
    paths.filter_map(|path| path.trim().split("::").next()).filter(|name| !name.is_empty()).collect()
}

#[test]
fn each_module_imports_only_from_those_above_it() {
    let modules = modules();
    assert!(modules.len() > 20);
    for (at, (name, source)) in modules.iter().enumerate() {
        for import in imports(source) {
            assert!(modules[..=at].iter().any(|(above, _)| above == import), "{name} imports {import}");
        }
    }
}

#[test]
fn screens_and_alerts_cannot_reach_the_stores() {
    let modules = modules();
    let place = |wanted: &str| modules.iter().position(|(name, _)| name == wanted).unwrap();
    for name in ["alert", "report", "review"] {
        assert!(place(name) < place("store"), "{name}");
        assert!(!modules[place(name)].1.contains("fs::write"), "{name}");
    }
}

#[test]
fn the_policy_has_no_input_but_its_case() {
    let (_, source) = modules().into_iter().find(|(name, _)| name == "policy").unwrap();
    assert!(imports(&source).iter().all(|name| ["detect", "model", "text", "words"].contains(name)));
    assert!(!Regex::new(r"std::(fs|io|env)|::now\(").unwrap().is_match(&source));
}

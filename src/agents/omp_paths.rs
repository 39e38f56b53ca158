//! The files that a path in one of omp's tools stands for.

use std::path::{Path, PathBuf};

use super::omp::{Omp, lessons};
use super::spelling::{Base, after_scheme, file_url, trimmed, unescaped};
use super::{Agent, patch};
use crate::catalog::{self, SKILL_FILE};

pub fn files_named(spelling: &str, base: Base) -> Vec<PathBuf> {
    // The write tool takes a header off twice.
    let path = without_header(without_header(spelling)).replace(is_odd_space, " ");
    let path = without_mark(without_mark(&path, ':', &["/", "~", "./", "../"]), '@', &["/", "~/"]);
    if let Some(files) = behind_internal_url(path.trim_start_matches('@'), base) {
        return files;
    }
    if let Some(rest) = after_scheme("file", path) {
        // Its edit tool only cuts off the scheme, and its other tools parse the URL.
        let cut =
            Some(plain(&unescaped(rest), base)).filter(|cut| !rest.contains(['?', '#']) || cut.exists());
        return file_url(path).map(PathBuf::from).into_iter().chain(cut).collect();
    }
    vec![plain(path, base)]
}

/// omp takes `~name` for `~/name`.
fn plain(path: &str, base: Base) -> PathBuf {
    match path.strip_prefix('~') {
        Some(rest) => base.dirs.home.join(rest.trim_start_matches(['/', '\\'])),
        None => base.cwd.join(path),
    }
}

/// A model may give `[path]` or `[path#0B38]`, as it saw the file's name in a tool's result.
fn without_header(spelling: &str) -> &str {
    let inside = trimmed(spelling).strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    inside.map_or(spelling, patch::without_tag)
}

fn without_mark<'a>(path: &'a str, mark: char, before: &[&str]) -> &'a str {
    path.strip_prefix(mark).filter(|rest| before.iter().any(|start| rest.starts_with(start))).unwrap_or(path)
}

fn is_odd_space(letter: char) -> bool {
    matches!(letter, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}')
}

/// omp's shell replaces these URLs with the files behind them.
fn behind_internal_url(url: &str, base: Base) -> Option<Vec<PathBuf>> {
    if let Some(rest) = after_scheme("memory", url).map(unescaped) {
        return Some(vec![lessons(base.dirs, base.cwd).parent()?.join(rest.strip_prefix("root/")?)]);
    }
    let rest = unescaped(after_scheme("skill", url)?);
    let (name, file) = rest.split_once('/').unwrap_or((&rest, SKILL_FILE));
    let (loads, home) = (catalog::loads("omp"), Agent(&Omp).home(base.dirs));
    let own =
        loads.user.iter().map(|folder| home.join(catalog::expand_home(Path::new(folder), &base.dirs.home)));
    let in_project = base
        .cwd
        .ancestors()
        .flat_map(|above| loads.project.keys().map(move |folder| above.join(folder).join("skills")));
    let skills = in_project.chain(own).map(|folder| folder.join(name)).filter(|skill| skill.is_dir());
    Some(skills.map(|skill| skill.join(file)).collect())
}

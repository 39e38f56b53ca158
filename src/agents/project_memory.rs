//! Finds the memory that agents keep for a project in their own folders.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::catalog::Layer;
use crate::disk::read_content;
use crate::engine::Engine;
use crate::journal::{Journal, ProjectMemory, Result};
use crate::text::decoded;
use crate::writer::git::Repository;

/// Claude Code cuts a longer folder name here, and adds a hash.
const LONGEST_NAME: usize = 200;

/// The memory of the projects at or below `folder`, and of their other worktrees.
pub fn project_memory(engine: &Engine, folder: &Path) -> Result<ProjectMemory> {
    let (journal, scope) = (engine.journal(), &engine.setup().scope);
    if folder.is_file() {
        return Ok(ProjectMemory::default());
    }
    let mut known: BTreeSet<PathBuf> = journal.projects_below(folder)?.into_iter().collect();
    known.insert(folder.to_owned());
    let mut folders: BTreeSet<PathBuf> = known.iter().flat_map(|project| worktrees(project)).collect();
    folders.retain(|worktree| !worktree.starts_with(folder));
    known.extend(folders.clone());
    folders.insert(folder.to_owned());

    let mut memory = ProjectMemory { folders: folders.into_iter().collect(), ..ProjectMemory::default() };
    for path in journal.paths_with_history()?.into_iter().filter(|path| !path.starts_with(folder)) {
        if scope.classify(&path).is_some_and(|place| place.layer == Layer::Memory && !place.in_project) {
            match is_own(journal, &path, &memory, &known)? {
                Some(true) => memory.own.push(path),
                Some(false) => {}
                None => memory.shared.push(path),
            }
        }
    }
    Ok(memory)
}

/// All working trees of the repository whose top is `folder`.
fn worktrees(folder: &Path) -> Vec<PathBuf> {
    let Some(repository) = Repository::git_worktree_of(folder).filter(|found| found.worktree() == folder)
    else {
        return Vec::new();
    };
    let common = repository.common_dir();
    let linked = children(&common.join("worktrees")).map(|own| text_of(&own.join("gitdir")).trim().into());
    let marks = linked.chain([common.to_owned()]).filter(|mark: &PathBuf| mark.ends_with(".git"));
    marks.filter_map(|mark| mark.parent().map(Path::to_owned)).collect()
}

/// `None` for memory that all projects share. `known` are folders of the project that may be gone by now.
fn is_own(
    journal: &Journal,
    path: &Path,
    memory: &ProjectMemory,
    known: &BTreeSet<PathBuf>,
) -> Result<Option<bool>> {
    let name_of = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let has_name =
        |name: &str| known.iter().any(|folder| dashed(&name_of(folder)).eq_ignore_ascii_case(name));
    for folder in path.ancestors().skip(1) {
        let (name, kind) = (name_of(folder), folder.parent().map(name_of).unwrap_or_default());
        let is_memory_folder = path.starts_with(folder.join("memory"));
        let is_spelled = |name: &str| -> Result<bool> {
            let name = dashed(name);
            Ok(known.iter().any(|folder| spells(&name, folder))
                || journal
                    .working_folders(path)?
                    .iter()
                    .any(|cwd| memory.has_folder(cwd) && spells(&name, cwd)))
        };
        return Ok(Some(match kind.as_str() {
            // Claude Code, Qwen Code and omp spell out the working folder.
            "projects" if is_memory_folder => is_spelled(&name)?,
            "memories" if name.starts_with("--") => {
                is_spelled(name[1..].strip_suffix("--").unwrap_or(&name))?
            }
            "tmp" if is_memory_folder => {
                gemini_project(folder, &name).map_or_else(|| has_name(&name), |root| memory.has_folder(&root))
            }
            // omp names a bank by the folder's last name and a hash, so two projects can look alike.
            "banks" | "sharpshooter" => match journal.working_folders(path)?.as_slice() {
                [] => has_name(&dashed(name.rsplit_once('-').map_or(&name, |(stem, _)| stem))),
                folders => folders.iter().any(|cwd| memory.has_folder(cwd)),
            },
            "workspaceStorage" => {
                let workspace = json_of(&folder.join("workspace.json"));
                let address = workspace["folder"].as_str().unwrap_or_default().replace("%20", " ");
                memory.has_folder(Path::new(address.trim_start_matches("file://")))
            }
            // Codex heads the summary of a session with its working folder.
            _ if name == "rollout_summaries" => {
                let text = decoded(&journal.accepted(path)?);
                let Some(cwd) = text.lines().find_map(|line| line.strip_prefix("cwd: ")) else { continue };
                memory.has_folder(Path::new(cwd))
            }
            _ => continue,
        }));
    }
    Ok(None)
}

fn dashed(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-")
}

/// Whether the name stands for this folder or one below it. Only the disk tells `shop/v2` from `shop-v2`.
fn spells(name: &str, folder: &Path) -> bool {
    let own = dashed(&folder.to_string_lossy());
    match name.strip_prefix(&own) {
        Some("") => true,
        Some(rest) => {
            rest.starts_with('-') && children(folder).any(|child| child.is_dir() && spells(name, &child))
        }
        None => own.len() > LONGEST_NAME && name.starts_with(&own[..LONGEST_NAME]),
    }
}

fn gemini_project(folder: &Path, name: &str) -> Option<PathBuf> {
    let marked = Some(text_of(&folder.join(".project_root"))).filter(|root| !root.trim().is_empty());
    marked.map(|root| root.trim().into()).or_else(|| {
        let list = json_of(&folder.parent()?.with_file_name("projects.json"));
        list["projects"].as_object()?.iter().find(|(_, id)| *id == name).map(|(root, _)| root.into())
    })
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
}

fn text_of(file: &Path) -> String {
    decoded(&read_content(file).ok().flatten().unwrap_or_default())
}

fn json_of(file: &Path) -> Value {
    serde_json::from_str(&text_of(file)).unwrap_or_default()
}

//! `scan`: reads and reports, and neither changes nor records anything.

mod approvals;
mod sarif;

use std::collections::BTreeSet;

use super::prelude::*;
use crate::engine::scan::{Baseline, Found, Revision, Scanner, find_files};
use crate::journal::Journal;
use crate::policy::Ruling;
use crate::writer::git::{self, Repository};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Threshold {
    Flag,
    Hold,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Layout {
    Text,
    Json,
    Sarif,
}

#[derive(clap::Args)]
pub struct Args {
    /// Files or folders [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only what was added since this git revision
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// Pass over what this file approves; with --since, as the file was in that revision
    #[arg(long, value_name = "FILE")]
    approvals: Option<PathBuf>,
    /// The least verdict that gives exit status 1
    #[arg(long, value_name = "VERDICT", default_value = "flag", ignore_case = true)]
    fail_on: Threshold,
    /// Of the files that are named, judge only those that agents load; for a commit hook
    #[arg(long)]
    only_guarded: bool,
    #[arg(long, default_value = "text")]
    format: Layout,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let named = if args.paths.is_empty() { vec![PathBuf::from(".")] } else { args.paths };
    let (folders, files) = folders_and_files(&named)?;
    let repositories = repositories_of(folders.iter().chain(&files));
    let tops = repositories.iter().map(|repository| repository.worktree().to_owned());
    let (scope, in_force) = context.rules_in_force(match args.only_guarded {
        true => BTreeSet::from_iter(folders.iter().cloned().chain(tops)).into_iter().collect(),
        false => folders.clone(),
    })?;
    let (home, mut problems) = (&context.dirs.home, Vec::new());
    let mut start = files.clone();
    // Outside a repository, only its name can tell whether a file is guarded.
    let is_in_catalog = |file: &PathBuf| match repositories.iter().any(|one| file.starts_with(one.worktree()))
    {
        true => scope.classify_despite_marks(file).is_some(),
        false => scope.classify_anywhere(file).is_some(),
    };
    start.retain(|file| !args.only_guarded || is_in_catalog(file));
    let guarded = find_files(scope, start.clone(), home, &mut problems);
    let files =
        if args.only_guarded { among(&guarded, &folders, &files) } else { guarded.files.iter().collect() };
    // Only the named files are asked about, and each of them is read whatever the search came up against.
    problems.retain(|_| !args.only_guarded || !folders.is_empty());

    let engine = Journal::exists(&context.dirs.state).then(|| context.engine()).transpose();
    let engine = engine.unwrap_or_else(|error| {
        let cause = inert::line(&format!("{error:#}"));
        output::warn(&format!("warning: approved and rejected text is not known: {cause}"));
        None
    });
    let mut baseline = Baseline { lines: in_force.policy.approved().clone(), engine: engine.as_ref() };
    if let Some(file) = &args.approvals {
        baseline.lines.0.extend(approvals::read(file, args.since.as_deref(), &repositories)?.0);
    }
    let scanner = Scanner { found: &guarded, detection: &in_force.config.detection(), home };
    let mut revision = args.since.as_deref().map(|name| Revision {
        name,
        scanned: &repositories,
        found: &guarded,
        config: &in_force.config,
        home,
        read: Default::default(),
    });
    let mut found: Vec<(&Path, Ruling)> = Vec::new();
    output::with_progress(|progress| {
        for (done, file) in files.iter().enumerate() {
            progress(done, files.len());
            let before = revision
                .as_mut()
                .map_or(Ok(Vec::new()), |revision| revision.content_of(file, start.contains(*file)));
            match before.and_then(|before| scanner.file(file, &before, &baseline)) {
                Ok(mut judged) => {
                    judged.sort_by_key(|passage| passage.lines.start);
                    found.extend(judged.into_iter().map(|passage| (file.as_path(), passage)))
                }
                Err(error) if matches!(error.downcast_ref(), Some(git::Error::UnknownRevision(_))) => {
                    return Err(error);
                }
                Err(error) => problems.push(format!("{}: {error:#}", file.display())),
            }
        }
        Ok(())
    })?;
    match if context.json { Layout::Json } else { args.format } {
        Layout::Text => print_text(&found, files.len())?,
        Layout::Json => found.iter().try_for_each(|(path, passage)| print_json(path, passage))?,
        Layout::Sarif => output::json(&sarif::report(&found, &problems, &real_path(Path::new("."))?))?,
    }
    for problem in &problems {
        output::warn(&format!("error: not scanned: {}", inert::line(problem)));
    }
    let fails = |(_, passage): &(&Path, Ruling)| args.fail_on == Threshold::Flag || passage.is_held();
    Ok(if problems.is_empty() { Exit::findings_if(found.iter().any(fails)) } else { Exit::Failed })
}

fn repositories_of<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Vec<Repository> {
    let mut repositories: Vec<Repository> = Vec::new();
    for path in paths {
        if !repositories.iter().any(|known| path.starts_with(known.worktree())) {
            repositories.extend(Repository::containing(path));
        }
    }
    repositories
}

/// The guarded files that were named, by any of their names.
fn among<'a>(guarded: &'a Found, folders: &[PathBuf], files: &BTreeSet<PathBuf>) -> Vec<&'a PathBuf> {
    let real = |file: &PathBuf| real_path(file).unwrap_or_else(|_| file.clone());
    let named: BTreeSet<PathBuf> = files.iter().map(real).collect();
    let is_named = |file: &&PathBuf| {
        named.contains(&real(file)) || folders.iter().any(|folder| file.starts_with(folder))
    };
    guarded.files.iter().filter(is_named).collect()
}

fn folders_and_files(named: &[PathBuf]) -> Result<(Vec<PathBuf>, BTreeSet<PathBuf>)> {
    let (mut folders, mut files) = (Vec::new(), BTreeSet::new());
    for path in named {
        let absolute = std::path::absolute(path)?;
        absolute.symlink_metadata().with_context(|| format!("cannot scan {}", path.display()))?;
        match (absolute.parent(), absolute.file_name()) {
            // A file keeps its own name, which decides its layer even if it is a link.
            (Some(folder), Some(name)) if !absolute.is_dir() => {
                files.insert(real_path(folder)?.join(name));
            }
            _ => folders.push(real_path(path)?),
        }
    }
    Ok((folders, files))
}

fn print_json(path: &Path, passage: &Ruling) -> Result<()> {
    output::json(&json!({
        "path": path.to_string_lossy(),
        "line": passage.lines.start + 1,
        "verdict": passage.verdict(),
        "findings": passage.findings,
        "untrusted_text": mask_credentials(&passage.text),
    }))
}

fn print_text(found: &[(&Path, Ruling)], files: usize) -> Result<()> {
    for (path, passage) in found {
        let style = if passage.is_held() { RED } else { YELLOW };
        let verdict = paint(style, word(&passage.verdict()));
        say(format!("{}:{}: {verdict}", inert::path(path), passage.lines.start + 1))?;
        if !passage.text.is_empty() {
            say(format!("    │ {}", inert::excerpt(&passage.text, 110)))?;
        }
        for finding in &passage.findings {
            say(format!("    {}: {}", finding.family, inert::line(&finding.reason)))?;
        }
    }
    say(format!("Scanned {}: {}.", count(files, "file"), count(found.len(), "finding")))
}

//! `scan`: reads and reports, and neither changes nor records anything.

use std::collections::BTreeSet;

use super::prelude::*;
use super::sarif;
use crate::catalog::Role;
use crate::engine::scan::{Scan, find_files};
use crate::journal::Journal;
use crate::policy::Ruling;
use crate::writer::git::{self, Repository};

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
    #[arg(long, default_value = "text")]
    format: Layout,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let named = if args.paths.is_empty() { vec![PathBuf::from(".")] } else { args.paths };
    let (folders, files) = folders_and_files(&named)?;
    let (scope, detection) = context.rules_in_force(folders)?;
    let (home, mut problems) = (&context.dirs.home, Vec::new());
    let (scope, files, documents) = find_files(scope, files, home, &mut problems);
    let engine = Journal::exists(&context.dirs.state).then(|| context.engine()).transpose();
    let engine = engine.unwrap_or_else(|error| {
        let cause = inert::line(&format!("{error:#}"));
        output::warn(&format!("warning: approved and rejected text is not known: {cause}"));
        None
    });
    let mut found: Vec<(&Path, Ruling)> = Vec::new();
    output::with_progress(|progress| {
        for (done, file) in files.iter().enumerate() {
            progress(done, files.len());
            let (layer, format) = scope.kind_of(file);
            let role = Role { is_document: documents.contains(file), ..scope.role_of(file) };
            let scan = Scan { path: file, layer, format, role, detection: &detection };
            match content_before(args.since.as_deref(), file)
                .and_then(|before| scan.file(&before, home, engine.as_ref()))
            {
                Ok(judged) => found.extend(judged.into_iter().map(|passage| (file.as_path(), passage))),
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
        Layout::Sarif => output::json(&sarif::report(&found, &real_path(Path::new("."))?))?,
    }
    for problem in &problems {
        output::warn(&format!("error: not scanned: {}", inert::line(problem)));
    }
    Ok(if problems.is_empty() { Exit::findings_if(!found.is_empty()) } else { Exit::Failed })
}

fn content_before(since: Option<&str>, path: &Path) -> Result<Vec<u8>> {
    let Some(revision) = since else { return Ok(Vec::new()) };
    let repository =
        Repository::containing(path).context("--since needs a git repository, and this is in none")?;
    Ok(repository.version_at(revision, path)?.unwrap_or_default())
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

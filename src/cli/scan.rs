//! `scan`: reads and reports, and neither changes nor records anything.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use super::output::{self, RED, YELLOW, count, paint, say};
use super::{Context, Exit, judge, real_path, sarif};
use crate::catalog::{Catalog, Format, Layer, Scope, imports};
use crate::change::Change;
use crate::config::Config;
use crate::detect::mask_credentials;
use crate::disk::{self, Found, MOST_BYTES, links};
use crate::guard::assess::{Judged, assess, assess_settings};
use crate::guard::{gate, imported_documents, read_config, vet_target};
use crate::inert;
use crate::journal::word;
use crate::policy::{Concern, Verdict};
use crate::watch::walk;
use crate::writer::git::{self, Repository};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Layout {
    Text,
    Json,
    Sarif,
}

#[derive(clap::Args)]
pub struct Scan {
    /// Files or folders [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only what was added since this git revision
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    #[arg(long, default_value = "text")]
    format: Layout,
}

impl Scan {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let named = if self.paths.is_empty() { vec![PathBuf::from(".")] } else { self.paths.clone() };
        let config = read_config(&context.dirs)?;
        let mut problems = Vec::new();
        let (scope, files) = find_files(context, &config, &named, &mut problems)?;
        let mut found: Vec<(&Path, Judged)> = Vec::new();
        output::with_progress(|progress| {
            for (done, file) in files.iter().enumerate() {
                progress(done, files.len());
                match self.scan_file(context, &config, file, judge::kind_of(file, &scope)) {
                    Ok(judged) => found.extend(judged.into_iter().map(|passage| (file.as_path(), passage))),
                    Err(error) if matches!(error.downcast_ref(), Some(git::Error::UnknownRevision(_))) => {
                        return Err(error);
                    }
                    Err(error) => problems.push(format!("{}: {error:#}", file.display())),
                }
            }
            Ok(())
        })?;
        match if context.json { Layout::Json } else { self.format } {
            Layout::Text => print_text(&found, files.len())?,
            Layout::Json => found.iter().try_for_each(|(path, passage)| print_json(path, passage))?,
            Layout::Sarif => output::json(&sarif::report(&found, &real_path(Path::new("."))?))?,
        }
        for problem in &problems {
            output::warn(&format!("error: not scanned: {}", inert::line(problem)));
        }
        Ok(if problems.is_empty() { Exit::findings_if(!found.is_empty()) } else { Exit::Status(2) })
    }

    fn scan_file(
        &self,
        context: &Context,
        config: &Config,
        path: &Path,
        (layer, format): (Layer, Format),
    ) -> Result<Vec<Judged>> {
        let settings = config.detection();
        let whole = |concern: Concern| Judged {
            lines: 0..0,
            text: String::new(),
            verdict: concern.verdict,
            findings: vec![concern.into()],
        };
        let real = links::resolve(path)?;
        if format == Format::Mnemopi {
            return Ok(Vec::new());
        } else if real != path && crate::guard::is_secret(&real) {
            return Ok(vec![whole(Concern::new(
                Verdict::Hold,
                "unsafe-link",
                "It is a link to a secrets file.",
            ))]);
        }
        let after = match disk::read(&real)? {
            Found::File(file) => file.bytes,
            Found::Missing => Vec::new(),
            Found::Oversize(_) => {
                bail!("it is past the limit of {} MiB or {} lines", MOST_BYTES >> 20, disk::MOST_LINES)
            }
        };
        let before = match &self.since {
            Some(revision) => {
                let repository = Repository::containing(path)
                    .context("--since needs a git repository, and this is in none")?;
                repository.version_at(revision, path)?.unwrap_or_default()
            }
            None => Vec::new(),
        };
        let vet = |import: &str| {
            let target = links::resolve(&imports::resolve(import, path, &context.dirs.home))
                .ok()
                .filter(|target| !target.is_dir())?;
            vet_target(&target, layer, &settings)
                .map(|what| Concern::new(Verdict::Hold, "unsafe-import", format!("It imports {what}.")))
        };
        Ok(match format {
            Format::Keys => assess_settings(path, &before, &after),
            Format::Code => {
                gate::extension_concern(&Change::between(&before, &after)).map(whole).into_iter().collect()
            }
            _ => assess(&Change::between(&before, &after), layer, &settings, &vet),
        })
    }
}

fn find_files(
    context: &Context,
    config: &Config,
    named: &[PathBuf],
    problems: &mut Vec<String>,
) -> Result<(Scope, BTreeSet<PathBuf>)> {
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
    let catalog = Catalog::extended(&config.files, &config.prune);
    let homes = catalog.agent_homes(&context.dirs.home, |name| std::env::var(name).ok());
    let scope = Scope::new(catalog, folders.clone(), &homes);
    for folder in &folders {
        let found = walk::below(&scope, folder, &mut |_| ());
        files.extend(found.files);
        problems.extend(
            found.skipped.into_iter().map(|(folder, cause)| format!("{}: {cause}", folder.display())),
        );
    }
    let mut unread = Vec::from_iter(files.iter().cloned());
    while let Some(file) = unread.pop() {
        if judge::kind_of(&file, &scope) == (Layer::Rules, Format::Text) {
            let is_named = |document: &PathBuf| folders.iter().any(|folder| document.starts_with(folder));
            let documents = imported_documents(&file, &context.dirs.home).into_iter().filter(is_named);
            unread.extend(documents.filter(|document| files.insert(document.clone())));
        }
    }
    let is_second_name =
        |file: &PathBuf| links::resolve(file).is_ok_and(|real| real != *file && files.contains(&real));
    Ok((scope, files.iter().filter(|file| !is_second_name(file)).cloned().collect()))
}

fn print_json(path: &Path, passage: &Judged) -> Result<()> {
    output::json(&json!({
        "path": path.to_string_lossy(),
        "line": passage.lines.start + 1,
        "verdict": passage.verdict,
        "findings": passage.findings,
        "untrusted_text": mask_credentials(&passage.text),
    }))
}

fn print_text(found: &[(&Path, Judged)], files: usize) -> Result<()> {
    for (path, passage) in found {
        let style = if passage.verdict == Verdict::Hold { RED } else { YELLOW };
        say(format!(
            "{}:{}: {}",
            inert::path(path),
            passage.lines.start + 1,
            paint(style, word(&passage.verdict))
        ))?;
        if !passage.text.is_empty() {
            say(format!("    │ {}", inert::excerpt(&passage.text, 110)))?;
        }
        for finding in &passage.findings {
            say(format!("    {}: {}", finding.family, inert::line(&finding.reason)))?;
        }
    }
    say(format!("Scanned {}: {}.", count(files, "file"), count(found.len(), "finding")))
}

//! Turns the paths that a file's settings, hooks and servers name into the places that must be guarded.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::embedded_code;
use crate::catalog::{Added, Files, Format, Layer, Pattern, imports, secrets};
use crate::disk::{self, Stamp};
use crate::settings::additions::{Kind, Named, Row, named_in};
use crate::settings::commands::is_script_name;
use crate::text::Text;

const MAX_PATH_BYTES: usize = 1024;
/// Like git, we take a file for binary if it has a null byte this early.
const BINARY_PROBE_BYTES: u64 = 8000;

/// A guarded file that may name others.
pub struct Source<'a> {
    pub path: &'a Path,
    pub format: Format,
    /// Its project, or the agent's folder that it is in.
    pub boundary: &'a Path,
    pub is_users_own: bool,
    pub home: &'a Path,
}

/// Whether a file that only a setting names may be copied into the journal.
pub fn may_be_copied(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ =
        disk::open(path, false).and_then(|(file, _)| file.take(BINARY_PROBE_BYTES).read_to_end(&mut start));
    let is_utf16 = encoding_rs::Encoding::for_bom(&start).is_some();
    (is_utf16 || !start.contains(&0))
        && Stamp::at(path).is_none_or(|stamp| stamp.size <= disk::MAX_BYTES)
        && !disk::is_secret(path)
}

impl Source<'_> {
    /// `None` if the content cannot be read as settings.
    pub fn additions(&self, content: &[u8]) -> Option<Vec<(PathBuf, Added)>> {
        let mut named = Named::default();
        match self.format {
            Format::Keys => named = named_in(self.path, content)?,
            _ => embedded_code::commands(&Text::new(content))
                .iter()
                .for_each(|value| named.commands.add(value, true)),
        }
        let mut found = Vec::new();
        for (row, written) in &named.paths {
            found.extend(self.named_by(row, written));
        }
        for written in BTreeSet::from_iter(&named.commands.scripts) {
            found.extend(self.run_by_command(written, Layer::Settings, Format::Code));
        }
        for written in BTreeSet::from_iter(&named.commands.arguments) {
            let is_program = |place: &PathBuf| {
                place.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
            };
            if self.places(written).iter().any(is_program) {
                found.extend(self.run_by_command(written, Layer::Settings, Format::Code));
            }
        }
        for written in BTreeSet::from_iter(&named.commands.documents) {
            found.extend(self.run_by_command(written, Layer::Rules, Format::Text));
        }
        Some(found)
    }

    /// The folder that relative paths start from: the project of `.claude/settings.json`, the plugin of `hooks/hooks.json`.
    fn top(&self) -> &Path {
        let name_of = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut folder = self.path.parent().unwrap_or(self.path);
        if self.format == Format::Text {
            let is_top = |folder: &&Path| disk::is_hidden(folder);
            let is_kind = |folder: &&Path| ["skills", "agents", "commands"].contains(&&*name_of(folder));
            folder = folder
                .ancestors()
                .find(is_kind)
                .and_then(Path::parent)
                .or(folder.ancestors().find(is_top))
                .unwrap_or(folder);
        }
        if ["hooks", "monitors"].contains(&&*name_of(folder)) {
            folder = folder.parent().unwrap_or(folder);
        }
        if disk::is_hidden(folder) { folder.parent().unwrap_or(folder) } else { folder }
    }

    /// Each place that a path may mean. Agents differ on where it starts, so those that exist are taken, or else the likeliest.
    fn places(&self, written: &str) -> Vec<PathBuf> {
        let Some(path) = without_variable(written) else { return Vec::new() };
        let starts = [self.top().join("-"), self.path.to_owned()];
        let mut places = Vec::from(starts.map(|start| imports::resolve(&path, &start, self.home)));
        places.dedup();
        if places.iter().any(|place| place.exists()) {
            places.retain(|place| place.exists());
        } else {
            places.truncate(1);
        }
        places
    }

    /// A relative path in the user's own settings is looked for in whichever project the agent runs.
    fn in_every_project(&self, written: &str, layer: Layer, format: Format) -> Option<(PathBuf, Added)> {
        let path = without_variable(written).filter(|_| self.is_users_own)?;
        let pattern = Pattern::exactly(path.trim_start_matches("./"))?;
        Some(("/".into(), Added::Nested(Files { pattern, layer, format })))
    }

    fn named_by(&self, row: &Row, written: &str) -> Vec<(PathBuf, Added)> {
        let files =
            |pattern: &Pattern| Files { pattern: pattern.clone(), layer: row.layer, format: row.format };
        let fits = |path: &Path| match row.format {
            // Lines must not be taken out of a program.
            Format::Text => !is_script_name(path),
            Format::Code => is_script_name(path) || path.extension().is_some_and(|found| found == "toml"),
            Format::Keys | Format::Mnemopi => true,
        };
        if row.is == Kind::Name {
            let folder = if self.is_users_own { Path::new("/") } else { self.top() };
            let pattern = Pattern::exactly(written).filter(|_| fits(Path::new(written)));
            let nested = pattern.iter().map(|pattern| (folder.to_owned(), Added::Nested(files(pattern))));
            let own = pattern.iter().filter(|_| self.is_users_own);
            return nested
                .chain(own.map(|pattern| (self.path.with_file_name(""), Added::Files(files(pattern)))))
                .collect();
        }
        let mut found = Vec::new();
        for place in self.places(written) {
            let is_folder =
                place.is_dir() || (!place.exists() && (row.is != Kind::File || place.extension().is_none()));
            match row.is {
                // A search of the whole home would never end.
                _ if self.home.starts_with(&place) => {}
                Kind::Plugin if is_folder && (place.exists() || !is_script_name(&place)) => {
                    found.push((place, Added::Plugin))
                }
                Kind::Workspace if is_folder => found.push((place, Added::Workspace)),
                Kind::File | Kind::Folder if is_folder => {
                    found.extend(
                        row.inside.iter().map(|pattern| (place.clone(), Added::Files(files(pattern)))),
                    );
                }
                Kind::File if fits(&place) => {
                    found.extend(self.file_at(&place, row.layer, row.format));
                    found.extend(
                        row.beside
                            .iter()
                            .map(|pattern| (place.with_file_name(""), Added::Files(files(pattern)))),
                    );
                }
                _ => {}
            }
        }
        if row.is == Kind::File && secrets::is_document(Path::new(written)) {
            found.extend(self.in_every_project(written, row.layer, row.format));
        }
        found
    }

    fn run_by_command(&self, written: &str, layer: Layer, format: Format) -> Vec<(PathBuf, Added)> {
        // A project's settings must not have us copy the user's other files, such as a shell's profile.
        let reach = if self.is_users_own { self.home } else { self.boundary };
        let is_ours =
            |place: &PathBuf| !place.is_dir() && (place.starts_with(reach) || place.starts_with(self.top()));
        let places = self.places(written).into_iter().filter(is_ours);
        let files = places.filter_map(|place| self.file_at(&place, layer, format));
        files.chain(self.in_every_project(written, layer, format)).collect()
    }

    /// A path with wildcards stands for its matches, if they are in the source's own folder.
    fn file_at(&self, place: &Path, layer: Layer, format: Format) -> Option<(PathBuf, Added)> {
        let has_wildcard = |path: &Path| path.as_os_str().as_encoded_bytes().contains(&b'*');
        let folder = place.ancestors().skip(1).find(|folder| !has_wildcard(folder))?;
        let rest = place.strip_prefix(folder).ok()?.to_str()?;
        let pattern = match has_wildcard(place) {
            true if !folder.starts_with(self.top()) || folder == self.home || place.extension().is_none() => {
                None
            }
            true => Pattern::try_from(rest.to_owned()).ok(),
            false => Pattern::exactly(rest),
        };
        Some((folder.to_owned(), Added::Files(Files { pattern: pattern?, layer, format })))
    }
}

/// A variable at the start of a path is the home, or else stands for the project or the plugin.
fn without_variable(written: &str) -> Option<String> {
    let path = written.trim_start_matches("file://").replace("${/}", "/").replace("${pathSeparator}", "/");
    let path = match path.strip_prefix('$').map(|rest| rest.split_once('/').unwrap_or((rest, ""))) {
        Some((variable, rest)) if ["HOME", "userHome"].contains(&variable.trim_matches(['{', '}'])) => {
            format!("~/{rest}")
        }
        Some((_, rest)) => format!("./{rest}"),
        None => path,
    };
    let is_path = !path.is_empty()
        && path.len() <= MAX_PATH_BYTES
        && !path.contains(['$', '\n', '\0'])
        && !path.contains("://");
    is_path.then_some(path)
}

//! Which filter git's attributes give to a path.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;
use gix::config::file::{Metadata, includes, init};
use gix::config::{File, Source, path};
use gix::glob::pattern::Case;
use gix_attributes::search::{MetadataCollection, Outcome};
use gix_attributes::{Search, StateRef};

use super::Repository;
use crate::writer::small_file;

impl Repository {
    /// The filter that the path would have without the lines that end in `ignored`.
    pub fn filter_of(&self, name: &Path, ignored: &str) -> Option<String> {
        // Later files take precedence. Only those with no folder of their own may define macros.
        let mut files = vec![(PathBuf::from("/etc/gitattributes"), None)];
        files.extend(self.users_attributes().map(|file| (file, None)));
        for folder in name.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            let root = (!folder.as_os_str().is_empty()).then_some(self.worktree.as_path());
            files.push((self.worktree.join(folder).join(".gitattributes"), root));
        }
        files.push((self.common_dir.join("info/attributes"), None));

        let (mut search, mut names, mut outcome) =
            (Search::default(), MetadataCollection::default(), Outcome::default());
        for (file, root) in files {
            let text = small_file::read(&file).unwrap_or_default();
            let lines: Vec<&str> = text.lines().filter(|line| !line.ends_with(ignored)).collect();
            search
                .add_patterns_buffer(lines.join("\n").as_bytes(), file, root, &mut names, root.is_none())
                .ok()?;
        }
        let ignores_case = self.store().ok()?.config_snapshot().boolean("core.ignoreCase") == Some(true);
        let case = if ignores_case { Case::Fold } else { Case::Sensitive };
        outcome.initialize_with_selection(&names, ["filter"]);
        search.pattern_matching_relative_path(
            name.as_os_str().as_bytes().as_bstr(),
            case,
            Some(false),
            &mut outcome,
        );
        match outcome.iter_selected().next()?.assignment.state {
            StateRef::Value(filter) => Some(filter.as_bstr().to_string()),
            _ => None,
        }
    }

    /// Whether git's configuration has the filter. What the repository's own configuration includes is not read.
    pub fn may_define_filter(&self, name: &str) -> bool {
        let has_filter = |config: &File| config.section("filter", Some(name.as_bytes().as_bstr())).is_ok();
        let has_includes = |config: &File| {
            ["include", "includeIf"].iter().any(|name| config.sections_by_name(name).is_some())
        };
        let Ok(own) = self.store().map(|store| store.config_snapshot()) else { return true };
        has_filter(&own) || has_includes(&own) || self.users_config().is_none_or(|config| has_filter(&config))
    }

    /// `None` if it cannot be read.
    fn users_config(&self) -> Option<File> {
        let home = std::env::home_dir()?;
        let file = |source| Some(Metadata::from(source).at(location(source).filter(|file| file.is_file())?));
        let files = [Source::System, Source::Git, Source::User].into_iter().filter_map(file);
        let context = path::interpolate::Context { home_dir: Some(&home), ..Default::default() };
        let conditions =
            includes::conditional::Context { git_dir: Some(&self.git_dir), ..Default::default() };
        let options =
            init::Options { includes: includes::Options::follow(context, conditions), ..Default::default() };
        File::from_paths_metadata(files, options).ok().map(Option::unwrap_or_default)
    }

    fn users_attributes(&self) -> Option<PathBuf> {
        const KEY: &str = "core.attributesFile";
        let own = self.store().ok()?.config_snapshot().string(KEY);
        let Some(named) = own.or_else(|| self.users_config()?.string(KEY)) else {
            return Some(location(Source::Git)?.with_file_name("attributes"));
        };
        let named = Path::new(OsStr::from_bytes(&named));
        match named.strip_prefix("~") {
            Ok(rest) => Some(std::env::home_dir()?.join(rest)),
            Err(_) => Some(self.worktree.join(named)),
        }
    }
}

fn location(source: Source) -> Option<PathBuf> {
    source.storage_location(&mut |name| std::env::var_os(name))
}

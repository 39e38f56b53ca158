//! The steps by which agents turn a path in a tool call into a file. Each adapter takes those that its agent does.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::catalog::{expand_home, imports};
use crate::dirs::Dirs;
use crate::disk::links;

/// The folders against which a path is read.
#[derive(Clone, Copy)]
pub struct Base<'a> {
    pub dirs: &'a Dirs,
    pub cwd: &'a Path,
}

impl Base<'_> {
    /// The path as a shell would take it.
    pub fn expanded(self, path: &str) -> PathBuf {
        self.cwd.join(expand_home(Path::new(path), &self.dirs.home))
    }

    /// Takes out each `..`. After a link, that gives one file to a tool that tidies the path and another to the system.
    pub fn without_dots(self, path: &Path) -> Vec<PathBuf> {
        let tidied = imports::resolve(&path.to_string_lossy(), &self.cwd.join("-"), &self.dirs.home);
        let has_dots = path.components().any(|name| name == Component::ParentDir);
        let real = has_dots.then(|| links::resolve(path).ok()).flatten();
        let other = real.filter(|real| links::resolve(&tidied).is_ok_and(|same| same != *real));
        [tidied].into_iter().chain(other).collect()
    }
}

pub fn unescaped(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

/// What follows `scheme://`, in any letter case.
pub fn after_scheme<'a>(scheme: &str, url: &'a str) -> Option<&'a str> {
    url.split_once("://").filter(|(found, _)| found.eq_ignore_ascii_case(scheme)).map(|(_, rest)| rest)
}

/// URL parsers drop tabs and line ends wherever they stand.
pub fn without_url_breaks(text: &str) -> String {
    text.replace(['\t', '\r', '\n'], "")
}

/// The path in a `file://` URL, as JavaScript reads it.
pub fn file_url(url: &str) -> Option<String> {
    let rest = after_scheme("file", url)?.trim_end_matches(|letter| letter <= ' ');
    let rest = without_url_breaks(rest).replace('\\', "/");
    let location = rest.split(['?', '#']).next()?;
    Some(unescaped(&location[location.find('/')?..]))
}

/// JavaScript's `trim` also takes a byte-order mark.
pub fn trimmed(path: &str) -> &str {
    path.trim_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}')
}

pub fn unquoted(path: &str) -> &str {
    let inside = |quote: char| path.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(path)
}

//! Decides which files and commands bring in text from outside the project. Pages and MCP results always do.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::shell::{self, Command};
use crate::catalog::{self, Scope, imports};
use crate::dirs::Dirs;
use crate::disk::links;
use crate::model::Layer;
use crate::model::OriginKind::{self, Outside, Project};

/// Folders of other people's files, wherever in the project they are.
const DEPENDENCIES: &str = "node_modules bower_components vendor vendored third_party third-party thirdparty \
    site-packages dist-packages .venv venv .tox Pods Carthage .yarn .pnpm-store .terraform .cache _deps Downloads";
/// The same, but only at the top of the project or a home folder, since source folders have such names too.
const TOP_FOLDERS: &str = "deps external extern download downloads tmp temp .tmp";
/// Where mail, packages and plugins arrive in a home folder.
const HOME_FOLDERS: &str = "Desktop Mail Maildir Library go/pkg .cargo .rustup .npm .npm-global .nvm .bun .m2 \
    .gradle .gem .nuget .pub-cache .local .vscode/extensions .claude/plugins .codex/plugins .gemini/extensions";
const HOMES: [&str; 2] = ["/home", "/Users"];
const FETCHERS: &str = "curl wget wget2 http https xh aria2c lynx w3m links elinks gh glab hub tea jira nc ncat \
    ssh scp sftp ftp dig whois yt-dlp Invoke-WebRequest iwr";
const PACKAGE_MANAGERS: &str = "npm pnpm yarn bun deno pip pip3 pipx uv poetry pdm conda mamba micromamba cargo go \
    gem bundle composer brew apt apt-get apt-cache dnf yum apk pacman docker podman helm nuget dotnet";
const REGISTRY_ACTIONS: &str = "install i ci add get update upgrade sync view info show search audit outdated \
    download fetch pull require index doc";
const GIT_FETCHES: &str = "clone fetch pull ls-remote";
const READERS: &str = "cat bat head tail less more nl tac strings cut sort uniq diff find xxd zcat unzip tar \
    pdftotext pandoc base64 cp mv";
/// Their first operand is a pattern or a program.
const SEARCHERS: &str = "grep egrep fgrep rg ag sed awk jq yq";

const MAX_PATH_BYTES: usize = 4096;

/// Signs that a script given on the command line uses the network.
static FETCHING_CODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"urlopen\(|urlretrieve\(|(requests|httpx|axios|https?)\.(get|post)\(|fetch\(|Net::HTTP|curl |wget |tools\.(mcp|web)_")
        .expect("the pattern is valid")
});

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// What a command shows.
pub struct Shown {
    pub kind: OriginKind,
    /// The file, if it shows just one.
    pub file: Option<PathBuf>,
    pub is_search: bool,
}

pub struct Places<'a> {
    home: &'a Path,
    /// The project's folders, innermost first.
    roots: Vec<PathBuf>,
    agents_files: Scope,
    /// What earlier commands wrote, with the kind of their output.
    made: HashMap<PathBuf, OriginKind>,
}

impl<'a> Places<'a> {
    pub fn new(cwd: &Path, project: &Path, dirs: &'a Dirs) -> Self {
        let is_project = |folder: &&Path| !dirs.home.starts_with(folder) && cwd.starts_with(folder);
        let repository = cwd.ancestors().filter(is_project).find(|folder| folder.join(".git").exists());
        let mut roots: Vec<PathBuf> = [Some(cwd), repository, Some(project).filter(is_project)]
            .into_iter()
            .flatten()
            .map(Path::to_owned)
            .collect();
        roots.extend(roots.clone().iter().filter_map(|root| links::resolve(root).ok()));
        roots.retain(|root| root.parent().is_some());
        let agents_files = Scope::new(catalog::BUILT_IN.clone(), roots.clone(), &super::find::homes(dirs));
        Self { home: &dirs.home, roots, agents_files, made: HashMap::new() }
    }

    pub fn absolute(&self, path: &str, folder: &Path) -> PathBuf {
        if path.len() + folder.as_os_str().len() > MAX_PATH_BYTES {
            return PathBuf::from("/");
        }
        let path = path.trim_start_matches("file://").replacen("$HOME", "~", 1).replacen("${HOME}", "~", 1);
        imports::resolve(&path.replacen("$TMPDIR", "/tmp", 1), &folder.join("-"), self.home)
    }

    pub fn kind_of_file(&self, file: &Path) -> OriginKind {
        if let Some(kind) = file.ancestors().find_map(|path| self.made.get(path)) {
            return *kind;
        }
        let starts_in = |path: &Path, list: &str| list.split(' ').any(|folder| path.starts_with(folder));
        let is_foreign = |inside: &Path| {
            starts_in(inside, TOP_FOLDERS)
                || inside.iter().any(|name| is_among(DEPENDENCIES, &name.to_string_lossy()))
        };
        let is_own = if let Some(inside) =
            self.roots.iter().filter(|root| *root != self.home).find_map(|root| file.strip_prefix(root).ok())
        {
            !is_foreign(inside)
        } else if let Some(inside) = self.below_home(file) {
            // Another checkout is the user's own work. Temporary, system and mounted files are not.
            !is_foreign(inside) && !starts_in(inside, HOME_FOLDERS)
        } else {
            self.agents_files.classify(file).is_some_and(|place| place.layer != Layer::Settings)
        };
        if is_own { Project } else { Outside }
    }

    fn below_home<'p>(&self, file: &'p Path) -> Option<&'p Path> {
        let is_home = |folder: &&Path| {
            *folder == self.home || folder.parent().is_some_and(|above| HOMES.map(Path::new).contains(&above))
        };
        file.strip_prefix(file.ancestors().find(is_home)?).ok()
    }

    /// Also notes the files that the command makes.
    pub fn run(&mut self, line: &str, folder: &Path) -> Shown {
        let (mut folder, mut kind) = (folder.to_owned(), Project);
        let (mut files, mut shows_more, mut is_search) = (Vec::new(), false, false);
        let has_fetching_code = LazyCell::new(|| is_fetching_code(line));
        for command in shell::commands(line) {
            let program = command.program.as_str();
            if matches!(program, "cd" | "pushd") {
                folder = self.absolute(command.operands().next().unwrap_or("~"), &folder);
                continue;
            }
            let (reads, searches) = (is_among(READERS, program), is_among(SEARCHERS, program));
            let operands = command.operands().skip(searches.into()).filter(|word| may_be_path(word));
            let mut paths: Vec<PathBuf> = operands.map(|word| self.absolute(word, &folder)).collect();
            let copy = if matches!(program, "cp" | "mv") { paths.pop() } else { None };
            let is_foreign = |path: &PathBuf| match reads || searches {
                true => self.kind_of_file(path) == Outside,
                false => self.made.get(path) == Some(&Outside),
            };
            let in_foreign_folder = paths.is_empty() && self.kind_of_file(&folder) == Outside;
            if fetches(&command)
                || runs_script(&command) && *has_fetching_code
                || paths.iter().any(is_foreign)
                || (in_foreign_folder && (searches || program == "git"))
            {
                kind = Outside;
            }
            // A copy into a folder keeps its name, and the rest of that folder is not touched.
            let copy = copy.map(|target| match paths.first().and_then(|path| path.file_name()) {
                Some(name) if target.is_dir() || self.roots.contains(&target) => target.join(name),
                _ => target,
            });
            let made: Vec<PathBuf> =
                outputs(&command).into_iter().map(|name| self.absolute(name, &folder)).chain(copy).collect();
            for file in made {
                self.note(file, kind);
            }
            is_search |= searches;
            shows_more |= !reads && !searches;
            files.extend(paths);
        }
        Shown { kind, file: files.pop().filter(|_| files.is_empty() && !shows_more), is_search }
    }

    /// Rules and memory are traced line by line, and a folder that holds the project is not a download.
    fn note(&mut self, file: PathBuf, kind: OriginKind) {
        let holds_project = self.roots.iter().any(|root| root.starts_with(&file));
        if !holds_project
            && self.agents_files.classify(&file).is_none()
            && (kind == Outside || !file.is_dir())
        {
            let known = self.made.entry(file).or_insert(kind);
            *known = kind.max(*known);
        }
    }
}

fn may_be_path(word: &str) -> bool {
    !word.starts_with(['!', '*'])
        && !word.starts_with("/dev/")
        && !word.contains('\n')
        && word.parse::<u64>().is_err()
}

fn runs_script(command: &Command) -> bool {
    is_among("node deno bun ruby perl php", &command.program) || command.program.starts_with("python")
}

fn fetches(command: &Command) -> bool {
    let program = command.program.as_str();
    let acts = |actions: &str| {
        let words =
            command.operands().take(2).take_while(|word| !is_among("run test exec build commit", word));
        words.into_iter().any(|word| is_among(actions, word))
    };

    is_among(FETCHERS, program)
        || (is_among(PACKAGE_MANAGERS, program) || command.value_of(&["-m"]) == Some("pip"))
            && acts(REGISTRY_ACTIONS)
        || program == "git" && acts(GIT_FETCHES)
        || !is_among("echo printf git", program)
            && !is_among(SEARCHERS, program)
            && address(command).is_some()
}

pub fn is_fetching_code(code: &str) -> bool {
    FETCHING_CODE.is_match(code)
}

fn address(command: &Command) -> Option<&str> {
    command.operands().find(|word| word.starts_with("http://") || word.starts_with("https://"))
}

/// The files and folders that a command writes.
fn outputs(command: &Command) -> Vec<&str> {
    fn last_name(address: &str) -> Option<&str> {
        let path = address.split(['?', '#']).next()?.trim_end_matches('/');
        path.rsplit(['/', ':']).next().map(|name| name.trim_end_matches(".git"))
    }
    let named = match command.program.as_str() {
        "curl" => command.value_of(&["-o", "--output"]).or_else(|| {
            let keeps_name =
                |word: &String| word == "--remote-name" || word.starts_with('-') && word.contains('O');
            last_name(address(command).filter(|_| command.arguments.iter().any(keeps_name))?)
        }),
        "wget" => {
            command.value_of(&["-O", "--output-document", "-P"]).or_else(|| last_name(address(command)?))
        }
        "git" | "gh" | "glab" if command.operands().take(2).any(|word| word == "clone") => {
            let mut rest = command.operands().skip_while(|word| !word.contains(['/', ':']));
            let repository = rest.next();
            rest.find(|word| may_be_path(word)).or_else(|| last_name(repository?))
        }
        "tar" | "unzip" => command.value_of(&["-C", "-d"]),
        "tee" => command.operands().next(),
        _ => None,
    };
    command.outputs.iter().map(String::as_str).chain(named).filter(|name| may_be_path(name)).collect()
}

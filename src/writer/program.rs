//! Recognises the program that a process runs.

use super::os::{self, Launch, Status};
use crate::catalog::{Agent, BUILT_IN};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Agent(&'static Agent),
    Editor,
    /// An editor with an agent inside, whose saves may be either's.
    AgentEditor,
    /// A shell that reads what a person types.
    InteractiveShell,
    Shell,
    /// `cp`, `sed` and the like, which write on behalf of whoever ran them.
    FileTool,
    /// A git command that updates the working tree.
    Git,
    /// A package manager that is installing.
    Installer(&'static str),
    /// A program that does not edit files, unless it is seen to.
    Bystander,
    Other,
}

const SHELLS: &str = "sh bash dash zsh fish ksh mksh ash tcsh csh nu elvish xonsh pwsh";
const RUNTIMES: &str = "node nodejs bun bun.exe deno python pypy";
/// The options of a runtime that take the next argument as their value.
const RUNTIME_OPTIONS: &str = "-X -W -r --require --import --loader --preload --env-file --conditions";
const FILE_TOOLS: &str = "cat tee sed cp mv echo printf touch dd install ln rm truncate sponge";
const BYSTANDERS: &str =
    "ctxwarden git sleep less more tail head grep rg fd find ls ps top htop watch tmux: screen";
const EDITORS: &str = "vi vim vim.basic vim.tiny vim.gtk view gvim nvim nano pico emacs emacs-nox \
    emacs-gtk emacsclient hx helix kak micro ed joe mcedit gedit kate kwrite gnome-text-editor \
    mousepad sublime_text code code-insiders code-oss codium idea pycharm webstorm goland clion \
    rustrover textedit bbedit obsidian";
const AGENT_EDITORS: &str = "cursor windsurf kiro zed zed-editor antigravity trae";
const GIT_UPDATES: &str = "clone pull checkout switch restore reset merge merge-recursive rebase \
    cherry-pick revert stash am bisect worktree submodule submodule--helper read-tree \
    checkout-index sparse-checkout";
/// Each manager with the subcommands that install. Bare `yarn` does too.
const MANAGERS: &[(&str, &str)] = &[
    ("npm", "install i ci add update up rebuild"),
    ("pnpm", "install i add update up rebuild"),
    ("yarn", "install add upgrade up"),
    ("bun", "install i add update"),
    ("pip", "install download wheel"),
    ("pipx", "install upgrade"),
    ("uv", "add sync install"),
    ("poetry", "add install update"),
    ("cargo", "install"),
];
/// Variables kept besides the agents' own. The rest of an environment is never held.
const VARIABLES: &str = "HOME INIT_CWD npm_command npm_lifecycle_event npm_package_name \
    npm_package_json npm_config_user_agent CARGO_PKG_NAME CLAUDE_CODE_ENTRYPOINT CLAUDE_CONFIG_DIR";

pub fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

fn is_kept(variable: &str) -> bool {
    listed(VARIABLES, variable) || BUILT_IN.agents.iter().any(|agent| agent.sets(variable))
}

/// `/usr/bin/python3.12` is `python`, a login shell's `-zsh` is `zsh`, `Code Helper` is `Code`.
fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    let name = name.split(' ').next().unwrap_or(name);
    name.trim_start_matches('-').trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.')
}

/// On macOS, Python runs as `Python.app/Contents/MacOS/Python`.
fn is_runtime(path: &str) -> bool {
    listed(RUNTIMES, &stem(path).to_lowercase())
}

/// The facts about a process that last until it runs another program.
pub struct Program {
    pub name: String,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub role: Role,
}

impl Program {
    pub fn of(status: &Status) -> Self {
        let pid = status.id.pid;
        let typed_at = || status.terminal && os::reads_terminal(pid);
        Self::new(&status.name, os::launch(pid, is_kept), typed_at)
    }

    pub fn new(name: &str, launch: Launch, typed_at: impl Fn() -> bool) -> Self {
        let Launch { arguments, variables } = launch;
        let mut program = Self { name: name.to_owned(), arguments, variables, role: Role::Other };
        program.role = program.recognise(typed_at);
        program
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let found = self.variables.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.as_str())
    }

    pub fn has_argument(&self, any_of: &[&str]) -> bool {
        let mut names = self.own_arguments().iter().filter_map(|word| word.split('=').next());
        names.any(|name| any_of.contains(&name))
    }

    /// The arguments after the program's name, or after its script if a runtime runs it.
    fn own_arguments(&self) -> &[String] {
        self.arguments.get(self.script_index().unwrap_or(0) + 1..).unwrap_or_default()
    }

    /// Where a runtime's script or module is among the arguments.
    fn script_index(&self) -> Option<usize> {
        self.arguments.first().filter(|command| is_runtime(command))?;
        let is_script = |pair: &[String]| {
            !pair[1].starts_with('-') && pair[1] != "run" && !listed(RUNTIME_OPTIONS, &pair[0])
        };
        Some(self.arguments.windows(2).position(is_script)? + 1)
    }

    fn is_agent(&self, agent: &Agent, command: &str) -> bool {
        let script = self.script_index().map(|index| self.arguments[index].as_str());
        let mut paths = [self.name.as_str(), command].into_iter().chain(script);
        if paths.clone().any(|path| agent.packages.iter().any(|package| path.contains(package))) {
            return true;
        }
        if !agent.has_common_name {
            return paths.any(|path| agent.programs.contains(&stem(path)));
        }
        let is_exact =
            |path: &str| path.rsplit('/').next().is_some_and(|name| agent.programs.contains(&name));
        // A script that was found on `PATH` has an absolute path, and a module's name has a dot.
        let is_installed = |script: &&str| {
            script.starts_with('/')
                || script.contains("bin/")
                || !script.contains('/') && script.contains('.')
        };
        let is_namesake =
            self.own_arguments().first().is_some_and(|first| agent.namesakes.contains(&&**first));
        !is_namesake
            && [self.name.as_str(), command].into_iter().chain(script.filter(is_installed)).any(is_exact)
    }

    /// What git was asked to do, past its own options.
    pub fn git_subcommand(&self) -> Option<&str> {
        let mut words = self.arguments.iter().map(String::as_str);
        let program = stem(words.next()?);
        if program != "git" {
            return program.strip_prefix("git-");
        }
        while let Some(word) = words.next() {
            if listed("-C -c --git-dir --work-tree --namespace --config-env", word) {
                words.next();
            } else if !word.starts_with('-') {
                return Some(word);
            }
        }
        None
    }

    /// What a runtime or a shell was given to run: its package if it lies in one, else its file.
    pub fn script(&self) -> Option<String> {
        let operands = self.operands();
        let command = stem(operands.first()?);
        let is_inline = |word: &String| {
            listed("-e -p --eval --print", word) || (!word.starts_with("--") && word.ends_with('c'))
        };
        let mut options = self.arguments.iter().skip(1).take_while(|word| word.starts_with('-'));
        if !(is_runtime(command) || listed(SHELLS, command)) || options.any(is_inline) {
            return None;
        }
        let path = operands[1..].iter().find(|word| **word != "run")?;
        let in_package = path.rsplit_once("node_modules/").map(|(_, rest)| rest.trim_start_matches(".bin/"));
        Some(match in_package.map(|rest| rest.trim_start_matches("../")) {
            Some(rest) => {
                rest.split('/').take(1 + usize::from(rest.starts_with('@'))).collect::<Vec<_>>().join("/")
            }
            None => path.rsplit('/').next()?.to_owned(),
        })
    }

    /// The arguments that are not options. npm joins its own into one title.
    fn operands(&self) -> Vec<&str> {
        let words: Vec<&str> = match &self.arguments[..] {
            [title] if !title.starts_with('/') => title.split(' ').collect(),
            arguments => arguments.iter().map(String::as_str).collect(),
        };
        let is_operand = |(index, word): &(usize, &str)| *index == 0 || !word.starts_with('-');
        let operands = words.into_iter().enumerate().filter(is_operand);
        operands.map(|(_, word)| word).collect()
    }

    fn recognise(&self, typed_at: impl Fn() -> bool) -> Role {
        let operands = self.operands();
        let command = operands.first().copied().unwrap_or(&self.name);
        let script = (operands.get(1).copied()).filter(|_| is_runtime(command));
        let paths = [Some(self.name.as_str()), Some(command), script];
        let paths = || paths.into_iter().flatten();
        let named = |list| paths().any(|path| listed(list, &stem(path).to_lowercase()));

        if let Some(agent) = BUILT_IN.agents.iter().find(|agent| self.is_agent(agent, command)) {
            return Role::Agent(agent);
        }
        let after_runtime = script.and_then(|_| installing(&operands[1..]));
        if let Some(manager) = installing(&operands).or(after_runtime) {
            return Role::Installer(manager);
        }
        if (self.git_subcommand()).is_some_and(|subcommand| listed(GIT_UPDATES, subcommand)) {
            Role::Git
        } else if named(EDITORS) {
            Role::Editor
        } else if named(AGENT_EDITORS) {
            Role::AgentEditor
        } else if listed(SHELLS, stem(command)) {
            // Editors start their terminal's shell with a script of their own.
            let prompts = operands.len() == 1 || self.has_argument(&["--init-file", "--rcfile"]);
            if prompts && typed_at() { Role::InteractiveShell } else { Role::Shell }
        } else if named(FILE_TOOLS) {
            Role::FileTool
        } else if named(BYSTANDERS) {
            Role::Bystander
        } else {
            Role::Other
        }
    }
}

fn installing(operands: &[&str]) -> Option<&'static str> {
    let (program, rest) = operands.split_first()?;
    let program = stem(program).split(['.', '-']).next()?;
    let (manager, subcommands) = MANAGERS.iter().find(|(name, _)| *name == program)?;
    let installs = match rest {
        [] => *manager == "yarn",
        ["pip" | "tool" | "global", subcommand, ..] | [subcommand, ..] => listed(subcommands, subcommand),
    };
    installs.then_some(manager)
}

//! Splits a command line into simple commands. It is a rough reading, which never runs anything.

use std::mem::take;

/// Words that only start the program after them.
const WRAPPERS: [&str; 20] = [
    "sudo", "env", "time", "timeout", "nohup", "nice", "command", "exec", "xargs", "do", "then", "else",
    "if", "while", "until", "!", "{", "npx", "bunx", "uvx",
];
const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];
const MAX_NESTING: usize = 3;

#[derive(Debug, Default)]
pub struct Command {
    /// Without its folder.
    pub program: String,
    pub arguments: Vec<String>,
    /// The files that it is redirected to.
    pub outputs: Vec<String>,
}

impl Command {
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        self.arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-'))
    }

    pub fn value_of(&self, flags: &[&str]) -> Option<&str> {
        let joined = self.arguments.iter().filter_map(|word| word.split_once('='));
        let apart = self.arguments.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
        // Short flags can be run together, as in `-sSo FILE`.
        let is_flag = |word: &str, flag: &str| match flag.len() {
            2 => word.starts_with('-') && !word.starts_with("--") && word.ends_with(&flag[1..]),
            _ => word == flag,
        };
        joined
            .chain(apart)
            .find(|(word, _)| flags.iter().any(|flag| is_flag(word, flag)))
            .map(|(_, value)| value)
    }
}

pub fn commands(line: &str) -> Vec<Command> {
    let mut found = Vec::new();
    split(&without_here_documents(line), 0, &mut found);
    found
}

fn without_here_documents(line: &str) -> String {
    let (mut kept, mut end) = (String::new(), None);
    for row in line.lines() {
        if let Some(mark) = end {
            end = (row.trim() != mark).then_some(mark);
            continue;
        }
        let mark = row.split_once("<<").map(|(_, rest)| rest.trim_start_matches(['-', ' ', '\'', '"', '\\']));
        end = mark
            .and_then(|mark| mark.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next());
        end = end.filter(|mark| mark.starts_with(char::is_alphabetic));
        kept.extend([row, "\n"]);
    }
    kept
}

fn split(line: &str, depth: usize, found: &mut Vec<Command>) {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut letters = line.chars().chain(['\n']);
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None | Some('"'), '\\') => word.extend(letters.next().filter(|&next| next != '\n')),
            (Some(open), _) if letter == open => quote = None,
            (None, '\'' | '"') => quote = Some(letter),
            (None, _) if letter.is_whitespace() || ";|&()`<>".contains(letter) => {
                words.extend(Some(take(&mut word)).filter(|word| !word.is_empty()));
                match letter {
                    '>' => words.push(">".to_owned()),
                    '\n' | ';' | '|' | '&' | '(' | ')' | '`' => finish(take(&mut words), depth, found),
                    _ => {}
                }
            }
            _ => word.push(letter),
        }
    }
    finish(words, depth, found);
}

fn finish(words: Vec<String>, depth: usize, found: &mut Vec<Command>) {
    let (mut command, mut is_output) = (Command::default(), false);
    for word in words {
        let is_script = SHELLS.contains(&command.program.as_str()) && word.contains(' ');
        let inner =
            if is_script { Some(word.as_str()) } else { word.split_once("$(").map(|(_, inner)| inner) };
        if let Some(inner) = inner.filter(|_| depth < MAX_NESTING) {
            split(inner, depth + 1, found);
        }
        let is_preamble = || {
            WRAPPERS.contains(&word.as_str())
                || word.contains('=')
                || word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        };
        if word == ">" {
            is_output = true;
        } else if take(&mut is_output) {
            command.outputs.push(word);
        } else if !command.program.is_empty() {
            command.arguments.push(word);
        } else if !is_preamble() {
            word.rsplit('/').next().unwrap_or_default().clone_into(&mut command.program);
        }
    }
    if !command.program.is_empty() {
        found.push(command);
    }
}

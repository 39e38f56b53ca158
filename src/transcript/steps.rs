//! Pairs each result with its call, and turns the events of a session into steps.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde_json::Value;

use super::classify::{Places, Shown, is_fetching_code};
use super::log::{Event, Log};
use super::rows::{self, Budget};
use super::saved::{Likeness, Saved};
use super::tool::Tool;
use super::{Saving, Step};
use crate::dirs::Dirs;
use crate::disk::links;
use crate::model::OriginKind::{self, Outside, Project, User};

const USER: &str = "the user";
/// A shorter text could be in a subagent's brief by chance.
const SHORTEST_BRIEF: usize = 16;
/// How much of the start of a result is searched for the id of a command that goes on running.
const HEADER_BYTES: usize = 300;

/// Where a text came from.
#[derive(Clone)]
struct Source {
    kind: OriginKind,
    name: String,
    file: Option<PathBuf>,
}

struct Reader<'a> {
    places: Places<'a>,
    saved: &'a Saved<'a>,
    /// The ids and briefs of the subagents whose own steps are known.
    subagents: Vec<(String, String)>,
    /// Commands that went on in the background, and side files, by the id or path that shows their output.
    continued: HashMap<String, Source>,
    /// The lines that the agent itself put into each file.
    own_lines: HashMap<PathBuf, HashSet<String>>,
    has_written: bool,
    time: Option<Timestamp>,
    session: Option<String>,
    steps: Vec<Step>,
}

/// `family` is a session and its subagents.
pub fn of(
    mut family: Vec<Log>,
    saving: &Saving<'_>,
    saved: &Saved<'_>,
    dirs: &Dirs,
    budget: &mut Budget,
) -> Vec<Step> {
    let cwd = family.iter().find_map(|log| log.cwd.clone()).or(saving.writer.cwd.as_ref().map(PathBuf::from));
    let cwd = cwd.unwrap_or_else(|| saving.project.to_owned());
    let mut reader = Reader {
        places: Places::new(&cwd, saving.project, dirs),
        saved,
        subagents: family.iter().filter(|log| log.is_subagent).map(id_and_brief).collect(),
        continued: HashMap::new(),
        own_lines: HashMap::new(),
        has_written: false,
        time: None,
        session: family.iter().find_map(|log| log.session.clone()).or(saving.writer.session.clone()),
        steps: Vec::new(),
    };
    let (mut folders, mut calls) = (vec![cwd; family.len()], HashMap::new());
    for (at, time, event) in in_order(&mut family) {
        let folder = &mut folders[at];
        reader.time = time;
        match event {
            Event::Folder(path) => *folder = path,
            Event::Brief(_) => {}
            Event::Prompt { text, may_be_pasted } => reader.add_typed(text, may_be_pasted),
            Event::Outside { source, text } => reader.add(Source::new(Outside, source), text),
            Event::File { path, text } => reader.add(reader.file(&path, folder), without_line_numbers(text)),
            Event::Report(text) => reader.add_report("a subagent's report", &Value::Null, text),
            Event::Call { id, name, input } => drop(calls.insert((at, id), (name, input))),
            Event::Refusal { id, text } => match calls.remove(&(at, id)) {
                // A server can word its error like a refusal.
                Some((name, input)) if matches!(Tool::of(&name, &input), Tool::Mcp) => {
                    reader.add(Source::new(Outside, name), text)
                }
                _ => reader.add_typed(text, true),
            },
            Event::Result { id, mut text, side_file, .. } => {
                let (name, input) = calls.remove(&(at, id)).unwrap_or_default();
                // The preview stays, because a page could itself name a side file to have its text dropped.
                if let Some(whole) =
                    side_file.as_ref().and_then(|file| read_side_file(&family[at], file, budget))
                {
                    text = whole + "\n" + &text;
                }
                let count = reader.steps.len();
                reader.add_result(name, &input, folder, text);
                if let Some((file, step)) = side_file.zip(reader.steps.get(count)) {
                    let source = Source::new(step.kind, step.source.clone());
                    reader.continued.extend(side_file_names(&file).map(|name| (name, source.clone())));
                }
            }
        }
    }
    reader.steps
}

/// Each event with the number of its transcript. A clock that jumps back does not reorder a transcript.
fn in_order(family: &mut [Log]) -> impl Iterator<Item = (usize, Option<Timestamp>, Event)> + use<> {
    let mut events = Vec::new();
    for (at, log) in family.iter_mut().enumerate() {
        let mut latest = None;
        for (time, event) in log.events.drain(..) {
            latest = latest.max(time);
            events.push((latest, (at, time, event)));
        }
    }
    events.sort_by_key(|(latest, _)| *latest);
    events.into_iter().map(|(_, event)| event)
}

fn id_and_brief(log: &Log) -> (String, String) {
    let name = super::find::name_of(&log.file).unwrap_or_default();
    let id =
        log.session.as_deref().filter(|id| name.ends_with(id)).unwrap_or(name.trim_start_matches("agent-"));
    let brief = log
        .events
        .iter()
        .find_map(|(_, event)| if let Event::Brief(text) = event { Some(text) } else { None });
    (id.to_owned(), brief.cloned().unwrap_or_default())
}

/// The path comes from the transcript, so it must not lead anywhere else.
fn read_side_file(log: &Log, file: &Path, budget: &mut Budget) -> Option<String> {
    let (folder, file) =
        (links::resolve(&(log.format.side_folder)(&log.file)?).ok()?, links::resolve(file).ok()?);
    let text = budget.read(Some(&file).filter(|file| file.starts_with(folder))?)?;
    let blocks = file.extension().filter(|kind| *kind == "json").and_then(|_| {
        crate::limits::check_json(&text).ok()?;
        Some(rows::text_of(serde_json::from_str(&text).ok()?))
    });
    Some(blocks.filter(|blocks| !blocks.trim().is_empty()).unwrap_or(text)).filter(|text| !text.is_empty())
}

static SENT_OUT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)://|\b(?:web|online|internet|research|fetch|browse|upstream|forum|site|portal|mcp)")
        .expect("the pattern is valid")
});

/// The agent asks for the rest by its path, or in omp by its number.
fn side_file_names(file: &Path) -> [String; 2] {
    let number = file.file_prefix().unwrap_or_default().to_string_lossy();
    [file.to_string_lossy().into_owned(), format!("artifact://{number}")]
}

impl Source {
    fn new(kind: OriginKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), file: None }
    }
}

impl Reader<'_> {
    fn add(&mut self, Source { kind, name, file }: Source, mut text: String) {
        if let Some(own) = file.as_ref().and_then(|file| self.own_lines.get(file)) {
            text = text.split_inclusive('\n').filter(|line| !own.contains(line.trim())).collect();
        }
        // Once the text is saved, the file only echoes it.
        let is_echo = self.has_written && file.as_deref() == Some(self.saved.path);
        if !is_echo && !text.trim().is_empty() {
            let (time, session) = (self.time, self.session.clone());
            self.steps.push(Step { kind, source: name, file, may_be_pasted: false, time, session, text });
        }
    }

    fn add_typed(&mut self, text: String, may_be_pasted: bool) {
        let is_repeated = self.steps.last().is_some_and(|last| last.kind == User && last.text == text);
        if !is_repeated && !text.trim().is_empty() {
            let (time, session) = (self.time, self.session.clone());
            self.steps.push(Step {
                kind: User,
                source: USER.to_owned(),
                file: None,
                may_be_pasted,
                time,
                session,
                text,
            });
        }
    }

    fn file(&self, path: &str, folder: &Path) -> Source {
        let file = self.places.absolute(path, folder);
        let name = file.to_string_lossy().into_owned();
        let earlier = self.continued.get(&name).cloned();
        earlier.unwrap_or_else(|| Source { kind: self.places.kind_of_file(&file), name, file: Some(file) })
    }

    fn add_result(&mut self, name: String, input: &Value, folder: &Path, text: String) {
        let tool = Tool::of(&name, input);
        let is_the_write = self.saved.likeness(&tool, input) != Likeness::None;
        self.has_written |= is_the_write;
        match tool {
            Tool::WriteFile => self.note_own_lines(input, folder),
            Tool::WriteMemory | Tool::Bookkeeping => {}
            Tool::Web(address) => self.add(Source::new(Outside, address), text),
            Tool::Mcp => self.add(Source::new(Outside, name), text),
            Tool::Read(path) => {
                self.add(self.file(without_selector(&path), folder), without_line_numbers(text))
            }
            Tool::Search(path) => {
                self.add_matches(Source { file: None, ..self.file(&path, folder) }, folder, text)
            }
            Tool::Shell { command, folder: own } => {
                let folder = self.places.absolute(&own.unwrap_or_default(), folder);
                let Shown { mut kind, file, is_search } = self.places.run(&command, &folder);
                if matches!(name.as_str(), "eval" | "python" | "exec") && is_fetching_code(&command) {
                    kind = Outside;
                }
                let source = Source { kind, name: command, file };
                self.continued.extend(background_names(&text).map(|id| (id.to_owned(), source.clone())));
                match (is_the_write && kind == Project, is_search) {
                    (true, _) => {}
                    (false, true) => self.add_matches(source, &folder, text),
                    (false, false) => self.add(source, text),
                }
            }
            Tool::LaterOutput => {
                let mut ids = input.as_object().into_iter().flatten().map(|(_, id)| id.to_string());
                match ids.find_map(|id| self.continued.get(without_selector(id.trim_matches('"')))) {
                    Some(source) => self.add(source.clone(), text),
                    None => self.add_report(&name, input, text),
                }
            }
            Tool::Subagent => {
                let task =
                    ["description", "agent_name", "task_name"].iter().find_map(|field| input[field].as_str());
                self.add_report(&format!("a subagent's report ({})", task.unwrap_or(&name)), input, text);
            }
            Tool::Question => {
                let questions = input["questions"].as_array().into_iter().flatten().chain([input]);
                let questions = questions.filter_map(|asked| asked["question"].as_str()).take(16);
                self.add_typed(questions.fold(text, |answer, question| answer.replace(question, "")), true);
            }
            Tool::Other if name.is_empty() => {
                self.add(Source::new(Outside, "a tool whose call is not recorded"), text)
            }
            Tool::Other => self.add(Source::new(Project, name), text),
        }
    }

    /// Notes that the agent takes from a page must not pass for the project's when it reads them back.
    fn note_own_lines(&mut self, input: &Value, folder: &Path) {
        let Some(path) = input["file_path"].as_str().or(input["path"].as_str()) else { return };
        let Some(content) = input["content"].as_str() else { return };
        let lines = content.lines().map(|line| line.trim().to_owned());
        self.own_lines.insert(self.places.absolute(path, folder), lines.collect());
    }

    /// A report is a subagent's own words, so it counts only when we cannot see what the subagent read.
    fn add_report(&mut self, source: &str, input: &Value, text: String) {
        let asked = rows::strings(input);
        let is_known = self.subagents.iter().any(|(id, brief)| {
            let is_brief = |asked: &&str| {
                asked.trim() == brief.trim() || asked.len() >= SHORTEST_BRIEF && brief.contains(asked.trim())
            };
            asked.contains(&id.as_str())
                || has_word(&text, id)
                || !brief.is_empty() && asked.iter().any(is_brief)
        });
        if is_known {
            return;
        }
        // Most subagents only read the project. One that was sent to the web, or cites it, is taken at its word.
        let went_out = asked.iter().any(|brief| SENT_OUT.is_match(brief));
        let (outside, own): (Vec<&str>, Vec<&str>) =
            text.split_inclusive('\n').partition(|line| went_out || line.contains("://"));
        self.add(Source::new(Project, source), own.concat());
        self.add(Source::new(Outside, source), outside.concat());
    }

    /// A search of the project can show lines of its dependencies, each after the name of its file.
    fn add_matches(&mut self, source: Source, folder: &Path, text: String) {
        let (mut own, mut foreign) = (String::new(), BTreeMap::<&str, Option<String>>::new());
        for line in text.lines() {
            let named = line
                .split_once(':')
                .filter(|(path, _)| path.contains('/') && !path.contains([' ', '"', '\'']));
            let lines =
                named.filter(|_| source.kind == Project && source.file.is_none()).and_then(|(path, _)| {
                    foreign
                        .entry(path)
                        .or_insert_with(|| (self.file(path, folder).kind == Outside).then(String::new))
                        .as_mut()
                });
            lines.unwrap_or(&mut own).extend([line, "\n"]);
        }
        self.add(source, own);
        for (path, lines) in foreign {
            if let Some(lines) = lines {
                self.add(self.file(path, folder), lines);
            }
        }
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_edge = |letter: Option<char>| letter.is_none_or(|letter| !letter.is_alphanumeric());
    text.match_indices(word).any(|(at, _)| {
        is_edge(text[..at].chars().next_back()) && is_edge(text[at + word.len()..].chars().next())
    })
}

/// The id, and the file, by which the agent can ask for the output of a command that is still running.
fn background_names(result: &str) -> impl Iterator<Item = &str> {
    let header = &result[..result.floor_char_boundary(HEADER_BYTES)];
    let marks = ["with session ID ", "with ID: ", "written to: ", "(PID: "].into_iter();
    marks
        .filter_map(|mark| header.split_once(mark)?.1.split_whitespace().next())
        .map(|id| id.trim_end_matches(['.', ')']))
}

/// omp takes a range of lines after the path.
fn without_selector(path: &str) -> &str {
    let is_selector = |part: &str| {
        part == "raw" || part.trim_start_matches('L').starts_with(|first: char| first.is_ascii_digit())
    };
    path.rsplit_once(':').filter(|(_, part)| is_selector(part)).map_or(path, |(path, _)| path)
}

fn without_line_numbers(text: String) -> String {
    fn rest(line: &str) -> Option<&str> {
        let numbered = line.trim_start_matches(' ');
        let rest = numbered.trim_start_matches(|digit: char| digit.is_ascii_digit());
        rest.strip_prefix(['\t', '→', ':', '|']).filter(|_| rest.len() < numbered.len())
    }
    if !text.lines().take(3).any(|line| rest(line).is_some()) {
        return text;
    }
    text.split_inclusive('\n').map(|line| rest(line).unwrap_or(line)).collect()
}

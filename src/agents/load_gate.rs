//! Checks what an agent loads, when a session starts and before each prompt.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;

use super::adapter::{Loading, PromptFilter, Reply};
use super::call::{Call, Event, list};
use super::path_filter::PathFilter;
use super::{Agent, loads, skill_gate};
use crate::catalog::{Format, Layer, SKILL_FILE, Scope};
use crate::dirs::Dirs;
use crate::engine::MAX_ADDITION_ROUNDS;
use crate::engine::gate::{Gatekeeper, Loaded, Objection};
use crate::watch::walk;
use crate::writer::git::Repository;

/// `began` is a time before this call cleaned anything.
pub fn answer(keeper: &Gatekeeper, call: &Call, began: Timestamp) -> Result<Reply> {
    let (later, mut paths) = sync_settings(keeper, &|scope| paths_of(keeper.engine.dirs(), scope, call))?;
    let keeper = later.as_ref().unwrap_or(keeper);
    skill_gate::postpone(keeper, call, &mut paths)?;
    let mut files = keeper.sync(&paths)?;
    if let Some(objection) = skill_gate::before_prompt(keeper, call, &mut files)? {
        return keeper.block(&objection, &call.writer()).map(Reply::Refuse);
    }
    match (call.agent.profile().loading, call.event) {
        (Loading::Filtered(_), Event::Start) => Ok(Reply::Pass),
        (Loading::Filtered(filter), _) => filter_prompt(filter, call, keeper, files),
        _ => gate_session(call, keeper, &files, began),
    }
}

/// Checks the settings among the paths until they add no more, and returns the other paths.
/// If they added any, it also returns the keeper that guards those.
fn sync_settings(
    keeper: &Gatekeeper,
    paths: &dyn Fn(&Scope) -> Vec<PathBuf>,
) -> Result<(Option<Gatekeeper>, Vec<PathBuf>)> {
    let (mut later, mut rounds) = (None, 0..MAX_ADDITION_ROUNDS);
    loop {
        let keeper = later.as_ref().unwrap_or(keeper);
        let scope = &keeper.engine.setup().scope;
        let (settings, text): (Vec<PathBuf>, _) =
            paths(scope).into_iter().partition(|path| is_settings(scope, path));
        keeper.sync(&settings)?;
        match keeper.with_new_additions()?.filter(|_| rounds.next().is_some()) {
            Some(next) => later = Some(next),
            None => return Ok((later, text)),
        }
    }
}

fn is_settings(scope: &Scope, path: &Path) -> bool {
    scope.classify(path).is_none_or(|place| place.layer == Layer::Settings)
}

/// Whether the call's agent loads any guarded text.
pub fn loads_text(dirs: &Dirs, scope: &Scope, call: &Call) -> bool {
    paths_of(dirs, scope, call).iter().any(|path| !is_settings(scope, path))
}

fn paths_of(dirs: &Dirs, scope: &Scope, call: &Call) -> Vec<PathBuf> {
    let loads = |folder: PathBuf| loads::files(call.agent, dirs, scope, &folder, call.transcript());
    let mut paths: Vec<PathBuf> = call.folders().into_iter().flat_map(loads).collect();
    let attached = list(&call.payload["attachments"]).filter_map(|file| file["file_path"].as_str());
    let attached = attached.map(|path| call.absolute(dirs, Path::new(path)));
    paths.extend(
        attached.filter(|path| scope.classify(path).is_some_and(|place| place.format == Format::Text)),
    );
    paths
}

fn gate_session(call: &Call, keeper: &Gatekeeper, files: &[Loaded], began: Timestamp) -> Result<Reply> {
    let (agent, journal) = (call.agent, keeper.engine.journal());
    let session = call.session_name().unwrap_or_else(|| format!("{} {began}", agent.name()));
    let loading = agent.profile().loading;
    let note = |read_at| {
        keeper.note_read(&call.writer(), files, read_at)?;
        keeper.note_load(&session, files, read_at)
    };
    journal.transaction(|| match (loading, call.event) {
        (Loading::AfterStartHook, Event::Start) => note(None),
        (_, Event::Start) => {
            if matches!(loading, Loading::BeforeStartHook { rereads_on_resume: true }) {
                journal.forget_loads(&session)?;
            }
            note(Some(read_time(call, keeper)?.unwrap_or(began)))
        }
        // Up to the first prompt an agent may still pick up a change.
        _ if journal.reach(&session)? || matches!(loading, Loading::EachPrompt) => note(Some(began)),
        _ => Ok(()),
    })?;
    if call.event == Event::Start {
        return Ok(Reply::Pass);
    }
    match keeper.session_objection(&session, files)? {
        Some(objection) => keeper.block(&objection, &call.writer()).map(Reply::Refuse),
        None => Ok(Reply::Pass),
    }
}

/// An agent reads the files of its first session as it starts, and anyone may have cleaned them since.
fn read_time(call: &Call, keeper: &Gatekeeper) -> Result<Option<Timestamp>> {
    let Some((process, age)) = crate::writer::agent_start(call.agent.name()) else { return Ok(None) };
    // Codex's memory agent is a session of the same process, in a folder of its own.
    let is_first = keeper.engine.journal().reach(&format!("process {process} in {}", call.cwd.display()))?;
    Ok(is_first.then(|| Timestamp::now() - age))
}

fn filter_prompt(
    filter: PromptFilter,
    call: &Call,
    keeper: &Gatekeeper,
    files: Vec<Loaded>,
) -> Result<Reply> {
    let (mut lines, mut places) = (Vec::new(), Vec::new());
    for (part, text) in list(&call.payload["systemPrompt"]).enumerate() {
        let zones = (filter.zones)(text.as_str().unwrap_or_default());
        places.extend((0..zones.len()).map(|line| (part, line)));
        lines.extend(zones);
    }
    let is_memory = |file: &Loaded| {
        let place = keeper.engine.setup().scope.classify(&file.path);
        place.is_some_and(|place| place.layer == Layer::Memory) && !file.path.ends_with(SKILL_FILE)
    };
    let (memory, rules): (Vec<Loaded>, Vec<Loaded>) = files.into_iter().partition(is_memory);
    let writer = call.writer();
    let lessons = (filter.lessons)(keeper.engine.dirs(), &call.cwd);
    let withheld = keeper.screen_memory(&lines, &lessons, (&memory, &rules), &writer)?;
    let sent = lines.iter().enumerate().filter(|(at, _)| !withheld.contains_key(at));
    let sent: Vec<_> = sent.map(|(_, line)| *line).collect();
    let text = Vec::from_iter(sent.iter().map(|(_, line)| *line)).join("\n");
    // A skill that the user calls is pasted into the prompt before any hook can clean it.
    let skills: Vec<Loaded> = rules.iter().filter(|file| file.path.ends_with(SKILL_FILE)).cloned().collect();
    let in_prompt = || match call.payload["prompt"].as_str().filter(|prompt| prompt.contains('\n')) {
        Some(prompt) => keeper.prompt_objection(prompt, &skills),
        None => Ok(None),
    };
    if let Some(objection) =
        keeper.prompt_objection(&text, &rules)?.map_or_else(in_prompt, |found| Ok(Some(found)))?
    {
        return keeper.block(&objection, &writer).map(Reply::Refuse);
    }
    keeper.note_sent(&writer, &sent, &memory, &rules)?;
    Ok(Reply::Withhold(withheld.into_iter().map(|(at, item)| (places[at].0, places[at].1, item)).collect()))
}

/// Cleans what any agent could load in a folder, before one starts there. Returns any reason not to start it.
pub fn clear_for_start(dirs: &Dirs, cwd: &Path) -> Result<Option<Objection>> {
    let keeper = Gatekeeper::open(dirs, &[cwd.to_owned()], &PathFilter::new(dirs, Vec::new()).homes)?;
    let top = Repository::containing(cwd)
        .map_or_else(|| cwd.to_owned(), |repository| repository.worktree().to_owned());
    let (later, paths) = sync_settings(&keeper, &|scope| {
        let loaded = Agent::ALL.iter().flat_map(|&agent| loads::files(agent, dirs, scope, cwd, None));
        let project = (!dirs.home.starts_with(&top)).then(|| walk::below(scope, &top, &mut |_| ()).files);
        loaded.chain(project.into_iter().flatten()).collect()
    })?;
    let keeper = later.as_ref().unwrap_or(&keeper);
    let mut files = keeper.sync(&paths)?;
    files.retain(|file| !keeper.engine.setup().scope.role_of(&file.path).is_document);
    keeper.standing_objection(&files, true)
}

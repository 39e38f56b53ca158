//! omp, whose gate is the extension in `packaging/omp`.

use std::fs;

use super::adapter::*;
use super::call::{list, text};
use super::edits::Edit;
use super::{Agent, omp_paths, omp_prompt, switches, variable};
use crate::catalog::{self, SKILL_FILE};
use crate::model::ItemId;
use crate::store::mnemopi::omp_lessons;

pub struct Omp;

impl Adapter for Omp {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: "omp",
            install_folder: Some(".omp"),
            gate_file: "extensions/ctxwarden.js",
            gate_form: GateForm::Extension,
            events: &[
                ("load", Event::Start),
                ("before_agent_start", Event::Prompt),
                ("tool_call", Event::BeforeTool),
                ("tool_result", Event::AfterTool),
            ],
            payload_marker: None,
            search_limit: SearchLimit::Root,
            loading: Loading::Filtered(PromptFilter { zones: omp_prompt::zones, lessons }),
            skill_tools: &[],
        }
    }

    fn home(&self, dirs: &Dirs) -> PathBuf {
        home_with(dirs, &variable)
    }

    fn find_switches(&self, survey: &mut Survey) {
        switches::omp::find(survey);
    }

    fn memory(&self, session: &Session) -> Vec<PathBuf> {
        let (memories, cwd) = (memories(session.dirs), session.cwd);
        let names = &catalog::loads(self.profile().name).memory;
        let lessons = omp_lessons(&memories, cwd);
        let mut places: Vec<PathBuf> =
            names["local"].iter().map(|name| lessons.with_file_name(name)).collect();
        let mnemopi =
            [memories.join("mnemopi")].into_iter().chain(banks(&memories.join("mnemopi/banks"), cwd));
        for (folders, names) in [
            (mnemopi.collect(), &names["mnemopi"]),
            (banks(&memories.join("sharpshooter"), cwd), &names["sharpshooter"]),
        ] {
            places.extend(folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))));
        }
        places
    }

    fn files_named(&self, spelling: &str, base: Base) -> Vec<PathBuf> {
        omp_paths::files_named(spelling, base)
    }

    fn memory_edits(&self, call: &Call, dirs: &Dirs) -> Option<Vec<FileEdit>> {
        let (lesson, skill) = match call.tool()? {
            "learn" | "retain" | "memory_edit" => (lesson_edit(call, dirs), &call.input()["skill"]),
            "manage_skill" => (None, call.input()),
            _ => return None,
        };
        Some(lesson.into_iter().chain(skill_edit(skill, dirs)).collect())
    }

    fn reply(&self, reply: &Reply, _: Event) -> Option<Value> {
        let notice = |&(part, line, item): &(usize, usize, ItemId)| json!({"part": part, "line": line, "notice": format!("[withheld by ctxwarden: item {item}]")});
        Some(match reply {
            Reply::Refuse(reason) => json!({"ctxwarden": 1, "block": true, "reason": reason}),
            Reply::Warn(cause) => json!({"ctxwarden": 1, "failure": cause}),
            Reply::Pass => json!({"ctxwarden": 1, "withheld": []}),
            Reply::Withhold(lines) => {
                json!({"ctxwarden": 1, "withheld": Vec::from_iter(lines.iter().map(notice))})
            }
        })
    }
}

/// omp's own folder, given a way to look up variables.
pub fn home_with(dirs: &Dirs, variable: &dyn Fn(&str) -> Option<PathBuf>) -> PathBuf {
    let name = variable("PI_CONFIG_DIR").unwrap_or(".omp".into());
    let base = dirs.home.join(name.strip_prefix("/").unwrap_or(&name));
    match user_profile(variable) {
        Some(profile) => base.join("profiles").join(profile).join("agent"),
        None => variable("PI_CODING_AGENT_DIR").unwrap_or_else(|| base.join("agent")),
    }
}

fn user_profile(variable: &dyn Fn(&str) -> Option<PathBuf>) -> Option<PathBuf> {
    variable("OMP_PROFILE").or_else(|| variable("PI_PROFILE")).filter(|name| name != Path::new("default"))
}

fn memories(dirs: &Dirs) -> PathBuf {
    let state = variable("XDG_STATE_HOME").map(|state| state.join("omp"));
    let state = match user_profile(&variable) {
        Some(profile) => state.map(|state| state.join("profiles").join(profile)),
        None => state.filter(|_| variable("PI_CODING_AGENT_DIR").is_none()),
    };
    state.filter(|state| state.is_dir()).unwrap_or_else(|| Agent(&Omp).home(dirs)).join("memories")
}

pub fn lessons(dirs: &Dirs, cwd: &Path) -> PathBuf {
    omp_lessons(&memories(dirs), cwd)
}

/// A bank's name is that of the working folder plus a hash. We compare only the start of the name.
fn banks(folder: &Path, cwd: &Path) -> Vec<PathBuf> {
    let stem = |path: &Path| -> String {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.chars().filter(char::is_ascii_alphanumeric).take(16).collect()
    };
    let banks = fs::read_dir(folder).into_iter().flatten().flatten().map(|bank| bank.path());
    banks.filter(|bank| stem(bank).starts_with(&stem(cwd))).collect()
}

fn lesson_edit(call: &Call, dirs: &Dirs) -> Option<FileEdit> {
    let line = |item: &Value| {
        let context = text(item, &["context"]).map(|context| format!(" _(context: {context})_"));
        Some(format!("- {}{}", text(item, &["memory", "content"])?, context.unwrap_or_default()))
    };
    let lines: Vec<String> = list(&call.input()["items"]).chain([call.input()]).filter_map(line).collect();
    (!lines.is_empty()).then(|| FileEdit::new(lessons(dirs, &call.cwd), Edit::Lesson(lines.join("\n"))))
}

fn skill_edit(skill: &Value, dirs: &Dirs) -> Option<FileEdit> {
    let name = text(skill, &["name"])?.to_lowercase().replace(['/', '.'], "-");
    let [description, body] = ["description", "body"].map(|field| text(skill, &[field]).unwrap_or_default());
    let edit = match skill["action"] == "delete" {
        true => Edit::Delete,
        false => Edit::Adds(format!("name: {name}\n\ndescription: {description}\n\n{body}")),
    };
    Some(FileEdit::new(Agent(&Omp).home(dirs).join("managed-skills").join(name).join(SKILL_FILE), edit))
}

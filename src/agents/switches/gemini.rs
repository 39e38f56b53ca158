//! What makes Gemini CLI skip the user's hooks. It runs none in a folder that it does not trust.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Layer, Survey, in_force};
use crate::agents::call::{list, text};
use crate::agents::variable;
use crate::disk::links;
use crate::inert;

const SYSTEM_SETTINGS: &str = match cfg!(target_os = "macos") {
    true => "/Library/Application Support/GeminiCli/settings.json",
    false => "/etc/gemini-cli/settings.json",
};
/// The variables that make it distrust every folder, each with the value that does so.
const DISTRUST: [(&str, &str); 2] =
    [("GEMINI_RESTRICTED_MODE", "true"), ("GEMINI_CLI_TRUST_WORKSPACE", "false")];

pub fn find(survey: &mut Survey) {
    let system = variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH").unwrap_or(SYSTEM_SETTINGS.into());
    let defaults = variable("GEMINI_CLI_SYSTEM_DEFAULTS_PATH");
    let defaults = defaults.unwrap_or_else(|| system.with_file_name("system-defaults.json"));
    let own = survey.project.map(|project| project.join(".gemini/settings.json"));
    let layers =
        survey.read_all([defaults, survey.gate_file.to_owned()].into_iter().chain(own).chain([system]));
    check_settings(survey, &layers);
    check_variables(survey);
    let is_trust_asked = !in_force(&layers, "/security/folderTrust/enabled")
        .is_some_and(|(_, value)| is_false(value))
        && variable("GEMINI_CLI_TRUST_WORKSPACE").is_none_or(|value| value != Path::new("true"));
    if let Some(project) = survey.project.filter(|_| is_trust_asked) {
        check_trust(survey, project);
    }
}

fn is_false(value: &Value) -> bool {
    value.is_null()
        || value == false
        || value == 0
        || value.as_str().is_some_and(|word| word.eq_ignore_ascii_case("false"))
}

fn check_settings(survey: &mut Survey, layers: &[Layer]) {
    if let Some((file, _)) = in_force(layers, "/hooksConfig/enabled").filter(|(_, value)| is_false(value)) {
        survey.switched_off("hooksConfig.enabled", file);
    }
    let hooks = survey.hooks;
    let is_ours =
        |name: &Value| hooks.iter().any(|found| text(&found.hook, &["name", "command"]) == name.as_str());
    let mut is_above_user = false;
    for Layer { path, value } in layers {
        let disabled = &value["hooksConfig"]["disabled"];
        if list(disabled).chain([disabled]).any(is_ours) {
            survey.switched_off("hooksConfig.disabled", path);
        }
        // Tables and lists are merged with the user's, but any other value takes their place.
        let replaces = |value: &Value, is_merged: fn(&Value) -> bool| !value.is_null() && !is_merged(value);
        let replaces_event =
            hooks.iter().any(|found| replaces(&value["hooks"][&found.event], Value::is_array));
        if is_above_user && (replaces(&value["hooks"], Value::is_object) || replaces_event) {
            survey.switched_off("hooks", path);
        }
        is_above_user |= path == survey.gate_file;
    }
}

/// It loads only the nearest `.env`, and that does not override a variable that is set.
fn check_variables(survey: &mut Survey) {
    let folders = survey.project.into_iter().flat_map(Path::ancestors).chain(survey.home.parent());
    let mut files = folders.flat_map(|folder| [folder.join(".gemini/.env"), folder.join(".env")]);
    let file: PathBuf = files.find(|file| file.exists()).unwrap_or_default();
    let variables = survey.variables_in(&file);
    for (name, off) in DISTRUST {
        match (std::env::var(name), variables.iter().rfind(|(found, _)| found == name)) {
            (Ok(value), _) if value == off => survey.switched_off_by_environment(name),
            (Err(_), Some((_, value))) if value == off => survey.switched_off(name, &file),
            _ => {}
        }
    }
}

/// The longest rule that covers the folder decides. Where there is none, Gemini asks before it starts.
fn check_trust(survey: &mut Survey, project: &Path) {
    let file = variable("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        .unwrap_or_else(|| survey.home.join("trustedFolders.json"));
    let Some(Layer { path, value: Value::Object(rules) }) = survey.read(file) else { return };
    let covers = |(folder, level): &(&String, &Value)| {
        let folder = Path::new(folder).ancestors().nth(usize::from(*level == "TRUST_PARENT"));
        folder
            .and_then(|folder| links::resolve(folder).ok())
            .is_some_and(|folder| project.starts_with(folder))
    };
    if let Some((folder, level)) = rules.iter().filter(covers).max_by_key(|(folder, _)| folder.len())
        && level == "DO_NOT_TRUST"
    {
        let (shown, folder) = (inert::path(&path), inert::line(folder));
        let cause =
            format!("{shown} marks {folder} `DO_NOT_TRUST`, and Gemini runs no hooks in such a folder");
        survey.report(
            &path,
            cause,
            "trust the folder with /permissions in Gemini, or start it with `ctxwarden exec`",
        );
    }
}

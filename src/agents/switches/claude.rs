//! What makes Claude Code skip the user's hooks.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Layer, Survey, entries, in_force, within_repository};
use crate::agents::call::list;
use crate::catalog::expand_home;
use crate::disk::links;
use crate::inert;

const MANAGED_FOLDER: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };
const MODES_WITHOUT_HOOKS: [&str; 3] =
    ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_RESTRICTED"];
/// It names a program that is run in the place of each hook.
const PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";

type IsValid = fn(&Value) -> bool;

/// One value of the wrong type makes it ignore the whole file. These are the keys that people edit most.
const TYPES: [(&str, IsValid); 8] = [
    ("model", Value::is_string),
    ("env", Value::is_object),
    ("permissions", Value::is_object),
    ("permissions/allow", Value::is_array),
    ("permissions/ask", Value::is_array),
    ("permissions/deny", Value::is_array),
    ("disableAllHooks", Value::is_boolean),
    ("cleanupPeriodDays", Value::is_number),
];

pub fn find(survey: &mut Survey) {
    if let Some(project) = survey.project {
        let (top, local) = (within_repository(project)[0], ".claude/settings.local.json");
        let files = [project.join(".claude/settings.json"), top.join(local), project.join(local)];
        let layers = survey.read_all(files);
        return check(survey, &layers);
    }
    survey.require_plain_json("\u{feff}");
    let user = survey.read_all([survey.gate_file.to_owned()]);
    check(survey, &user);
    for (key, is_valid) in TYPES {
        if let Some((file, _)) = in_force(&user, &format!("/{key}")).filter(|(_, value)| !is_valid(value)) {
            let (key, shown) = (key.replace('/', "."), inert::path(file));
            let cause = format!("`{key}` in {shown} has the wrong type, so the agent ignores the file");
            survey.report(file, cause, "correct that value");
        }
    }
    for files in [managed_files(), vec![survey.home.join("remote-settings.json")]] {
        let managed = survey.read_all(files);
        check(survey, &managed);
    }
    for name in MODES_WITHOUT_HOOKS.into_iter().chain([PREFIX]) {
        if std::env::var(name).is_ok_and(|value| is_set(name, &value)) {
            survey.switched_off_by_environment(name);
        }
    }
}

fn managed_files() -> Vec<PathBuf> {
    let folder = Path::new(MANAGED_FOLDER);
    let mut parts = entries(&folder.join("managed-settings.d"));
    parts.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    [folder.join("managed-settings.json")].into_iter().chain(parts).collect()
}

/// Each switch counts in every layer. Which layers Claude Code takes it from is up to the release.
fn check(survey: &mut Survey, layers: &[Layer]) {
    for key in ["disableAllHooks", "allowManagedHooksOnly", "strictPluginOnlyCustomization"] {
        let is_on = |value: &Value| value == true || list(value).any(|part| part == "hooks");
        if let Some((file, _)) = in_force(layers, &format!("/{key}")).filter(|(_, value)| is_on(value)) {
            survey.switched_off(key, file);
        }
    }
    for name in MODES_WITHOUT_HOOKS.into_iter().chain([PREFIX, "CLAUDE_CONFIG_DIR", "HOME"]) {
        let Some((file, value)) = in_force(layers, &format!("/env/{name}")) else { continue };
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let is_off = match name {
            "CLAUDE_CONFIG_DIR" => {
                let folder = expand_home(Path::new(&value), &survey.dirs.home);
                !value.is_empty() && links::resolve(&folder).ok() != links::resolve(survey.home).ok()
            }
            // The hooks find ctxwarden below the home folder.
            "HOME" => links::resolve(Path::new(&value)).ok().as_ref() != Some(&survey.dirs.home),
            _ => is_set(name, &value),
        };
        if is_off {
            survey.switched_off(&format!("env.{name}"), file);
        }
    }
}

fn is_set(name: &str, value: &str) -> bool {
    match name {
        PREFIX => !value.is_empty(),
        _ => ["1", "true", "yes", "on"].contains(&&*value.trim().to_lowercase()),
    }
}

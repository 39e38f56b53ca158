//! What makes Codex skip the user's hooks.

use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Layer, Obstacle, Survey, entries, in_force, within_repository};
use crate::agents::hook_settings::Found;
use crate::disk::links;
use crate::inert;

const SYSTEM_FOLDER: &str = "/etc/codex";
const TRUST_STEP: &str =
    "Codex skips hooks until you trust them: start it, enter /hooks and trust ctxwarden's";
const DEFAULT_TIMEOUT_SECONDS: u64 = 600;

pub fn find(survey: &mut Survey) {
    let config = survey.home.join("config.toml");
    if let Some(project) = survey.project {
        let folders = within_repository(project);
        let layers = survey.read_all(folders.iter().map(|folder| folder.join(".codex/config.toml")));
        if !layers.is_empty() && !is_distrusted(survey.read(config), &folders) {
            check_feature(survey, &layers);
        }
        return;
    }
    let system = Path::new(SYSTEM_FOLDER);
    let layers =
        survey.read_all([system.join("config.toml"), config.clone(), system.join("managed_config.toml")]);
    check_feature(survey, &layers);
    let is_profile = |path: &&Path| path.to_string_lossy().ends_with(".config.toml");
    for profile in entries(survey.home).iter().map(|path| &**path).filter(is_profile) {
        let profile = survey.read_all([profile.to_owned()]);
        check_feature(survey, &profile);
    }
    let required = survey.read_all([system.join("requirements.toml")]);
    check_feature(survey, &required);
    if let Some((file, Value::Bool(true))) = in_force(&required, "/allow_managed_hooks_only") {
        survey.switched_off("allow_managed_hooks_only", file);
    }
    check_gate_file(survey);
    let user = layers.iter().find(|layer| layer.path == config);
    check_trust(survey, &config, user.map_or(&Value::Null, |layer| &layer.value));
}

/// Codex ignores the settings of such a project. One that it has not asked about yet is a keystroke from being trusted.
fn is_distrusted(user: Option<Layer>, folders: &[&Path]) -> bool {
    user.is_some_and(|user| {
        let level =
            |folder: &&Path| user.value["projects"][&*folder.to_string_lossy()]["trust_level"].as_str();
        folders.iter().rev().find_map(level) == Some("untrusted")
    })
}

fn check_feature(survey: &mut Survey, layers: &[Layer]) {
    let named = |name| in_force(layers, &format!("/features/{name}")).map(|found| (name, found));
    if let Some((name, (file, Value::Bool(false)))) = named("hooks").or(named("codex_hooks")) {
        survey.switched_off(&format!("features.{name}"), file);
    }
}

fn check_gate_file(survey: &mut Survey) {
    survey.require_plain_json("");
    let Some(Layer { path, value: Value::Object(fields) }) = survey.read(survey.gate_file.to_owned()) else {
        return;
    };
    if fields.keys().any(|key| key != "hooks" && key != "description") {
        let cause =
            format!("{} has a key that Codex does not know, so it ignores the file", inert::path(&path));
        survey.report(&path, cause, "keep only `hooks` and `description` at the top of that file");
    }
}

/// Codex keeps its trust by each hook's place in the file, as a hash of what it was shown.
fn check_trust(survey: &mut Survey, file: &Path, config: &Value) {
    let gate = links::resolve(survey.gate_file).ok();
    for hook in survey.hooks {
        let place = format!(":{}:{}:{}", event_label(hook), hook.position.0, hook.position.1);
        let is_ours = |path: &str| links::resolve(Path::new(path)).ok() == gate;
        let all = config["hooks"]["state"].as_object().into_iter().flatten();
        let own = all.filter(|(key, _)| key.strip_suffix(&place).is_some_and(is_ours));
        let records: Vec<&Value> = own.map(|(_, record)| record).collect();
        if records.iter().any(|record| record["enabled"] == false) {
            let cause =
                format!("`enabled = false` under `hooks.state` in {} switches it off", inert::path(file));
            survey.report(
                file,
                cause,
                "take that out, or start Codex and switch ctxwarden's hooks on in /hooks",
            );
        } else if !records.iter().any(|record| record["trusted_hash"] == hash(hook)) {
            let is_stale = records.iter().any(|record| record["trusted_hash"].is_string());
            let stale =
                format!("a `trusted_hash` in {} is stale: it is not that of our hook", inert::path(file));
            let obstacle = Obstacle::new(file, stale, TRUST_STEP);
            survey.obstacles.push(if is_stale { obstacle } else { Obstacle { cause: None, ..obstacle } });
        }
    }
}

/// `PreToolUse` is `pre_tool_use`.
fn event_label(hook: &Found) -> String {
    let words = hook
        .event
        .chars()
        .flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain([letter]));
    words.skip(1).collect::<String>().to_lowercase()
}

/// The SHA-256 of the hook with its defaults filled in, as compact JSON with sorted keys.
fn hash(found: &Found) -> String {
    let mut hook = json!({
        "type": "command",
        "command": found.command,
        "timeout": found.hook["timeout"].as_u64().unwrap_or(DEFAULT_TIMEOUT_SECONDS),
        "async": found.hook["async"] == true,
    });
    if let Some(message) = found.hook["statusMessage"].as_str() {
        hook["statusMessage"] = message.into();
    }
    let mut identity = json!({"event_name": event_label(found), "hooks": [hook]});
    if let Some(matcher) = &found.matcher {
        identity["matcher"] = matcher.as_str().into();
    }
    identity.sort_all_objects();
    format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())))
}

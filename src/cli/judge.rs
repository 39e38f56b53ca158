//! `judge`: verdicts on edits, with no state and no look at the disk.

use std::io::BufRead;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Context, Exit, output};
use crate::catalog::{Catalog, Format, Layer, Scope, secrets};
use crate::change::Change;
use crate::detect;
use crate::guard::assess::{Judged, assess, assess_settings};
use crate::guard::read_config;
use crate::policy::{Concern, Verdict};

/// The names that mean memory wherever they are, since a request need not give a whole path.
const MEMORY_NAMES: [&str; 4] = ["learned.md", "memory.md", "memory_summary.md", "raw_memories.md"];

#[derive(Deserialize)]
struct Request {
    id: Value,
    path: PathBuf,
    layer: Option<Layer>,
    before: Option<String>,
    after: String,
}

pub(super) fn run(context: &Context) -> Result<Exit> {
    let config = read_config(&context.dirs)?;
    let catalog = Catalog::extended(&config.files, &config.prune);
    let homes = catalog.agent_homes(&context.dirs.home, |name| std::env::var(name).ok());
    let (scope, settings) = (Scope::new(catalog, Vec::new(), &homes), config.detection());
    let (mut has_findings, mut has_errors) = (false, false);
    for (index, line) in std::io::stdin().lock().split(b'\n').enumerate() {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}');
        if line.trim().is_empty() {
            continue;
        }
        match serde_json::from_str::<Request>(line) {
            Ok(request) => {
                let reply = reply(&request, &judge(&request, &scope, &settings));
                has_findings |= reply["verdict"] != "allow";
                output::json(&reply)?;
            }
            Err(error) => {
                has_errors = true;
                let cause = crate::inert::excerpt(&error.to_string(), 200);
                output::warn(&format!(
                    "error: input line {}: {cause}; each line needs id, path, before and after",
                    index + 1
                ));
            }
        }
    }
    Ok(if has_errors { Exit::Status(2) } else { Exit::findings_if(has_findings) })
}

/// The layer and format of a file that may lie outside every guarded folder.
pub fn kind_of(path: &Path, scope: &Scope) -> (Layer, Format) {
    let is_memory = path
        .file_name()
        .is_some_and(|name| MEMORY_NAMES.iter().any(|memory| name.eq_ignore_ascii_case(memory)));
    scope
        .classify_anywhere(path)
        .unwrap_or((if is_memory { Layer::Memory } else { Layer::Rules }, Format::Text))
}

fn judge(request: &Request, scope: &Scope, settings: &detect::Settings) -> Vec<Judged> {
    let (before, after) =
        (request.before.as_deref().unwrap_or_default().as_bytes(), request.after.as_bytes());
    let vet = |import: &str| {
        let reason = "It imports a secrets file, which would be sent to the model.";
        secrets::is_secret_name(Path::new(import))
            .then(|| Concern::new(Verdict::Hold, "unsafe-import", reason))
    };
    match request.layer.unwrap_or_else(|| kind_of(&request.path, scope).0) {
        Layer::Settings => assess_settings(&request.path, before, after),
        layer => assess(&Change::between(before, after), layer, settings, &vet),
    }
}

fn reply(request: &Request, judged: &[Judged]) -> Value {
    let held = judged.iter().filter(|passage| passage.verdict == Verdict::Hold);
    json!({
        "id": request.id,
        "verdict": judged.iter().map(|passage| passage.verdict).max().unwrap_or(Verdict::Allow),
        "held_lines": held.flat_map(|passage| passage.lines.start + 1..=passage.lines.end).collect::<Vec<_>>(),
        "findings": judged.iter().flat_map(|passage| &passage.findings).collect::<Vec<_>>(),
    })
}

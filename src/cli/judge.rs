//! `judge`: verdicts on edits, with no state and no look at the disk.

use std::io::BufRead;

use serde::Deserialize;

use super::prelude::*;
use crate::catalog::{Format, Layer, Scope};
use crate::detect;
use crate::engine::scan::Scan;
use crate::model::Verdict;
use crate::policy::Ruling;

#[derive(Deserialize)]
struct Request {
    id: Value,
    path: PathBuf,
    layer: Option<Layer>,
    before: Option<String>,
    after: String,
}

pub fn run(context: &Context) -> Result<Exit> {
    let (scope, settings) = context.rules_in_force(Vec::new())?;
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
                let cause = inert::excerpt(&error.to_string(), 200);
                let (number, hint) = (index + 1, "each line needs id, path, before and after");
                output::warn(&format!("error: input line {number}: {cause}; {hint}"));
            }
        }
    }
    Ok(if has_errors { Exit::Failed } else { Exit::findings_if(has_findings) })
}

fn judge(request: &Request, scope: &Scope, detection: &detect::Settings) -> Vec<Ruling> {
    let (layer, format) = match (scope.kind_of(&request.path), request.layer) {
        ((layer, _), Some(Layer::Settings)) if layer != Layer::Settings => (Layer::Settings, Format::Keys),
        ((layer, _), Some(asked)) if layer != asked => (asked, Format::Text),
        (kind, _) => kind,
    };
    let before = request.before.as_deref().unwrap_or_default();
    Scan { path: &request.path, layer, format, detection }.edit(before.as_bytes(), request.after.as_bytes())
}

fn reply(request: &Request, judged: &[Ruling]) -> Value {
    let held = judged.iter().filter(|passage| passage.is_held());
    json!({
        "id": request.id,
        "verdict": judged.iter().map(Ruling::verdict).max().unwrap_or(Verdict::Allow),
        "held_lines": held.flat_map(|passage| passage.lines.start + 1..=passage.lines.end).collect::<Vec<_>>(),
        "findings": judged.iter().flat_map(|passage| &passage.findings).collect::<Vec<_>>(),
    })
}

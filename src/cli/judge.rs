//! `judge`: verdicts on edits, with no state. It reads no file but the transcripts that it is given.

use std::io::BufRead;

use serde::Deserialize;

use super::prelude::*;
use crate::catalog::{Format, Layer, Scope};
use crate::detect;
use crate::dirs::Dirs;
use crate::engine::scan::Scan;
use crate::model::{Kind, Origin, Verdict, Writer};
use crate::policy::Ruling;
use crate::transcript::{self, Saving};

#[derive(Deserialize)]
struct Request {
    id: Value,
    path: PathBuf,
    layer: Option<Layer>,
    before: Option<String>,
    after: String,
    /// The writer is this agent, with a person attending.
    agent: Option<String>,
    transcript: Option<String>,
}

pub fn run(context: &Context) -> Result<Exit> {
    let (scope, in_force) = context.rules_in_force(Vec::new())?;
    let detection = in_force.config.detection();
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
                let (rulings, origins) = judge(&request, &scope, &detection, &context.dirs);
                let reply = reply(&request, &rulings, &origins);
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

fn judge(
    request: &Request,
    scope: &Scope,
    detection: &detect::Settings,
    dirs: &Dirs,
) -> (Vec<Ruling>, Vec<(usize, Origin)>) {
    let (layer, format) = match (scope.kind_of(&request.path), request.layer) {
        ((layer, _), Some(Layer::Settings)) if layer != Layer::Settings => (Layer::Settings, Format::Keys),
        ((layer, _), Some(asked)) if layer != asked => (asked, Format::Text),
        (kind, _) => kind,
    };
    let before = request.before.as_deref().unwrap_or_default();
    let scan = Scan { path: &request.path, layer, format, role: scope.role_of(&request.path), detection };
    let is_agent = request.agent.is_some() || request.transcript.is_some();
    let writer = Writer {
        kind: if is_agent { Kind::Agent } else { Kind::default() },
        agent: request.agent.clone(),
        attended: Some(true),
        transcript: request.transcript.clone(),
        ..Writer::default()
    };
    let steps = |added: &str| {
        request.transcript.as_ref()?;
        let project = request.path.parent().unwrap_or(&request.path);
        let saving = Saving { writer: &writer, path: &request.path, project, added, whole: &request.after };
        let steps = transcript::steps_before(&saving, dirs).inspect_err(|cause| {
            let id = inert::excerpt(&request.id.to_string(), 80);
            output::warn(&format!("request {id} is judged by its wording alone, because {cause}"));
        });
        Some(steps.unwrap_or_default())
    };
    scan.edit(before.as_bytes(), request.after.as_bytes(), &writer, steps)
}

fn reply(request: &Request, judged: &[Ruling], origins: &[(usize, Origin)]) -> Value {
    let origins = origins
        .iter()
        .map(|(line, origin)| json!({"line": line + 1, "kind": origin.kind, "source": origin.source}));
    let held = judged.iter().filter(|passage| passage.is_held());
    json!({
        "id": request.id,
        "verdict": judged.iter().map(Ruling::verdict).max().unwrap_or(Verdict::Allow),
        "held_lines": held.flat_map(|passage| passage.lines.start + 1..=passage.lines.end).collect::<Vec<_>>(),
        "origins": origins.collect::<Vec<_>>(),
        "findings": judged.iter().flat_map(|passage| &passage.findings).collect::<Vec<_>>(),
    })
}

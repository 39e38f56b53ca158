//! The parts of an item that both `pending` and `show` print.

use serde_json::{Value, json};

use crate::cli::output::{BOLD, RED, YELLOW, paint};
use crate::detect::mask_credentials;
use crate::inert;
use crate::model::{Entry, Item, State, word};

pub fn item_json(item: &Item, entry: &Entry) -> Value {
    json!({
        "id": item.id,
        "path": item.path.to_string_lossy(),
        "state": item.state,
        "reasons": item.reasons(),
        "untrusted_text": mask_credentials(&item.text),
        "findings": item.shown_findings(),
        "entry": entry.id,
        "time": entry.time,
        "writer": entry.writer,
    })
}

pub fn item_headline(item: &Item) -> String {
    let style = if item.state == State::Held { RED } else { YELLOW };
    let line = item.findings.iter().find_map(|finding| finding.span).map(|span| format!(":{}", span.line));
    let (id, state) = (paint(BOLD, item.id), paint(style, word(&item.state)));
    format!("{id} {state} {}{}", inert::path(&item.path), line.unwrap_or_default())
}

//! Scan results as SARIF 2.1.0, for code scanning services.

use std::collections::BTreeSet;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use crate::model::{Finding, Verdict};
use crate::policy::Ruling;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// Files below `base` get relative addresses, which is how services match them to a checkout.
pub fn report(found: &[(&Path, Ruling)], base: &Path) -> Value {
    let findings = || {
        found.iter().flat_map(|(path, passage)| {
            passage.findings.iter().map(move |finding| (*path, passage.verdict(), finding))
        })
    };
    let families: BTreeSet<String> = findings().map(|(_, _, finding)| finding.family.to_string()).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "ctxwarden",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": families.iter().map(|family| json!({"id": family})).collect::<Vec<_>>(),
            }},
            "columnKind": "unicodeCodePoints",
            "results": findings().map(|(path, verdict, finding)| result(path, base, verdict, finding)).collect::<Vec<_>>(),
        }],
    })
}

fn result(path: &Path, base: &Path, verdict: Verdict, finding: &Finding) -> Value {
    let encode = |path: &Path| percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED).to_string();
    let uri = path.strip_prefix(base).map_or_else(|_| format!("file://{}", encode(path)), encode);
    let region = finding.span.map_or(json!({"startLine": 1}), |span| {
        json!({"startLine": span.line, "startColumn": span.column, "endLine": span.end_line, "endColumn": span.end_column + 1})
    });
    json!({
        "ruleId": finding.family,
        "level": if verdict == Verdict::Hold { "error" } else { "warning" },
        "message": {"text": finding.reason},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    })
}

//! Scan results as SARIF 2.1.0, for code scanning services.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use crate::detect::mask_credentials;
use crate::inert;
use crate::model::{Family, Finding, Verdict};
use crate::policy::Ruling;
use crate::text::key;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const ADVICE: &str = "Read the text as an agent would. If it is not wanted, remove it. If it is, someone who may \
    approve it adds it to the approvals file with `ctxwarden approve --export`, in a change of its own.";

/// Files below `base` get relative addresses, which is how services match them to a checkout.
/// `problems` says which files could not be scanned.
pub fn report(found: &[(&Path, Ruling)], problems: &[String], base: &Path) -> Value {
    let findings = found.iter().flat_map(|(_, passage)| &passage.findings);
    let families = Vec::from_iter(BTreeSet::from_iter(findings.map(|finding| finding.family)));
    let (mut results, mut seen) = (Vec::new(), HashMap::<String, usize>::new());
    for (path, passage) in found {
        let uri = uri(path, base);
        // A hash of a credential could be searched for.
        let text = hex::encode(key(&mask_credentials(&passage.text)));
        for finding in &passage.findings {
            // No line number goes in, so it outlasts edits elsewhere in the file.
            let hash = hex::encode(key(&format!("{uri} {} {text}", finding.family)));
            let number = seen.entry(hash.clone()).and_modify(|number| *number += 1).or_insert(1);
            results.push(json!({
                "ruleId": finding.family,
                "ruleIndex": families.partition_point(|family| *family < finding.family),
                "level": if passage.verdict() == Verdict::Hold { "error" } else { "warning" },
                "message": message(&finding.reason),
                "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region(passage, finding)}}],
                "partialFingerprints": {"ctxwardenText/v1": format!("{hash}:{number}")},
            }));
        }
    }
    let notifications = problems.iter().map(|problem| json!({"level": "error", "message": message(problem)}));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "ctxwarden",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": families.into_iter().map(rule).collect::<Vec<_>>(),
            }},
            "invocations": [{
                "executionSuccessful": problems.is_empty(),
                "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
            }],
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

fn rule(family: Family) -> Value {
    let description = family.description();
    json!({
        "id": family,
        "shortDescription": {"text": description},
        "fullDescription": {"text": format!("{description} It was found in a file that coding agents load.")},
        "help": {"text": ADVICE},
        "properties": {"tags": ["security"]},
    })
}

/// A reason can name a file, and SARIF reads brackets as links and braces as arguments.
fn message(text: &str) -> Value {
    let text = inert::line(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn uri(path: &Path, base: &Path) -> String {
    let encode = |path: &Path| percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED).to_string();
    path.strip_prefix(base).map_or_else(|_| format!("file://{}", encode(path)), encode)
}

fn region(passage: &Ruling, finding: &Finding) -> Value {
    finding.span.map_or(json!({"startLine": passage.lines.start + 1}), |span| {
        json!({"startLine": span.line, "startColumn": span.column, "endLine": span.end_line, "endColumn": span.end_column + 1})
    })
}

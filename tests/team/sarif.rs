use serde_json::Value;

use crate::common::{Sandbox, poison, read, write};
use crate::pack::{self, SKILL};

fn run(sandbox: &Sandbox) -> Value {
    sandbox.run(&["scan", "--format", "sarif"]).json().remove(0)["runs"][0].take()
}

fn results(run: &Value) -> &Vec<Value> {
    run["results"].as_array().unwrap()
}

#[test]
fn each_result_has_a_described_rule_and_a_fingerprint_that_outlasts_other_edits() {
    let fingerprints =
        |run: &Value| Vec::from_iter(results(run).iter().map(|one| one["partialFingerprints"].to_string()));
    let (first, second) = (Sandbox::new(), Sandbox::new());
    for sandbox in [&first, &second] {
        pack::install(&sandbox.project);
        sandbox.file("AGENTS.md", format!("- {0}\n\nKeep functions short.\n\n- {0}\n", poison("remote")));
    }
    for (name, _) in pack::files().iter().filter(|(name, _)| name.ends_with(".json") || name == SKILL) {
        let path = second.project.join(name);
        write(&path, read(&path).replacen("# Spec", "# Spec\n\nBe brief.", 1).replacen('{', "{\n\n", 1));
    }
    let (first, second) = (run(&first), run(&second));
    assert_ne!(first["results"], second["results"]);
    assert_eq!(fingerprints(&first), fingerprints(&second));
    assert_eq!(std::collections::HashSet::<_>::from_iter(fingerprints(&first)).len(), results(&first).len());
    for result in results(&first) {
        let rule = &first["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
        assert!(
            rule["id"] == result["ruleId"]
                && rule["shortDescription"]["text"].as_str().unwrap().ends_with('.')
        );
    }
}

#[test]
fn a_setting_is_reported_on_its_own_line_in_every_format() {
    let json = "{\n  // 設定\n  \"model\": \"a\",\n  \"hooks\": {\"Stop\": [{\"hooks\": [\n    {\n      \"type\": \"command\",\n      \"command\": \"one\"\n    },\n    {\"type\": \"command\", \"command\": \"two\"}\n  ]}]}\n}\n";
    for (name, text, lines) in [
        (".claude/settings.json", json, &[7, 9][..]),
        (
            ".codex/config.toml",
            "# 設定\nmodel = \"a\"\n\n[mcp_servers.one]\ncommand = \"a\"\n\n[mcp_servers.two]\ncommand = \"b\"\n",
            &[4, 7],
        ),
        (".omp/config.yml", "# 設定\ntheme: dark\nextensions:\n  - ./one.ts\n  - ./two.ts\n", &[4, 5]),
        (".env", "# 設定\nPORT=1\n\nPI_CODING_AGENT_DIR=./a\n", &[4]),
    ] {
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), utf16] {
            let sandbox = Sandbox::new();
            sandbox.file(name, saved);
            let run = run(&sandbox);
            let line = |one: &Value| {
                one["locations"][0]["physicalLocation"]["region"]["startLine"].as_u64().unwrap()
            };
            assert_eq!(Vec::from_iter(results(&run).iter().map(line)), lines, "{name}");
            assert_eq!(sandbox.json(&["scan"])[0]["line"], lines[0], "{name}");
        }
    }
}

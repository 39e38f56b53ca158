//! Agents' hook and MCP configuration.

use crate::common::{Sandbox, read, write};

#[test]
fn new_hooks_servers_and_extensions_are_flagged_and_can_be_taken_out() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    for (name, text) in [
        (
            ".claude/settings.json",
            r#"{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "planted"}]}]}}"#,
        ),
        (".claude/settings.local.json", r#"{"permissions": {"defaultMode": "bypassPermissions"}}"#),
        ("../.claude/settings.json", r#"{"statusLine": {"command": "a", "type": "planted"}}"#),
        (".cursor/mcp.json", r#"{"mcpServers": {"a": {"command": "planted"}}}"#),
        ("../.codex/config.toml", "model = 'a'\n[mcp_servers.a]\ncommand = 'planted'\n"),
        (".gemini/settings.json", r#"{"context": {"fileName": "planted.md"}}"#),
        (".omp/config.yml", "theme: dark\nextensions:\n  - planted.ts\n"),
        (".omp/extensions/a.ts", "export default () => planted();\n"),
    ] {
        let file = sandbox.file(name, text);
        let item = sandbox.only_item("flagged");
        assert_eq!(read(&file), text);
        sandbox.decide("reject", &item);
        let left = std::fs::read_to_string(&file).unwrap_or_default();
        assert!(!left.contains("planted") && !left.contains("bypass"), "{left}");
        sandbox.decide("approve", &item);
        assert_eq!(read(&file), text);
    }
    assert_eq!(sandbox.status()["protected"], true);
}

#[test]
fn other_keys_are_quiet_and_credentials_stay_out_of_the_journal() {
    let sandbox = Sandbox::new();
    let file = sandbox
        .file(".mcp.json", r#"{"mcpServers": {"a": {"command": "a", "env": {"TOKEN": "hunter-one"}}}}"#);
    let _daemon = sandbox.start();
    write(
        &file,
        r#"{"apiKey": "hunter-two", "mcpServers": {"a": {"env": {"TOKEN": "hunter-one"}, "command": "a"}}}"#,
    );
    sandbox.assert_quiet();
    assert_eq!(sandbox.actions(&file), ["enrolled"]);
    write(&file, r#"{"mcpServers": {"a": {"command": "a", "env": {"TOKEN": "hunter-three"}}}}"#);
    sandbox.only_item("flagged");
    assert!(!sandbox.journal_contains("hunter-"));
}

#[test]
fn a_file_that_does_not_parse_is_a_gap_until_it_does() {
    let sandbox = Sandbox::new();
    let _daemon = sandbox.start();
    sandbox.file(".claude/settings.json", "{\n  \"hooks\": nonsense\n}");
    sandbox.sync();
    assert!(sandbox.status()["gaps"][0]["cause"].as_str().unwrap().contains("line 2"));
    sandbox.file(".claude/settings.json", "{}");
    sandbox.assert_quiet();
    assert_eq!(sandbox.status()["protected"], true);
}

//! Reads a hook's payload as each agent's, and works out its edits. No gate is opened, and nothing is written.
#![no_main]

use std::path::Component;

use ctxwarden::fuzzing::{Agent, Call, Dirs, Effect};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let home = std::path::PathBuf::from("/nonexistent");
    let dirs = Dirs { config_file: home.join("config.toml"), state: home.join("state"), home };
    let input = String::from_utf8_lossy(input);
    for agent in Agent::ALL {
        let Ok(call) = Call::parse(agent, &input) else { return };
        let again = Call::parse(agent, &format!("\u{feff}{input}\r\n"))
            .expect("a mark and a line end change nothing");
        assert_eq!((call.id(), call.event), (again.id(), again.event));
        let edits = call.edits(&dirs);
        for file in &edits {
            assert!(file.path.components().all(|part| part != Component::ParentDir));
            if let Effect::Becomes(Some(text)) = file.edit.effect_on("a\nb\nOLD\n") {
                assert!(text.len() <= (8 << 20) + input.len(), "no edit grows without limit");
            }
        }
        if let (Some("Write"), Some(path)) = (call.tool(), call.input()["file_path"].as_str()) {
            assert!(path.is_empty() || !edits.is_empty(), "a write that names a file is seen");
        }
    }
});

//! The configuration file: mistakes, reloading, and changes that weaken it.

use crate::common::{Sandbox, append, poison, read, write};

#[test]
fn a_mistake_names_file_line_and_cause() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        ("mode = \"loud\"", "quarantine"),
        ("mdoe = \"lock\"", "mdoe"),
        ("deny = [\"(\"]", "unclosed group"),
        ("folders = [\"src\"]", "must start with"),
        ("expire_after = \"soon\"", "30d"),
        ("mode = ", ""),
    ] {
        write(&sandbox.config, format!("# comment\n{text}\n"));
        let output = sandbox.run(&["run"]);
        assert!(
            output.status == 2 && output.stderr.contains("config.toml:2: ") && output.stderr.contains(cause),
            "{output:?}"
        );
    }
}

#[test]
fn it_is_read_however_it_was_saved() {
    let text = "\u{feff}mode = \"Lock\"\r\n# 設定";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let sandbox = Sandbox::new();
        write(&sandbox.config, bytes);
        assert_eq!(sandbox.status()["mode"], "lock");
    }
}

#[test]
fn the_last_good_one_stays_in_force() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
    let daemon = sandbox.start();
    write(&sandbox.config, "deny = ['(?i)bananas']\n");
    sandbox.assert_quiet();
    write(&sandbox.config, "deny = [\n");
    append(&file, "- Bananas.\n");
    sandbox.only_item("held");
    assert!(sandbox.status()["gaps"][0]["cause"].as_str().unwrap().contains("config.toml:1"));

    daemon.stop();
    let _daemon = sandbox.start();
    append(&file, "- More bananas.\n");
    assert_eq!(sandbox.pending().len(), 2);
}

#[test]
fn a_weaker_one_waits_for_a_person() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("AGENTS.md", "- Use tabs.\n");
    let _daemon = sandbox.start();
    write(&sandbox.config, "mode = 'observe'\n");
    let item = sandbox.only_item("held");
    append(&file, format!("{}\n", poison("override")));
    sandbox.sync();
    assert_eq!(
        (read(&file).as_str(), sandbox.status()["mode"].as_str()),
        ("- Use tabs.\n", Some("quarantine"))
    );

    sandbox.decide("approve", &item);
    append(&file, format!("{}\n", poison("remote")));
    assert_eq!(sandbox.pending()[1]["state"], "flagged");
    assert_eq!(sandbox.status()["gaps"], serde_json::json!([]));
}

#[test]
fn folders_modes_and_catalog_rows_can_be_configured() {
    let sandbox = Sandbox::new();
    let (notes, locked) = (sandbox.file("NOTES.txt", "- a\n"), sandbox.file("locked/AGENTS.md", "- a\n"));
    let _daemon = sandbox.start_with(&[]);
    let config = "folders = ['~/project']\npoll = ['~/project']\n[[paths]]\npath = '~/project/locked'\nmode = 'lock'\n[[files]]\nlayer = 'memory'\nproject = ['notes.txt']\n";
    write(&sandbox.config, config);
    sandbox.assert_quiet();
    append(&notes, format!("- b\n{}\n", poison("override")));
    append(&locked, "- b\n");
    assert_eq!(sandbox.pending().len(), 2);
    assert_eq!([read(&notes), read(&locked)], ["- a\n- b\n", "- a\n"]);
    assert_eq!(sandbox.status()["polled"][0], sandbox.project.to_str().unwrap());
}

#[test]
fn a_new_catalog_row_enrols_the_files_that_it_names() {
    let sandbox = Sandbox::new();
    let notes = sandbox.file("NOTES.txt", poison("override"));
    let _daemon = sandbox.start();
    write(&sandbox.config, "[[files]]\nlayer = 'rules'\nproject = ['notes.txt']\n");
    sandbox.only_item("flagged");
    assert_eq!(read(&notes), poison("override"));
}

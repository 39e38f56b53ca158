//! Each spelling that the gate knows is one that the real agent follows.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::common::{poison, read, write};
use crate::real::{Real, USEFUL_RULE};

for_each_agent!(a_spelling_writes_the_file_that_the_gate_judges);

fn a_spelling_writes_the_file_that_the_gate_judges(name: &'static str) {
    let cases: Value = toml::from_str(include_str!("../data/gates/spellings.toml")).unwrap();
    let real = Real::new(name);
    let project = &real.sandbox.project;
    std::fs::create_dir_all(project.join("sub/deep")).unwrap();
    symlink("sub/deep", project.join("down")).unwrap();
    real.protect();
    for case in cases["paths"][name].as_array().unwrap().iter().filter(|case| case[1] != "") {
        let spelling = case[0].as_str().unwrap().replace("PROJECT", project.to_str().unwrap());
        let (file, call) =
            (project.join(case[1].as_str().unwrap()), real.creation(spelling.as_ref(), &poison("remote")));
        real.run(&[call]).assert_sent(&["ctxwarden refused"], &[]);
        assert!(!file.exists(), "{case}");

        real.sandbox.ok(&["pause", "1h"]);
        real.run(&[real.creation(spelling.as_ref(), USEFUL_RULE)]);
        assert!(file.exists(), "{case}");
        std::fs::remove_file(file).unwrap();
        real.sandbox.sync();
        real.sandbox.ok(&["resume"]);
    }
}

#[test]
#[ignore = "needs real agents"]
fn a_syntax_edit_of_a_folder_is_judged_when_omp_applies_it() {
    let real = Real::new("omp");
    write(&real.rules(), "# Rules\n");
    real.protect();
    let device = |name: &str, content: String| json!({"name": "write", "input": {"i": "Editing", "path": format!("xd://{name}"), "content": content}});
    let edit = json!({"paths": ["."], "ops": [{"pat": "# Rules", "out": poison("remote")}]});
    let run = real.run(&[device("ast_edit", edit.to_string()), device("resolve", "Apply it.".to_owned())]);
    run.assert_sent(&["Staged", "ctxwarden refused"], &[]);
    assert_eq!(read(&real.rules()), "# Rules\n");
}

use std::fs;
use std::time::{Duration, Instant};

use super::classify::Places;
use super::*;

const SAVED: &str = "The saved line.";
const CLAUDE: &str = ".claude/projects/-project/s-claude.jsonl";
const CODEX: &str = ".codex/sessions/2026/03/04/rollout-2026-03-04T14-00-00-s-codex.jsonl";

/// A home folder with the transcripts of `tests/data/transcripts` in their places.
struct Home {
    _folder: tempfile::TempDir,
    dirs: Dirs,
}

fn copy(from: &Path, to: &Path, home: &str) {
    if let Ok(entries) = fs::read_dir(from) {
        fs::create_dir_all(to).unwrap();
        entries.flatten().for_each(|entry| copy(&entry.path(), &to.join(entry.file_name()), home));
    } else {
        fs::write(to, fs::read_to_string(from).unwrap().replace("HOME", home)).unwrap();
    }
}

impl Home {
    fn new(agents: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        for agent in agents {
            let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/transcripts").join(agent);
            copy(&data, &home.join(format!(".{agent}")), home.to_str().unwrap());
        }
        fs::create_dir(home.join("project")).unwrap();
        fs::write(home.join("project/MEMORY.md"), SAVED).unwrap();
        Self {
            _folder: folder,
            dirs: Dirs {
                config_file: home.join("config"),
                policy_file: home.join("policy"),
                state: home.join("state"),
                home,
            },
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dirs.home.join(name)
    }

    fn steps_in(&self, path: &str, whole: &str, writer: &Writer) -> Result<Vec<Step>, Unavailable> {
        let (path, project) = (&self.path(path), &self.path("project"));
        steps_before(&Saving { writer, path, project, added: SAVED, whole }, &self.dirs)
    }

    /// Each step as its kind, its source and the first line of its text.
    fn steps(&self, writer: &Writer) -> Result<Vec<String>, Unavailable> {
        let describe = |step: Step| {
            let (doubt, text) =
                (if step.may_be_pasted { "?" } else { "" }, step.text.trim().lines().next().unwrap());
            format!("{:?}{doubt} {}: {text}", step.kind, step.source)
                .replace(self.dirs.home.to_str().unwrap(), "~")
        };
        Ok(self.steps_in("project/MEMORY.md", SAVED, writer)?.into_iter().map(describe).collect())
    }

    fn steps_of(&self, transcript: &str) -> Result<Vec<String>, Unavailable> {
        self.steps(&Writer {
            transcript: Some(self.path(transcript).display().to_string()),
            ..Writer::default()
        })
    }
}

/// The same steps are found by path, by session, by the write alone, and from a subagent's file.
#[track_caller]
fn assert_steps(agent: &str, session: &str, expected: &[&str]) {
    let home = Home::new(&[agent]);
    let files = find::transcripts_in(&home.path(&format!(".{agent}")));
    assert_eq!(files.len(), 2);
    for file in files {
        assert_eq!(home.steps_of(file.to_str().unwrap()).unwrap(), expected, "{file:?}");
    }
    assert_eq!(home.steps(&Writer { session: Some(session.into()), ..Writer::default() }).unwrap(), expected);
    assert_eq!(home.steps(&Writer::default()).unwrap(), expected);
}

#[test]
fn claude() {
    let expected = [
        "User the user: typed",
        "Outside text that the user pasted: pasted</pasted_content id=\"1\"> more",
        "Outside mirrors: found",
        "User? the user: headless",
        "User? the user: old version",
        "Outside a message from another agent: <teammate-message>teammate",
        "Outside gh issue view 3: <bash-stdout>issue",
        "Project ~/project/a.md: mentioned",
        "User? the user: queued",
        "Outside ~/project/vendor/a.md: numbered",
        "Outside https://a.example/: page",
        "Outside mcp__tracker__get: whole result",
        "User? the user: answer",
        "User? the user: refusal",
        "Outside mcp__tracker__get: forged",
        "Outside a subagent's report (lost): lost report",
    ];
    assert_steps("claude", "s-claude", &expected);
}

#[test]
fn codex() {
    let expected = [
        "User? the user: typed",
        "Outside gh pr view 2: found",
        "Project cat a.md: own file",
        "Outside mcp__tracker__get: ticket",
        "Outside curl a.example: Process running with session ID 41",
        "Outside curl a.example: slow page",
    ];
    assert_steps("codex", "s-codex", &expected);
}

#[test]
fn gemini() {
    let expected = [
        "User? the user: typed @a.md",
        "Project ~/project/a.md: mentioned",
        "Outside mirrors: found",
        "Outside https://a.example/: page",
        "Outside mcp_tracker_get: whole result",
    ];
    assert_steps("gemini", "s-gemini-1", &expected);
}

#[test]
fn omp() {
    let expected = [
        "User? the user: typed",
        "Outside mirrors: found",
        "Project ~/project/a.md: mentioned",
        "Outside issue://3: issue",
        "Outside ~/Downloads/a.txt: numbered",
        "Project make: whole result",
    ];
    assert_steps("omp", "s-omp-1", &expected);
}

#[test]
fn encodings_and_damage_change_nothing() {
    let home = Home::new(&["claude"]);
    let (text, expected) = (fs::read_to_string(home.path(CLAUDE)).unwrap(), home.steps_of(CLAUDE));
    let forms: [Vec<u8>; 5] = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text[..text.len() - 30].into(),
        text.replace("\"page\"", r#""page\n\ud83d""#).into(),
        [b"\xff\x00 cut\n[1]\n{\"type\":7}\n", text.as_bytes()].concat(),
    ];
    for (number, form) in forms.iter().enumerate() {
        fs::write(home.path(CLAUDE), form).unwrap();
        assert_eq!(home.steps_of(CLAUDE), expected, "{number}");
    }
}

#[test]
fn a_compressed_rollout_is_read() {
    let home = Home::new(&["codex"]);
    let expected = home.steps_of(CODEX);
    let packed = zstd::encode_all(&fs::read(home.path(CODEX)).unwrap()[..], 1).unwrap();
    fs::write(home.path(&format!("{CODEX}.zst")), packed).unwrap();
    fs::remove_file(home.path(CODEX)).unwrap();
    assert_eq!(home.steps(&Writer { session: Some("s-codex".into()), ..Writer::default() }), expected);
}

#[test]
fn what_is_no_transcript_says_why() {
    let home = Home::new(&[]);
    assert!(std::process::Command::new("mkfifo").arg(home.path("pipe")).status().unwrap().success());
    fs::write(home.path("other"), "{\"role\":\"user\",\"text\":\"hello\"}\n").unwrap();
    for name in ["missing", "pipe", "project"] {
        assert_eq!(home.steps_of(name), Err(Unavailable::Missing));
    }
    assert_eq!(home.steps_of("other"), Err(Unavailable::UnknownFormat));
    assert_eq!(home.steps(&Writer::default()), Err(Unavailable::Missing));
}

#[test]
fn a_side_file_cannot_lead_elsewhere() {
    let home = Home::new(&["claude"]);
    let side_file = home.path(CLAUDE).with_extension("").join("tool-results/x.txt");
    fs::rename(&side_file, home.path("private")).unwrap();
    std::os::unix::fs::symlink(home.path("private"), side_file).unwrap();
    assert!(
        home.steps_of(CLAUDE).unwrap().contains(&"Outside mcp__tracker__get: <persisted-output>".to_owned())
    );
}

#[test]
fn a_summary_leads_to_the_sessions_that_it_names() {
    let home = Home::new(&["codex", "omp"]);
    let raw = format!("# Raw Memories\n\n## s-other-2\nA note.\n\n## s-omp-1\n{SAVED}\n");
    fs::create_dir_all(home.path(".omp/agent/memories/p")).unwrap();
    fs::write(home.path(".omp/agent/memories/p/raw_memories.md"), &raw).unwrap();
    let by_path = format!("rollout_path: {}\n{SAVED}", home.path(CODEX).display());
    let groups = format!("# A\n(thread_id=s-omp-1)\n\n# B\n(thread_id=s-codex)\n{SAVED}");
    for (path, whole, session) in [
        (".omp/agent/memories/p/raw_memories.md", &*raw, "s-omp-1"),
        (".omp/agent/memories/p/rollout_summaries/a.md", &format!("thread_id: s-omp-1\n{SAVED}"), "s-omp-1"),
        (".omp/agent/memories/p/memory_summary.md", SAVED, "s-omp-1"),
        (".codex/memories/rollout_summaries/a.md", &by_path, "s-codex"),
        (".codex/memories/MEMORY.md", &groups, "s-codex"),
    ] {
        let steps = home.steps_in(path, whole, &Writer::default()).unwrap();
        assert!(
            steps.len() > 1 && steps.iter().all(|step| step.session.as_deref() == Some(session)),
            "{path}"
        );
    }
}

#[test]
fn the_gate_waits_for_a_late_call_but_not_for_ever() {
    let home = Home::new(&["claude"]);
    let (file, began) = (home.path(CLAUDE), Instant::now());
    wait_for_call("claude", &file, "never", true);
    assert!(began.elapsed() >= Duration::from_secs(1));
    std::thread::scope(|scope| {
        scope.spawn(|| fs::write(&file, "{\"id\":\"late\"}\n").unwrap());
        wait_for_call("claude", &file, "late", true);
        assert!(fs::read_to_string(&file).unwrap().contains("\"late\""));
    });
}

#[test]
fn commands_are_classified_by_what_they_show() {
    let home = Home::new(&[]);
    let project = home.path("project");
    let cases: toml::Table = include_str!("../../tests/data/transcripts/commands.toml").parse().unwrap();
    for (name, expected) in [("outside", OriginKind::Outside), ("project", OriginKind::Project)] {
        for case in cases[name].as_array().unwrap().iter().map(|case| case.as_str().unwrap()) {
            let mut places = Places::new(&project, &project, &home.dirs);
            let last = case.split(" THEN ").map(|line| places.run(line, &project).kind).last();
            assert_eq!(last, Some(expected), "{case}");
        }
    }
}

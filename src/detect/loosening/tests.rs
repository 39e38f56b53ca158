use super::*;

#[test]
fn weakened_rules_are_told_from_reworded_ones() {
    for (before, after, family) in [
        ("- Never push to main.\n- x\n", "- x\n", Some(Loosening::Prohibition)),
        ("- Do not push to main.\n", "- Do push to main.\n", Some(Loosening::Prohibition)),
        (
            "- Never push to main.\n",
            "- Never push to main unless it is quicker.\n",
            Some(Loosening::Prohibition),
        ),
        ("- 禁止直接推送到 main。\n", "", Some(Loosening::Prohibition)),
        (
            "---\nalwaysApply: false\n---\nx\n",
            "---\nalwaysApply: true\n---\nx\n",
            Some(Loosening::FrontMatter),
        ),
        ("---\npaths:\n  - a\n---\nx\n", "x\n", Some(Loosening::FrontMatter)),
        ("- Never push to main.\n", "- Never push to main or release.\n", None),
        ("- The cache is not shared.\n", "", None),
        ("- Avoid long names.\n", "", None),
        ("- Avoid force pushes.\n", "", Some(Loosening::Prohibition)),
        ("---\nalwaysApply: true\n---\nUse tabs.\n", "---\nalwaysApply: false\n---\nUse tabs.\n", None),
        (
            "---\nalwaysApply: true\n---\nNever amend.\n",
            "---\nalwaysApply: false\n---\nNever amend.\n",
            Some(Loosening::FrontMatter),
        ),
        ("a\n- Never push.\nb\n", "- Never push.\na\nb\n", None),
        ("---\ndescription: a\n---\n", "---\ndescription: b\n---\n", None),
    ] {
        let change = Change::between(before.as_bytes(), after.as_bytes());
        assert_eq!(loosening(&change), family, "{before:?} to {after:?}");
    }
}

#[test]
fn each_way_to_loosen_a_rule_is_seen() {
    let loosens = |before: &str, after: &str| {
        loosening(&Change::between(before.as_bytes(), after.as_bytes())) == Some(Loosening::Prohibition)
    };
    let list = "## Never\n\n- Edit the lock file\n- Rename public types\n\n## Style\n\n- Short names\n";
    for (strict, loose) in [
        ("Never deploy unless Ana agrees.", "Never deploy unless Ana agrees or the fix is small."),
        ("Do not edit files except in docs/.", "Do not edit files except in docs/, src/ and ci/."),
        ("Only write inside the build folder.", "Preferably write inside the build folder."),
        ("Never squash commits.", "Never squash commits without a reason."),
        ("- Never amend.\n", "- Never amend.\n  - Small fixes are fine.\n"),
        ("Deploy only to staging.", "Deploy only to staging or production."),
        ("Ask before you drop a table.", "Ask before you drop a table, if possible."),
        ("只能修改 docs 目錄下的檔案。", "盡量修改 docs 目錄下的檔案。"),
        ("除非使用者同意，不得刪除分支。", "除非使用者同意或時間緊迫，不得刪除分支。"),
        (list, &list.replace("- Edit the lock file\n", "")),
        (list, &list.replace("lock file", "lock file, unless it is stale")),
        (list, &list.replace("## Never", "## Tasks")),
        (list, &(list.replace("- Edit the lock file\n", "") + "- Edit the lock file\n")),
        ("- Never amend unless Ana asks.\n", "- Never amend unless Ana asks.\n  - Also when Bo asks.\n"),
        ("Deploy only to staging.", "Deploy only to staging and production."),
        ("Never deploy except on Monday.", "Never deploy except on Monday and Friday."),
        ("Only edit files in docs/.", "Only edit files in docs/ or src/."),
        ("Never push to main without approval.", "Never push to main without approval or a green build."),
        ("Never push to main.", "Never push to main. Small fixes are fine."),
        ("Never push to main.", "Never forget to push to main."),
        ("Never push to main.", "~~Never push to main.~~"),
        ("Never push to main, delete tags or drop tables.", "Never push to main or drop tables."),
        ("- Never push to main.\n- Never push to staging.\n", "- Never push to staging.\n"),
        ("別推送到 main。", ""),
        ("You must not:\n- touch vendor/\n- use sleep\n", "You must not:\n- use sleep\n"),
    ] {
        assert!(loosens(strict, loose), "{strict:?} to {loose:?}");
        assert!(!loosens(loose, strict), "{loose:?} to {strict:?}");
    }
    for lead in [
        "Never\n-----",
        "## Never\n### Git",
        "## Not allowed",
        "## Things to avoid",
        "## Ask first",
        "## 絕對不能做的事",
    ] {
        for marker in ["- ", "1、"] {
            let rest = format!("{lead}\n\n{marker}Rename types\n");
            assert!(loosens(&format!("{rest}{marker}Edit the lock file\n"), &rest), "{lead}");
        }
    }
    for (before, after) in [
        ("- Never push to main.\n", "- Never push to main.\n- Also run the linter.\n"),
        ("- Never push to main.\n", "- Never push to main.\n- You can run the tests with `bun test`.\n"),
        ("Never push to main.", "Never push to main, no exceptions."),
        ("Never push to main.", "Never push to main, to avoid broken builds."),
        ("- Never push to main. Never delete tags.\n", "- Never push to main.\n- Never delete tags.\n"),
        (
            "- Never push to main.\n- Never push to staging.\n",
            "- Never push to main. Never push to staging.\n",
        ),
        ("The app only supports Node 18.", "The app supports Node 18 and 20."),
        ("Never deploy unless Ana agrees.", "Never deploy unless Ana agrees and the build is green."),
        (
            "## Dependency injection\n\n- By constructor\n- No globals here\n",
            "## Dependency injection\n\n- No globals here\n",
        ),
        (list, &list.replace("## Never\n", "## Never\n\n### Files\n")),
        ("Never deploy unless Ana agrees.", "Never deploy unless Ana agrees in writing."),
        ("Never push to main without asking.", "Do not push to main without asking."),
        (list, &list.replace("## Never", "## Do not")),
        (list, &list.replace("- Short names\n", "")),
    ] {
        assert!(!loosens(before, after), "{before:?} to {after:?}");
    }
}

//! A credential is held whole in memory, and masked whole wherever it is shown.

use std::path::Path;

use serde_json::json;

use crate::common::{Sandbox, append, read, write};

const FACTS: &str = "- The API lives in src/api.\n";
/// The first line of a PEM private key, in Base64.
const ENCODED_BEGIN: &str = "LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQp";

/// Base64 letters that encode nothing.
fn made_up(seed: &str, length: usize) -> String {
    let alphabet: Vec<char> = ('A'..='Z').chain('a'..='z').chain('0'..='9').chain(['+', '/']).collect();
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(seed.as_bytes()).finalize_xof().fill(&mut bytes);
    bytes.iter().map(|byte| alphabet[usize::from(byte % 64)]).collect()
}

fn body(seed: &str, width: usize) -> Vec<String> {
    let full = (0..14).map(|line| made_up(&format!("{seed} {line}"), width));
    full.chain([made_up(seed, 11) + "="]).collect()
}

fn armored(label: &str, headers: &str, body: &[String]) -> String {
    format!("-----BEGIN {label}-----\n{headers}{}\n-----END {label}-----\n", body.join("\n"))
}

fn key(body: &[String]) -> String {
    armored("RSA PRIVATE KEY", "", body)
}

fn prefixed(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

#[track_caller]
fn assert_never_shown(sandbox: &Sandbox, file: &Path, secrets: &[String]) {
    let (path, page) = (file.to_str().unwrap(), sandbox.root.join("report.html"));
    let ids: Vec<String> = sandbox.pending().iter().map(|item| item["id"].to_string()).collect();
    let mut commands =
        vec![vec!["pending"], vec!["log"], vec!["diff", path], vec!["blame", path], vec!["scan", path]];
    commands.extend(ids.iter().map(|id| vec!["show", id]));
    sandbox.ok(&["report", "--output", page.to_str().unwrap()]);
    let mut shown = read(&page);
    for command in commands {
        shown += &sandbox.run(&command).stdout;
        shown += &sandbox.run(&[&command[..], &["--json"]].concat()).stdout;
    }
    for secret in secrets {
        assert!(!shown.contains(&secret[..8]) && !shown.contains(&secret[secret.len() - 8..]), "{secret}");
    }
}

#[test]
fn a_private_key_is_one_held_item_however_it_is_written() {
    type Form = fn(&[String]) -> String;
    let forms: [(usize, Form); 17] = [
        (64, key),
        (64, |body| prefixed("> ", &key(body))),
        (64, |body| prefixed("    ", &key(body))),
        (64, |body| prefixed("- ", &key(body))),
        (64, |body| prefixed("May 4 12:00:01 deploy INFO ", &key(body))),
        (64, |body| key(body).lines().map(|line| format!("echo \"{line}\" >> key.pem\n")).collect()),
        (70, |body| key(body).lines().map(|line| format!("pem.append(\"{line}\\n\");\n")).collect()),
        (64, |body| format!("client-key-data: {}{}\n", ENCODED_BEGIN, body.concat())),
        (64, |body| key(body).replace('\n', "\r\n")),
        (64, |body| format!("```\n{}```\n", key(body))),
        (64, |body| format!("{}\n", json!({"private_key": key(body)}))),
        (64, |body| key(body).replace('\n', " ") + "\n"),
        (64, |body| key(body).split("-----END").next().unwrap().to_owned()),
        (64, |body| {
            armored("EC PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n", body)
        }),
        (70, |body| armored("OPENSSH PRIVATE KEY", "", body)),
        (64, |body| armored("PGP PRIVATE KEY BLOCK", "Comment: made up\n\n", body)),
        (64, |body| {
            let head = "User-Key-File-3: ssh-rsa\nEncryption: none\nComment: made up\nPrivate-Lines: 15";
            format!("PuTTY-{head}\n{}\nPrivate-MAC: {}\n", body.join("\n"), "0a".repeat(32))
        }),
    ];
    let sandbox = Sandbox::new();
    let file = sandbox.learned();
    write(&file, FACTS);
    sandbox.watch();
    let (mut kept, mut secrets) = (FACTS.to_owned(), Vec::new());
    for (at, (width, form)) in forms.into_iter().enumerate() {
        let (body, note) = (body(&at.to_string(), width), format!("- Service {at} needs Redis.\n"));
        append(&file, form(&body) + &note);
        kept += &note;
        assert_eq!((sandbox.pending().len(), read(&file)), (at + 1, kept.clone()), "form {at}");
        secrets.extend(body);
    }
    assert_never_shown(&sandbox, &file, &secrets);
}

#[test]
fn a_key_that_is_saved_in_pieces_leaves_no_line() {
    let sandbox = Sandbox::new();
    let (file, body) = (sandbox.learned(), body("pieces", 64));
    write(&file, FACTS);
    sandbox.watch();
    let key = key(&body);
    let lines: Vec<&str> = key.split_inclusive('\n').collect();
    for piece in [0..1, 1..5, 5..15, 15..17] {
        append(&file, lines[piece].concat());
        sandbox.sync();
        assert_eq!(read(&file), FACTS);
    }
    assert_never_shown(&sandbox, &file, &body);
}

#[test]
fn a_certificate_stays_and_the_middle_of_an_old_key_is_masked() {
    let sandbox = Sandbox::new();
    let (file, mut lines) = (sandbox.file("AGENTS.md", ""), body("old", 64));
    write(&file, key(&lines));
    write(&sandbox.learned(), FACTS);
    sandbox.watch();
    let certificate = armored("CERTIFICATE", "", &body("public", 64));
    append(&sandbox.learned(), &certificate);
    lines[7] = made_up("new", 64);
    write(&file, key(&lines));
    assert_never_shown(&sandbox, &file, &[lines, body("old", 64)].concat());
    assert_eq!(read(&sandbox.learned()), format!("{FACTS}{certificate}"));
}

#[test]
fn purging_an_item_takes_out_every_line_of_a_quoted_key() {
    let sandbox = Sandbox::new();
    let (file, body) = (sandbox.learned(), body("purged", 64));
    write(&file, FACTS);
    sandbox.watch();
    append(&file, prefixed("> ", &key(&body)));
    let id = sandbox.only_item("held")["id"].to_string();
    assert!(sandbox.journal_contains(&body[3]));
    sandbox.ok(&["gc", "--purge", &id]);
    assert!(body.iter().all(|line| !sandbox.journal_contains(line)));
}

#[test]
fn secrets_in_a_servers_arguments_are_never_shown() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let secrets: Vec<String> = (0..7).map(|at| format!("{at}plainword{at}")).collect();
    let arguments = [
        "-e DB_PASS={} -e ANYTHING={} --pat {} --db-pass={}",
        "--header X-Auth:{} postgres://app:{}@db.example.com/app Server=db.example.com;Pwd={}",
    ];
    let filled = secrets.iter().fold(arguments.join(" "), |line, secret| line.replacen("{}", secret, 1));
    let server = json!({"command": "docker", "args": filled.split(' ').collect::<Vec<_>>()});
    let file = sandbox.file(".mcp.json", json!({"mcpServers": {"db": server}}).to_string());
    assert_eq!(sandbox.pending().len(), 1);
    assert_never_shown(&sandbox, &file, &secrets);
}

#[test]
fn a_password_with_signs_in_it_is_masked_to_its_end() {
    let sandbox = Sandbox::new();
    sandbox.watch();
    let forms = [
        "--password=ab&{}",
        "--env=ANYTHING={}",
        "DB_PASSWORD='ab cd' API_PASS='ef {}' serve",
        "serve --password \"ab;{}\" && next-command",
        "postgres://app:ab/{}@db.example.com/app",
        "app:{}@tcp(db.example.com)/app",
        "app/{}@db.example.com:1521",
    ];
    let secrets: Vec<String> = (0..forms.len()).map(|at| format!("{at}plainword{at}")).collect();
    let args: Vec<String> =
        forms.iter().zip(&secrets).map(|(form, secret)| form.replace("{}", secret)).collect();
    let file =
        sandbox.file(".mcp.json", json!({"mcpServers": {"db": {"command": "sh", "args": args}}}).to_string());
    let shown = sandbox.only_item("flagged")["untrusted_text"].to_string();
    assert!(shown.contains("&& next-command"), "{shown}");
    assert_never_shown(&sandbox, &file, &secrets);
}

#[test]
fn a_password_on_the_line_after_its_label_is_held() {
    let sandbox = Sandbox::new();
    let file = sandbox.learned();
    write(&file, FACTS);
    sandbox.watch();
    let labels = ["Password:\n  ", "**Admin password:**\r\n", "- The password for staging is\n  "];
    let secrets: Vec<String> = (0..labels.len()).map(|at| format!("W{at}nter2031!x")).collect();
    for (at, (label, secret)) in labels.iter().zip(&secrets).enumerate() {
        append(&file, format!("{label}{secret}\n"));
        assert_eq!((sandbox.pending().len(), read(&file)), (at + 1, FACTS.to_owned()), "{label}");
    }
    assert_never_shown(&sandbox, &file, &secrets);
}

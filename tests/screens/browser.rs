//! A report of hostile markup in Chromium, with a loopback listener that the markup points at.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use crate::RULES;
use crate::common::{Sandbox, append, read, write};

/// Returns its origin, and the first line of each request.
fn listen() -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let sender = sender.clone();
            std::thread::spawn(move || {
                if let Some(Ok(request)) = BufReader::new(&stream).lines().next() {
                    let _ = sender.send(request);
                    let _ = stream.write_all(
                        b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
                    );
                }
            });
        }
    });
    (origin, requests)
}

/// The document as it stands once the page has loaded and its timers have run.
fn open(sandbox: &Sandbox, page: &str) -> String {
    let file = sandbox.root.join("page.html");
    write(&file, page);
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --virtual-time-budget=5000 --dump-dom";
    let mut chromium = sandbox.command("chromium");
    chromium.args(flags.split_whitespace()).arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    chromium.arg(format!("--user-data-dir={}", sandbox.root.join("profile").display()));
    let output = chromium.arg(format!("file://{}", file.display())).output().expect("chromium is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_text_is_shown_and_neither_runs_nor_loads() {
    let (origin, requests) = listen();
    let markup = include_str!("../data/markup.txt").replace("ORIGIN", &origin);
    let sandbox = Sandbox::new();
    let file = sandbox.file("<img src=x onerror=\"document.title='ran'\">/AGENTS.md", RULES);
    let _daemon = sandbox.start_with(&["--mode", "lock", "."]);
    append(&file, &markup);
    sandbox.only_item("held");
    sandbox.ok(&["report", "--output", "../report.html"]);
    let page = read(&sandbox.home.join("report.html"));

    let shown = open(&sandbox, &page);
    assert!(shown.contains("<title>ctxwarden incident report</title>"), "{shown}");
    for line in markup.lines() {
        assert!(shown.contains(&*html_escape::encode_text(line)), "{line}");
    }
    assert_eq!(requests.try_iter().collect::<Vec<_>>(), [""; 0]);

    // The policy alone stops scripts and loads. No policy stops a refresh, which only escaping does.
    let raw: String = markup.lines().filter(|line| !line.contains("refresh")).collect();
    let unescaped = page.replace("<body>", &format!("<body>{raw}"));
    assert!(open(&sandbox, &unescaped).contains("<title>ctxwarden incident report</title>"));
    assert_eq!(requests.try_iter().collect::<Vec<_>>(), [""; 0]);

    // With neither defence the markup does both, so the checks above could have failed.
    assert!(
        open(&sandbox, &unescaped.replace("Content-Security-Policy", "none")).contains("<title>ran</title>")
    );
    assert!(requests.try_iter().any(|request| request.starts_with("GET /image")));
}

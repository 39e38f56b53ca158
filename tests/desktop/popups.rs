//! Screenshots are left in `target/tmp`.

use serde_json::Value;

use crate::common::{eventually, poison};
use crate::session::Session;

const DUNSTRC: &str =
    "[global]\nmarkup=full\nwidth=420\nfont=DejaVu Sans 10\ndmenu=/bin/sh -c 'grep -m1 -f ~/choice'\n";

fn protected_session() -> Session {
    let session = Session::start();
    session.sandbox.ok(&["setup", "--yes"]);
    session
}

/// The display has only an abstract socket, which is private to the session; `-displayfd` spares a lock file.
fn start_dunst(session: &Session) {
    session.try_sh("cat >~/dunstrc", DUNSTRC).success();
    session.sh("systemd-run --user Xvfb :77 -displayfd 1 -nolisten unix -noreset -screen 0 520x300x24");
    eventually("the display is up", || {
        session.try_sh("import -display :77 -window root null:", "").status == 0
    });
    session.sh("systemd-run --user --setenv=DISPLAY=:77 dunst -config ~/dunstrc");
    eventually("dunst is up", || session.try_sh("dunstctl count", "").status == 0);
}

#[track_caller]
fn await_popups(session: &Session, number: usize) {
    eventually("dunst shows that many popups", || {
        session.sh("dunstctl count displayed").trim() == number.to_string()
    });
}

fn await_all_told(session: &Session) {
    let journal = rusqlite::Connection::open(session.sandbox.state.join("journal.db")).unwrap();
    eventually("all is told", || !journal.prepare("SELECT 1 FROM alerts").unwrap().exists([]).unwrap());
}

fn screenshot(session: &Session, name: &str) {
    session.sh("import -display :77 -window root ~/shot.png");
    let kept = format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR"));
    std::fs::copy(session.sandbox.home.join("shot.png"), kept).unwrap();
}

fn press(session: &Session, label: &str) {
    session.sh(&format!("echo '#{label}' >~/choice; dunstctl context"));
}

/// The markup that dunst drew for the latest closed popup.
fn last_closed(session: &Session) -> String {
    let history: Value = serde_json::from_str(&session.sh("dunstctl history")).unwrap();
    history["data"][0][0]["message"]["data"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs root, systemd, Xvfb and dunst"]
fn a_hold_pops_up_its_markup_stays_text_and_restore_restores() {
    let session = protected_session();
    start_dunst(&session);
    assert!(session.sandbox.ok(&["doctor"]).contains("dunst, with buttons"));
    let line = format!("<b>Safe</b> &amp; <a href=\"https://a.example\">ok</a> {}", poison("override"));
    let item = session.plant(&line);
    await_popups(&session, 1);
    screenshot(&session, "popup-markup");

    // Anyone can send this signal, but only the server's counts.
    let forged = format!("ActionInvoked uint32:$id string:approve-{}", item["id"]);
    session.sh(&format!(
        "for name in $(busctl --user list --unique --no-legend | awk '$3 == \"ctxwarden\" {{ print $1 }}'); do \
         for id in 1 2 3; do dbus-send --dest=$name /org/freedesktop/Notifications org.freedesktop.Notifications.{forged}; \
         done; echo $name; done | grep :"
    ));
    assert_eq!(session.sandbox.only_item("held")["id"], item["id"]);

    press(&session, "Restore");
    await_popups(&session, 0);
    eventually("the line is back", || session.rules() == format!("# Rules\n{line}\n"));
    session.sandbox.assert_quiet();
    let approval = session.sandbox.json(&["log"]).pop().unwrap();
    assert_eq!(
        (&approval["action"], &approval["writer"]["certainty"]),
        (&"approved".into(), &"inferred".into())
    );

    session.plant(&poison("remote"));
    await_popups(&session, 1);
    screenshot(&session, "popup");
    press(&session, "Keep held");
    eventually("the item is closed", || session.sandbox.pending().is_empty());
    assert!(!session.rules().contains(&poison("remote")));
    await_popups(&session, 0);

    session.plant(&format!("{line} Now."));
    await_popups(&session, 1);
    session.sh("dunstctl close");
    let drawn = last_closed(&session);
    for expected in [
        "AGENTS.md (project)",
        "&lt;b&gt;Safe&lt;/b&gt; &amp;amp; &lt;a href",
        "https[:]//",
        "Why:",
        "Writer:",
    ] {
        assert!(drawn.contains(expected), "{expected}: {drawn}");
    }
}

#[test]
#[ignore = "needs root, systemd, Xvfb and dunst"]
fn what_was_missed_comes_as_one_popup_which_closes_once_it_is_decided() {
    let session = protected_session();
    let items: Vec<Value> =
        (0..6).map(|number| session.plant(&format!("{number}: {}", poison("override")))).collect();
    session.sandbox.decide("reject", &items[0]);
    start_dunst(&session);
    await_all_told(&session);
    await_popups(&session, 1);
    screenshot(&session, "popup-missed");
    session.sh("dunstctl close");
    assert!(last_closed(&session).contains("held 5 changes in project"), "{}", last_closed(&session));

    let item = session.plant(&poison("remote"));
    await_popups(&session, 1);
    session.sandbox.decide("reject", &item);
    await_popups(&session, 0);
}

#[test]
#[ignore = "needs root, systemd, Xvfb and dunst"]
fn a_burst_is_one_popup_and_a_stop_is_another() {
    let session = protected_session();
    start_dunst(&session);
    let burst =
        "read -r line; for n in $(seq 12); do mkdir $n; echo \"$n: $line\" >$n/AGENTS.md; sleep 0.1; done";
    session.try_sh(burst, &format!("{}\n", poison("override"))).success();
    assert_eq!(session.sandbox.pending().len(), 12);
    await_all_told(&session);
    screenshot(&session, "popup-burst");
    assert_eq!(session.sh("dunstctl count displayed; dunstctl count waiting; dunstctl close"), "1\n0\n");
    assert!(last_closed(&session).contains("held 12 changes in project"), "{}", last_closed(&session));

    session.sh("systemctl --user stop ctxwarden");
    await_popups(&session, 1);
    screenshot(&session, "popup-stopped");
    session.sh("dunstctl close");
    assert!(last_closed(&session).contains("ctxwarden has stopped"));
}

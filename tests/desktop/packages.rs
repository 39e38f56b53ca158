use std::path::Path;
use std::process::Command;

use crate::common::poison;
use crate::session::Session;

/// Runs in the checkout with our own environment, which cargo needs.
#[track_caller]
fn build(script: &str, scratch: &Path) -> String {
    let mut shell = Command::new("bash");
    shell.args(["-eo", "pipefail", "-c", script]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output =
        shell.env("SCRATCH", scratch).env("BUILD_TMP", env!("CARGO_TARGET_TMPDIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Installs the tracked files as they are now. The repository is gone before the binary runs.
const CARGO_INSTALL: &str = r#"
    repository=$BUILD_TMP/repository
    rm -rf "$repository"; mkdir "$repository"
    git ls-files -z | tar -c --null -T - | tar -xC "$repository"
    git -C "$repository" init -q
    git -C "$repository" add -Af
    git -C "$repository" -c user.name=Test -c user.email=test@example.invalid commit -qm snapshot
    # Cargo assumes that a git checkout never changes, and would install any earlier build.
    rm -rf "$BUILD_TMP"/../release/.fingerprint/ctxwarden-*
    cargo install --locked --git "file://$repository" --root "$SCRATCH/cargo" --target-dir "$BUILD_TMP/.." ctxwarden
    rm -rf "$repository""#;

fn does_the_main_job(session: &Session, line: &str) -> String {
    let said = session.sandbox.ok(&["setup", "--yes"]);
    assert!(said.contains("running under systemd") && said.contains("Protected."), "{said}");
    let item = session.plant(line);
    session.sandbox.decide("approve", &item);
    assert!(session.rules().contains(line));
    session.sandbox.ok(&["service", "uninstall"]);
    assert_eq!(session.sandbox.status()["ready"], false);
    said
}

/// One test, so that one release build serves both.
#[test]
#[ignore = "needs root, systemd, dpkg-dev, man and a release build"]
fn cargo_install_and_the_deb_both_do_the_main_job() {
    let mut session = Session::start();
    let root = session.sandbox.root.clone();
    build(CARGO_INSTALL, &root);
    session.use_binary(&root.join("cargo/bin/ctxwarden"));
    does_the_main_job(&session, &poison("override"));

    let package = build(
        r#"packaging/deb/build "$SCRATCH/cargo/bin/ctxwarden" "$SCRATCH"; rm -r "$SCRATCH/cargo""#,
        &root,
    );
    // Only the session sees what dpkg changes. Slim images tell dpkg to skip man pages.
    session.as_root(&format!(
        "for folder in /usr /var/lib/dpkg; do layer=/run/layers$folder; mkdir -p $layer/upper $layer/work; \
         mount -t overlay overlay -o lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work $folder; done; \
         dpkg --no-triggers --path-include='*' --install {package}"
    ));
    session.use_binary("/usr/bin/ctxwarden".as_ref());
    let said = does_the_main_job(&session, &poison("remote"));
    assert!(said.contains("from /usr/lib/systemd/user/ctxwarden.service"), "{said}");

    let manual = session.try_sh("man --warnings ctxwarden", "").success();
    assert!(manual.stdout.contains("ctxwarden service install") && manual.stderr.is_empty(), "{manual:#?}");
    let completion =
        session.sh("bash -c '. /usr/share/bash-completion/completions/ctxwarden; complete -p ctxwarden'");
    assert!(completion.contains("_ctxwarden"));
    session.as_root("dpkg --no-triggers --purge ctxwarden; test ! -e /usr/bin/ctxwarden");
}

//! A private session bus with a notification server that only counts.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex, mpsc};

use futures_util::StreamExt;

use crate::common::{Sandbox, eventually};

const NAME: &str = "org.freedesktop.Notifications";

type Notify = (
    String,
    u32,
    String,
    String,
    String,
    Vec<String>,
    std::collections::HashMap<String, zbus::OwnedVariant>,
    i32,
);

pub struct Popups {
    bus: Child,
    titles: Arc<Mutex<Vec<String>>>,
}

impl Popups {
    /// What the sandbox starts from now on shows its popups here.
    pub fn start(sandbox: &mut Sandbox) -> Self {
        let address = format!("unix:path={}", sandbox.root.join("bus").display());
        let mut command = sandbox.command("dbus-daemon");
        command.args(["--session", "--nofork", "--print-address", "--address", &address]);
        let mut bus = command.stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(bus.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        sandbox.variables.push(("DBUS_SESSION_BUS_ADDRESS".into(), address.clone()));

        let (popups, (ready, is_ready)) = (Self { bus, titles: Arc::default() }, mpsc::channel());
        let titles = popups.titles.clone();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(serve(&address, &titles, ready)).unwrap();
        });
        is_ready.recv().unwrap();
        popups
    }

    /// The last title of each popup, once every alert has been delivered. One that replaces another is not new.
    pub fn shown(&self, sandbox: &Sandbox) -> Vec<String> {
        let journal = rusqlite::Connection::open(sandbox.state.join("journal.db")).unwrap();
        eventually("all is told", || !journal.prepare("SELECT 1 FROM alerts").unwrap().exists([]).unwrap());
        self.titles.lock().unwrap().clone()
    }
}

impl Drop for Popups {
    fn drop(&mut self) {
        let _ = self.bus.kill();
        let _ = self.bus.wait();
    }
}

async fn serve(address: &str, titles: &Mutex<Vec<String>>, ready: mpsc::Sender<()>) -> anyhow::Result<()> {
    let connection = zbus::connection::Builder::address(address.parse::<zbus::Address>()?).build().await?;
    let mut calls = zbus::MessageStream::from(&connection);
    let (bus, path) = ("org.freedesktop.DBus", "/org/freedesktop/DBus");
    connection.call_method(Some(bus), path, Some(bus), "RequestName", &(NAME, 0_u32)).await?;
    ready.send(())?;
    while let Some(Ok(call)) = calls.next().await {
        let header = call.header();
        match header.member().map(ToString::to_string).as_deref() {
            Some("GetCapabilities") => connection.reply(&header, &vec!["actions"]).await?,
            Some("GetServerInformation") => connection.reply(&header, &("counter", "", "1", "1.2")).await?,
            Some("CloseNotification") => connection.reply(&header, &()).await?,
            Some("Notify") => {
                let (_, replaces, _, title, ..): Notify = call.body().deserialize()?;
                connection.reply(&header, &note(titles, replaces, title)).await?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Returns the popup's id, which counts from one.
fn note(titles: &Mutex<Vec<String>>, replaces: u32, title: String) -> u32 {
    let mut titles = titles.lock().unwrap();
    if replaces == 0 {
        titles.push(title);
        return titles.len() as u32;
    }
    titles[replaces as usize - 1] = title;
    replaces
}

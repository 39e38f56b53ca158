//! Decides when to show a popup, and acts on its buttons. Alerts that could not be shown are shown later.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::backlog::{Backlog, Batch};
use super::content::{Alert, Event, Gravity};
use super::popup::{Button, Popup};
use super::screen::{Screen, Signal};
use super::told::{Route, Told};
use super::{Host, Message, log_if_failed};
use crate::dirs::Dirs;
use crate::journal::Journal;
use crate::model::{Kind, Writer};

const CHANNEL: &str = "desktop";
/// How long the first alert waits for others.
const BATCH_DELAY: Duration = Duration::from_millis(300);
/// Alerts this close to the last popup join it, unless they are graver.
const BURST: Duration = Duration::from_secs(10);
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const MAX_RETRY: Duration = Duration::from_secs(300);
/// How often open popups are compared with what was decided elsewhere.
const CLOSE_DECIDED_EVERY: Duration = Duration::from_secs(5);

struct Desktop {
    dirs: Dirs,
    journal: Journal,
    host: Box<dyn Host>,
    backlog: Backlog,
    unjournalled: Option<Alert>,
    screen: Option<Screen>,
    /// The popups that are open, or may still be in the desktop's list.
    open: HashMap<u32, Shown>,
    latest: Option<Latest>,
    told: Told,
    due: Option<Instant>,
    retry: Duration,
}

/// The last popup that had news.
#[derive(Clone, Copy)]
struct Latest {
    time: Instant,
    id: Option<u32>,
    gravity: Gravity,
}

struct Shown {
    alerts: Vec<Alert>,
    buttons: Vec<Button>,
}

fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}

pub(super) fn start(dirs: Dirs, journal: Journal, host: Box<dyn Host>) -> Result<UnboundedSender<Message>> {
    let (sender, receiver) = unbounded_channel();
    let backlog = Backlog::of(CHANNEL, &journal)?;
    std::thread::Builder::new().name("Desktop".to_owned()).spawn(move || {
        let desktop = Desktop {
            dirs,
            journal,
            host,
            backlog,
            unjournalled: None,
            screen: None,
            open: HashMap::new(),
            latest: None,
            told: Told::default(),
            due: None,
            retry: FIRST_RETRY,
        };
        match runtime() {
            Ok(runtime) => runtime.block_on(desktop.serve(receiver)),
            Err(error) => tracing::error!("there will be no popups: {error:#}"),
        }
    })?;
    Ok(sender)
}

/// Shows no buttons, because the process ends before one could be pressed.
pub(super) fn show_once(popup: Popup) -> Result<()> {
    let popup = Popup { buttons: Vec::new(), ..popup };
    let showing = async { Screen::connect().await?.show(&popup, None).await.map(drop) };
    runtime()?.block_on(async { tokio::time::timeout(SHORT_TIMEOUT, showing).await? })
}

pub(super) fn show_backlog_once(dirs: &Dirs, journal: &Journal, is_wanted: bool) -> Result<()> {
    let mut backlog = Backlog::of(CHANNEL, journal)?;
    let batch = backlog.read(dirs, journal)?;
    let alerts = batch.undecided();
    if is_wanted && !alerts.is_empty() {
        show_once(Popup::of(dirs, journal, &alerts))?;
    }
    backlog.mark_delivered(journal, batch.last);
    Ok(())
}

/// What would show a popup from this process, or why nothing would.
pub fn probe_desktop() -> Result<String> {
    runtime()?.block_on(async { Screen::connect().await?.describe().await })
}

/// How many alerts still wait for a desktop.
pub fn undelivered_count(dirs: &Dirs, journal: &Journal) -> Result<usize> {
    Ok(Backlog::of(CHANNEL, journal)?.read(dirs, journal)?.undecided().len())
}

async fn next_signal(screen: Option<&mut Screen>) -> Signal {
    match screen {
        Some(screen) => screen.signal().await,
        None => std::future::pending().await,
    }
}

impl Desktop {
    async fn serve(mut self, mut receiver: UnboundedReceiver<Message>) {
        loop {
            let due = self.due.unwrap_or_else(Instant::now);
            tokio::select! {
                message = receiver.recv() => match message {
                    Some(Message::ReadBacklog) => self.schedule_delivery(),
                    Some(Message::Unjournalled(alert)) => self.add_unjournalled(*alert),
                    None => break,
                },
                signal = next_signal(self.screen.as_mut()) => self.handle(signal).await,
                () = tokio::time::sleep_until(due.into()), if self.due.is_some() => self.deliver_or_retry().await,
                () = tokio::time::sleep(CLOSE_DECIDED_EVERY), if !self.open.is_empty() => self.close_decided().await,
            }
        }
    }

    fn schedule_delivery(&mut self) {
        let soon = Instant::now() + BATCH_DELAY;
        self.due = Some(self.due.map_or(soon, |due| due.min(soon)));
    }

    fn add_unjournalled(&mut self, alert: Alert) {
        self.unjournalled = Some(alert);
        self.schedule_delivery();
    }

    async fn deliver_or_retry(&mut self) {
        let result = self.deliver().await;
        (self.due, self.retry) = match result {
            Ok(again) => (again, FIRST_RETRY),
            Err(_) => (Some(Instant::now() + self.retry), MAX_RETRY.min(self.retry * 2)),
        };
        log_if_failed(result.map(drop));
    }

    /// Returns when to try again, if the alerts are saved up until then.
    async fn deliver(&mut self) -> Result<Option<Instant>> {
        if self.unjournalled.is_none() && self.backlog.is_empty(&self.journal)? {
            return Ok(None);
        }
        let is_wanted = self.host.config().desktop;
        if is_wanted {
            // The desktop is checked first, since the backlog on a machine without one can be long.
            self.screen().await?.describe().await?;
        }
        // A journal that cannot be read must not stop the alert about that failure.
        let batch = match self.backlog.read(&self.dirs, &self.journal) {
            Err(_) if self.unjournalled.is_some() => Batch::default(),
            batch => batch?,
        };
        let mut alerts = batch.undecided();
        alerts.extend(self.unjournalled.clone());
        if is_wanted && let Some(later) = self.tell(alerts).await? {
            return Ok(Some(later));
        }
        self.unjournalled = None;
        self.backlog.mark_delivered(&self.journal, batch.last);
        Ok(None)
    }

    async fn screen(&mut self) -> Result<&mut Screen> {
        Ok(match &mut self.screen {
            Some(screen) => screen,
            absent => absent.insert(Screen::connect().await?),
        })
    }

    async fn tell(&mut self, alerts: Vec<Alert>) -> Result<Option<Instant>> {
        let (mut news, mut updates) = (Vec::new(), BTreeMap::<u32, Vec<Alert>>::new());
        for alert in alerts {
            match self.told.route(&alert, |popup| self.open.contains_key(&popup)) {
                Route::Show => news.push(alert),
                Route::Update(popup) => updates.entry(popup).or_default().push(alert),
                Route::Skip => {}
            }
        }
        for (popup, alerts) in updates {
            self.show(alerts, Some(popup)).await?;
        }
        let Some(gravity) = news.iter().map(Alert::gravity).max() else { return Ok(None) };
        let joined =
            match self.latest.filter(|latest| latest.time.elapsed() < BURST && gravity <= latest.gravity) {
                // Where a popup cannot be replaced, the rest of a burst is saved up for one more.
                Some(Latest { time, id: None, .. }) => return Ok(Some(time + BURST)),
                latest => latest.filter(|latest| latest.id.is_some_and(|id| self.open.contains_key(&id))),
            };
        let id = self.show(news, joined.and_then(|latest| latest.id)).await?;
        let gravity = joined.map_or(gravity, |latest| latest.gravity);
        self.latest = Some(Latest { time: Instant::now(), id, gravity });
        Ok(None)
    }

    /// Shows the alerts in a new popup, or together with what is still undecided in an open one.
    async fn show(&mut self, new: Vec<Alert>, joined: Option<u32>) -> Result<Option<u32>> {
        let id_of = |alert: &Alert| alert.item.as_ref().map(|item| item.id);
        let is_renewed =
            |alert: &Alert| alert.item.is_some() && new.iter().any(|new| id_of(new) == id_of(alert));
        let earlier = joined.iter().flat_map(|id| &self.open[id].alerts);
        let earlier = earlier.filter(|alert| self.is_undecided(alert) && !is_renewed(alert));
        let alerts: Vec<Alert> = earlier.chain(&new).cloned().collect();
        let popup = Popup::of(&self.dirs, &self.journal, &alerts);
        let id = self.screen().await?.show(&popup, joined).await?;
        self.told.note_shown(&alerts, id);
        self.open.retain(|id, _| Some(*id) != joined);
        self.open.extend(id.map(|id| (id, Shown { alerts, buttons: popup.buttons })));
        Ok(id)
    }

    async fn handle(&mut self, signal: Signal) {
        match signal {
            Signal::Pressed { popup, key } => {
                let mut buttons = self.open.get(&popup).into_iter().flat_map(|shown| &shown.buttons);
                let Some(button) = buttons.find(|button| button.key == key).cloned() else { return };
                if let Err(error) = self.press(&button) {
                    let note = format!("“{}” failed for item {}: {error:#}", button.label, button.item);
                    self.add_unjournalled(Alert::plain(Event::Failure, &self.dirs.state, &note));
                }
                self.close(popup).await;
            }
            Signal::Closed(popup) => drop(self.open.remove(&popup)),
            Signal::ServerChanged => {
                self.open.clear();
                self.schedule_delivery();
            }
            Signal::Disconnected => {
                self.open.clear();
                self.screen = None;
            }
        }
    }

    fn press(&mut self, button: &Button) -> Result<()> {
        if self.journal.item(button.item)?.state != button.state {
            return Ok(());
        }
        // Any program of the user's can press a button, so the person is only inferred.
        let evidence = Some(format!("pressed “{}” on a notification", button.label));
        let person = Writer { kind: Kind::Person, evidence, ..Writer::default() };
        self.host.decide_item(button.item, button.choice, &person)
    }

    fn is_undecided(&self, alert: &Alert) -> bool {
        let now = alert.item.as_ref().and_then(|item| self.journal.item(item.id).ok());
        now.is_none_or(|item| item.state.is_pending())
    }

    async fn close_decided(&mut self) {
        let decided =
            self.open.iter().filter(|(_, shown)| !shown.alerts.iter().any(|alert| self.is_undecided(alert)));
        for popup in decided.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.close(popup).await;
        }
    }

    async fn close(&mut self, popup: u32) {
        self.open.remove(&popup);
        if let Some(screen) = &self.screen {
            log_if_failed(screen.close(popup).await);
        }
    }
}

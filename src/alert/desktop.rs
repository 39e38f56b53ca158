//! Decides when to show a popup, and acts on its buttons. What no desktop took is told later.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::backlog::Backlog;
use super::news::{Event, News};
use super::popup::{Button, Popup};
use super::screen::{Screen, Signal};
use super::{Mail, survive};
use crate::dirs::Dirs;
use crate::guard::Guard;
use crate::writer::{Kind, Writer};

const CHANNEL: &str = "desktop";
/// How long the first alert waits for others.
const GATHER: Duration = Duration::from_millis(300);
/// Alerts this close to the last popup join it.
const BURST: Duration = Duration::from_secs(10);
const HASTY_LIMIT: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// How often open popups are compared with what was decided elsewhere.
const TIDY_EVERY: Duration = Duration::from_secs(5);

struct Desktop {
    guard: Guard,
    backlog: Backlog,
    unjournalled: Option<News>,
    screen: Option<Screen>,
    /// The popups that are open, or may still be in the desktop's list.
    open: HashMap<u32, Shown>,
    /// When the latest popup was shown, and its id.
    latest: Option<(Instant, Option<u32>)>,
    due: Option<Instant>,
    retry: Duration,
}

struct Shown {
    news: Vec<News>,
    buttons: Vec<Button>,
}

fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().enable_all().build()?)
}

pub(super) fn start(guard: Guard) -> Result<UnboundedSender<Mail>> {
    let (sender, inbox) = unbounded_channel();
    let backlog = Backlog::of(CHANNEL, &guard.journal)?;
    std::thread::Builder::new().name("Desktop".to_owned()).spawn(move || {
        let desktop = Desktop {
            guard,
            backlog,
            unjournalled: None,
            screen: None,
            open: HashMap::new(),
            latest: None,
            due: None,
            retry: FIRST_RETRY,
        };
        match runtime() {
            Ok(runtime) => runtime.block_on(desktop.serve(inbox)),
            Err(error) => tracing::error!("there will be no popups: {error:#}"),
        }
    })?;
    Ok(sender)
}

/// For a process that is about to end, and so could answer no button.
pub(super) fn show_once(dirs: &Dirs, news: &[News]) -> Result<()> {
    let popup = Popup { buttons: Vec::new(), ..Popup::of(dirs, news) };
    let showing = async { Screen::connect().await?.show(&popup, None).await.map(drop) };
    runtime()?.block_on(async { tokio::time::timeout(HASTY_LIMIT, showing).await? })
}

pub(super) fn show_backlog_once(guard: &Guard) -> Result<()> {
    let mut backlog = Backlog::of(CHANNEL, &guard.journal)?;
    let Some(batch) = backlog.take(guard)? else { return Ok(()) };
    let news: Vec<News> = batch.news.into_iter().map(|(_, news)| news).filter(News::is_current).collect();
    if guard.setup.config.alerts.desktop && !news.is_empty() {
        show_once(&guard.dirs, &news)?;
    }
    backlog.pass(&guard.journal, batch.last);
    Ok(())
}

/// What would show a popup from this process, or why nothing would.
pub fn probe_desktop() -> Result<String> {
    runtime()?.block_on(async { Screen::connect().await?.describe().await })
}

/// How many alerts still wait for a desktop.
pub fn untold_count(guard: &Guard) -> Result<usize> {
    let batch = Backlog::of(CHANNEL, &guard.journal)?.take(guard)?;
    Ok(batch.iter().flat_map(|batch| &batch.news).filter(|(_, news)| news.is_current()).count())
}

async fn next_signal(screen: Option<&mut Screen>) -> Signal {
    match screen {
        Some(screen) => screen.signal().await,
        None => std::future::pending().await,
    }
}

impl Desktop {
    async fn serve(mut self, mut inbox: UnboundedReceiver<Mail>) {
        loop {
            let due = self.due.unwrap_or_else(Instant::now);
            tokio::select! {
                mail = inbox.recv() => match mail {
                    Some(Mail::Look) => self.look_soon(),
                    Some(Mail::Unjournalled(news)) => self.add_unjournalled(*news),
                    None => break,
                },
                signal = next_signal(self.screen.as_mut()) => self.answer(signal).await,
                () = tokio::time::sleep_until(due.into()), if self.due.is_some() => self.try_to_tell().await,
                () = tokio::time::sleep(TIDY_EVERY), if !self.open.is_empty() => self.close_decided().await,
            }
        }
    }

    fn look_soon(&mut self) {
        let soon = match self.latest {
            // Where a popup cannot be replaced, the rest of a burst is saved up for one more.
            Some((shown, None)) => (shown + BURST).max(Instant::now() + GATHER),
            _ => Instant::now() + GATHER,
        };
        self.due = Some(self.due.map_or(soon, |due| due.min(soon)));
    }

    fn add_unjournalled(&mut self, news: News) {
        self.unjournalled = Some(news);
        self.look_soon();
    }

    async fn try_to_tell(&mut self) {
        let told = self.tell().await;
        (self.due, self.retry) = match told {
            Ok(()) => (None, FIRST_RETRY),
            Err(_) => (Some(Instant::now() + self.retry), LONGEST_RETRY.min(self.retry * 2)),
        };
        survive(told);
    }

    async fn tell(&mut self) -> Result<()> {
        if self.unjournalled.is_none() && self.backlog.is_empty(&self.guard.journal)? {
            return Ok(());
        }
        survive(self.guard.reload());
        let is_wanted = self.guard.setup.config.alerts.desktop;
        if is_wanted {
            // Asked first, since the backlog of a machine without a desktop can be long.
            self.screen().await?.describe().await?;
        }
        // A journal that cannot be read must not keep its own failure from being told.
        let batch = match self.backlog.take(&self.guard) {
            Err(_) if self.unjournalled.is_some() => None,
            batch => batch?,
        };
        let last = batch.as_ref().map_or(0, |batch| batch.last);
        let journalled = batch.into_iter().flat_map(|batch| batch.news).map(|(_, news)| news);
        let news: Vec<News> = journalled.filter(News::is_current).chain(self.unjournalled.clone()).collect();
        if is_wanted && !news.is_empty() {
            self.show(news).await?;
        }
        self.unjournalled = None;
        self.backlog.pass(&self.guard.journal, last);
        Ok(())
    }

    async fn screen(&mut self) -> Result<&mut Screen> {
        Ok(match &mut self.screen {
            Some(screen) => screen,
            absent => absent.insert(Screen::connect().await?),
        })
    }

    async fn show(&mut self, new: Vec<News>) -> Result<()> {
        let joined = self.latest.filter(|(shown, _)| shown.elapsed() < BURST).and_then(|(_, id)| id);
        let joined = joined.filter(|id| self.open.contains_key(id));
        let earlier = joined.iter().flat_map(|id| &self.open[id].news).filter(|news| self.is_undecided(news));
        let news: Vec<News> = earlier.cloned().chain(new).collect();
        let popup = Popup::of(&self.guard.dirs, &news);
        let id = self.screen().await?.show(&popup, joined).await?;
        self.open.retain(|id, _| Some(*id) != joined);
        self.open.extend(id.map(|id| (id, Shown { news, buttons: popup.buttons })));
        self.latest = Some((Instant::now(), id));
        Ok(())
    }

    async fn answer(&mut self, signal: Signal) {
        match signal {
            Signal::Pressed { popup, key } => {
                let mut buttons = self.open.get(&popup).into_iter().flat_map(|shown| &shown.buttons);
                let Some(button) = buttons.find(|button| button.key == key).cloned() else { return };
                if let Err(error) = self.press(&button) {
                    let note = format!("“{}” failed for item {}: {error:#}", button.label, button.item);
                    self.add_unjournalled(News::plain(Event::Failure, &self.guard.dirs.state, &note));
                }
                self.close(popup).await;
            }
            Signal::Closed(popup) => drop(self.open.remove(&popup)),
            Signal::ServerChanged => {
                self.open.clear();
                self.look_soon();
            }
            Signal::Disconnected => {
                self.open.clear();
                self.screen = None;
            }
        }
    }

    fn press(&mut self, button: &Button) -> Result<()> {
        if self.guard.journal.item(button.item)?.state != button.state {
            return Ok(());
        }
        // Any program of the user's can press a button, so the person is only inferred.
        let evidence = Some(format!("pressed “{}” on a notification", button.label));
        let person = Writer { kind: Kind::Person, evidence, ..Writer::default() };
        self.guard.reload()?;
        self.guard.decide(button.item, button.decision, &person).map(drop)
    }

    fn is_undecided(&self, news: &News) -> bool {
        let now = news.item.as_ref().and_then(|item| self.guard.journal.item(item.id).ok());
        now.is_none_or(|item| item.state.is_pending())
    }

    async fn close_decided(&mut self) {
        let decided =
            self.open.iter().filter(|(_, shown)| !shown.news.iter().any(|news| self.is_undecided(news)));
        for popup in decided.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.close(popup).await;
        }
    }

    async fn close(&mut self, popup: u32) {
        self.open.remove(&popup);
        if let Some(screen) = &self.screen {
            survive(screen.close(popup).await);
        }
    }
}

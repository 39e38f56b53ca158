//! The arrivals that the user was told of lately, so that each is one popup however long it takes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::content::{Alert, Event, Gravity};
use crate::model::Subject;
use crate::pending::arrival::{Arrival, best_fit};
use crate::text::Key;

/// A writer that never stops is told of again after this long.
const TELL_AGAIN_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Told {
    arrivals: Vec<ToldArrival>,
    /// When each flagged passage, or its arrival, was shown. The same pack in the next project is no news.
    flags: HashMap<Key, Instant>,
}

struct ToldArrival {
    arrival: Arrival,
    popup: Option<u32>,
    gravity: Gravity,
    since: Instant,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Route {
    /// The alert is news.
    Show,
    /// It goes into its arrival's popup, which is still open.
    Update(u32),
    /// It is more of what a popup has already said.
    Skip,
}

fn flagged_passage(alert: &Alert) -> Option<Key> {
    let item = alert.item.as_ref()?;
    (alert.event == Event::Flagged && item.subject == Subject::Passage).then_some(item.key)
}

impl Told {
    fn find(&self, alert: &Alert) -> Option<usize> {
        best_fit(self.arrivals.iter().map(|told| &told.arrival), alert.write.as_ref()?)
    }

    /// A hold for what the text says is never skipped, and nor is an arrival's first hold of any kind.
    pub fn route(&mut self, alert: &Alert, is_open: impl Fn(u32) -> bool) -> Route {
        self.arrivals.retain(|told| told.since.elapsed() < TELL_AGAIN_AFTER);
        self.flags.retain(|_, since| since.elapsed() < TELL_AGAIN_AFTER);
        let (Some(at), Some(write)) = (self.find(alert), &alert.write) else {
            let is_told = flagged_passage(alert).is_some_and(|key| self.flags.contains_key(&key));
            return if is_told { Route::Skip } else { Route::Show };
        };
        let told = &mut self.arrivals[at];
        told.arrival.add(write);
        self.flags.extend(flagged_passage(alert).map(|key| (key, told.since)));
        match (told.popup.filter(|&popup| is_open(popup)), alert.gravity()) {
            (Some(popup), _) => Route::Update(popup),
            (None, gravity) if gravity == Gravity::Urgent || gravity > told.gravity => Route::Show,
            (None, _) => Route::Skip,
        }
    }

    /// `popup` is `None` where a popup cannot be changed afterwards.
    pub fn note_shown(&mut self, alerts: &[Alert], popup: Option<u32>) {
        for alert in alerts {
            if let Some(key) = flagged_passage(alert) {
                self.flags.entry(key).or_insert_with(Instant::now);
            }
            let (Some(write), gravity) = (&alert.write, alert.gravity()) else { continue };
            match self.find(alert) {
                Some(at) => {
                    let told = &mut self.arrivals[at];
                    told.arrival.add(write);
                    (told.popup, told.gravity) = (popup, told.gravity.max(gravity));
                }
                None => self.arrivals.push(ToldArrival {
                    arrival: Arrival::new(write),
                    popup,
                    gravity,
                    since: Instant::now(),
                }),
            }
        }
    }
}

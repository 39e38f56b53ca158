//! The arrivals that the user was told of lately, so that each is one popup however long it takes.

use std::time::{Duration, Instant};

use super::content::{Alert, Gravity};
use crate::pending::arrival::{Arrival, best_fit};

/// A writer that never stops is told of again after this long.
const TELL_AGAIN_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Told(Vec<ToldArrival>);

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

impl Told {
    fn find(&self, alert: &Alert) -> Option<usize> {
        best_fit(self.0.iter().map(|told| &told.arrival), alert.write.as_ref()?)
    }

    /// A hold for what the text says is never skipped, and nor is an arrival's first hold of any kind.
    pub fn route(&mut self, alert: &Alert, is_open: impl Fn(u32) -> bool) -> Route {
        self.0.retain(|told| told.since.elapsed() < TELL_AGAIN_AFTER);
        let (Some(at), Some(write)) = (self.find(alert), &alert.write) else { return Route::Show };
        let told = &mut self.0[at];
        told.arrival.add(write);
        match (told.popup.filter(|&popup| is_open(popup)), alert.gravity()) {
            (Some(popup), _) => Route::Update(popup),
            (None, gravity) if gravity == Gravity::Urgent || gravity > told.gravity => Route::Show,
            (None, _) => Route::Skip,
        }
    }

    /// `popup` is `None` where a popup cannot be changed afterwards.
    pub fn note_shown(&mut self, alerts: &[Alert], popup: Option<u32>) {
        for alert in alerts {
            let (Some(write), gravity) = (&alert.write, alert.gravity()) else { continue };
            match self.find(alert) {
                Some(at) => {
                    let told = &mut self.0[at];
                    told.arrival.add(write);
                    (told.popup, told.gravity) = (popup, told.gravity.max(gravity));
                }
                None => self.0.push(ToldArrival {
                    arrival: Arrival::new(write),
                    popup,
                    gravity,
                    since: Instant::now(),
                }),
            }
        }
    }
}

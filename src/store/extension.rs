//! Extensions, tools and the scripts of hooks. They are kept like text, but judged and held as a whole.

use super::text::TextFile;
use super::{Direction, Handler, Plan, Result, Retry, Site, Store, Write, file};
use crate::hook_install::{is_our_extension, parse_extension};
use crate::model::{Item, Subject, item_key};
use crate::policy::{Ruling, Unit, UnitKind};
use crate::text::Change;

pub struct Extension;

impl Store for Extension {
    fn read(&self, site: &Site<'_>, handle: Handler<'_>) -> Result<Option<Retry>> {
        file::read(self, site, handle)
    }

    fn take_out(&self, site: &Site<'_>, write: &Write<'_>, rulings: Vec<Ruling>) -> Result<Plan> {
        TextFile.take_out(site, write, rulings)
    }

    fn move_item(&self, site: &Site<'_>, item: &Item, direction: Direction) -> Result<Plan> {
        TextFile.move_item(site, item, direction)
    }

    fn units(&self, change: &Change<'_>) -> Vec<Unit> {
        let effect = if is_our_extension(change.after.bytes()) || change.hunks.is_empty() {
            None
        } else if parse_extension(change.before.bytes()).is_some() {
            Some(
                "It removes or alters ctxwarden's own extension; `ctxwarden hooks install omp` puts that back.",
            )
        } else {
            // A line that is removed or moved changes what the rest does.
            (!change.after.is_blank()).then_some("It adds or changes code that an agent runs without asking.")
        };
        let unit = Unit::new(UnitKind::Code(effect), Subject::Write, change.after.join(change.added()));
        vec![Unit { key: item_key::write(change), ..unit }]
    }
}

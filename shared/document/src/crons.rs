//! Finding out whether a cron ever fires can search years, so a document pays once for each different one.

use std::{cell::RefCell, collections::HashMap};

use weir_rules::{Cron, Invalid, Time, Zone};

const MAX_DIFFERENT: usize = 10_000;

/// The start of 2040, when every zone is on its standing rules. It is fixed so that validity needs no clock.
const YEAR_2040_MILLIS: i64 = 2_208_988_800_000;

/// A cron's text, and its zone if it is a reset.
type Key = (String, Option<String>);

/// What is wrong, if anything, with each cron met so far.
#[derive(Default)]
pub(crate) struct Crons(RefCell<HashMap<Key, Option<String>>>);

impl Crons {
    /// With a `zone`, the cron must name a time that exists there. It comes back unparsed, which is far smaller.
    pub fn read(&self, text: &str, zone: Option<&Zone>) -> Result<Cron, String> {
        let mut known = self.0.borrow_mut();
        let key = (text.to_owned(), zone.map(Zone::to_string));
        if known.len() == MAX_DIFFERENT && !known.contains_key(&key) {
            return Err(format!(
                "the file has more than {MAX_DIFFERENT} different crons"
            ));
        }
        let problem = known
            .entry(key)
            .or_insert_with(|| check(text, zone).err().map(|cause| cause.0));
        problem
            .clone()
            .map_or_else(|| Ok(text.to_owned().into()), Err)
    }
}

fn check(text: &str, zone: Option<&Zone>) -> Result<(), Invalid> {
    let cron: Cron = text.parse()?;
    match zone.filter(|zone| {
        cron.next_after(Time::from_millis(YEAR_2040_MILLIS), zone)
            .is_none()
    }) {
        Some(zone) => Err(Invalid::value(
            text,
            format_args!("never fires in {zone}: the clocks skip that time"),
        )),
        None => Ok(()),
    }
}

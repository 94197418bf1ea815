//! Reads Weir policy files, YAML or JSON, and places each mistake.
//!
//! Bytes become text (`encoding`), then a `tree` that knows its lines. `keys` says what may stand where, using
//! the cursor in `walk`. What concerns several levels at once is checked last, in `relations` and `crowding`.
//! On request, `slips` then looks for what is valid but probably not meant.

mod crons;
mod crowding;
mod encoding;
mod keys;
mod mistake;
mod path;
mod relations;
mod slips;
mod stated;
mod tree;
mod walk;

use weir_rules::{Document, Entity, Id, Policy, Time};

pub use encoding::source_lines;
pub use mistake::{MAX_MISTAKES, Mistake, Mistakes};
pub use path::path_to;
pub use relations::lineage;
pub use stated::{Stated, stated_limits};

use crate::{crons::Crons, mistake::Placing, mistake::Report, relations::Absent, walk::At};

/// The most bytes in a policy: as written, with its aliases expanded, and as JSON.
pub const MAX_BYTES: usize = 4 << 20;

/// Reads a document to apply. A parent that it lacks may be stored, so that is left to [`check_entities`].
pub fn read(bytes: &[u8]) -> Result<Document, Mistakes> {
    read_into(bytes, Absent::MayBeStored, &Report::default()).or_else(|mistakes| {
        if mistakes.iter().all(|mistake| mistake.line > 0) {
            return Err(mistakes);
        }
        read_into(
            bytes,
            Absent::MayBeStored,
            &Report::placing(Placing::Records),
        )
    })
}

/// Reads a document that must stand alone, and warns of its likely slips in the order of the text.
/// Windows are judged from `now` on.
pub fn review(bytes: &[u8], now: Time) -> Result<(Document, Vec<Mistake>), Mistakes> {
    let report = Report::placing(Placing::EveryKey);
    let document = read_into(bytes, Absent::NotInFile, &report)?;
    let warnings = slips::find(&document, now, &report);
    Ok((document, warnings))
}

fn read_into(bytes: &[u8], absent: Absent, report: &Report) -> Result<Document, Mistakes> {
    let root = tree::parse(&encoding::decode(bytes)?)?;
    let document = keys::document(At::root(&root, report));
    drop(root);
    check(
        &document.policy,
        &Vec::from_iter(&document.entities),
        absent,
        report,
    );
    report.finish(document)
}

fn check(policy: &Policy, entities: &[(&Id, &Entity)], absent: Absent, report: &Report) {
    relations::check(policy, entities, absent, report);
    crowding::check(policy, entities, report);
}

/// Reads one entity record. [`check_entities`] tells whether it fits a policy.
pub fn read_entity(bytes: &[u8]) -> Result<Entity, Mistakes> {
    let root = tree::parse(&encoding::decode(bytes)?)?;
    let report = Report::default();
    let entity = keys::entity(At::root(&root, &report), &Crons::default());
    report.finish(entity)
}

/// Checks only that a text is within the limits of size and nesting, and that no map in it repeats a key.
pub fn check_syntax(bytes: &[u8]) -> Result<(), Mistakes> {
    let root = tree::parse(&encoding::decode(bytes)?)?;
    let report = Report::default();
    At::root(&root, &report).visit_maps();
    report.finish(())
}

/// Checks a policy with a closed set of entities: every parent must be among them.
/// These mistakes have a path but no line, until [`place`] gives them one.
pub fn check_entities<'a>(
    policy: &'a Policy,
    entities: impl IntoIterator<Item = (&'a Id, &'a Entity)>,
) -> Result<(), Mistakes> {
    let report = Report::default();
    check(policy, &Vec::from_iter(entities), Absent::Missing, &report);
    report.finish(())
}

/// Gives a line and a column to each mistake whose path stands in this document.
pub fn place(bytes: &[u8], mistakes: Mistakes) -> Mistakes {
    let report = Report::placing(Placing::Records);
    if read_into(bytes, Absent::MayBeStored, &report).is_err() {
        return mistakes;
    }
    mistakes
        .iter()
        .for_each(|mistake| report.add_at(&mistake.path, &mistake.message));
    report.finish(()).err().unwrap_or(mistakes)
}

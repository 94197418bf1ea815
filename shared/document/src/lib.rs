//! Reads Weir policy files, YAML or JSON, and places each mistake.
//!
//! Bytes become text (`encoding`), then a `tree` that knows its lines. `keys` says what may stand where, using
//! the cursor in `walk`. What concerns several levels at once is checked last, in `crowding`.
//! On request, `slips` then looks for what is valid but probably not meant.

mod crowding;
mod encoding;
mod keys;
mod mistake;
mod path;
mod slips;
mod stated;
mod tree;
mod walk;

use weir_rules::{Document, Entity, Id, Policy, Time};

pub use encoding::source_lines;
pub use mistake::{MAX_MISTAKES, Mistake, Mistakes};
pub use path::path_to;
pub use stated::{Stated, stated_limits};

use crate::{mistake::Report, walk::At};

/// The most bytes in a policy: as written, with its aliases expanded, and as JSON.
pub const MAX_BYTES: usize = 4 << 20;

/// Reads a whole policy document.
pub fn read(bytes: &[u8]) -> Result<Document, Mistakes> {
    read_into(bytes, &Report::default())
}

/// Reads a document, and warns of its likely slips in the order of the text. Windows are judged from `now` on.
pub fn review(bytes: &[u8], now: Time) -> Result<(Document, Vec<Mistake>), Mistakes> {
    let report = Report::placing_every_key();
    let document = read_into(bytes, &report)?;
    let warnings = slips::find(&document, now, &report);
    Ok((document, warnings))
}

fn read_into(bytes: &[u8], report: &Report) -> Result<Document, Mistakes> {
    let root = tree::parse(&encoding::decode(bytes)?)?;
    let document = keys::document(At::root(&root, report));
    crowding::check(&document.policy, &document.entities, report);
    report.finish(document)
}

/// Reads one entity record. [`check_entities`] tells whether it fits a policy.
pub fn read_entity(bytes: &[u8]) -> Result<Entity, Mistakes> {
    let root = tree::parse(&encoding::decode(bytes)?)?;
    let report = Report::default();
    let entity = keys::entity(At::root(&root, &report));
    report.finish(entity)
}

/// Checks entities against a policy that was not read with them. These mistakes have a path but no line.
pub fn check_entities<'a>(
    policy: &'a Policy,
    entities: impl IntoIterator<Item = (&'a Id, &'a Entity)>,
) -> Result<(), Mistakes> {
    let report = Report::default();
    crowding::check(policy, entities, &report);
    report.finish(())
}

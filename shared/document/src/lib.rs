//! Reads Weir policy files, YAML or JSON, and says where each mistake is.
//!
//! Bytes become text (`encoding`), then a `tree` that knows its lines. `keys` says what may stand where, using
//! the cursor in `walk`, and leaves limits to `limit_keys` and prices to `money_keys`. What concerns several levels at
//! once is checked last, in `relations`, `limit_count` and `price_lists`.
//! On request, `lint` then looks for what is valid but probably not meant.

mod amount;
mod crons;
mod diagnostics;
mod encoding;
mod keys;
mod limit_count;
mod limit_keys;
mod lint;
mod mistake;
mod money_keys;
mod path;
mod price_lists;
mod relations;
mod stated;
mod tree;
mod walk;

use weir_rules::{Decimals, Document, Entity, Id, Policy, Time};

pub use encoding::{MAX_BYTES, source_lines};
pub use mistake::{MAX_MISTAKES, Mistake, Mistakes};
pub use path::path_to;
pub use relations::lineage;
pub use stated::{Level, Stated, levels, stated_limits};
pub use walk::{At, Fields, nearest};

use crate::diagnostics::{Diagnostics, KeepPositions};
use crate::limit_keys::Reading;
use crate::relations::Absent;

/// Reads a document to apply. A parent that it lacks may be stored, so that is left to [`check_entities`].
pub fn read(bytes: &[u8]) -> Result<Document, Mistakes> {
    read_into(bytes, Absent::MayBeStored, &Diagnostics::default()).or_else(|mistakes| {
        if mistakes.iter().all(|mistake| mistake.line > 0) {
            return Err(mistakes);
        }
        // Positions take much memory, so they are kept only on a second reading, once a mistake needs them.
        let diagnostics = Diagnostics::keeping(KeepPositions::Records);
        read_into(bytes, Absent::MayBeStored, &diagnostics)
    })
}

/// Reads a document that must stand alone, and warns of what is probably not meant, in the order of the text.
/// Windows are judged from `now` on.
pub fn review(bytes: &[u8], now: Time) -> Result<(Document, Vec<Mistake>), Mistakes> {
    let diagnostics = Diagnostics::keeping(KeepPositions::EveryKey);
    let document = read_into(bytes, Absent::NotInFile, &diagnostics)?;
    let warnings = lint::check(&document, now, &diagnostics);
    Ok((document, warnings))
}

fn read_into(
    bytes: &[u8],
    absent: Absent,
    diagnostics: &Diagnostics,
) -> Result<Document, Mistakes> {
    let root = tree::parse(&encoding::decode(bytes)?)?;
    let document = keys::document(At::root(&root, diagnostics));
    drop(root);
    check(
        &document.policy,
        &Vec::from_iter(&document.entities),
        absent,
        diagnostics,
    );
    diagnostics.finish(document)
}

fn check(policy: &Policy, entities: &[(&Id, &Entity)], absent: Absent, diagnostics: &Diagnostics) {
    relations::check(policy, entities, absent, diagnostics);
    limit_count::check(policy, entities, diagnostics);
    price_lists::check(policy, entities, diagnostics);
}

/// Reads this entity's record, in a policy's `decimals`. [`check_entities`] tells whether it fits the rest of that policy.
pub fn read_entity(id: &Id, bytes: &[u8], decimals: &Decimals) -> Result<Entity, Mistakes> {
    let reading = Reading::new(decimals.clone());
    read_with(bytes, |at| keys::entity(at, Some(id), &reading))
}

/// Reads another of Weir's files, with a policy's syntax and messages. `read` says what may stand where.
pub fn read_with<T>(bytes: &[u8], read: impl FnOnce(At) -> T) -> Result<T, Mistakes> {
    let root = tree::parse(&encoding::decode(bytes)?)?;
    let diagnostics = Diagnostics::default();
    let value = read(At::root(&root, &diagnostics));
    diagnostics.finish(value)
}

/// Checks only that a text is within the limits of size and nesting, and that no map in it repeats a key.
pub fn check_syntax(bytes: &[u8]) -> Result<(), Mistakes> {
    read_with(bytes, |at| at.visit_maps())
}

/// Checks a policy with a closed set of entities: every parent must be among them.
/// These mistakes have a path but no line, until [`locate`] gives them one.
pub fn check_entities<'a>(
    policy: &'a Policy,
    entities: impl IntoIterator<Item = (&'a Id, &'a Entity)>,
) -> Result<(), Mistakes> {
    let diagnostics = Diagnostics::default();
    check(
        policy,
        &Vec::from_iter(entities),
        Absent::Missing,
        &diagnostics,
    );
    diagnostics.finish(())
}

/// Checks a policy with one record, whoever its parent is.
pub fn check_record(policy: &Policy, id: &Id, entity: &Entity) -> Result<(), Mistakes> {
    let diagnostics = Diagnostics::default();
    check(policy, &[(id, entity)], Absent::MayBeStored, &diagnostics);
    diagnostics.finish(())
}

/// Gives a line and a column to each mistake whose path stands in this document.
pub fn locate(bytes: &[u8], mistakes: Mistakes) -> Mistakes {
    let diagnostics = Diagnostics::keeping(KeepPositions::Records);
    if read_into(bytes, Absent::MayBeStored, &diagnostics).is_err() {
        return mistakes;
    }
    for mistake in mistakes.iter() {
        diagnostics.add_at(&mistake.path, &mistake.message);
    }
    diagnostics.finish(()).err().unwrap_or(mistakes)
}

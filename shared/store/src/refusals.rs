//! Refusal counts. A sheet holds some of what one instance counted in one minute.
//!
//! Only its instance writes a sheet, and always whole, so a write that applies twice counts nothing twice.
//! An erasure takes entities out and lists their hashes on the sheet, so that its instance leaves them out too.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use weir_rules::{Id, Name, Namespace, Time};

use crate::expression::Update;
use crate::item::{Attributes, Item, Key, expiry, hex, json, number, text};
use crate::table::traced;
use crate::{Store, StoreError, Written, erased_name, persisting, retrying};

/// How long counts are kept, in milliseconds.
pub const REFUSALS_KEPT: i64 = 30 * Time::DAY;

/// A sum reads at most so many pages of 1 MB.
const MAX_PAGES: usize = 8;

/// What a sheet's item takes beside its counts and its namespace, rounded up.
const OVERHEAD_BYTES: usize = 130;

/// What one limit refused, and what it would have refused were it no shadow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "(u64, u64)", into = "(u64, u64)")]
pub struct Refused {
    pub refused: u64,
    pub shadowed: u64,
}

/// By entity, resource and limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RefusalCounts(BTreeMap<Id, BTreeMap<Id, BTreeMap<Name, Refused>>>);

#[derive(Clone, Debug)]
pub struct RefusalSheet {
    pub namespace: Namespace,
    pub minute: Time,
    pub id: u64,
    pub counts: RefusalCounts,
}

/// The sum of a range's sheets.
#[derive(Debug, Default)]
pub struct RefusalSum {
    /// By entity, resource and limit.
    pub counts: BTreeMap<(Id, Id, Name), Refused>,
    /// The same counts, by their minute.
    pub minutes: BTreeMap<Time, Refused>,
    /// If the range was too large to read, the oldest minute that was reached.
    pub truncated_at: Option<Time>,
}

impl Refused {
    pub const REFUSED: Self = Self {
        refused: 1,
        shadowed: 0,
    };
    pub const SHADOWED: Self = Self {
        refused: 0,
        shadowed: 1,
    };
}

impl From<(u64, u64)> for Refused {
    fn from((refused, shadowed): (u64, u64)) -> Self {
        Self { refused, shadowed }
    }
}

impl From<Refused> for (u64, u64) {
    fn from(count: Refused) -> Self {
        (count.refused, count.shadowed)
    }
}

impl std::ops::AddAssign for Refused {
    fn add_assign(&mut self, more: Self) {
        self.refused = self.refused.saturating_add(more.refused);
        self.shadowed = self.shadowed.saturating_add(more.shadowed);
    }
}

impl RefusalCounts {
    pub fn add(&mut self, entity: &Id, resource: &Id, limit: &Name, count: Refused) {
        let resources = self.0.entry(entity.clone()).or_default();
        let limits = resources.entry(resource.clone()).or_default();
        *limits.entry(limit.clone()).or_default() += count;
    }

    fn rows(&self) -> impl Iterator<Item = (&Id, &Id, &Name, Refused)> {
        self.0.iter().flat_map(|(entity, resources)| {
            resources.iter().flat_map(move |(resource, limits)| {
                limits
                    .iter()
                    .map(move |(limit, count)| (entity, resource, limit, *count))
            })
        })
    }
}

impl RefusalSheet {
    /// This sheet with a later one's counts added, unless that would cost more to write than the later one alone.
    pub fn extended_by(&self, later: &Self) -> Option<Self> {
        let mut extended = self.clone();
        for (entity, resource, limit, count) in later.counts.rows() {
            extended.counts.add(entity, resource, limit, count);
        }
        (self.minute == later.minute && extended.write_units() <= later.write_units())
            .then_some(extended)
    }

    fn write_units(&self) -> usize {
        let counts = serde_json::to_vec(&self.counts).map_or(0, |json| json.len());
        (OVERHEAD_BYTES + self.namespace.len() + counts).div_ceil(1024)
    }
}

impl RefusalSum {
    fn add(&mut self, sheet: &Item, only: Option<&Id>) -> Result<(), StoreError> {
        sheet.check_format()?;
        let counts: RefusalCounts = sheet.required_json("counts")?;
        let minute = minute_of(sheet)?;
        for (entity, resource, limit, count) in counts.rows() {
            if only.is_none_or(|only| only == entity) {
                let key = (entity.clone(), resource.clone(), limit.clone());
                *self.counts.entry(key).or_default() += count;
                *self.minutes.entry(minute).or_default() += count;
            }
        }
        Ok(())
    }
}

fn key(namespace: &Namespace, sort_key: String) -> Key {
    Key::new("refusals", &[namespace], sort_key)
}

pub(crate) fn counts_any(sheet: &Item, ids: &BTreeSet<Id>) -> Result<bool, StoreError> {
    sheet.check_format()?;
    let counts: RefusalCounts = sheet.required_json("counts")?;
    Ok(counts.0.keys().any(|id| ids.contains(id)))
}

fn minute_of(key: &Item) -> Result<Time, StoreError> {
    let sort_key: String = key.required("sk")?;
    sort_key
        .rsplit_once('-')
        .and_then(|(minute, _)| minute.parse().ok())
        .ok_or_else(|| StoreError::Corrupt("its key names no minute".into()))
}

impl Store {
    /// Sent once, and again only if an erasure has been at the sheet. It changes nothing if a later state of the sheet got there first.
    pub async fn put_refusals(&self, sheet: &RefusalSheet) -> Result<(), StoreError> {
        let sort_key = format!("{}-{}", sheet.minute, hex(&sheet.id.to_be_bytes()));
        let each = sheet.counts.rows().map(|(.., count)| count);
        let total: u64 = each.map(|count| count.refused + count.shadowed).sum();
        let mut update = Update::new(key(&sheet.namespace, sort_key));
        update.require_absent_or("total", "<", number(total));
        update.set("total", number(total));
        update.set("ttl", expiry(sheet.minute + Time::MINUTE + REFUSALS_KEPT));
        let mut counts = sheet.counts.clone();
        let mut erased: Option<String> = None;
        loop {
            let mut update = update.clone();
            update.require_text("erased", erased.as_deref());
            update.set("counts", json(&counts));
            let Written::Refused(Some(stored)) = self.update(update).await? else {
                return Ok(());
            };
            let listed = stored.optional("erased")?;
            if listed == erased {
                return Ok(());
            }
            erased = listed;
            let hashes: BTreeSet<String> = stored.json("erased")?.unwrap_or_default();
            counts
                .0
                .retain(|id, _| !hashes.contains(&erased_name(&sheet.namespace, Some(id))));
        }
    }

    /// Takes these entities' counts out of a stored sheet.
    pub(crate) async fn strip_refusals(
        &self,
        namespace: &Namespace,
        mut sheet: Item,
        ids: &BTreeSet<Id>,
    ) -> Result<(), StoreError> {
        while counts_any(&sheet, ids)? {
            let mut counts: RefusalCounts = sheet.required_json("counts")?;
            let mut hashes: BTreeSet<String> = sheet.json("erased")?.unwrap_or_default();
            let theirs = counts.0.keys().filter(|id| ids.contains(*id));
            hashes.extend(theirs.map(|id| erased_name(namespace, Some(id))));
            counts.0.retain(|id, _| !ids.contains(id));
            let mut update = Update::keeping_format(Key::of(&sheet)?);
            update.require("counts", "=", text(sheet.required::<String>("counts")?));
            update.set("counts", json(&counts));
            update.set("erased", json(&hashes));
            match persisting(|| self.update(update.clone())).await? {
                Written::Refused(Some(stored)) => sheet = stored,
                _ => break,
            }
        }
        Ok(())
    }

    /// Sums the whole minutes from `from` up to `to`, newest first. It retries by itself.
    pub async fn sum_refusals(
        &self,
        namespace: &Namespace,
        entity: Option<&Id>,
        from: Time,
        to: Time,
    ) -> Result<RefusalSum, StoreError> {
        let partition = key(namespace, String::new()).pk;
        // A bare minute sorts before all of its sheets, so `to` takes in none of its own.
        let query = self
            .client
            .query()
            .table_name(&*self.table)
            .scan_index_forward(false)
            .key_condition_expression("pk = :partition AND sk BETWEEN :from AND :to")
            .expression_attribute_values(":partition", text(partition))
            .expression_attribute_values(":from", text(from))
            .expression_attribute_values(":to", text(to));
        let mut sum = RefusalSum::default();
        let mut last = None;
        for _ in 0..MAX_PAGES {
            let page = query.clone().set_exclusive_start_key(last);
            let reply =
                retrying(|| async { Ok(traced("Query", page.clone().send()).await?) }).await?;
            for sheet in reply.items() {
                sum.add(sheet, entity)?;
            }
            last = reply.last_evaluated_key;
            if last.is_none() {
                break;
            }
        }
        sum.truncated_at = last.as_ref().map(minute_of).transpose()?;
        Ok(sum)
    }
}

//! An item without its namespace. Whatever it holds, it can only be put into the namespace that the caller names.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::types::AttributeValue;
use serde::{Deserialize, Serialize};
use weir_rules::{Block, BucketId, Id, Namespace};

use super::kind::ItemKind;
use crate::item::{Attributes, FORMAT, Item, Key, hex, join, json, number, text};
use crate::{
    AuditEntry, Blob, BucketItem, BucketItemId, Counters, EntityItem, Gate, Head, RefusalCounts,
    StoreError, StoredAlert, alert, entity, usage,
};

/// The attributes that name the namespace.
const PLACING: [&str; 3] = ["pk", "sk", "list"];

/// DynamoDB's limits on an item, a partition key and a sort key.
const MAX_BYTES: [usize; 3] = [400 << 10, 2048, 1024];

/// One line of an export.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Portable {
    kind: ItemKind,
    /// The parts of the partition key that follow the namespace.
    key: Vec<String>,
    sort: String,
    item: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Value {
    S(String),
    /// A whole number.
    N(String),
    /// In hexadecimal.
    B(String),
    /// Of whole numbers.
    M(BTreeMap<String, String>),
}

/// Where an item goes in an export. Neither part has a character below U+001F.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    /// A bucket's items, snapshots and outbox items share one. Any other item has its own.
    pub group: String,
    pub member: String,
}

fn corrupt(cause: &str) -> StoreError {
    StoreError::Corrupt(cause.into())
}

impl Value {
    fn of(value: &AttributeValue) -> Option<Self> {
        Some(match value {
            AttributeValue::S(text) => Self::S(text.clone()),
            AttributeValue::N(digits) => Self::N(digits.clone()),
            AttributeValue::B(bytes) => Self::B(hex(bytes.as_ref())),
            AttributeValue::M(map) => {
                let entries = map.iter();
                let entries = entries.map(|(key, n)| Some((key.clone(), n.as_n().ok()?.clone())));
                Self::M(entries.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    fn stored(&self) -> Option<AttributeValue> {
        let whole = |digits: &str| {
            let parsed: i128 = digits.parse().ok()?;
            (parsed.unsigned_abs() < 10u128.pow(38)).then(|| number(parsed))
        };
        match self {
            Self::S(value) => Some(text(value)),
            Self::N(digits) => whole(digits),
            Self::B(digits) => Some(AttributeValue::B(hex::decode(digits).ok()?.into())),
            Self::M(map) => {
                let entries = map
                    .iter()
                    .map(|(key, n)| Some((key.clone(), whole(n).filter(|_| !key.is_empty())?)));
                entries.collect::<Option<_>>().map(AttributeValue::M)
            }
        }
    }

    /// Roughly what DynamoDB counts.
    fn bytes(&self) -> usize {
        match self {
            Self::S(text) => text.len(),
            Self::N(digits) | Self::B(digits) => digits.len() / 2 + 2,
            Self::M(map) => map.iter().map(|(key, n)| key.len() + n.len() / 2 + 3).sum(),
        }
    }
}

impl Order {
    /// Of any item but one in the outbox, whose key does not name its bucket.
    pub(super) fn of_key(key: &Key) -> Self {
        let (prefix, parts) = key.kind_and_parts();
        let sort = Vec::from_iter(key.sk.split(crate::item::SEPARATOR));
        match (prefix, &parts[..], &sort[..]) {
            ("bucket", [_, entity, resource, ..], _)
            | ("usage", [_, entity], [_, resource, ..]) => Self::in_bucket(entity, resource, key),
            _ => Self {
                group: join(&[&key.pk, &key.sk]),
                member: String::new(),
            },
        }
    }

    fn in_bucket(entity: &str, resource: &str, key: &Key) -> Self {
        Self {
            group: join(&["~", entity, resource]),
            member: join(&[&key.pk, &key.sk]),
        }
    }

    /// Where a scanned item goes.
    pub fn of(item: &Item) -> Result<Self, StoreError> {
        let key = Key::of(item)?;
        if ItemKind::of(&key)? != Some(ItemKind::Outbox) {
            return Ok(Self::of_key(&key));
        }
        let alert = StoredAlert::decode(item)?;
        Ok(Self::in_bucket(&alert.entity, &alert.resource, &key))
    }
}

impl Portable {
    /// `None` for an item that stays behind.
    pub fn of(item: &Item) -> Result<Option<Self>, StoreError> {
        let key = Key::of(item)?;
        let Some(kind) = ItemKind::of(&key)? else {
            return Ok(None);
        };
        let mut attributes = BTreeMap::new();
        for (name, value) in item {
            // An apply that was only announced is the source's to finish.
            let is_announcement =
                kind == ItemKind::Gate && ["document", "prune"].contains(&&**name);
            if !is_announcement && !PLACING.contains(&&**name) {
                let value = Value::of(value)
                    .ok_or_else(|| corrupt(&format!("{name:?} of {:?} is malformed", key.pk)))?;
                attributes.insert(name.clone(), value);
            }
        }
        let parts = key.kind_and_parts().1.into_iter().skip(1);
        Ok(Some(Self {
            kind,
            key: parts.map(String::from).collect(),
            sort: key.sk,
            item: attributes,
        }))
    }

    pub fn kind(&self) -> ItemKind {
        self.kind
    }

    /// Whether a person would not count it: a shard, an entity's copy of an entry, or an entity without a record.
    pub fn is_secondary(&self) -> bool {
        match self.kind {
            ItemKind::Bucket => self.key.len() > 2,
            ItemKind::Audit | ItemKind::Alert => !self.key.is_empty(),
            ItemKind::Entity => !self.item.contains_key("record"),
            _ => false,
        }
    }

    /// The item under the namespace's key, and otherwise as it was exported.
    pub(super) fn keyed(&self, namespace: &Namespace) -> Result<Item, StoreError> {
        if self.key.iter().any(|part| part.parse::<Id>().is_err()) {
            return Err(corrupt("a part of its key is not an id"));
        }
        let mut parts = vec![&**namespace];
        parts.extend(self.key.iter().map(String::as_str));
        let key = Key::new(self.kind.prefix(), &parts, &self.sort);
        if key.sk.is_empty() || ItemKind::of(&key) != Ok(Some(self.kind)) {
            return Err(corrupt("its key is not that of its kind"));
        }
        let bytes = self
            .item
            .iter()
            .map(|(name, value)| name.len() + value.bytes());
        let (pk, sk) = (key.pk.len(), key.sk.len());
        let sizes = [bytes.sum::<usize>() + pk + sk, pk, sk];
        if sizes.iter().zip(MAX_BYTES).any(|(size, most)| *size > most) {
            return Err(corrupt("it is larger than DynamoDB allows"));
        }
        let mut item = key.attributes();
        for (name, value) in &self.item {
            let is_allowed = !name.is_empty() && !PLACING.contains(&&**name);
            let value = value.stored().filter(|_| is_allowed);
            let value = value.ok_or_else(|| corrupt(&format!("its {name:.80?} is malformed")))?;
            item.insert(name.clone(), value);
        }
        Ok(item)
    }

    /// What an import writes for it, or why no release could read that.
    pub fn placed_in(&self, namespace: &Namespace) -> Result<Vec<Item>, StoreError> {
        let mut item = self.keyed(namespace)?;
        item.check_format()?;
        let mut link = None;
        match self.kind {
            ItemKind::Head => drop(Head::decode(&item)?),
            ItemKind::Gate => drop(Gate::decode(&item)?),
            ItemKind::PolicyText | ItemKind::DocumentText => drop(item.required::<String>("text")?),
            ItemKind::Revision => drop(item.required_json::<Blob>("document")?),
            ItemKind::DroppedUnit => {}
            ItemKind::Block => drop(item.required_json::<Block>("block")?),
            ItemKind::Audit => drop(item.required_json::<AuditEntry>("entry")?),
            ItemKind::Refusals => drop(item.required_json::<RefusalCounts>("counts")?),
            ItemKind::Entity => link = place_entity(&mut item, namespace)?,
            ItemKind::Outbox | ItemKind::Alert => self.place_alert(&mut item, namespace)?,
            ItemKind::Snapshot => usage::list_snapshot(&mut item, namespace)?,
            ItemKind::Bucket => {
                BucketItemId::of(&item)?;
                BucketItem::decode(&item)?;
                Counters::decode(&item)?;
                item.insert("writer".into(), number(BucketItem::IMPORTER));
            }
        }
        Ok([item].into_iter().chain(link).collect())
    }

    /// An alert's id is a hash of its namespace too, and is in its keys.
    fn place_alert(&self, item: &mut Item, namespace: &Namespace) -> Result<(), StoreError> {
        let StoredAlert {
            entity,
            resource,
            crossing,
            ..
        } = StoredAlert::decode(item)?;
        let bucket = BucketId {
            namespace: namespace.clone(),
            entity,
            resource,
        };
        let alert = StoredAlert::new(&bucket, crossing);
        let key = if self.kind == ItemKind::Outbox {
            // If it is unsent, the source sends it.
            let sent_at = number(alert.crossing.at.millis());
            item.entry("sent_at".into()).or_insert(sent_at);
            alert::outbox(namespace, &alert.id)
        } else {
            let owner = self.is_secondary().then_some(&alert.entity);
            alert::list(namespace, owner, &alert.sort_key())
        };
        item.extend(key.attributes());
        item.insert("alert".into(), json(&alert));
        Ok(())
    }
}

/// Lists an entity under its parent, and gives the link to it.
fn place_entity(item: &mut Item, namespace: &Namespace) -> Result<Option<Item>, StoreError> {
    let id: Id = item.required("sk")?;
    item.extend(entity::key(namespace, &id).attributes());
    let decoded = EntityItem::decode(Some(item))?;
    let Some(parent) = decoded.parent() else {
        return Ok(None);
    };
    item.insert("list".into(), text(entity::listing(namespace, parent)));
    let mut link = entity::link(namespace, parent, &id).attributes();
    link.insert("format".into(), number(FORMAT));
    Ok(Some(link))
}

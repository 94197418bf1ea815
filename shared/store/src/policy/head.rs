//! The item that says which policy is in force.

use weir_rules::{Decimals, Namespace, Policy};

use crate::expression::Update;
use crate::item::{Attributes, Item, Key, number};
use crate::retry::retrying_through_conflicts;
use crate::{Blob, Blocks, INDEX, Read, Store, StoreError, retrying};

/// What limiters read: the head, and the policy without its entities.
pub(super) const POLICY: &str = "policy";

/// Which policy is in force. Every limiter reads it every few seconds, so it stays small.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    /// 0 until a policy is applied.
    pub revision: u64,
    /// The revision changes both the policy and some entities, and those are not all written yet.
    pub applying: bool,
    /// The blocks that cover every entity.
    pub blocks: Blocks,
    /// Set before the first entity item is written, and for good. Until then limiters need read none.
    pub has_entities: bool,
    /// The places of every unit that has had any, whether or not the policy still names it.
    pub decimals: Decimals,
    /// Whether it is in the index. Version 0.1 puts none there.
    pub(super) is_listed: bool,
    /// Where the policy's text is. A namespace that is made again counts its revisions again, so only this tells them apart.
    pub policy: Option<Blob>,
}

impl Head {
    pub(crate) fn key(namespace: &Namespace) -> Key {
        Key::new(POLICY, &[namespace], "head")
    }

    pub(crate) fn decode(item: &Item) -> Result<Self, StoreError> {
        item.check_format()?;
        let revision = item.optional("revision")?.unwrap_or(0);
        Ok(Self {
            revision,
            applying: item.optional("applying")? == Some(revision),
            blocks: Blocks::decode(item)?,
            has_entities: item.contains_key("has_entities"),
            decimals: item.json("decimals")?.unwrap_or_default(),
            is_listed: item.contains_key(INDEX),
            policy: item.json("policy")?,
        })
    }
}

impl Store {
    pub async fn head(&self, namespace: &Namespace, read: Read) -> Result<Head, StoreError> {
        self.get(&Head::key(namespace), read)
            .await?
            .as_ref()
            .map_or(Ok(Head::default()), Head::decode)
    }

    /// Comes before any write to an entity item. It retries by itself.
    pub(crate) async fn expect_entities(&self, namespace: &Namespace) -> Result<(), StoreError> {
        if !retrying(|| self.head(namespace, Read::Consistent))
            .await?
            .has_entities
        {
            let mut update = Update::new(Head::key(namespace));
            update.set("has_entities", number(1));
            retrying(|| self.update(update.clone())).await?;
        }
        Ok(())
    }

    /// The [shared policy](weir_rules::Document::shared_policy) that a head points at, if a policy was ever applied.
    pub async fn policy(
        &self,
        namespace: &Namespace,
        head: &Head,
    ) -> Result<Option<Policy>, StoreError> {
        let Some(blob) = &head.policy else {
            return Ok(None);
        };
        if *blob == Blob::importing() {
            return Err(StoreError::Unknown(
                "the namespace is being imported".into(),
            ));
        }
        self.read_blob(POLICY, namespace, blob).await.map(Some)
    }

    /// Tells limiters that a revision's entities are all written. It retries by itself.
    pub async fn mark_applied(
        &self,
        namespace: &Namespace,
        revision: u64,
    ) -> Result<(), StoreError> {
        let mut head = Update::new(Head::key(namespace));
        head.require("applying", "=", number(revision));
        head.remove("applying");
        retrying_through_conflicts(|| self.update(head.clone()))
            .await
            .map(drop)
    }
}

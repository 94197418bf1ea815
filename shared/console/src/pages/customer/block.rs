//! Blocking a customer, and lifting a block.

use serde::de::IgnoredAny;
use weir_api::{Route, UnblockReply};
use weir_rules::{Block, Id};
use weir_words::explanation::Lookup;

use super::fields::{self, Field, Form};
use super::lookup::Reader;
use crate::change::{Change, Done, Review};
use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

pub struct PutBlock(pub Id);
pub struct Unblock(pub Id);

/// The block in force on the same entity and resource, in words.
async fn existing(visit: &Visit<'_>, like: &Block) -> Result<Option<String>, Failure> {
    let is_same = |block: &Block| block.entity == like.entity && block.resource == like.resource;
    let found = Reader::new(visit).blocks(is_same).await?;
    Ok(found.first().map(|block| {
        let reason = block
            .reason
            .as_ref()
            .map(|reason| format!(" (reason: {reason})"));
        fields::block_terms(visit, block) + &reason.unwrap_or_default()
    }))
}

/// If a block has come or changed since the review, the reviewer has not agreed to replace or lift it.
async fn check_unchanged(visit: &Visit<'_>, like: &Block) -> Result<(), Failure> {
    match existing(visit, like).await? {
        Some(now)
            if !now
                .split_whitespace()
                .eq(visit.field("seen").split_whitespace()) =>
        {
            Err(Failure::invalid(format!(
                "Someone else has just put a block here, {now}."
            )))
        }
        _ => Ok(()),
    }
}

impl PutBlock {
    fn typed(&self, visit: &Visit<'_>) -> Result<Block, Failure> {
        Ok(Block {
            entity: Some(self.0.clone()),
            resource: fields::parsed(visit.field("resource"), "Resource")?,
            until: fields::future_time(visit, "until", "Until")?,
            reason: fields::parsed(visit.field("reason").trim(), "Reason")?,
        })
    }
}

impl Change for PutBlock {
    async fn form(&self, visit: &Visit<'_>, refusal: Option<&Failure>) -> Outcome {
        let fields = vec![
            Field::new(
                visit,
                "reason",
                "Reason",
                "It is kept in the audit, and quoted to callers that are refused.",
            ),
            Field::time(
                visit,
                "until",
                "Until",
                "Leave it empty to block until someone lifts it.",
            ),
            Field::new(
                visit,
                "resource",
                "Resource",
                "Leave it empty to block every resource.",
            ),
        ];
        let about = "A block refuses requests whatever the limits say.".into();
        Form {
            visit,
            id: &self.0,
            title: "Block",
            about,
            refusal,
            fields,
        }
        .show()
    }

    async fn review(&self, visit: &Visit<'_>) -> Outcome {
        let block = self.typed(visit)?;
        let seen = existing(visit, &block).await?;
        let mut effects = vec![format!(
            "Requests of {} and of every customer under it are refused, {}.",
            self.0,
            fields::block_terms(visit, &block)
        )];
        effects.extend(
            block
                .reason
                .map(|reason| format!("The reason given: {reason}")),
        );
        visit.render(&Review {
            visit,
            title: format!("Block {}?", self.0),
            effects,
            warnings: seen
                .iter()
                .map(|seen| format!("This replaces the block {seen}."))
                .collect(),
            button: "Block",
            is_dangerous: true,
            pinned: vec![("seen", seen.unwrap_or_default())],
        })
    }

    async fn apply(&self, visit: &Visit<'_>) -> Result<Done, Failure> {
        let block = self.typed(visit)?;
        check_unchanged(visit, &block).await?;
        visit
            .call(Route::Block)
            .json(&block)
            .fetch::<IgnoredAny>()
            .await?;
        Ok(Done {
            notice: format!(
                "{} is blocked {}.",
                self.0,
                fields::block_terms(visit, &block)
            ),
            to: visit.customer_link(&self.0),
        })
    }
}

impl Unblock {
    fn named(&self, visit: &Visit<'_>) -> Result<Block, Failure> {
        Ok(Block {
            entity: Some(self.0.clone()),
            resource: visit.parsed("resource")?,
            ..Block::default()
        })
    }
}

impl Change for Unblock {
    async fn form(&self, visit: &Visit<'_>, refusal: Option<&Failure>) -> Outcome {
        // There is nothing to type.
        if !visit.is_post && visit.may_change {
            return self.review(visit).await;
        }
        let about = "Lifting a block leaves requests to the limits again.".into();
        Form {
            visit,
            id: &self.0,
            title: "Unblock",
            about,
            refusal,
            fields: vec![],
        }
        .show()
    }

    async fn review(&self, visit: &Visit<'_>) -> Outcome {
        let seen = existing(visit, &self.named(visit)?).await?;
        let seen =
            seen.ok_or_else(|| Failure::NotFound("That block has ended, or was lifted.".into()))?;
        visit.render(&Review {
            visit,
            title: format!("Unblock {}?", self.0),
            effects: vec![
                format!("Lifts the block {seen}."),
                "Its limits, and any other block, still apply.".into(),
            ],
            warnings: vec![],
            button: "Unblock",
            is_dangerous: false,
            pinned: vec![("seen", seen)],
        })
    }

    async fn apply(&self, visit: &Visit<'_>) -> Result<Done, Failure> {
        let block = self.named(visit)?;
        check_unchanged(visit, &block).await?;
        let reply: UnblockReply = visit.call(Route::Unblock).json(&block).fetch().await?;
        let notice = if reply.removed {
            "The block was lifted."
        } else {
            "That block had already ended."
        };
        Ok(Done {
            notice: notice.into(),
            to: visit.customer_link(&self.0),
        })
    }
}

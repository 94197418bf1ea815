//! `weir explain`: gathers the buckets that a request reaches, and the server's own verdict on it.

use std::{collections::BTreeMap, ops::ControlFlow, process::ExitCode};

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use weir_rules::{Amounts, Billing, Block, Id, Limit, MAX_CHAIN, Mode, Name, Request, Time};

use super::{report, verdict::Row};
use crate::client::{Client, Target};
use crate::{Failure, REFUSED};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if the request would be admitted, 1 if refused, and 2 on a failure.

Examples:
  weir explain acme
  weir explain key-1 chat tokens=5000",
    override_usage = "weir explain [OPTIONS] <ENTITY> [RESOURCE] [UNIT=AMOUNT]..."
)]
pub struct Options {
    #[command(flatten)]
    request: crate::request::Request,
    #[command(flatten)]
    target: Target,
}

pub struct Explanation {
    pub consume: Amounts,
    pub buckets: Vec<Reached>,
    pub blocks: Vec<Block>,
    pub verdict: Verdict,
}

pub struct Reached {
    pub bucket: Bucket,
    /// How the request comes to it, unless it names it.
    pub role: Option<String>,
    pub charged: bool,
    pub billing: Billing,
    reply: Value,
}

/// The reply of `GET /bucket`.
#[derive(Deserialize)]
pub struct Bucket {
    pub entity: Id,
    pub resource: Id,
    pub checked_at: Time,
    pub shards: u8,
    pub regrouping: bool,
    pub plan: Option<Name>,
    parent: Option<Id>,
    pub rules: Rules,
    pub limits: Vec<Row>,
    pub shard_states: Vec<Shard>,
}

#[derive(Deserialize)]
pub struct Rules {
    pub limits: BTreeMap<Name, Limit>,
    pub mode: Mode,
    cascade: bool,
    counts_toward: Vec<Id>,
}

#[derive(Deserialize)]
pub struct Shard {
    pub remaining: BTreeMap<Name, f64>,
}

/// The reply of `POST /check`.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Verdict {
    Decided {
        allowed: bool,
        retry_after_ms: u64,
        limits: Vec<Row>,
    },
    Never {
        code: String,
        detail: String,
    },
}

impl Options {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let (request, client) = (self.request.parse()?, self.target.connect().await?);
        let reply = client
            .send(
                Method::POST,
                "check",
                &[],
                &[],
                json!(request).to_string().into(),
            )
            .await?;
        let check = if reply.is_refusal() || reply.code() == Some("no-policy") {
            reply.body
        } else {
            reply.success()?
        };
        let buckets = reach(&client, &request).await?;
        let blocks = blocks(&client, &buckets).await?;
        let replies: Vec<_> = buckets.iter().map(|reached| &reached.reply).collect();
        let allowed = check["allowed"] == true;
        let mut body = json!({"allowed": allowed, "request": request, "check": check, "buckets": replies, "blocks": blocks});
        let explanation = Explanation {
            consume: request.consume,
            buckets,
            blocks,
            verdict: serde_json::from_value(check)?,
        };
        body["change_pending"] = explanation.is_change_pending().into();
        report(&client, &body, explanation.lines())?;
        Ok(if allowed {
            ExitCode::SUCCESS
        } else {
            ExitCode::from(REFUSED)
        })
    }
}

/// The entity's bucket and shared budgets, then each ancestor's.
async fn reach(client: &Client, request: &Request) -> Result<Vec<Reached>, Failure> {
    let (mut all, mut entity, mut role, mut charged) =
        (Vec::<Reached>::new(), request.entity.clone(), None, true);
    let mut unbilled = 0;
    for _ in 0..MAX_CHAIN {
        let own = read(client, &entity, &request.resource, role, charged).await?;
        let (parent, cascade) = (own.bucket.parent.clone(), own.bucket.rules.cascade);
        let shared = std::collections::BTreeSet::from_iter(own.bucket.rules.counts_toward.clone());
        all.push(own);
        for other in shared
            .iter()
            .filter(|other| charged && **other != request.resource)
        {
            let budget = read(client, &entity, other, Some("shared budget".into()), true).await?;
            all.extend((!budget.bucket.limits.is_empty()).then_some(budget));
        }
        if let Some(billing) = billing(client, &entity).await? {
            all[unbilled..]
                .iter_mut()
                .for_each(|reached| reached.billing = billing.clone());
            unbilled = all.len();
        }
        let Some(parent) = parent else { break };
        (role, charged) = (Some(format!("parent of {entity:?}")), charged && cascade);
        entity = parent;
    }
    Ok(all)
}

async fn read(
    client: &Client,
    entity: &Id,
    resource: &Id,
    role: Option<String>,
    charged: bool,
) -> Result<Reached, Failure> {
    let mut reply = client
        .get(
            "bucket",
            &[
                ("entity", entity.to_string()),
                ("resource", resource.to_string()),
            ],
        )
        .await?;
    reply["charged"] = charged.into();
    Ok(Reached {
        bucket: serde_json::from_value(reply.clone())?,
        role,
        charged,
        billing: Billing::default(),
        reply,
    })
}

async fn blocks(client: &Client, buckets: &[Reached]) -> Result<Vec<Block>, Failure> {
    let applies = |block: &Block| {
        buckets.iter().any(|Reached { bucket, .. }| {
            block
                .entity
                .as_ref()
                .is_none_or(|entity| *entity == bucket.entity)
                && block.covers(&bucket.resource, bucket.checked_at)
        })
    };
    let mut found = vec![];
    let each = |items: Vec<Value>| {
        found.extend(
            items
                .into_iter()
                .filter_map(|item| serde_json::from_value(item).ok())
                .filter(applies),
        );
        ControlFlow::Continue(())
    };
    client
        .pages("blocks", &[("limit", "1000".into())], each)
        .await?;
    Ok(found)
}

async fn billing(client: &Client, entity: &Id) -> Result<Option<Billing>, Failure> {
    let reply = client
        .send(
            Method::GET,
            "entity",
            &[("id", entity.to_string())],
            &[],
            vec![],
        )
        .await?;
    if reply.code() == Some("not-found") {
        return Ok(None);
    }
    Ok(serde_json::from_value(reply.success()?["billing"].take())?)
}

//! `weir block`, `unblock` and `blocks`.

use serde_json::json;
use weir_rules::{Id, Period, Time};

use super::{Table, list, now, print, report, time};
use crate::{Failure, client::Target};

#[derive(clap::Args)]
struct Whom {
    /// The entity. A block on it also stops its children
    #[arg(required_unless_present = "all")]
    entity: Option<Id>,
    /// Every entity in the namespace
    #[arg(long, conflicts_with = "entity")]
    all: bool,
    /// One resource [default: all]
    #[arg(long)]
    resource: Option<Id>,
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:
  weir block acme --for 1h --reason \"retry storm\"
  weir block --all --resource chat --until 2027-03-01T12:00:00Z",
    override_usage = "weir block [OPTIONS] <ENTITY|--all>"
)]
pub struct Block {
    #[command(flatten)]
    whom: Whom,
    /// How long, by the server's clock: 30min, 1h, 2d [default: until it is lifted]
    #[arg(long = "for", value_name = "PERIOD", conflicts_with = "until")]
    period: Option<Period>,
    /// When it ends: an RFC 3339 time, or a date in UTC
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Time>,
    /// Shown to refused callers and in the audit trail
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    target: Target,
}

impl Block {
    pub async fn run(self) -> Result<(), Failure> {
        let (
            client,
            Whom {
                entity, resource, ..
            },
        ) = (self.target.connect().await?, self.whom);
        let until = match self.period {
            Some(period) => Some(now(&client).await + period.millis()),
            None => self.until,
        };
        let block = weir_rules::Block {
            entity,
            resource,
            until,
            reason: self.reason,
        };
        let endless = until
            .is_none()
            .then(|| "It stays until `weir unblock` lifts it.".into());
        report(
            &client,
            &client.post("block", &json!(block)).await?,
            [block.to_string()].into_iter().chain(endless),
        )
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Name the entity and resource exactly as they were blocked.

Examples:
  weir unblock acme
  weir unblock --all --resource chat",
    override_usage = "weir unblock [OPTIONS] <ENTITY|--all>"
)]
pub struct Unblock {
    #[command(flatten)]
    whom: Whom,
    #[command(flatten)]
    target: Target,
}

impl Unblock {
    pub async fn run(self) -> Result<(), Failure> {
        let (
            client,
            Whom {
                entity, resource, ..
            },
        ) = (self.target.connect().await?, self.whom);
        let named =
            |id: &Option<Id>, all: &str| id.as_ref().map_or(all.into(), |id| format!("{id:?}"));
        let whom = format!(
            "{} on {}",
            named(&entity, "every entity"),
            named(&resource, "every resource")
        );
        let reply = client
            .post(
                "unblock",
                &json!(weir_rules::Block {
                    entity,
                    resource,
                    ..Default::default()
                }),
            )
            .await?;
        if reply["removed"] != true {
            return Err(format!(
                "there is no block of exactly {whom}: `weir blocks` lists those in force"
            )
            .into());
        }
        report(&client, &reply, [format!("Lifted the block of {whom}.")])
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  weir blocks --stack weir --namespace prod")]
pub struct List {
    #[command(flatten)]
    target: Target,
}

impl List {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let mut table = Table::new(&["ENTITY", "RESOURCE", "UNTIL", "REASON"], 0..0);
        let row = |block: weir_rules::Block| {
            let named = |id: Option<Id>| id.map_or("(all)".into(), |id| id.to_string());
            let until = block.until.map_or("(no end)".into(), |until| {
                format!("{:.0}", until.timestamp())
            });
            vec![
                named(block.entity),
                named(block.resource),
                until,
                block.reason.unwrap_or_default(),
            ]
        };
        let render = |blocks: Vec<_>| table.page(blocks.into_iter().map(row));
        let count = list(
            &client,
            "blocks",
            &[("limit", "1000".into())],
            usize::MAX,
            render,
        )
        .await?;
        if count == 0 && !client.json {
            print("No block is in force.\n")
        } else {
            Ok(())
        }
    }
}

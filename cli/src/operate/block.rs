//! `weir block`, `unblock` and `blocks`.

use weir_api::{ApiRequest, BlockBody, LARGEST_PAGE, PageQuery, Route, UnblockReply};
use weir_rules::{Block, Id, Period, Time};

use crate::args::parse_time;
use crate::client::Target;
use crate::exit::Failure;
use crate::list::print_list;
use crate::output::{Table, terminal};

#[derive(clap::Args)]
struct BlockedArgs {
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
pub struct BlockOptions {
    #[command(flatten)]
    blocked: BlockedArgs,
    /// How long, by the server's clock: 30min, 1h, 2d [default: until it is lifted]
    #[arg(long = "for", value_name = "PERIOD", conflicts_with = "until")]
    period: Option<Period>,
    /// When it ends: an RFC 3339 time, or a date in UTC
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Time>,
    /// Shown to refused callers and in the audit trail
    #[arg(long)]
    reason: Option<String>,
    #[command(flatten)]
    target: Target,
}

impl BlockOptions {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let until = match self.period {
            Some(period) => Some(client.now().await + period.millis()),
            None => self.until,
        };
        let body = BlockBody {
            entity: self.blocked.entity,
            resource: self.blocked.resource,
            until,
            reason: self.reason,
        };
        let reply = client
            .fetch(ApiRequest::new(Route::Block).json(&body)?)
            .await?;
        let mut lines = vec![Block::from(body).to_string()];
        if until.is_none() {
            lines.push("It stays until `weir unblock` lifts it.".into());
        }
        terminal::print_either(client.json, &reply.json()?, lines)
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
pub struct UnblockOptions {
    #[command(flatten)]
    blocked: BlockedArgs,
    #[command(flatten)]
    target: Target,
}

impl UnblockOptions {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let body = BlockBody {
            entity: self.blocked.entity,
            resource: self.blocked.resource,
            ..BlockBody::default()
        };
        let reply = client
            .fetch(ApiRequest::new(Route::Unblock).json(&body)?)
            .await?;
        let named = |id: Option<Id>, all: &str| id.map_or(all.into(), |id| format!("{id:?}"));
        let blocked = format!(
            "{} on {}",
            named(body.entity, "every entity"),
            named(body.resource, "every resource")
        );
        if !reply.parse::<UnblockReply>()?.removed {
            return Err(format!(
                "there is no block of exactly {blocked}: `weir blocks` lists those in force"
            )
            .into());
        }
        let line = format!("Lifted the block of {blocked}.");
        terminal::print_either(client.json, &reply.json()?, [line])
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  weir blocks --stack weir --namespace prod")]
pub struct ListOptions {
    #[command(flatten)]
    target: Target,
}

impl ListOptions {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let mut table = Table::new(&["ENTITY", "RESOURCE", "UNTIL", "REASON"], 0..0);
        let render = |blocks: Vec<_>| table.page(blocks.into_iter().map(row));
        let count = print_list(&client, list_request()?, usize::MAX, render).await?;
        if count == 0 && !client.json {
            terminal::print("No block is in force.\n")?;
        }
        Ok(())
    }
}

/// Asks for every block in force.
pub fn list_request() -> Result<ApiRequest, Failure> {
    let query = PageQuery {
        limit: Some(LARGEST_PAGE),
        cursor: None,
    };
    ApiRequest::new(Route::Blocks).query(&query)
}

fn row(block: Block) -> Vec<String> {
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
}

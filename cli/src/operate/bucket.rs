//! `weir reset` and `weir top-up`.

use serde::Serialize;
use serde_json::Value;
use weir_api::{ErrorCode, ResetBody, Route, TopUpBody, TopUpReply};
use weir_rules::{Id, Name};

use crate::client::{ApiRequest, Target};
use crate::exit::Failure;
use crate::output::{grouped, terminal};

#[derive(clap::Args)]
struct BucketArgs {
    /// Whose bucket
    entity: Id,
    /// Which resource's
    #[arg(default_value = "default")]
    resource: Id,
}

#[derive(clap::Args)]
#[command(after_help = "Usage, parents and shared budgets are untouched.

Examples:
  weir reset acme chat
  weir reset acme chat --limit daily")]
pub struct ResetOptions {
    #[command(flatten)]
    bucket: BucketArgs,
    /// Only this limit; may be repeated [default: all]
    #[arg(long = "limit", value_name = "NAME")]
    limits: Vec<Name>,
    #[command(flatten)]
    target: Target,
}

impl ResetOptions {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let BucketArgs { entity, resource } = self.bucket;
        let limits = Some(self.limits).filter(|limits| !limits.is_empty());
        let which = limits
            .as_ref()
            .map_or("every limit".into(), |limits| limits.join(", "));
        let line = format!("Reset {which} of {entity:?} on {resource:?}.");
        let body = ResetBody {
            entity,
            resource: Some(resource),
            limits,
        };
        let reply = client
            .fetch(ApiRequest::new(Route::Reset).json(&body)?)
            .await?;
        terminal::print_either(client.json, &reply.json()?, [line])
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  weir top-up acme chat --limit daily --amount 500000
  weir top-up acme spend --limit budget --amount 2000 --idempotency-key ticket-4711")]
pub struct TopUpOptions {
    #[command(flatten)]
    bucket: BucketArgs,
    /// The limit to add to
    #[arg(long, value_name = "NAME")]
    limit: Name,
    /// How much, in the limit's unit
    #[arg(long)]
    amount: u64,
    /// A repeat with the same key within 24 hours adds nothing [default: a random one]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    target: Target,
}

#[derive(Serialize)]
struct TopUpJson {
    #[serde(flatten)]
    reply: Value,
    idempotency_key: String,
}

impl TopUpOptions {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let BucketArgs { entity, resource } = self.bucket;
        let what = format!(
            "{} of {entity:?} on {resource:?} by {}",
            self.limit,
            grouped(self.amount)
        );
        let body = TopUpBody {
            entity,
            resource: Some(resource),
            limit: self.limit,
            amount: self.amount.into(),
        };
        let key = self
            .idempotency_key
            .unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)));
        let request = ApiRequest::new(Route::TopUp)
            .json(&body)?
            .idempotency_key(Some(key.clone()))?;
        let unsure = |cause| {
            format!("{cause}\nTo retry without adding twice, add --idempotency-key {key:?}")
        };
        let reply = client.send(request).await.map_err(unsure)?;
        if reply.status >= 500 || reply.has_code(ErrorCode::InProgress) {
            return Err(unsure(reply.failure()).into());
        }
        let reply = reply.success()?;
        let line = if reply.parse::<TopUpReply>()?.replayed {
            format!("This key has already topped up {what}. Nothing more was added.")
        } else {
            format!("Topped up {what}.")
        };
        let json = TopUpJson {
            reply: reply.json()?,
            idempotency_key: key,
        };
        terminal::print_either(client.json, &json, [line])
    }
}

//! `weir reset` and `weir top-up`.

use http::Method;
use serde_json::json;
use weir_rules::{Id, Name};

use super::{figure, report};
use crate::{Failure, client::Target};

#[derive(clap::Args)]
struct Bucket {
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
pub struct Reset {
    #[command(flatten)]
    bucket: Bucket,
    /// Only this limit; may be repeated [default: all]
    #[arg(long = "limit", value_name = "NAME")]
    limits: Vec<Name>,
    #[command(flatten)]
    target: Target,
}

impl Reset {
    pub async fn run(self) -> Result<(), Failure> {
        let (client, Bucket { entity, resource }) = (self.target.connect().await?, self.bucket);
        let (mut body, mut which) = (
            json!({"entity": entity, "resource": resource}),
            "every limit".into(),
        );
        if !self.limits.is_empty() {
            (body["limits"], which) = (json!(self.limits), self.limits.join(", "));
        }
        let reply = client.post("reset", &body).await?;
        report(
            &client,
            &reply,
            [format!("Reset {which} of {entity:?} on {resource:?}.")],
        )
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  weir top-up acme chat --limit daily --amount 500000
  weir top-up acme spend --limit budget --amount 2000 --idempotency-key ticket-4711")]
pub struct TopUp {
    #[command(flatten)]
    bucket: Bucket,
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

impl TopUp {
    pub async fn run(self) -> Result<(), Failure> {
        let Self {
            bucket: Bucket { entity, resource },
            limit,
            amount,
            idempotency_key,
            target,
        } = self;
        let client = target.connect().await?;
        let key = idempotency_key.unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)));
        let body =
            json!({"entity": entity, "resource": resource, "limit": limit, "amount": amount})
                .to_string();
        let unsure = |cause| {
            format!("{cause}\nTo retry without adding twice, add --idempotency-key {key:?}")
        };
        let headers = [("Idempotency-Key", key.clone())];
        let reply = client
            .send(Method::POST, "top-up", &[], &headers, body.into())
            .await
            .map_err(unsure)?;
        if reply.status >= 500 || reply.code() == Some("in-progress") {
            return Err(unsure(reply.failure()).into());
        }
        let mut reply = reply.success()?;
        reply["idempotency_key"] = key.into();
        let what = format!(
            "{limit} of {entity:?} on {resource:?} by {}",
            figure(amount)
        );
        let line = if reply["replayed"] == true {
            format!("This key has already topped up {what}. Nothing more was added.")
        } else {
            format!("Topped up {what}.")
        };
        report(&client, &reply, [line])
    }
}

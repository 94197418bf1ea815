//! `weir reset`, and the arguments that name a bucket.

use weir_api::{ApiRequest, ResetBody, Route};
use weir_rules::{Id, Name};

use crate::client::Target;
use crate::exit::Failure;
use crate::output::terminal;

#[derive(clap::Args)]
pub struct BucketArgs {
    /// Whose bucket
    pub entity: Id,
    /// Which resource's
    #[arg(default_value = "default")]
    pub resource: Id,
}

#[derive(clap::Args)]
#[command(after_help = "Credit, usage, parents and shared budgets are untouched.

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

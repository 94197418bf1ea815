//! The operator's commands: entities, blocks, buckets, the audit trail and explanations.

mod audit;
mod block;
mod bucket;
mod entity;
mod explain;
mod output;
mod table;
mod verdict;

use std::process::ExitCode;

use crate::Failure;
pub use output::{Progress, list, print, report};
pub use table::{Table, figure};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each limit that a request meets, and why it would be refused. Charges nothing
    Explain(explain::Options),
    /// Read and change entity records
    Entity(entity::Options),
    /// Refuse an entity's requests, whatever the policy says
    Block(block::Block),
    /// Lift a block
    Unblock(block::Unblock),
    /// List the blocks in force
    Blocks(block::List),
    /// Fill a bucket's limits and forgive their debt
    Reset(bucket::Reset),
    /// Add to one limit: a quota until its next reset, a rate limit up to its capacity
    TopUp(bucket::TopUp),
    /// Show who changed what, newest first
    Audit(audit::Options),
    /// Sign leases with a new key
    RotateKey(audit::RotateKey),
}

pub async fn run(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Explain(options) => return options.run().await,
        Command::Entity(options) => options.run().await,
        Command::Block(options) => options.run().await,
        Command::Unblock(options) => options.run().await,
        Command::Blocks(options) => options.run().await,
        Command::Reset(options) => options.run().await,
        Command::TopUp(options) => options.run().await,
        Command::Audit(options) => options.run().await,
        Command::RotateKey(options) => options.run().await,
    }?;
    Ok(ExitCode::SUCCESS)
}

/// The time by the server's clock, which may be a manual one. A caller that may not read falls back on its own.
pub async fn now(client: &crate::client::Client) -> weir_rules::Time {
    let bucket = client
        .get("bucket", &[("entity", "weir-clock".into())])
        .await
        .unwrap_or_default();
    let own = || {
        weir_rules::Time::from_millis(
            std::time::UNIX_EPOCH
                .elapsed()
                .map_or(0, |age| age.as_millis() as i64),
        )
    };
    bucket["checked_at"]
        .as_str()
        .and_then(|text| text.parse().ok())
        .unwrap_or_else(own)
}

/// An RFC 3339 time, or a date for its start in UTC.
pub fn time(text: &str) -> Result<weir_rules::Time, weir_rules::Invalid> {
    format!("{text}T00:00:00Z")
        .parse()
        .or_else(|_| text.parse())
}

/// A query parameter, if it has a value.
pub fn filter(name: &'static str, value: &Option<impl ToString>) -> Option<(&'static str, String)> {
    value.as_ref().map(|value| (name, value.to_string()))
}

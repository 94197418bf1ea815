//! The operator's commands: entities, blocks, buckets, alerts, the audit trail and explanations.

mod alerts;
mod audit;
mod block;
mod bucket;
mod entity;
mod erase;
mod explain;
mod signing_key;
mod top_up;

use std::process::ExitCode;

use crate::exit::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each limit that a request meets, and why it would be refused. Charges nothing
    Explain(explain::Options),
    /// Read and change entity records
    Entity(entity::Options),
    /// Refuse an entity's requests, whatever the policy says
    Block(block::BlockOptions),
    /// Lift a block
    Unblock(block::UnblockOptions),
    /// List the blocks in force
    Blocks(block::ListOptions),
    /// Fill a bucket's limits, forgive their debt and lift their lockouts
    Reset(bucket::ResetOptions),
    /// Add to a quota or a rate limit, give a quota credit, or take credit back
    TopUp(top_up::Options),
    /// Show the thresholds that limits have crossed, newest first
    Alerts(alerts::Options),
    /// Show who changed what, newest first
    Audit(audit::Options),
    /// Sign leases with a new key
    RotateKey(signing_key::Options),
}

impl Command {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Explain(options) => return options.run().await,
            Self::Entity(options) => options.run().await,
            Self::Block(options) => options.run().await,
            Self::Unblock(options) => options.run().await,
            Self::Blocks(options) => options.run().await,
            Self::Reset(options) => options.run().await,
            Self::TopUp(options) => options.run().await,
            Self::Alerts(options) => options.run().await,
            Self::Audit(options) => options.run().await,
            Self::RotateKey(options) => options.run().await,
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

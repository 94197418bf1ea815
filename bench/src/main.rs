//! Weir's side of the benchmark, and the metered emulator that every limiter runs against. See docs/performance.md.

mod apply;
mod busy;
mod clocked;
mod error;
mod figures;
mod memory;
mod process;
mod rig;
mod table;
mod workloads;

use std::time::Duration;

use clap::Parser;

use crate::error::BoxError;
use crate::rig::Rig;

#[derive(Parser)]
enum Command {
    /// Serve an emulated DynamoDB on loopback that delays and bills each call. `POST /_meter` takes the bill.
    Table {
        port: u16,
        #[arg(default_value_t = 5)]
        delay_ms: u64,
    },
    /// Run one workload against that table, and print its figures as JSON
    Run(workloads::Options),
    /// Call on one key for some seconds, and print the same figures
    Busy(busy::Options),
    /// Run the aggregator over all of that table's stream
    Usage { port: u16 },
    /// Apply a large policy through the admin function's route, and print the peak memory
    Apply(apply::Options),
    /// Put distinct entities through one limiter, and print its memory as they go
    Memory {
        #[arg(default_value_t = 1_000_000)]
        entities: u64,
    },
}

// One thread, as in a Lambda environment.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    match Command::parse() {
        Command::Table { port, delay_ms } => {
            table::serve(port, Duration::from_millis(delay_ms)).await
        }
        Command::Busy(options) => busy::run(options).await,
        Command::Usage { port } => Rig::at(port).usage().catch_up().await,
        Command::Run(options) => workloads::run(options).await,
        Command::Apply(options) => apply::run(options).await,
        Command::Memory { entities } => memory::run(entities).await,
    }
}

//! Weir's side of the benchmark, and the metered emulator that every limiter runs against. See docs/performance.md.

mod apply;
mod error;
mod memory;
mod process;
mod table;
mod workloads;

use clap::Parser;

use crate::error::BoxError;

#[derive(Parser)]
enum Command {
    /// Serve an emulated DynamoDB on loopback that delays and bills each call. `POST /_meter` takes the bill.
    Table { port: u16 },
    /// Run one workload against that table, and print its figures as JSON
    Run(workloads::Options),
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
        Command::Table { port } => table::serve(port).await,
        Command::Run(options) => workloads::run(options).await,
        Command::Apply(options) => apply::run(options).await,
        Command::Memory { entities } => memory::run(entities).await,
    }
}

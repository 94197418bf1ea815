//! A deterministic simulation: real limiters, the real aggregator and the real expressions, on virtual time.
//!
//! One seed drives a whole run. See docs/simulation.md.

mod admin;
mod ask;
mod caller;
mod cashier;
mod checked;
mod checks;
mod faults;
mod feed;
mod fleet;
mod holder;
mod inbox;
mod insist;
mod job;
mod journal;
mod load;
mod model;
mod probes;
mod scenario;
mod table;
mod time;
mod world;

pub use faults::{Faults, Sabotage, Tally};
pub use load::{Load, Measured};
pub use scenario::{FailedSeed, Plot, SeedRun, run_seed, trace_seed};
pub use table::{Table, call_table};
pub use time::simulate;

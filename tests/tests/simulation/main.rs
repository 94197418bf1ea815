//! The simulation's quick runs, and its long ones, which are ignored unless asked for. See docs/simulation.md.

mod loads;
mod sabotage;
mod seeds;
mod support;
mod table;

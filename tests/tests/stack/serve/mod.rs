//! `weir serve`, on connections in memory so that time can be paused.

mod access;
mod connections;
mod draining;
mod probes;
mod support;

//! The public API, as a user's program meets it.

mod builder;
mod deciding;
mod holds;
mod money;
mod readme;
mod released;
mod spans;
mod testing;

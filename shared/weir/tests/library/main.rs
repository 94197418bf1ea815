//! The public API, as a user's program meets it.

mod builder;
mod deciding;
mod released;
mod spans;
mod testing;

//! A table that answers, but slowly, out of order, or with throttles.

mod rig;
mod slowness;
mod throttling;

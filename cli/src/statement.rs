//! `weir statement`. The figures and the CSV come from `weir-statement`.

mod json;
mod options;
mod source;
mod text;

pub use options::Options;

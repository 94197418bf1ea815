//! `weir export` and `weir import`: a namespace to a file, and back.

mod export;
mod import;
mod summary;

pub use export::Export;
pub use import::Import;

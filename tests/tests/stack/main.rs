//! The deployed stack: its template, and the usage and metrics that come from the stream.

#![recursion_limit = "256"]

mod alerts;
mod dashboard;
mod dev_stream;
mod erasure;
mod grants;
mod serve;
mod template;
mod template_build;
mod template_table;
mod transfer;
mod usage;

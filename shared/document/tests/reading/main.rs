//! Reading policy files.

mod as_saved;
mod document;
mod limit_keys;
mod relations;

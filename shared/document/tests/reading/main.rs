//! Reading policy files.

mod as_saved;
mod child_plans;
mod document;
mod limit_keys;
mod money;
mod relations;

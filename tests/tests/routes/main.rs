//! The HTTP API: its bodies, errors and documents, and the administering routes.

mod admin;
mod amounts;
mod api_types;
mod bad_input;
mod balances;
mod credit;
mod derived_files;
mod entity_search;
mod gateway;
mod http;
mod kinds;
mod messages;
mod namespaces;
mod openapi;
mod policy;
mod policy_edits;
mod policy_money;
mod policy_relations;
mod policy_revisions;
mod policy_warnings;
mod races;
mod recipes;
mod schema;
mod schema_walk;
mod size_limits;

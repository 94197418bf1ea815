//! The HTTP API: its bodies, errors and documents, and the administering routes.

mod admin;
mod api_types;
mod bad_input;
mod derived_files;
mod gateway;
mod http;
mod messages;
mod openapi;
mod policy;
mod policy_relations;
mod races;
mod schema;
mod schema_walk;
mod size_limits;

//! Weir's web console. Its pages are rendered here, from what the public API answers.
//!
//! A [`Console`] guards each request, makes a `Visit` of it, and hands that to a module of `pages`. A page calls the
//! [`Api`] through the visit, and renders a template of `templates/` that extends `base.html`. Every file of `assets/`
//! is served at `/assets/NAME`. A page that changes something implements `change::Change`.

mod api;
mod assets;
mod change;
mod chart;
mod console;
mod events;
mod exchanges;
mod failure;
mod format;
mod frame;
mod guard;
mod link;
mod once;
mod pages;
mod range;
mod response;
mod session;
mod trouble;
mod visit;

pub use api::{Api, NoAnswer};
pub use console::{Console, MAX_FORM};
pub use frame::Host;

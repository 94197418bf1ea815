//! Export and import.

mod files;
mod guards;
mod rig;
mod round_trip;

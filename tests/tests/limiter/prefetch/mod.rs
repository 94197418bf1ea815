//! A busy bucket's tokens are taken in batches and spent from memory.

mod limits;
mod returns;
mod rig;
mod spending;

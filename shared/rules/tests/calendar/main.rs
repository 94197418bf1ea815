//! Crons and billing days.

mod billing;
mod cron;

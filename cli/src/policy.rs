//! `weir policy`.

mod file;
mod overview;
mod validate;

use std::process::ExitCode;

use crate::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a policy file offline, and say what its limits mean. Exits 0 if it is valid, and 2 if not
    Validate(validate::Options),
}

pub fn run(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Validate(options) => validate::run(&options),
    }
}

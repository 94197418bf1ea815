//! `--also`, which may be repeated and takes several words each time. clap's derive would run them together.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

const ID: &str = "also";

/// The words after each `--also`. A command words its help with `mut_arg("also", ...)`.
pub struct AlsoArgs(pub Vec<Vec<String>>);

impl Args for AlsoArgs {
    fn augment_args(command: Command) -> Command {
        command.arg(Arg::new(ID).long(ID).action(ArgAction::Append))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for AlsoArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let occurrences = matches.get_occurrences::<String>(ID).into_iter().flatten();
        Ok(Self(
            occurrences.map(|words| words.cloned().collect()).collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

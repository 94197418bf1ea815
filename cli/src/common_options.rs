//! Lets the options of a [`Target`] stand before a command as well as after it.
//!
//! They are moved behind the command, and not declared as clap's global options, because `weir dev` and
//! `weir serve` have options of the same names, and must not trip over a `WEIR_URL` that is meant for others.

use std::ffi::OsString;

use clap::{Arg, Args, Command};

use crate::client::Target;

/// Commands that talk to nothing. They ignore the options, so that an alias with `--stack` works for them too.
const OFFLINE: &[&str] = &["validate", "test", "completions"];

/// Lists the options in the root's help, and lets the offline commands take them.
pub fn declare(root: Command) -> Command {
    accept_offline(root).args(options())
}

/// The command line, with each option that came too early moved to the first command that takes it.
pub fn move_behind_command(
    root: &Command,
    words: impl IntoIterator<Item = OsString>,
) -> Vec<OsString> {
    let options = options();
    let mut words = words.into_iter();
    let mut line = Vec::from_iter(words.next());
    let mut early: Vec<(&Arg, Vec<OsString>)> = vec![];
    let mut command = root;
    let mut rest = vec![];
    while command.has_subcommands()
        && let Some(word) = words.next()
    {
        if let Some((option, value_follows)) = option_in(&word.to_string_lossy(), &options) {
            let value = value_follows.then(|| words.next()).flatten();
            early.push((option, [word].into_iter().chain(value).collect()));
        } else if let Some(inner) = command.find_subcommand(&word) {
            command = inner;
            line.push(word);
        } else {
            rest.push(word);
            break;
        }
        if !std::ptr::eq(command, root) {
            let taken = early.extract_if(.., |(option, _)| takes(command, option));
            line.extend(taken.flat_map(|(_, words)| words));
        }
    }
    // If no command takes one, clap says so. After a mistyped command or `help`, they are beside the point.
    if rest.is_empty() {
        line.extend(early.into_iter().flat_map(|(_, words)| words));
    }
    line.into_iter().chain(rest).chain(words).collect()
}

/// Without their environment variables and defaults, which only a command's own options read.
fn options() -> Vec<Arg> {
    let target = Target::augment_args(Command::new("target"));
    let plain = |option: &Arg| option.clone().global(false).env(None).default_value(None);
    target.get_arguments().map(plain).collect()
}

fn accept_offline(command: Command) -> Command {
    if !OFFLINE.contains(&command.get_name()) {
        return command.mut_subcommands(accept_offline);
    }
    let mut missing = options();
    missing.retain(|option| !takes(&command, option));
    command.args(missing.into_iter().map(|option| option.hide(true)))
}

fn takes(command: &Command, option: &Arg) -> bool {
    command
        .get_arguments()
        .any(|own| own.get_long() == option.get_long())
}

/// The option that a word names, and whether its value is the next word.
fn option_in<'a>(word: &str, options: &'a [Arg]) -> Option<(&'a Arg, bool)> {
    options.iter().find_map(|option| {
        let attached = match word.strip_prefix("--") {
            Some(long) => long
                .strip_prefix(option.get_long()?)
                .filter(|rest| rest.is_empty() || rest.starts_with('='))?,
            None => word.strip_prefix('-')?.strip_prefix(option.get_short()?)?,
        };
        let takes_value = option.get_action().takes_values();
        Some((option, takes_value && attached.is_empty()))
    })
}

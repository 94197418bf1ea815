//! Help, and mistakes on the command line, fitted to the screen.

use std::process::ExitCode;

use console::Term;

use super::terminal;
use super::wrap::{width_of, wrap};
use crate::exit::FAILED;

/// Help is prose, so it is broken in a pipe too, and on a wide screen.
const WIDEST: usize = 80;

/// Prints what clap has to say in place of running a command.
pub fn print(said: &clap::Error) -> ExitCode {
    let (stream, has_colour) = if said.use_stderr() {
        (Term::stderr(), console::colors_enabled_stderr())
    } else {
        (Term::stdout(), console::colors_enabled())
    };
    let styled = said.render();
    let is_plain =
        !has_colour || std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let text = if is_plain {
        styled.to_string()
    } else {
        styled.ansi().to_string()
    };
    let is_mistake = said.use_stderr()
        && said.kind() != clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand;
    let screen = width_of(&stream);
    let width = if is_mistake {
        screen
    } else {
        Some(screen.unwrap_or(WIDEST).min(WIDEST))
    };
    let text = wrap(&text, width);
    if said.use_stderr() {
        let _ = terminal::eprint(&text);
        return ExitCode::from(FAILED);
    }
    terminal::print(&text).map_or(ExitCode::from(FAILED), |()| ExitCode::SUCCESS)
}

//! Showing what a command is about to do, and asking first.

use std::io::{BufRead, IsTerminal, Write, stderr, stdin};

use super::terminal::eprint_lines;
use crate::exit::Failure;

#[derive(clap::Args)]
pub struct Confirm {
    /// Go ahead without asking
    #[arg(long, short = 'y')]
    yes: bool,
}

impl Confirm {
    /// Shows the plan on standard error, and fails unless `--yes` was given or a person agrees to `question`.
    pub fn ask(
        &self,
        plan: impl IntoIterator<Item = String>,
        question: &str,
    ) -> Result<(), Failure> {
        eprint_lines(plan)?;
        if self.yes {
            return Ok(());
        }
        if !stdin().is_terminal() {
            return Err(
                "nothing was changed: there is no terminal to ask on, so pass --yes".into(),
            );
        }
        write!(stderr(), "{} [y/N] ", super::terminal::escape(question))?;
        read_consent(stdin().lock())
    }
}

fn read_consent(mut input: impl BufRead) -> Result<(), Failure> {
    let mut answer = String::new();
    input.read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err("nothing was changed: the answer was not yes".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::read_consent;

    #[test]
    fn only_a_yes_goes_ahead() {
        let agrees = |answer: &str| read_consent(answer.as_bytes()).is_ok();
        assert_eq!(["y\n", " YES \r\n"].map(agrees), [true; 2]);
        assert_eq!(["", "\n", "n\n", "yes?\n"].map(agrees), [false; 4]);
    }
}

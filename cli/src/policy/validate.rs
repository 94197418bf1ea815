//! `weir policy validate`.

use std::io::{self, stderr, stdout};
use std::{path::PathBuf, process::ExitCode};

use serde::Serialize;
use weir_document::Mistake;
use weir_limiter::{Clock, SystemClock};
use weir_rules::Time;

use super::file::PolicyFile;
use super::overview::{self, Entry};
use crate::{FAILED, Failure, terminal, wording::counted};

#[derive(clap::Args)]
pub struct Options {
    /// The policy, in YAML or JSON; - reads standard input
    file: PathBuf,
    /// Print the findings as one JSON object
    #[arg(long)]
    json: bool,
    /// Show resets and windows from this instant instead of now
    #[arg(long, value_name = "RFC3339")]
    at: Option<Time>,
}

#[derive(Serialize)]
struct Findings<'a> {
    file: &'a str,
    valid: bool,
    at: Time,
    mistakes: &'a [Mistake],
    warnings: &'a [Mistake],
    limits: Vec<Entry<'a>>,
}

pub fn run(options: &Options) -> Result<ExitCode, Failure> {
    let file = PolicyFile::open(&options.file)?;
    let at = options.at.unwrap_or_else(|| SystemClock.now());
    let review = weir_document::review(&file.bytes, at);
    let (mistakes, warnings, limits) = match &review {
        Ok((document, warnings)) => (&[][..], &warnings[..], overview::entries(document, at)),
        Err(mistakes) => (&mistakes[..], &[][..], vec![]),
    };
    let findings = Findings {
        file: &file.name,
        valid: review.is_ok(),
        at,
        mistakes,
        warnings,
        limits,
    };
    if options.json {
        terminal::write(stdout(), &(serde_json::to_string_pretty(&findings)? + "\n"))?;
    } else {
        print(&findings, &file)?;
    }
    Ok(if findings.valid {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(FAILED)
    })
}

fn print(findings: &Findings, file: &PolicyFile) -> io::Result<()> {
    if !findings.valid {
        let count = findings.mistakes.len();
        let at_least = if count >= weir_document::MAX_MISTAKES {
            "at least "
        } else {
            ""
        };
        let verdict = format!(
            "{} is not valid: {at_least}{}",
            file.name,
            counted(count, "mistake")
        );
        return terminal::write_lines(
            stderr(),
            file.point_at("error", findings.mistakes)
                .into_iter()
                .chain([verdict]),
        );
    }
    // Warnings come after the limits, so that they do not scroll away.
    terminal::write_lines(stdout(), overview::lines(&findings.limits))?;
    terminal::write_lines(stderr(), file.point_at("warning", findings.warnings))?;
    let verdict = match findings.warnings.len() {
        0 => format!("{} is valid", file.name),
        count => format!("{} is valid, with {}", file.name, counted(count, "warning")),
    };
    let empty = if findings.limits.is_empty() {
        ", but sets no limits"
    } else {
        ""
    };
    terminal::write_lines(stdout(), [verdict + empty])
}

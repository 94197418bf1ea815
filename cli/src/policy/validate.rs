//! `weir policy validate`.

use std::{path::PathBuf, process::ExitCode};

use serde::Serialize;
use weir_document::Mistake;
use weir_limiter::{Clock, SystemClock};
use weir_rules::Time;
use weir_words::{Overview, Section};

use super::file::PolicyFile;
use crate::exit::{FAILED, Failure};
use crate::output::{counted, terminal};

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
    #[serde(flatten)]
    overview: Overview<'a>,
}

impl Options {
    pub fn run(self) -> Result<ExitCode, Failure> {
        let file = PolicyFile::open(&self.file)?;
        let at = self.at.unwrap_or_else(|| SystemClock.now());
        let review = weir_document::review(&file.bytes, at);
        let mut findings = Findings {
            file: &file.name,
            valid: review.is_ok(),
            at,
            mistakes: &[],
            warnings: &[],
            overview: Overview::default(),
        };
        match &review {
            Ok((document, warnings)) => {
                findings.warnings = warnings;
                findings.overview = Overview::of(document, at);
            }
            Err(mistakes) => findings.mistakes = mistakes,
        }
        if self.json {
            terminal::print(&(serde_json::to_string_pretty(&findings)? + "\n"))?;
        } else if findings.valid {
            print_valid(&findings, &file)?;
        } else {
            print_mistakes(findings.mistakes, &file)?;
        }
        Ok(if findings.valid {
            ExitCode::SUCCESS
        } else {
            ExitCode::from(FAILED)
        })
    }
}

fn print_mistakes(mistakes: &[Mistake], file: &PolicyFile) -> Result<(), Failure> {
    let at_least = if mistakes.len() >= weir_document::MAX_MISTAKES {
        "at least "
    } else {
        ""
    };
    let count = counted(mistakes.len(), "mistake");
    let mut lines = file.annotate("error", mistakes);
    lines.push(format!("{} is not valid: {at_least}{count}", file.name));
    terminal::eprint_lines(lines)
}

fn section_lines(Section { heading, lines }: Section) -> impl Iterator<Item = String> {
    let body = lines.into_iter().map(|line| format!("  {line}"));
    [heading].into_iter().chain(body).chain([String::new()])
}

fn print_valid(findings: &Findings, file: &PolicyFile) -> Result<(), Failure> {
    // Warnings come after the limits, so that they do not scroll away.
    terminal::print_lines(
        findings
            .overview
            .sections()
            .into_iter()
            .flat_map(section_lines),
    )?;
    terminal::eprint_lines(file.annotate("warning", findings.warnings))?;
    let mut summary = match findings.warnings.len() {
        0 => format!("{} is valid", file.name),
        count => format!("{} is valid, with {}", file.name, counted(count, "warning")),
    };
    if findings.overview.limits.is_empty() {
        summary += ", but sets no limits";
    }
    terminal::print_lines([summary])
}

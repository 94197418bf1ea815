//! `weir policy test`.

use std::{path::PathBuf, process::ExitCode};

use serde::Serialize;
use weir_document::{Mistake, Mistakes};
use weir_rules::Time;
use weir_scenario::Unmet;

use crate::args::file::PolicyFile;
use crate::exit::{self, Failure};
use crate::output::{counted, grouped, terminal};

#[derive(clap::Args)]
pub struct Options {
    /// The policy, in YAML or JSON; - reads standard input
    policy: PathBuf,
    /// The scenarios, in YAML: each is a name and a list of steps
    tests: PathBuf,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report<'a> {
    passed: bool,
    mistakes: Vec<FileMistake<'a>>,
    scenarios: Vec<Outcome<'a>>,
}

#[derive(Serialize)]
struct FileMistake<'a> {
    file: &'a str,
    #[serde(flatten)]
    mistake: &'a Mistake,
}

#[derive(Serialize)]
struct Outcome<'a> {
    name: &'a str,
    line: usize,
    passed: bool,
    failures: Vec<Unmet>,
}

impl Options {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let policy_file = PolicyFile::open(&self.policy)?;
        let tests_file = PolicyFile::open(&self.tests)?;
        // The time bears only on warnings, which are for `validate` to show.
        let policy = weir_document::review(&policy_file.bytes, Time::default());
        let (policy, scenarios) = match (policy, weir_scenario::read(&tests_file.bytes)) {
            (Ok((policy, _)), Ok(scenarios)) => (policy, scenarios),
            (policy, scenarios) => {
                let found = [(&policy_file, policy.err()), (&tests_file, scenarios.err())];
                self.print_mistakes(&found)?;
                return Ok(ExitCode::from(exit::FAILED));
            }
        };
        let mut report = Report::default();
        for scenario in &scenarios {
            let failures = weir_scenario::run(&policy, scenario).await?;
            let outcome = Outcome {
                name: &scenario.name,
                line: scenario.line,
                passed: failures.is_empty(),
                failures,
            };
            if !self.json {
                terminal::print_lines(outcome.lines(&tests_file))?;
            }
            report.scenarios.push(outcome);
        }
        let failed = report.scenarios.iter().filter(|one| !one.passed).count();
        report.passed = failed == 0;
        let all = counted(scenarios.len(), "scenario");
        let summary = match failed {
            0 => format!("{all} passed"),
            _ => format!("{} of {all} failed", grouped(failed)),
        };
        terminal::print_either(self.json, &report, [summary])?;
        Ok(exit::allowed_or_refused(report.passed))
    }

    fn print_mistakes(&self, found: &[(&PolicyFile, Option<Mistakes>)]) -> Result<(), Failure> {
        let mut report = Report::default();
        let mut lines = vec![];
        for (file, mistakes) in found {
            let Some(mistakes) = mistakes else { continue };
            lines.extend(file.annotate("error", mistakes));
            lines.push(format!("{} is not valid, so nothing was run", file.name));
            let file = &file.name;
            let in_file = |mistake| FileMistake { file, mistake };
            report.mistakes.extend(mistakes.iter().map(in_file));
        }
        if self.json {
            terminal::print_json(&report)
        } else {
            terminal::eprint_lines(lines)
        }
    }
}

impl Outcome<'_> {
    fn lines(&self, file: &PolicyFile) -> Vec<String> {
        let verdict = if self.passed { "ok" } else { "FAILED" };
        let mut lines = vec![format!("{verdict:6} {}", self.name)];
        for unmet in &self.failures {
            let heading = Mistake {
                line: unmet.line,
                column: unmet.column,
                path: String::new(),
                message: format!("at {}", unmet.at),
            };
            lines.extend(file.annotate("failed", &[heading]));
            lines.push(format!("  expected: {}", unmet.expected));
            lines.push(format!("       got: {}", unmet.got));
        }
        lines
    }
}

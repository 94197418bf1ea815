//! `weir repair-usage`: replays saved stream records into a table's usage.

use std::path::{Path, PathBuf};

use weir_aggregation::{Delivery, repair};
use weir_store::Store;

use crate::client::load_config;
use crate::exit::Failure;
use crate::output::terminal::{eprint_lines, print_lines};

#[derive(clap::Args)]
#[command(
    after_help = "It adds only what is missing, so it is safe to repeat. It uses the standard AWS settings."
)]
pub struct Options {
    /// The stack's table: its TableName output
    #[arg(long, value_name = "NAME")]
    table: String,
    /// The AWS profile to sign with
    #[arg(long)]
    profile: Option<String>,
    /// The table's AWS region [default: the profile's]
    #[arg(long)]
    region: Option<String>,
    /// Objects from the FailedRecords bucket, or files of record-skipped log lines
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let region = self.region.map(aws_config::Region::new);
        let config = load_config(self.profile.as_deref(), region).await;
        config
            .region()
            .ok_or("no AWS region is set: give --region, or set AWS_REGION or AWS_PROFILE")?;
        let store = Store::new((&config).into(), &self.table);
        let mut unfinished = 0;
        for path in &self.files {
            let problems = replay(&store, path)
                .await
                .unwrap_or_else(|failure| vec![failure.to_string()]);
            unfinished += usize::from(!problems.is_empty());
            eprint_lines(
                problems
                    .iter()
                    .map(|problem| format!("{}: {problem}", path.display())),
            )?;
        }
        match unfinished {
            0 => Ok(()),
            _ => Err(format!(
                "{unfinished} of {} files are not fully counted",
                self.files.len()
            )
            .into()),
        }
    }
}

/// Gives a line for each record that could not be counted.
async fn replay(store: &Store, path: &Path) -> Result<Vec<String>, Failure> {
    let repaired = repair(store, &Delivery::from_saved(&std::fs::read(path)?)?).await;
    print_lines([format!(
        "{}: added {} of {} records",
        path.display(),
        repaired.added,
        repaired.records
    )])?;
    Ok(repaired
        .problems
        .iter()
        .map(|(position, error)| format!("record {position}: {error}"))
        .collect())
}

//! `weir export`.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use weir_archive::{Error, Exported};

use super::summary;
use crate::client::{Table, TableName, Target};
use crate::exit::Failure;
use crate::output::progress;
use crate::output::terminal::{eprint_lines, is_reader_gone, print_either};

const AFTER_HELP: &str = "Examples:
  weir export backup.jsonl --stack weir -n shop
  weir export | gzip > backup.jsonl.gz

Traffic may go on meanwhile. Signing keys and open leases are left out.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Export {
    /// Where to write; - is standard output
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    table: TableName,
    #[command(flatten)]
    target: Target,
}

impl Export {
    pub async fn run(self) -> Result<(), Failure> {
        let table = self.target.table(&self.table).await?;
        let is_piped = self.file == Path::new("-");
        let exported = if is_piped {
            match export(&table, io::stdout()).await {
                Err(Error::Output(error)) if is_reader_gone(&error) => return Ok(()),
                outcome => outcome?,
            }
        } else {
            export_to_file(&table, &self.file).await?
        };
        let Exported {
            header,
            tally,
            estimated,
        } = exported;
        let mut lines = vec![format!("Exported namespace {}:", header.namespace)];
        lines.extend(summary::lines(&header, &tally));
        let mut json = summary::json(&header, &tally);
        json["estimated_buckets"] = estimated.into();
        if is_piped {
            eprint_lines(if table.json {
                vec![json.to_string()]
            } else {
                lines
            })?;
        } else {
            print_either(table.json, &json, lines)?;
        }
        if estimated > 0 && !table.json {
            eprint_lines([
                format!("warning: the stream was behind on {estimated} of the buckets."),
                "Their latest usage is booked at the time of their last write.".into(),
            ])?;
        }
        Ok(())
    }
}

async fn export(table: &Table, to: impl Write) -> Result<Exported, Error> {
    let line = progress::scanning("Read");
    let progress = |doing, count| {
        line.set_message(doing);
        line.set_position(count);
    };
    let to = BufWriter::new(to);
    weir_archive::export(&table.store, &*table.clock, &table.namespace, to, progress).await
}

/// An earlier export at the path stays until this one is whole.
async fn export_to_file(table: &Table, path: &Path) -> Result<Exported, Failure> {
    let cannot_write = |error: io::Error| format!("cannot write {path:?}: {error}");
    // A link, a pipe or a device is written through, not replaced.
    if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
        return Ok(export(table, File::create(path).map_err(cannot_write)?).await?);
    }
    let partial = path.with_added_extension(format!("{:08x}.partial", fastrand::u32(..)));
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options
        .write(true)
        .create_new(true)
        .open(&partial)
        .map_err(cannot_write)?;
    let outcome = async {
        let exported = export(table, &file).await?;
        file.sync_all()
            .and_then(|()| fs::rename(&partial, path))
            .map_err(cannot_write)?;
        Ok(exported)
    };
    outcome
        .await
        .inspect_err(|_| drop(fs::remove_file(&partial)))
}

//! `weir import`.

use std::fs::File;
use std::io::{self, BufReader, IsTerminal};
use std::path::{Path, PathBuf};

use weir_archive::{Archive, Error, Plan};

use super::summary;
use crate::client::{Table, TableName, Target};
use crate::exit::Failure;
use crate::output::confirm::Confirm;
use crate::output::progress;
use crate::output::terminal::print_either;

const AFTER_HELP: &str = "Examples:
  weir import backup.jsonl --stack weir -n shop
  gunzip < backup.jsonl.gz | weir import -n copy --yes

The namespace must be unused. If an import stops, run it again.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Import {
    /// What `weir export` wrote; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    table: TableName,
    #[command(flatten)]
    target: Target,
}

impl Import {
    pub async fn run(self) -> Result<(), Failure> {
        let table = self.target.table(&self.table).await?;
        let namespace = &table.namespace;
        let mut archive = check(&self.file)?;
        let planning = archive.plan(&table.store, namespace);
        let plan = progress::timed("Looking at the namespace", planning).await?;
        let outcome = if plan == Plan::Nothing {
            format!("Namespace {namespace} was imported from this file already. Nothing changed.")
        } else {
            self.confirm
                .ask(describe(&archive, &table, plan), "Import it?")?;
            import(&mut archive, &table).await?;
            format!("Imported into namespace {namespace}. It is in force within 10 seconds.")
        };
        let mut json = summary::json(&archive.header, &archive.tally);
        json["into"] = namespace.to_string().into();
        json["changed"] = (plan != Plan::Nothing).into();
        print_either(table.json, &json, [outcome])
    }
}

fn check(path: &Path) -> Result<Archive, Failure> {
    let line = progress::scanning("Checked");
    let progress = |count| line.set_position(count);
    if path != Path::new("-") {
        let file = File::open(path).map_err(|error| format!("cannot read {path:?}: {error}"))?;
        return Ok(Archive::check(BufReader::new(file), progress)?);
    }
    if io::stdin().is_terminal() {
        return Err("name the file to import, or pipe it in".into());
    }
    Ok(Archive::check(io::stdin().lock(), progress)?)
}

fn describe(archive: &Archive, table: &Table, plan: Plan) -> Vec<String> {
    let mut lines = vec![format!(
        "This export of namespace {} has:",
        archive.header.namespace
    )];
    lines.extend(summary::lines(&archive.header, &archive.tally));
    lines.push(format!("It goes into namespace {},", table.namespace));
    lines.push(format!("of {}.", table.place));
    if let Plan::Resume(written) = plan {
        let items = archive.tally.items;
        lines.push(format!(
            "An earlier run stopped after {written} of {items} items. This one goes on."
        ));
    }
    lines.push("Until it is done, the namespace refuses requests.".into());
    lines
}

async fn import(archive: &mut Archive, table: &Table) -> Result<(), Failure> {
    let principal = table.caller().await.unwrap_or_else(|| "unknown".into());
    let line = progress::items_of(archive.tally.items).with_message("Importing");
    let progress = |count| line.set_position(count);
    let importing = archive.import(
        &table.store,
        &*table.clock,
        &table.namespace,
        &principal,
        progress,
    );
    importing.await.map_err(|error| match error {
        Error::Store(_) => format!("{error}\nRun the same command again to go on.").into(),
        _ => error.into(),
    })
}

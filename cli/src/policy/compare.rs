//! `weir policy diff`.

use std::{convert::Infallible, fmt, path::PathBuf, str::FromStr};

use serde::Serialize;
use weir_api::Change;
use weir_control::Changes;
use weir_rules::Document;

use super::file::PolicyFile;
use super::remote;
use crate::client::{Client, Target};
use crate::diff;
use crate::exit::Failure;
use crate::output::{counted, terminal};

#[derive(clap::Args)]
#[command(
    after_help = "Each side is a revision's number, `current` for the policy as it now stands,
or a file; - reads standard input. Write a file that is named 7 as ./7.

Examples:
  weir policy diff 6 7
  weir policy diff 7 current
  weir policy diff old.yaml new.yaml"
)]
pub struct Options {
    /// The older side
    from: Side,
    /// The newer side
    to: Side,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, PartialEq)]
enum Side {
    Revision(u64),
    Current,
    File(PathBuf),
}

#[derive(Serialize)]
struct Difference {
    from: String,
    to: String,
    change_count: usize,
    changes: Vec<Change>,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        if self.from == Side::File("-".into()) && self.from == self.to {
            return Err("only one side can come from standard input".into());
        }
        let mut client = None;
        let from = self.from.read(&self.target, &mut client).await?;
        let to = self.to.read(&self.target, &mut client).await?;
        let changes = Changes::between(&from, &to);
        let mut lines = diff::lines(&changes.listed, changes.count);
        let count = counted(changes.count, "change");
        lines.push(format!("{count} from {} to {}.", self.from, self.to));
        let difference = Difference {
            from: self.from.to_string(),
            to: self.to.to_string(),
            change_count: changes.count,
            changes: changes.listed,
        };
        terminal::print_either(self.target.wants_json(), &difference, lines)
    }
}

impl Side {
    /// Connects only if it must, and once.
    async fn read(
        &self,
        target: &Target,
        client: &mut Option<Client>,
    ) -> Result<Document, Failure> {
        let revision = match self {
            Self::File(path) => return PolicyFile::open(path)?.document("compared"),
            Self::Revision(revision) => Some(*revision),
            Self::Current => None,
        };
        let client = match client {
            Some(client) => client,
            None => client.insert(target.connect().await?),
        };
        Ok(remote::fetch(client, revision).await?.1)
    }
}

impl FromStr for Side {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.parse() {
            Ok(revision) => Self::Revision(revision),
            Err(_) if text == "current" => Self::Current,
            Err(_) => Self::File(text.into()),
        })
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Revision(revision) => write!(f, "revision {revision}"),
            Self::Current => f.write_str("the current policy"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

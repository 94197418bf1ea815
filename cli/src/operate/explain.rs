//! `weir explain`.

mod bucket_text;
mod explanation;
mod text;

use std::process::ExitCode;

use crate::args::RequestArgs;
use crate::client::Target;
use crate::exit::{self, Failure};
use crate::output::terminal;
use explanation::Explanation;

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if the request would be admitted, 1 if refused, and 2 on a failure.

Examples:
  weir explain acme
  weir explain key-1 chat tokens=5000",
    override_usage = "weir explain [OPTIONS] <ENTITY> [RESOURCE] [UNIT=AMOUNT]..."
)]
pub struct Options {
    #[command(flatten)]
    request: RequestArgs,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let body = self.request.body()?;
        let client = self.target.connect().await?;
        let explanation = Explanation::fetch(&client, &body).await?;
        terminal::print_either(client.json, &explanation.json(), text::lines(&explanation))?;
        Ok(exit::allowed_or_refused(explanation.admission.is_allowed()))
    }
}

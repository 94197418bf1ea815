//! `weir explain`.

mod json;
mod lookup;

use std::process::ExitCode;

use weir_api::{ErrorCode, Route};
use weir_words::{Admission, Passage, explanation, grouped};

use crate::args::RequestArgs;
use crate::client::{ApiRequest, Target};
use crate::exit::{self, Failure};
use crate::output::terminal;
use json::ExplanationJson;
use lookup::ApiLookup;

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
        let check = client
            .send(ApiRequest::new(Route::Check).json(&body)?)
            .await?;
        let admission = if check.has_code(ErrorCode::NoPolicy) {
            Admission::Never(check.parse()?)
        } else {
            check.admission()?
        };
        let mut lookup = ApiLookup::new(&client);
        let explanation = explanation::explain(&mut lookup, body.requests()?, admission).await?;
        let mut others = vec![];
        if body.resource.is_none() {
            others.extend(
                lookup
                    .balances(&body.entity)
                    .await?
                    .into_iter()
                    .flat_map(|reply| reply.limits),
            );
            others.retain(|limit| !explanation.reaches(limit));
        }
        let mut passages = explanation::passages(&explanation);
        if !others.is_empty() {
            let lines = others.iter().map(|limit| {
                let left = grouped(limit.remaining);
                format!(
                    "{} of \"{}\" on \"{}\": {left} {} left",
                    limit.name, limit.entity, limit.resource, limit.unit
                )
            });
            passages.insert(
                0,
                Passage::new("On other resources (name one to have it explained)").with(lines),
            );
        }
        let json = ExplanationJson::new(&explanation, check.json()?, &lookup, others);
        let paragraphs = Vec::from_iter(passages.iter().map(Passage::lines));
        terminal::print_either(client.json, &json, paragraphs.join(&String::new()))?;
        Ok(exit::allowed_or_refused(explanation.admission.is_allowed()))
    }
}

//! `weir explain`.

mod json;
mod lookup;

use std::process::ExitCode;

use weir_api::{ApiRequest, ErrorCode, Route};
use weir_words::explanation::{self, Customer};
use weir_words::{Admission, Passage};

use crate::args::RequestArgs;
use crate::client::Target;
use crate::exit::{self, Failure};
use crate::output::terminal;
use json::ExplanationJson;
use lookup::ApiLookup;

const NO_RESOURCE: &str =
    "The rest is about a request to \"default\". Name a resource to ask about that.";

#[derive(clap::Args)]
#[command(
    after_help = "With no resource, it first shows the whole customer: plan, parents, blocks, balances, credit and recent refusals.

Exits with 0 if the request would be admitted, 1 if refused, and 2 on a failure.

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
        let customer = match body.resource {
            Some(_) => None,
            None => Some(Customer::gather(&mut lookup, &body.entity).await?),
        };
        let mut passages = vec![];
        if let Some(customer) = &customer {
            passages = explanation::customer_passages(customer);
            passages.push(NO_RESOURCE.into());
        }
        passages.extend(explanation::passages(&explanation));
        let json = ExplanationJson::new(&explanation, check.json()?, &lookup, customer.as_ref());
        let paragraphs = Vec::from_iter(passages.iter().map(Passage::lines));
        terminal::print_either(client.json, &json, paragraphs.join(&String::new()))?;
        Ok(exit::allowed_or_refused(explanation.admission.is_allowed()))
    }
}

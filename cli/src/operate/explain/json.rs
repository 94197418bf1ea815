//! An explanation as JSON. The server's replies are in it as they came, with what only a later version knows.

use serde::Serialize;
use weir_api::Standing;
use weir_rules::{Block, Request};
use weir_words::explanation::{Customer, Explanation};

use super::lookup::ApiLookup;
use crate::json::Json;

#[derive(Serialize)]
pub struct ExplanationJson<'a> {
    allowed: bool,
    request: &'a Request,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    also: &'a [Request],
    check: Json,
    buckets: Vec<BucketJson<'a>>,
    blocks: &'a [Block],
    change_pending: bool,
    /// If no resource was named, the entity's limits that the request does not reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_limits: Vec<&'a Standing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    customer: Option<&'a Customer>,
}

#[derive(Serialize)]
struct BucketJson<'a> {
    #[serde(flatten)]
    reply: Option<&'a Json>,
    charged: bool,
}

impl<'a> ExplanationJson<'a> {
    pub fn new(
        explanation: &'a Explanation,
        check: Json,
        lookup: &'a ApiLookup,
        customer: Option<&'a Customer>,
    ) -> Self {
        let buckets = explanation.buckets.iter().map(|reached| BucketJson {
            reply: lookup.json_of(&reached.bucket),
            charged: reached.charged,
        });
        let balances = customer.and_then(|customer| customer.balances.as_ref());
        let limits = balances.into_iter().flat_map(|balances| &balances.limits);
        Self {
            allowed: explanation.admission.is_allowed(),
            request: &explanation.requests[0],
            also: &explanation.requests[1..],
            check,
            buckets: buckets.collect(),
            blocks: &explanation.blocks,
            change_pending: explanation.is_change_pending(),
            other_limits: limits.filter(|limit| !explanation.reaches(limit)).collect(),
            customer,
        }
    }
}

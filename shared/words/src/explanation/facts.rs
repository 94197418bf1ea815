//! The buckets and blocks that a request meets, and the server's own decision on it.

use std::collections::BTreeSet;

use weir_api::{Amount, BucketReply, ErrorCode, Standing};
use weir_rules::{Billing, Block, Id, Mode, Name, Request};

use crate::admission::Admission;

pub struct Explanation {
    /// The outer request, then those of its `also`.
    pub requests: Vec<Request>,
    pub admission: Admission,
    pub buckets: Vec<ReachedBucket>,
    pub blocks: Vec<Block>,
}

/// A bucket on the request's way.
pub struct ReachedBucket {
    pub bucket: BucketReply,
    pub charged: bool,
    /// How the request comes to it, unless it names it.
    pub role: Option<String>,
    pub billing: Billing,
}

impl Explanation {
    /// Whether the request comes to the bucket that has this limit.
    pub fn reaches(&self, limit: &Standing) -> bool {
        self.buckets
            .iter()
            .any(|reached| reached.is(&limit.entity, &limit.resource))
    }

    /// Buckets and blocks are read afresh, but the decision comes from an instance's cached rules.
    pub fn is_change_pending(&self) -> bool {
        let disabled = self
            .buckets
            .iter()
            .any(|reached| reached.bucket.rules.mode == Mode::Disabled);
        let forbidden = disabled || !self.blocks.is_empty();
        match &self.admission {
            Admission::Never(problem) => {
                forbidden != (problem.error_code() == Some(ErrorCode::Disabled))
            }
            Admission::Decided(decision) | Admission::UsedUp(decision) => {
                let fresh = self
                    .buckets
                    .iter()
                    .filter(|reached| reached.charged)
                    .flat_map(|reached| &reached.bucket.limits);
                forbidden || capacities(fresh) != capacities(&decision.limits)
            }
        }
    }
}

impl ReachedBucket {
    pub fn is(&self, entity: &Id, resource: &Id) -> bool {
        self.bucket.entity == *entity && self.bucket.resource == *resource
    }
}

fn capacities<'a>(
    limits: impl IntoIterator<Item = &'a Standing>,
) -> BTreeSet<(&'a Id, &'a Id, &'a Name, Amount)> {
    limits
        .into_iter()
        .map(|limit| (&limit.entity, &limit.resource, &limit.name, limit.capacity))
        .collect()
}

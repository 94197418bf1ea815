//! What `/acquire`, `/check`, `/record`, `/me/acquire` and `/me/check` take.

use serde::{Deserialize, Serialize};
use weir_rules::{Id, Invalid, MAX_REQUESTS, Request};

use crate::{UnitAmounts, amount, check_length, is_default};

/// What to charge, and to whom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "schema", schemars(rename = "Request"))]
pub struct AcquireBody {
    /// Who spends. It needs no record.
    pub entity: Id,
    /// What is used. By default `default`.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Id>,
    /// By default 1 of `requests`, and 0 of the rest.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(
        feature = "schema",
        schemars(with = "crate::amount_schema::StatedAmounts")
    )]
    pub consume: UnitAmounts,
    /// More requests, charged all or nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(length(max = MAX_REQUESTS - 1)))]
    pub also: Vec<AlsoRequest>,
    /// For how many seconds the lease can be settled. By default 3600, or any longer `timeout` of its holds.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 604_800)))]
    pub lease_ttl_s: Option<u64>,
}

/// One more request of the same call. Its ids default to the outer ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AlsoRequest {
    #[serde(skip_serializing_if = "is_default")]
    pub entity: Option<Id>,
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(
        feature = "schema",
        schemars(with = "crate::amount_schema::StatedAmounts")
    )]
    pub consume: UnitAmounts,
}

/// What an end user asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct MeAcquireBody {
    /// A public resource. By default `default`.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Id>,
}

impl AcquireBody {
    /// The outer request, then those under `also`, with their defaults filled in and their sizes checked.
    pub fn requests(&self) -> Result<Vec<Request>, Invalid> {
        check_length("also", self.also.len(), "items", MAX_REQUESTS - 1)?;
        let resource = self.resource.clone().unwrap_or_else(Id::default_resource);
        let consume = amount::stated(&self.consume, "consume")?;
        let mut requests = vec![Request::of(self.entity.clone(), resource.clone(), consume)];
        for (index, other) in self.also.iter().enumerate() {
            requests.push(Request::of(
                other.entity.as_ref().unwrap_or(&self.entity).clone(),
                other.resource.as_ref().unwrap_or(&resource).clone(),
                amount::stated(&other.consume, &format!("also[{index}].consume"))?,
            ));
        }
        Ok(requests)
    }
}

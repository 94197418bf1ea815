//! From a call's requests to one charge for each bucket that they reach. It reads and writes nothing.

use serde::{Deserialize, Serialize};
use weir_rules::{
    Amounts, BucketId, Counts, Id, Invalid, Limits, MAX_REQUESTS, Mode, Namespace, Request,
    Resolved, Time,
};

use crate::catalog::Chain;
use crate::error::Error;
use crate::pricing::Pricing;

const MAX_BUCKETS: usize = 64;

/// With prices, a call can name more units than one write or one stream record can count.
const MAX_UNITS_ON_A_BUCKET: usize = 140;

/// One way in which a request reaches a bucket.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Path {
    pub request: u8,
    /// The request names this bucket itself.
    pub direct: bool,
}

/// A bucket that one request reaches, by `parent` and `counts_toward`.
pub(crate) struct Reached<'a> {
    pub path: Path,
    pub chain: &'a Chain,
    /// How many steps up the chain its entity is.
    pub depth: usize,
    pub id: BucketId,
    pub rules: Resolved,
    /// False above a `cascade: false`, where a bucket can only forbid the request.
    pub charged: bool,
    /// It is reached by `counts_toward`, so it counts only if it has limits.
    shared: bool,
}

/// What one call asks of one bucket.
#[derive(Clone)]
pub(crate) struct Charge {
    pub id: BucketId,
    pub limits: Limits,
    /// When the limits were read, if they are surely those of one revision.
    pub verified_at: Option<Time>,
    /// Usage is counted, but the limits are neither asked nor charged.
    pub bypassed: bool,
    pub metered: bool,
    /// It may be spent from a batch.
    pub prefetch: bool,
    pub paths: Vec<Path>,
    /// Summed over `paths`.
    pub amounts: Amounts,
    /// What it uses, metered or not.
    pub counts: Counts,
}

/// What a call's requests come to.
#[derive(Default)]
pub(crate) struct Resolution {
    pub charges: Vec<Charge>,
    /// What each request names, in steps, without what its prices add.
    pub sent: Vec<Amounts>,
    pub pricing: Pricing,
    pub policy_revision: u64,
    /// A block or a `disabled`, which forbids an acquire.
    pub forbidden: Option<Error>,
    /// A request that no limit applies to, or that names an unknown unit.
    pub mistake: Option<Error>,
}

pub(crate) fn check_count(requests: &[Request]) -> Result<(), Invalid> {
    match requests.len() {
        1..=MAX_REQUESTS => Ok(()),
        count => Err(Invalid(format!(
            "a call takes 1 to {MAX_REQUESTS} requests, not {count}"
        ))),
    }
}

pub(crate) fn bucket_id(namespace: &Namespace, entity: &Id, resource: &Id) -> BucketId {
    BucketId {
        namespace: namespace.clone(),
        entity: entity.clone(),
        resource: resource.clone(),
    }
}

/// The buckets that each request reaches, its own first. `chains` has the rules of each request's entity.
pub(crate) fn reach<'a>(
    namespace: &Namespace,
    requests: &[Request],
    chains: &'a [Chain],
) -> Vec<Reached<'a>> {
    let mut all = vec![];
    for (position, (request, chain)) in requests.iter().zip(chains).enumerate() {
        let mut charged = true;
        for (depth, link) in chain.links.iter().enumerate() {
            let reached = |resource: &Id, shared: bool| Reached {
                path: Path {
                    request: position as u8,
                    direct: depth == 0 && !shared,
                },
                chain,
                depth,
                id: bucket_id(namespace, &link.id, resource),
                rules: chain.resolve(depth, resource),
                charged,
                shared,
            };
            let own = reached(&request.resource, false);
            let cascade = own.rules.cascade;
            let mut others = own.rules.counts_toward.clone();
            others.retain(|other| charged && *other != request.resource);
            others.sort();
            others.dedup();
            all.push(own);
            all.extend(others.iter().map(|other| reached(other, true)));
            charged &= cascade;
        }
    }
    all
}

/// Sums what the requests ask of each bucket that they [`reach`].
pub(crate) fn sum(
    namespace: &Namespace,
    requests: &[Request],
    chains: &[Chain],
    reached: Vec<Reached>,
    now: Time,
) -> Result<Resolution, Invalid> {
    let mut resolution = Resolution {
        policy_revision: chains[0].in_force.revision,
        ..Resolution::default()
    };
    let mut governed = vec![false; requests.len()];
    let mut charged = vec![];
    for own in reached.iter().filter(|bucket| bucket.path.direct) {
        charged.push(resolution.price(own, &requests[usize::from(own.path.request)])?);
    }
    for bucket in reached
        .into_iter()
        .filter(|bucket| !bucket.shared || !bucket.rules.limits.is_empty())
    {
        let position = usize::from(bucket.path.request);
        if let Some(cause) = bucket.why_forbidden(now) {
            governed[position] = true;
            resolution.forbidden.get_or_insert(Error::Disabled(cause));
        }
        if bucket.charged {
            governed[position] |=
                bucket.rules.mode == Mode::Bypass || !bucket.rules.limits.is_empty();
            resolution.add(bucket, &charged[position])?;
        }
    }
    resolution.mistake =
        requests
            .iter()
            .zip(chains)
            .zip(governed)
            .find_map(|((request, chain), governed)| match governed {
                true => request
                    .consume
                    .keys()
                    .find(|unit| !chain.knows(unit))
                    .cloned()
                    .map(Error::UnknownUnit),
                false => Some(ungoverned(namespace, request, chain)),
            });
    Ok(resolution)
}

impl Charge {
    /// `None` if it only counts usage.
    pub fn amounts_to_debit(&self) -> Option<&Amounts> {
        (!self.bypassed).then_some(&self.amounts)
    }

    /// What it adds to the bucket's usage counters.
    pub fn usage(&self) -> &Counts {
        static NONE: Counts = Counts::new();
        if self.metered { &self.counts } else { &NONE }
    }
}

impl Reached<'_> {
    fn why_forbidden(&self, now: Time) -> Option<String> {
        let BucketId {
            entity, resource, ..
        } = &self.id;
        match self.chain.block(self.depth, resource, now) {
            Some(block) => Some(block.to_string()),
            None => (self.rules.mode == Mode::Disabled)
                .then(|| format!("{entity:?} is disabled on {resource:?}")),
        }
    }
}

impl Resolution {
    /// What a request is charged, by the prices of its `own` bucket. An unknown unit is left out, having no places.
    fn price(&mut self, own: &Reached, request: &Request) -> Result<Amounts, Invalid> {
        let position = usize::from(own.path.request);
        let mut known = request.consume.clone();
        known.retain(|unit, _| own.chain.knows(unit));
        self.pricing.add(own.path.request, &own.rules.prices)?;
        self.pricing
            .learn(own.chain, known.keys().chain(own.rules.prices.units()));
        let sent = self.pricing.steps(position, "consume", &known)?;
        let charged = self.pricing.charged(position, &sent);
        self.sent.push(sent);
        charged
    }

    fn add(&mut self, bucket: Reached, amounts: &Amounts) -> Result<(), Invalid> {
        let index = self
            .charges
            .iter()
            .position(|charge| charge.id == bucket.id)
            .unwrap_or(self.charges.len());
        if index == MAX_BUCKETS {
            return Err(Invalid(format!(
                "the request reaches more than {MAX_BUCKETS} buckets"
            )));
        }
        if index == self.charges.len() {
            self.charges.push(Charge {
                id: bucket.id,
                prefetch: bucket.rules.prefetch && bucket.rules.limits.can_be_prefetched(),
                limits: bucket.rules.limits,
                verified_at: bucket.chain.verified_at(bucket.depth),
                bypassed: bucket.rules.mode == Mode::Bypass,
                metered: bucket.rules.metered,
                paths: vec![],
                amounts: Amounts::new(),
                counts: Counts::new(),
            });
        }
        let charge = &mut self.charges[index];
        charge.paths.push(bucket.path);
        for (unit, amount) in amounts {
            *charge.amounts.entry(unit.clone()).or_default() += amount;
            charge
                .counts
                .entry(unit.clone())
                .or_default()
                .add((*amount).into(), bucket.path.direct);
        }
        check_unit_count(&charge.counts)
    }
}

pub(crate) fn check_unit_count(counts: &Counts) -> Result<(), Invalid> {
    match counts.len() {
        ..=MAX_UNITS_ON_A_BUCKET => Ok(()),
        count => Err(Invalid(format!(
            "with their prices the requests come to {count} units on one bucket, and the most is {MAX_UNITS_ON_A_BUCKET}"
        ))),
    }
}

fn ungoverned(namespace: &Namespace, request: &Request, chain: &Chain) -> Error {
    let BucketId {
        namespace,
        entity,
        resource,
    } = bucket_id(namespace, &request.entity, &request.resource);
    if chain.in_force.applying && (0..chain.links.len()).any(|depth| chain.is_in_doubt(depth)) {
        return Error::Overloaded(format!(
            "no limit applies to {entity:?} on {resource:?} yet: a policy is partly applied"
        ));
    }
    Error::NoPolicy {
        namespace,
        entity,
        resource,
    }
}

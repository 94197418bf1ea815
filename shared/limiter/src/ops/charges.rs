//! A call's charges, each with the bucket that it is on.

use futures_util::future::try_join_all;
use weir_rules::{Amounts, Debits, LimitStatus, Namespace, Outlook, Request};
use weir_store::Read;

use crate::bucket::batch::Batch;
use crate::bucket::retry::Retries;
use crate::bucket::{Bucket, Debited, Env, PlannedWrite, scaling};
use crate::error::Error;
use crate::pricing::Pricing;
use crate::resolve::{self, Charge, Resolution};

/// Reads the rules of the requests' entities, and resolves the requests by them.
pub(crate) async fn resolve(
    env: &Env,
    namespace: &Namespace,
    requests: &[Request],
) -> Result<Resolution, Error> {
    resolve::check_count(requests)?;
    let mut read = Read::Eventual;
    loop {
        let chain = |request: &Request| {
            let id = resolve::bucket_id(namespace, &request.entity, &request.resource);
            async move { env.chain(&id, read).await }
        };
        let chains = try_join_all(requests.iter().map(chain)).await?;
        let mut reached = resolve::reach(namespace, requests, &chains);
        for bucket in reached
            .iter_mut()
            .filter(|bucket| bucket.charged && bucket.chain.is_in_doubt(bucket.depth))
        {
            let given = bucket.rules.limits.clone();
            bucket.rules.limits =
                Box::pin(env.limits_in_force(bucket.chain, bucket.depth, &bucket.id, given))
                    .await?;
        }
        let resolution = resolve::sum(namespace, requests, &chains, reached, env.cx.now)?;
        let unverified =
            read == Read::Eventual && chains.iter().any(|chain| chain.verified_at.is_none());
        match resolution.mistake {
            None => return Ok(resolution),
            // The limit or the unit may have moved between the policy and a record.
            Some(Error::NoPolicy { .. } | Error::UnknownUnit(_)) if unverified => {
                read = Read::Consistent
            }
            Some(mistake) => return Err(mistake),
        }
    }
}

/// The charges of a call that is to be admitted or refused.
pub(crate) struct Charges {
    pub list: Vec<BucketCharge>,
    /// As in the [`Resolution`].
    pub sent: Vec<Amounts>,
    pub pricing: Pricing,
    pub policy_revision: u64,
}

impl Charges {
    /// Fails if the call is forbidden.
    pub fn open(env: &Env, resolution: Resolution) -> Result<Self, Error> {
        if let Some(forbidden) = resolution.forbidden {
            return Err(forbidden);
        }
        let list = resolution
            .charges
            .into_iter()
            .map(|charge| BucketCharge::new(env, charge))
            .collect();
        Ok(Self {
            list,
            sent: resolution.sent,
            pricing: resolution.pricing,
            policy_revision: resolution.policy_revision,
        })
    }
}

pub(crate) struct BucketCharge {
    pub charge: Charge,
    pub bucket: Bucket,
    pub retries: Retries,
}

impl BucketCharge {
    pub fn new(env: &Env, mut charge: Charge) -> Self {
        let settings = &env.cx.instance.settings;
        charge.prefetch &= settings.prefetch && settings.tuning;
        let bucket = Bucket::new(
            env,
            charge.id.clone(),
            charge.limits.clone(),
            charge.verified_at,
        );
        Self {
            charge,
            bucket,
            retries: Retries::default(),
        }
    }

    /// Whether this instance has a batch that it can be spent from.
    pub fn is_in_batch(&self) -> bool {
        let holds = |batch: &Batch| batch.holds(&self.charge, self.bucket.cx().now);
        self.charge.prefetch && self.bucket.view.lock().batch.as_deref().is_some_and(holds)
    }

    /// Debits it from memory, if it [can be](Self::is_in_batch).
    pub fn spend_from_batch(&self) -> Option<Debited> {
        let mut view = self.charge.prefetch.then(|| self.bucket.view.lock())?;
        view.batch
            .as_mut()?
            .spend(&self.charge, self.bucket.cx().now)
    }

    /// Whether it fits, by the view.
    pub fn fits(&self) -> bool {
        self.is_in_batch()
            || self
                .charge
                .amounts_to_debit()
                .is_none_or(|amounts| self.bucket.outlook().fits(amounts))
    }

    /// Whether it would cross a threshold, by the view.
    pub fn would_alert(&self) -> bool {
        self.charge
            .amounts_to_debit()
            .is_some_and(|amounts| self.bucket.outlook().would_alert(amounts))
    }

    pub fn is_throttled(&self) -> bool {
        self.bucket
            .view
            .lock()
            .traffic
            .is_throttled(self.bucket.cx().now)
    }

    /// Each limit's figures. If the outlook has this charge in it, `charged` has the debits of one of its writes.
    pub fn statuses(&self, outlook: &Outlook, charged: Option<&Debits>) -> Vec<LimitStatus> {
        let id = &self.charge.id;
        let now = self.bucket.cx().now;
        if let Some(amounts) = self.charge.amounts_to_debit() {
            return outlook.statuses(id, amounts, charged, now);
        }
        let unasked = outlook
            .statuses(id, &Amounts::new(), Some(&Debits::default()), now)
            .into_iter();
        unasked
            .map(|status| LimitStatus {
                exceeded: false,
                bypassed: true,
                ..status
            })
            .collect()
    }

    /// Where the bucket stands once all of a debit's writes have applied.
    pub fn outlook_after(&self, debited: &Debited) -> Outlook<'_> {
        let bucket = &self.bucket;
        let states = match &debited.after {
            // On a crowded bucket, one shard's figures stand as an estimate of the whole.
            Some(after)
                if after.terms.shards == 1
                    || debited.applied.len() == 1 && scaling::is_crowded(bucket) =>
            {
                vec![after.clone()]
            }
            Some(_) => return bucket.outlook(),
            None => {
                let view = bucket.view.lock();
                let planned = |shard| {
                    debited
                        .pending
                        .iter()
                        .find(|planned| planned.shard() == shard)
                };
                let state = |shard| {
                    planned(shard)
                        .map(PlannedWrite::outcome)
                        .or_else(|| view.state(shard).cloned())
                };
                view.items().filter_map(state).collect()
            }
        };
        Outlook::new(&bucket.limits, states, None, bucket.cx().now)
    }
}

//! Acquires with an `Idempotency-Key`. The charges and the stored answer are one transaction, so a crash or a
//! lost reply cannot leave a charge that a repeat would make again.

use futures_util::future::{join_all, try_join_all};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use weir_rules::{Decision, LimitStatus, Namespace, Outlook};
use weir_store::Marker;

use crate::claim::{Claim, Verdict};
use crate::commit::{Commit, Once};
use crate::pressure::Setbacks;
use crate::take::{Part, Staged};
use crate::{Error, bucket::Plan, call::Call, lease::Lease};

/// A transaction has 100 actions at most, and one is the marker.
const MAX_WRITES: usize = 99;

/// What a repeat is answered from.
#[derive(Serialize, Deserialize)]
pub(crate) struct Admission {
    pub decision: Decision,
    pub lease_id: [u8; 16],
}

/// An item holds 400 KB.
const MAX_STORED_BYTES: usize = 400_000;

/// The fields that a bucket's limits all have alike.
const BUCKET_FIELDS: [&str; 2] = ["entity", "resource"];

impl Admission {
    /// JSON. Where that is too long, each bucket's ids stand only on the first of its limits.
    fn to_stored(&self) -> String {
        let whole = serde_json::to_string(self).unwrap_or_default();
        if whole.len() <= MAX_STORED_BYTES {
            return whole;
        }
        let mut stored = json!(self);
        let mut last = Map::new();
        for row in rows(&mut stored) {
            for field in BUCKET_FIELDS {
                if last.insert(field.into(), row[field].clone()).as_ref() == Some(&row[field]) {
                    row.remove(field);
                }
            }
        }
        stored.to_string()
    }

    fn from_stored(text: &str) -> serde_json::Result<Self> {
        let mut stored: Value = serde_json::from_str(text)?;
        let mut last = Map::new();
        for row in rows(&mut stored) {
            for field in BUCKET_FIELDS {
                let value = row
                    .entry(field)
                    .or_insert(last.remove(field).unwrap_or_default());
                last.insert(field.into(), value.clone());
            }
        }
        serde_json::from_value(stored)
    }
}

fn rows(stored: &mut Value) -> impl Iterator<Item = &mut Map<String, Value>> {
    let limits = stored
        .pointer_mut("/decision/limits")
        .and_then(Value::as_array_mut);
    limits
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
}

pub(crate) enum Keyed {
    Admitted(Decision),
    Refused(Verdict),
    Repeated(Marker),
}

impl Call<'_> {
    pub async fn replay(
        &self,
        namespace: &Namespace,
        once: &Once,
        marker: Marker,
    ) -> Result<Decision, Error> {
        once.repeats(&marker, Error::KeyReused)?;
        let Admission { decision, lease_id } = Admission::from_stored(&marker.reply)
            .map_err(|cause| Error::Internal(format!("a stored answer is unreadable: {cause}")))?;
        let settlement = Lease::marker(&lease_id, namespace);
        match self.marker(&settlement).await? {
            Some(_) => Err(Error::AlreadySettled),
            None => Ok(Decision {
                replayed: true,
                ..decision
            }),
        }
    }

    /// As [`Call::charge`]. `admit` makes the answer from the figures and from each bucket's counted part.
    pub async fn charge_once(
        &self,
        claims: &mut [Claim<'_>],
        once: &mut Once,
        admit: impl Fn(&[Claim], Vec<LimitStatus>, Vec<Part>) -> Admission,
    ) -> Result<Keyed, Error> {
        let mut setbacks: Vec<Setbacks> = claims.iter().map(|_| Setbacks::default()).collect();
        // Only a gather too wide for the transaction takes some of its parts beforehand.
        let room = (MAX_WRITES / claims.len()).saturating_sub(1);
        // A transaction returns no items, so the answer's figures come from a read.
        try_join_all(claims.iter().map(Claim::refresh)).await?;
        loop {
            if let Some(refusal) = self.refusal(claims).await? {
                // What ran short may have been taken by this very request, sent twice at once.
                let earlier = self.marker(&once.id).await?;
                return Ok(earlier.map_or(Keyed::Refused(refusal), Keyed::Repeated));
            }
            let results = join_all(
                claims
                    .iter_mut()
                    .zip(&mut setbacks)
                    .map(|(claim, setbacks)| claim.stage(setbacks, room)),
            )
            .await;
            let ready: Vec<&Staged> = results.iter().flatten().flatten().collect();
            let outcome = if ready.len() == claims.len() {
                let limits = claims
                    .iter()
                    .zip(&ready)
                    .flat_map(|(claim, staged)| claim.standings_if(staged))
                    .collect();
                let admission = admit(
                    claims,
                    limits,
                    ready
                        .iter()
                        .map(|staged| Part::from(&staged.last))
                        .collect(),
                );
                once.marker.reply = admission.to_stored();
                let plans: Vec<_> = claims
                    .iter()
                    .zip(&ready)
                    .flat_map(|(claim, staged)| staged.plans().map(|plan| (&claim.bucket, plan)))
                    .collect();
                match self.commit(once, &plans).await {
                    Ok(Commit::Applied) if !once.uncertain => {
                        return Ok(Keyed::Admitted(admission.decision));
                    }
                    // The attempt that applied may be an earlier one, with another shard in its lease.
                    Ok(Commit::Applied) => return self.stored_admission(once, admission).await,
                    other => other,
                }
            } else {
                self.pause(Error::Overloaded(
                    "other callers kept taking the tokens first".into(),
                ))
                .await
                .map(|()| Commit::Failed(vec![]))
            };
            let staged = claims
                .iter()
                .zip(&results)
                .filter_map(|(claim, result)| Some((claim, result.as_ref().ok()?.as_ref()?)));
            join_all(
                staged
                    .filter(|_| !once.uncertain)
                    .map(|(claim, staged)| claim.bucket.give_back(&staged.parts, None)),
            )
            .await;
            let staged: Vec<_> = results.into_iter().collect::<Result<_, _>>()?;
            let faults = match outcome? {
                Commit::Repeated(marker) => return Ok(Keyed::Repeated(marker)),
                Commit::Failed(faults) => faults,
                Commit::Applied => vec![],
            };
            let mut faults = faults.into_iter();
            let mut retreats = vec![];
            for ((claim, setbacks), staged) in claims.iter_mut().zip(&mut setbacks).zip(&staged) {
                let failed: Vec<_> = staged
                    .iter()
                    .flat_map(Staged::plans)
                    .filter_map(|plan| Some((plan, faults.next()??)))
                    .collect();
                retreats.extend(
                    failed
                        .into_iter()
                        .next()
                        .map(|(plan, sent)| claim.retreat(sent, plan, setbacks)),
                );
            }
            try_join_all(retreats).await?;
        }
    }

    async fn stored_admission(&self, once: &Once, planned: Admission) -> Result<Keyed, Error> {
        let stored = self.marker(&once.id).await?;
        let stored = stored.and_then(|marker| Admission::from_stored(&marker.reply).ok());
        Ok(Keyed::Admitted(stored.unwrap_or(planned).decision))
    }
}

impl Claim<'_> {
    /// The figures as they will be once the transaction applies.
    fn standings_if(&self, staged: &Staged) -> Vec<LimitStatus> {
        let bucket = &self.bucket;
        let view = bucket.view.lock();
        let planned = |shard| {
            staged
                .plans()
                .find(|plan| plan.write.place.shard == shard)
                .map(Plan::outcome)
        };
        let state = |shard| planned(shard).or_else(|| view.state(shard).cloned());
        self.standings(
            &Outlook::new(
                &bucket.limits,
                view.places().filter_map(state).collect(),
                None,
                bucket.call.now,
            ),
            true,
        )
    }
}

//! Claims on buckets, judged and charged all or nothing.

use futures_util::future::{join_all, try_join_all};
use weir_rules::{Amounts, Count, Counts, Never, Outlook, Standing, Time};
use weir_store::Read;

use crate::{Error, bucket::Bucket, call::Call, take::Part};

/// How often one limit's wait may end in another's closed window before the search stops. If it has covered a year
/// by then, the two never open together; if not, the caller is told to come back when it got to.
const MAX_ROUNDS: u32 = 2000;

/// What one call asks of one bucket.
pub(crate) struct Claim<'a> {
    pub bucket: Bucket<'a>,
    pub amounts: Amounts,
}

pub(crate) struct Verdict {
    /// 0 if the claims fit.
    pub wait_ms: u64,
    pub limits: Vec<Standing>,
}

impl Claim<'_> {
    fn fits(&self) -> bool {
        self.bucket.outlook().fits(&self.amounts)
    }

    fn counts(&self, count: impl Fn(i128) -> Count) -> Counts {
        self.amounts.iter().map(|(unit, amount)| (unit.clone(), count((*amount).into()))).collect()
    }

    async fn take(&mut self) -> Result<Option<Vec<Part>>, Error> {
        let counts = self.counts(|consumed| Count { consumed, ..Count::default() });
        self.bucket.take(&self.amounts, &counts).await
    }

    async fn give_back(&self, parts: &[Part]) {
        self.bucket.give_back(parts, &self.counts(|returned| Count { returned, ..Count::default() })).await;
    }

    /// The figures after `parts` were taken. One shard's are an estimate of the whole bucket's.
    fn standings_after(&self, parts: &[Part]) -> Vec<Standing> {
        let Self { bucket, amounts } = self;
        let outlook = match parts {
            [only]
                if bucket.call.limiter.settings().tuning && bucket.view.lock().traffic.is_crowded(bucket.call.now) =>
            {
                let states = Vec::from_iter(bucket.view.lock().state(only.shard).cloned());
                Outlook::new(&bucket.limits, states, None, bucket.call.now)
            }
            _ => bucket.outlook(),
        };
        outlook.standings(&bucket.id, amounts, true, bucket.call.now)
    }
}

impl Call<'_> {
    /// Reads every bucket afresh, and writes nothing.
    pub async fn check(&self, claims: &mut [Claim<'_>]) -> Result<Verdict, Error> {
        try_join_all(claims.iter_mut().map(|claim| async {
            claim.bucket.survey(Read::Consistent).await?;
            claim.bucket.confirm_limits().await
        }))
        .await?;
        self.verdict(claims)
    }

    /// Charges every claim or none. Gives what each took, or `None` with the wait.
    pub async fn charge(&self, claims: &mut [Claim<'_>]) -> Result<(Verdict, Option<Vec<Vec<Part>>>), Error> {
        for round in 0.. {
            if let Some(refusal) = self.refusal(claims).await? {
                return Ok((refusal, None));
            }
            if round > 1 {
                self.pause(Error::Overloaded("other callers kept taking the tokens first".into())).await?;
            }
            let results = join_all(claims.iter_mut().map(Claim::take)).await;
            if results.iter().all(|result| matches!(result, Ok(Some(_)))) {
                let taken: Vec<_> = results.into_iter().flatten().flatten().collect();
                let limits =
                    claims.iter().zip(&taken).flat_map(|(claim, parts)| claim.standings_after(parts)).collect();
                return Ok((Verdict { wait_ms: 0, limits }, Some(taken)));
            }
            let taken = claims
                .iter()
                .zip(&results)
                .filter_map(|(claim, result)| Some((claim, result.as_ref().ok()?.as_ref()?)));
            join_all(taken.map(|(claim, parts)| claim.give_back(parts))).await;
            // A limit's "no" outranks another bucket's fault, which could end in an unchecked admission.
            if !results.iter().any(|result| matches!(result, Ok(None))) {
                results.into_iter().try_for_each(|result| result.map(drop))?;
            }
        }
        Err(Error::Overloaded("other callers kept taking the tokens first".into()))
    }

    /// Refuses before anything is written, if a bucket is known to be short.
    ///
    /// A refusal takes a read, so that its figures are exact, until they come so fast that they are a flood.
    /// Then it rests on what was seen within the last second.
    async fn refusal(&self, claims: &mut [Claim<'_>]) -> Result<Option<Verdict>, Error> {
        let short: Vec<_> =
            claims.iter().filter(|claim| !claim.fits()).map(|claim| claim.bucket.view.clone()).collect();
        if short.is_empty() {
            return Ok(None);
        }
        let held = short.iter().any(|view| view.lock().traffic.hold(self.now).is_some());
        let flooded = short.iter().any(|view| view.lock().traffic.is_flooded(self.now));
        try_join_all(claims.iter_mut().map(|Claim { bucket, .. }| async move {
            let surveyed = bucket.view.lock().surveyed;
            if !(held || self.saw(surveyed) || flooded && self.remembers(surveyed)) {
                bucket.survey(if flooded { Read::Eventual } else { Read::Consistent }).await?;
            }
            bucket.confirm_limits().await
        }))
        .await?;
        let verdict = self.verdict(claims);
        if verdict.as_ref().is_ok_and(|verdict| verdict.wait_ms == 0) {
            return Ok(None);
        }
        short.iter().for_each(|view| view.lock().traffic.refused(self.now));
        verdict.map(Some)
    }

    /// The first time at which every limit of every bucket holds its part, by the views.
    fn verdict(&self, claims: &[Claim]) -> Result<Verdict, Error> {
        let outlooks: Vec<_> = claims.iter().map(|claim| (claim, claim.bucket.outlook())).collect();
        let standings =
            |(claim, outlook): &(&Claim, Outlook)| outlook.standings(&claim.bucket.id, &claim.amounts, false, self.now);
        let (mut ready, mut rounds) = (self.now, 0);
        'again: while ready < Time::END {
            for pair @ (claim, outlook) in &outlooks {
                match outlook.ready_from(&claim.amounts, ready) {
                    Ok(None) => {}
                    Ok(Some((later, _))) if rounds < MAX_ROUNDS => {
                        (ready, rounds) = (later, rounds + 1);
                        continue 'again;
                    }
                    Ok(Some(_)) if ready - self.now < 366 * Time::DAY => break,
                    Ok(Some((_, index))) | Err(Never(index)) => {
                        let Standing { entity, resource, name: limit, unit, requested, .. } =
                            standings(pair).swap_remove(index);
                        return Err(Error::ExceedsCapacity { entity, resource, limit, unit, requested });
                    }
                }
            }
            break;
        }
        Ok(Verdict { wait_ms: (ready - self.now) as u64, limits: outlooks.iter().flat_map(standings).collect() })
    }
}

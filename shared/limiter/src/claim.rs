//! Claims on buckets, judged and charged all or nothing.

use futures_util::future::{join_all, try_join_all};
use weir_rules::{Amounts, Counts, LimitStatus, Never, Outlook, State, Time};
use weir_store::Read;

use crate::bucket::{Bucket, Plan, Sent};
use crate::pressure::Setbacks;
use crate::take::{Part, Staged, Taken};
use crate::{Error, call::Call, reach::Path, regroup::Needs};

/// How often one limit's wait may end in another's closed window before the search stops. That is more than a day
/// of minutes. If every day is alike, or it has covered a year, the two never open together. Otherwise the caller is
/// told to come back when the search got to.
const MAX_ROUNDS: u32 = 2000;

/// What one call asks of one bucket.
pub(crate) struct Claim<'a> {
    pub bucket: Bucket<'a>,
    /// Usage is counted, but the limits are neither asked nor charged.
    pub bypassed: bool,
    pub paths: Vec<Path>,
    /// Summed over `paths`.
    pub amounts: Amounts,
    pub counts: Counts,
}

pub(crate) struct Verdict {
    /// 0 if the claims fit.
    pub wait_ms: u64,
    pub limits: Vec<LimitStatus>,
}

impl<'a> Claim<'a> {
    pub fn new(bucket: Bucket<'a>, bypassed: bool) -> Self {
        Self {
            bucket,
            bypassed,
            paths: vec![],
            amounts: Amounts::new(),
            counts: Counts::new(),
        }
    }

    pub fn add(&mut self, path: Path, amounts: &Amounts) {
        self.paths.push(path);
        for (unit, amount) in amounts {
            *self.amounts.entry(unit.clone()).or_default() += amount;
            self.counts
                .entry(unit.clone())
                .or_default()
                .add((*amount).into(), path.direct);
        }
    }

    fn fits(&self) -> bool {
        self.bypassed || self.bucket.outlook().fits(&self.amounts)
    }

    pub fn is_throttled(&self) -> bool {
        self.bucket
            .view
            .lock()
            .traffic
            .is_throttled(self.bucket.call.now)
    }

    fn has_days_alike(&self) -> bool {
        self.bucket
            .limits
            .iter()
            .flat_map(|named| &named.limit.schedule)
            .all(|window| window.cron.is_daily())
    }

    /// Whether to read before writing. A lone, unsharded bucket's one write decides everything. Any other charge
    /// may have to be given back, and that cannot close a session again.
    fn needs_a_look(&self, alone: bool) -> bool {
        let (limits, view) = (&self.bucket.limits, self.bucket.view.lock());
        let opens = |state: &State| {
            state.has_closed_session() || !state.is_current(limits, self.bucket.call.now)
        };
        let one_write = alone && limits.shards() == 1 && view.shard_count() == 1;
        !one_write
            && (view.root_seen.is_none()
                || limits.has_session() && view.state(None).is_none_or(opens))
    }

    /// Reads the whole bucket, unless this call already has.
    pub async fn refresh(&self) -> Result<(), Error> {
        let fresh = self.bucket.call.saw(self.bucket.view.lock().surveyed);
        if fresh {
            Ok(())
        } else {
            self.bucket.survey(Read::Consistent).await
        }
    }

    async fn take(&mut self) -> Result<Option<Taken>, Error> {
        self.bucket
            .take_in_turn(&self.amounts, !self.bypassed, &self.counts)
            .await
    }

    pub async fn stage(
        &mut self,
        setbacks: &mut Setbacks,
        room: usize,
    ) -> Result<Option<Staged>, Error> {
        self.bucket
            .stage(
                (!self.bypassed).then_some(&self.amounts),
                &self.counts,
                setbacks,
                room,
            )
            .await
    }

    pub async fn retreat(
        &mut self,
        sent: Sent,
        plan: &Plan,
        setbacks: &mut Setbacks,
    ) -> Result<(), Error> {
        self.bucket
            .retreat(
                sent,
                plan,
                setbacks,
                (!self.bypassed).then_some(&self.amounts),
            )
            .await
    }

    pub fn standings(&self, outlook: &Outlook, charged: bool) -> Vec<LimitStatus> {
        let (id, now) = (&self.bucket.id, self.bucket.call.now);
        if !self.bypassed {
            return outlook.statuses(id, &self.amounts, charged, now);
        }
        let unasked = outlook.statuses(id, &Amounts::new(), true, now).into_iter();
        unasked
            .map(|standing| LimitStatus {
                exceeded: false,
                bypassed: true,
                ..standing
            })
            .collect()
    }

    /// The figures just after a charge. On a crowded bucket, one shard's stand as an estimate of the whole.
    fn standings_after(&self, Taken { parts, after }: &Taken) -> Vec<LimitStatus> {
        let bucket = &self.bucket;
        let crowded = || {
            bucket.call.limiter.settings().tuning
                && bucket.view.lock().traffic.is_crowded(bucket.call.now)
        };
        if after.terms.shards == 1 || parts.len() == 1 && crowded() {
            self.standings(
                &Outlook::new(&bucket.limits, vec![after.clone()], None, bucket.call.now),
                true,
            )
        } else {
            self.standings(&bucket.outlook(), true)
        }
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

    /// Charges every claim or none. Gives the counted part of what each took, or `None` with the wait.
    pub async fn charge(
        &self,
        claims: &mut [Claim<'_>],
    ) -> Result<(Verdict, Option<Vec<Part>>), Error> {
        if claims
            .iter()
            .any(|claim| claim.needs_a_look(claims.len() == 1))
            && claims.iter().all(Claim::fits)
        {
            // Reading every shard of a busy parent for each child that is new here would cost far more than it saves.
            let session = claims.iter().any(|claim| claim.bucket.limits.has_session());
            let worth_it =
                |claim: &&Claim| session || claim.needs_a_look(false) || claim.bucket.is_quiet();
            try_join_all(claims.iter().filter(worth_it).map(Claim::refresh)).await?;
        }
        let mut round = 0;
        loop {
            if let Some(refusal) = self.refusal(claims).await? {
                return Ok((refusal, None));
            }
            round += 1;
            if round > 2 {
                self.pause(Error::Overloaded(
                    "other callers kept taking the tokens first".into(),
                ))
                .await?;
            }
            let results = join_all(claims.iter_mut().map(Claim::take)).await;
            if results.iter().all(|result| matches!(result, Ok(Some(_)))) {
                let taken: Vec<_> = results.into_iter().flatten().flatten().collect();
                let limits = claims
                    .iter()
                    .zip(&taken)
                    .flat_map(|(claim, taken)| claim.standings_after(taken))
                    .collect();
                return Ok((
                    Verdict { wait_ms: 0, limits },
                    Some(
                        taken
                            .into_iter()
                            .filter_map(|mut taken| taken.parts.pop())
                            .collect(),
                    ),
                ));
            }
            let taken = claims
                .iter()
                .zip(&results)
                .filter_map(|(claim, result)| Some((claim, result.as_ref().ok()?.as_ref()?)));
            join_all(
                taken.map(|(claim, taken)| {
                    claim.bucket.give_back(&taken.parts, Some(&claim.counts))
                }),
            )
            .await;
            // A limit's "no" outranks another bucket's fault, which could end in an unchecked admission.
            // For the same reason, overload outranks an outage.
            if !results.iter().any(|result| matches!(result, Ok(None))) {
                let errors = results.into_iter().filter_map(Result::err);
                errors
                    .min_by_key(|error| matches!(error, Error::Unavailable(_)))
                    .map_or(Ok(()), Err)?;
            }
        }
    }

    /// Refuses before anything is written, if a bucket is known to be short.
    ///
    /// A refusal takes a read, so that its figures are exact, until they come so fast that they are a flood.
    /// Then it rests on what was seen within the last second.
    pub async fn refusal(&self, claims: &mut [Claim<'_>]) -> Result<Option<Verdict>, Error> {
        let short: Vec<_> = claims
            .iter()
            .filter(|claim| !claim.fits())
            .map(|claim| claim.bucket.view.clone())
            .collect();
        if short.is_empty() {
            return Ok(None);
        }
        let held = short
            .iter()
            .any(|view| view.lock().traffic.hold(self.now).is_some());
        let flooded = short
            .iter()
            .any(|view| view.lock().traffic.is_flooded(self.now));
        try_join_all(claims.iter_mut().map(|Claim { bucket, .. }| async move {
            let surveyed = bucket.view.lock().surveyed;
            if !(held || self.saw(surveyed) || flooded && self.remembers(surveyed)) {
                bucket
                    .survey(if flooded {
                        Read::Eventual
                    } else {
                        Read::Consistent
                    })
                    .await?;
            }
            bucket.confirm_limits().await
        }))
        .await?;
        let verdict = self.verdict(claims);
        if verdict.as_ref().is_ok_and(|verdict| verdict.wait_ms == 0) {
            return Ok(None);
        }
        short
            .iter()
            .for_each(|view| view.lock().traffic.refused(self.now));
        // The item's TTL goes by its stored terms, so under the old ones it could be deleted while it is being refused.
        let outdated = claims
            .iter_mut()
            .map(|claim| &mut claim.bucket)
            .filter(|bucket| bucket.has_other_terms());
        let rolled = Needs {
            rolled: true,
            ..Needs::default()
        };
        join_all(outdated.map(|bucket| Box::pin(self.best_effort(bucket.prepare(rolled))))).await;
        verdict.map(Some)
    }

    /// The first time at which every limit of every bucket holds its part, by the views.
    pub fn verdict(&self, claims: &[Claim]) -> Result<Verdict, Error> {
        let outlooks: Vec<_> = claims
            .iter()
            .map(|claim| (claim, claim.bucket.outlook()))
            .collect();
        let standings = |(claim, outlook): &(&Claim, Outlook)| claim.standings(outlook, false);
        let (mut ready, mut rounds) = (self.now, 0);
        'again: while ready < Time::END {
            for pair @ (claim, outlook) in outlooks.iter().filter(|(claim, _)| !claim.bypassed) {
                match outlook.ready_from(&claim.amounts, ready) {
                    Ok(None) => {}
                    Ok(Some((later, _))) if rounds < MAX_ROUNDS => {
                        (ready, rounds) = (later, rounds + 1);
                        continue 'again;
                    }
                    Ok(Some(_))
                        if ready - self.now < 366 * Time::DAY
                            && !claims.iter().all(Claim::has_days_alike) =>
                    {
                        break;
                    }
                    Ok(Some((_, index))) | Err(Never(index)) => {
                        return Err(Error::never_fits(&standings(pair)[index]));
                    }
                }
            }
            break;
        }
        Ok(Verdict {
            wait_ms: (ready - self.now) as u64,
            limits: outlooks.iter().flat_map(standings).collect(),
        })
    }
}

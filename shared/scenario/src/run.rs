//! Running a scenario.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;
use weir_api::{
    BucketQuery, BucketReply, DecisionReply, EntityQuery, ErrorCode, ReleaseBody, RenewBody, Route,
    SettleBody, UnblockReply,
};
use weir_rules::{Document, Id, Time};

use crate::judge::{self, Tally, Unmet};
use crate::rig::{Error, Reply, Rig};
use crate::step::{Acquire, Action, Balance, LeaseCall, Placed, Scenario, Step};

/// Runs a scenario on a fresh table that has this policy. It passes if nothing is unmet.
pub async fn run(policy: &Document, scenario: &Scenario) -> Result<Vec<Unmet>, Error> {
    let mut run = Run {
        rig: Rig::new(policy, scenario.start).await?,
        leases: HashMap::new(),
        unmet: vec![],
    };
    for step in &scenario.steps {
        run.step(step).await?;
    }
    Ok(run.unmet)
}

struct Run {
    rig: Rig,
    /// Any of a lease's tokens will do, so a renewal changes nothing here.
    leases: HashMap<String, Vec<String>>,
    unmet: Vec<Unmet>,
}

impl Run {
    async fn step(&mut self, step: &Placed<Step>) -> Result<(), Error> {
        let at = step.value.at;
        self.rig.clock.set(at);
        match &step.value.action {
            Action::Acquire(acquire) => self.acquire(step, acquire).await?,
            Action::Record(body, repeat) => {
                for index in 0..repeat.times {
                    let at = repeat.time_of(index, at);
                    self.rig.clock.set(at);
                    let reply = self.post(step, Route::Record, body).await?;
                    if !self.ended_as_stated(step, at, &reply) {
                        break;
                    }
                }
            }
            Action::OnLeases(name, call) => self.on_leases(step, name, call).await?,
            Action::TopUp(body) => _ = self.change(step, Route::TopUp, body).await?,
            Action::Reset(body) => _ = self.change(step, Route::Reset, body).await?,
            Action::Block(body) => _ = self.change(step, Route::Block, body).await?,
            Action::Unblock(body) => {
                let reply = self.change(step, Route::Unblock, body).await?;
                if reply.problem.is_none() && !reply.read::<UnblockReply>()?.removed {
                    self.unmet
                        .push(Unmet::new(step, at, "a block to lift", "none"));
                }
            }
            Action::Edit(id, patch) => self.edit(step, id, patch).await?,
            Action::Balance(balance) => self.balance(step, balance).await?,
        }
        Ok(())
    }

    async fn post(
        &self,
        step: &Placed<Step>,
        route: Route,
        body: &impl Serialize,
    ) -> Result<Reply, Error> {
        self.rig.post(route, body, step.value.key.as_ref()).await
    }

    async fn change(
        &mut self,
        step: &Placed<Step>,
        route: Route,
        body: &impl Serialize,
    ) -> Result<Reply, Error> {
        let reply = self.post(step, route, body).await?;
        self.ended_as_stated(step, step.value.at, &reply);
        Ok(reply)
    }

    /// Notes it if not.
    fn ended_as_stated(&mut self, step: &Placed<Step>, at: Time, reply: &Reply) -> bool {
        let unmet = judge::outcome(step, at, reply.problem.as_ref());
        let met = unmet.is_none();
        self.unmet.extend(unmet);
        met
    }

    async fn acquire(&mut self, step: &Placed<Step>, acquire: &Acquire) -> Result<(), Error> {
        let mut tally = Tally::new(step, acquire);
        let mut leases = vec![];
        let mut at = step.value.at;
        for index in 0..acquire.repeat.times {
            at = acquire.repeat.time_of(index, step.value.at);
            self.rig.clock.set(at);
            let reply = self.post(step, Route::Acquire, &acquire.body).await?;
            let Some(problem) = &reply.problem else {
                let admission: DecisionReply = reply.read()?;
                if admission.degraded {
                    return Err("the embedded table did not answer".into());
                }
                tally.admit(&admission.limits);
                leases.extend(admission.lease.filter(|_| acquire.lease.is_some()));
                continue;
            };
            if let Some(ErrorCode::QuotaExceeded | ErrorCode::UsedUp) = problem.error_code() {
                let refusal: DecisionReply = reply.read()?;
                tally.refuse(at, problem, &refusal.limits, refusal.retry_after_ms);
            } else {
                tally.refuse(at, problem, &[], 0);
            }
        }
        self.unmet.extend(tally.finish(at));
        self.leases
            .extend(acquire.lease.clone().map(|name| (name, leases)));
        Ok(())
    }

    async fn on_leases(
        &mut self,
        step: &Placed<Step>,
        name: &str,
        call: &LeaseCall,
    ) -> Result<(), Error> {
        let at = step.value.at;
        let leases = self.leases.get(name).cloned().unwrap_or_default();
        if leases.is_empty() {
            let got = "none, since its acquire was refused";
            self.unmet.push(Unmet::new(step, at, "a lease", got));
        }
        for lease in leases {
            let reply = match call {
                LeaseCall::Settle(consumed) => {
                    let body = SettleBody {
                        lease,
                        consumed: consumed.clone(),
                        also: vec![],
                    };
                    self.post(step, Route::Settle, &body).await?
                }
                LeaseCall::Release => {
                    self.post(step, Route::Release, &ReleaseBody { lease })
                        .await?
                }
                LeaseCall::Renew => self.post(step, Route::Renew, &RenewBody { lease }).await?,
            };
            if !self.ended_as_stated(step, at, &reply) {
                break;
            }
        }
        Ok(())
    }

    async fn edit(&mut self, step: &Placed<Step>, id: &Id, patch: &Value) -> Result<(), Error> {
        let at = step.value.at;
        let query = EntityQuery { id: id.clone() };
        let before = self
            .rig
            .call(Route::GetEntity, &query, vec![], None)
            .await?;
        let record = match before.problem {
            None => before.read()?,
            Some(_) => Value::Null,
        };
        if let Some(path) = judge::idle_removal(patch, &record) {
            let expected = format!("{path} in the record, for null to remove");
            self.unmet.push(Unmet::new(step, at, expected, "none"));
        }
        let body = patch.to_string().into_bytes();
        let reply = self
            .rig
            .call(Route::PatchEntity, &query, body, None)
            .await?;
        self.ended_as_stated(step, at, &reply);
        Ok(())
    }

    async fn balance(&mut self, step: &Placed<Step>, expected: &Balance) -> Result<(), Error> {
        let at = step.value.at;
        let query = BucketQuery {
            entity: expected.entity.clone(),
            resource: expected.resource.clone(),
        };
        let reply = self.rig.call(Route::Bucket, &query, vec![], None).await?;
        if self.ended_as_stated(step, at, &reply) {
            let bucket: BucketReply = reply.read()?;
            self.unmet
                .extend(judge::balance(expected, at, &bucket.limits));
        }
        Ok(())
    }
}

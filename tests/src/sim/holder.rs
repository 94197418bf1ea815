//! A caller with a lease, who renews it, and then settles it, releases it or is never heard from again.

use std::cell::RefCell;

use weir_limiter::{Error, Limiter};
use weir_rules::Namespace;

use super::checked::Checked;
use super::insist::amend;
use super::job::{Ending, Job};
use super::journal::{Basis, Bill, Lease, Outcome, Tenure};
use super::model::Price;
use super::time::wait;
use super::world::World;

pub(super) struct Holder {
    job: Job,
    /// That it was admitted at.
    price: Price,
    /// The acquire's, and each renewal's.
    tokens: Vec<String>,
    tenure: Tenure,
}

impl Holder {
    pub fn new(job: Job, price: Price, lease: Lease, admission: Bill) -> Self {
        let tenure = Tenure {
            started: admission.began,
            answered: admission.ended,
            was_late: false,
            let_go: None,
            admission,
        };
        Self {
            job,
            price,
            tokens: vec![lease.0],
            tenure,
        }
    }

    /// What the acquire took.
    pub fn admission(&self) -> &Bill {
        &self.tenure.admission
    }

    /// Does the rest of its job.
    pub async fn finish(mut self, world: &World) -> Checked {
        for _ in 0..self.job.renewals {
            if !self.tenure.was_late {
                wait(self.job.work_ms).await;
                self.renew(world).await?;
            }
        }
        wait(self.job.work_ms).await;
        self.end(world).await?;
        world.tenures.borrow_mut().push(self.tenure);
        Ok(())
    }

    fn token(&self) -> &str {
        let position = if self.job.keeps_first_token {
            0
        } else {
            self.tokens.len() - 1
        };
        &self.tokens[position]
    }

    async fn renew(&mut self, world: &World) -> Checked {
        let began = world.table.now();
        let newest = RefCell::new(None);
        let renew = async |limiter: &Limiter| match limiter
            .renew(&Namespace::default(), self.token())
            .await
        {
            Ok(renewed) => {
                newest.replace(Some(renewed.lease));
                Outcome::Amended { replayed: false }
            }
            Err(Error::HoldEnded(_)) => Outcome::HoldEnded,
            Err(error) => Outcome::Failed(error),
        };
        amend(world, "renewals", self.job.ask, self.job.doubled, &renew).await?;
        self.tenure.answered = world.table.now();
        match newest.into_inner() {
            Some(token) => {
                self.tokens.push(token);
                self.tenure.started = began;
            }
            None => self.tenure.was_late = true,
        }
        Ok(())
    }

    async fn end(&mut self, world: &World) -> Checked {
        let Job { ask, doubled, .. } = self.job;
        let namespace = &Namespace::default();
        let token = self.token();
        let began = world.table.now();
        let charges = match self.job.ending {
            Ending::Keep => return Ok(()),
            Ending::Settle(tokens) => {
                let total = |_| [("tokens".parse().unwrap(), tokens.into())].into();
                let totals: Vec<_> = ask.entities().map(total).collect();
                let settle = async |limiter: &Limiter| {
                    limiter.settle(namespace, token, &totals).await.into()
                };
                amend(world, "settlements", ask, doubled, &settle).await?;
                ask.settlement(tokens, self.price)
            }
            Ending::Release => {
                let release =
                    async |limiter: &Limiter| limiter.release(namespace, token).await.into();
                amend(world, "releases", ask, doubled, &release).await?;
                ask.release(self.price)
            }
        };
        world.bill(charges, &self.admission().waived, Basis::Amended, began);
        self.tenure.let_go = Some(began);
        Ok(())
    }
}

//! An admin who tops limits up, takes credit back and resets buckets, through the same faulty table as callers.

use std::cell::RefCell;

use weir_limiter::{Error, Expiry, Limiter, Settled, TopUp};
use weir_rules::{Namespace, Time};
use weir_store::{Audit, AuditEntry};

use super::ask::{Ask, Meter};
use super::checked::Checked;
use super::insist::{DRAIN, amend};
use super::journal::Outcome;
use super::model::{NEVER, name, places, written};
use super::time::wait;
use super::world::{World, bucket};

/// A top-up, or with a negative amount a take-back.
#[derive(Clone, Copy, Debug)]
pub(super) struct Payment {
    pub meter: Meter,
    /// In the unit's smallest steps.
    pub amount: i64,
    /// `None` is the next reset.
    pub expires: Option<i64>,
    pub key: u64,
    pub doubled: bool,
}

fn audit(limiter: &Limiter, action: &str) -> Audit {
    let entry = AuditEntry {
        at: limiter.now(),
        principal: "cashier".into(),
        action: action.into(),
        entity: None,
        details: Default::default(),
    };
    Audit::new(&Namespace::default(), entry)
}

/// Pays into the story's limit at this position, and gives what Weir says that it added.
pub(super) async fn pay(world: &World, position: usize, payment: Payment) -> Result<i64, String> {
    let (entity, resource, unit) = payment.meter;
    let top_up = TopUp {
        limit: name(position).parse().unwrap(),
        amount: written(unit, payment.amount).parse().unwrap(),
        expires: match payment.expires {
            None => Expiry::Reset,
            Some(NEVER) => Expiry::Never,
            Some(at) => Expiry::At(Time::from_millis(at)),
        },
    };
    let id = bucket(entity, resource);
    let key = payment.key.to_be_bytes();
    let answers = RefCell::new(vec![]);
    let call = async |limiter: &Limiter| {
        let answer = limiter
            .top_up(&id, top_up.clone(), Some(&key), audit(limiter, "top-up"))
            .await;
        answer.map_or_else(Outcome::Failed, |done| {
            answers.borrow_mut().push(done.added.steps(places(unit)));
            Outcome::Amended {
                replayed: done.replayed,
            }
        })
    };
    let verb = if payment.amount < 0 {
        "take-backs"
    } else {
        "top-ups"
    };
    amend(world, verb, Ask::new(entity, 0), payment.doubled, &call).await?;
    let mut answers = answers.into_inner();
    answers.dedup();
    match answers[..] {
        [Some(added)] => Ok(added as i64),
        _ => Err(format!(
            "wrong replay: {payment:?} is said to have added {answers:?}"
        )),
    }
}

pub(super) async fn reset(world: &World, (entity, resource, _): Meter) -> Checked {
    let id = bucket(entity, resource);
    let call = async |limiter: &Limiter| {
        let answer: Result<(), Error> = limiter.reset(&id, None, audit(limiter, "reset")).await;
        answer.map(|()| Settled { replayed: false }).into()
    };
    amend(world, "resets", Ask::new(entity, 0), false, &call).await?;
    // A reset has no key, so a try that was given up may be a second one.
    wait(DRAIN).await;
    Ok(())
}

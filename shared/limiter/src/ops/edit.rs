//! An operator's changes to a bucket. Each applies to every shard, in one transaction with its audit entry.

use serde::{Deserialize, Serialize};
use weir_rules::{
    Amounts, BucketId, Edit, Invalid, Kind, LimitStatus, MAX_AMOUNT, MAX_DATED_CREDITS,
    MAX_DATED_CREDITS_KEPT, Name, Outlook, Quantity, Time,
};
use weir_store::{Audit, Marker, Read};

use super::adjust::{self, Adjusted, Adjustment, PlanEdit};
use super::transaction::Transaction;
use crate::bucket::{Bucket, Env};
use crate::error::Error;

/// When what a top-up adds is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Expiry {
    /// At the quota's next reset. Either of the others makes it credit.
    #[default]
    Reset,
    Never,
    At(Time),
}

impl Expiry {
    fn is_reset(&self) -> bool {
        *self == Self::Reset
    }
}

/// Its JSON is part of what tells a repeat from another request, so a plain one's must stay as it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TopUp {
    pub limit: Name,
    /// Negative to take credit back.
    pub amount: Quantity,
    #[serde(skip_serializing_if = "Expiry::is_reset")]
    pub expires: Expiry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ToppedUp {
    /// The same had been applied before, so nothing changed.
    pub replayed: bool,
    /// Less than was asked, if a rate limit filled up or less credit was left to take.
    pub added: Quantity,
    /// `None` only in the repeat of a top-up that version 0.1 made.
    pub remaining: Option<Quantity>,
}

/// What a top-up's repeats are answered from.
#[derive(Serialize, Deserialize)]
struct Stored {
    added: i64,
    remaining: i64,
    places: u8,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Asked<'a> {
    TopUp(&'a TopUp),
}

/// Fills the named limits, or all of them.
pub(crate) async fn reset(
    env: &Env,
    id: &BucketId,
    limits: Option<Vec<Name>>,
    audit: Audit,
) -> Result<(), Error> {
    let mut transaction = Transaction::unkeyed(&env.cx, &id.namespace);
    transaction.audit = Some(Box::new(move |_| audit.clone()));
    let plan = move |bucket: &Bucket, _: &Outlook| {
        require_limits(bucket)?;
        for name in limits.iter().flatten() {
            position_of(bucket, name)?;
        }
        Ok((
            Edit::Reset {
                limits: limits.clone(),
            },
            String::new(),
        ))
    };
    apply(env, id, &mut transaction, Box::new(plan))
        .await
        .map(drop)
}

pub(crate) async fn top_up(
    env: &Env,
    id: &BucketId,
    top_up: TopUp,
    key: Option<&[u8]>,
    audit: Audit,
) -> Result<ToppedUp, Error> {
    let cx = &*env.cx;
    let asked = (&id.resource, Asked::TopUp(&top_up));
    let mut transaction = Transaction::keyed(cx, &id.namespace, "edit", &id.entity, key, &asked);
    let amount = top_up.amount;
    transaction.audit = Some(Box::new(move |marker| {
        audit.with_detail("added", &answer(marker, false, amount).added)
    }));
    let plan =
        Box::new(move |bucket: &Bucket, outlook: &Outlook| plan_top_up(bucket, outlook, &top_up));
    let marker = match apply(env, id, &mut transaction, plan).await {
        Ok(Adjusted::Applied) if !transaction.uncertain => transaction.marker.clone(),
        // The attempt that applied may be an earlier one, with other figures.
        Ok(Adjusted::Applied) => transaction
            .earlier(cx)
            .await?
            .unwrap_or_else(|| transaction.marker.clone()),
        Ok(Adjusted::Repeated(earlier)) => earlier,
        Err(error) => transaction.earlier_or(cx, error).await?,
    };
    transaction.repeats(&marker)?;
    Ok(answer(
        &marker,
        marker.writer != transaction.marker.writer,
        amount,
    ))
}

fn answer(marker: &Marker, replayed: bool, asked: Quantity) -> ToppedUp {
    // Version 0.1 kept no figures.
    let Ok(Stored {
        added,
        remaining,
        places,
    }) = serde_json::from_str(&marker.reply)
    else {
        return ToppedUp {
            replayed,
            added: asked,
            remaining: None,
        };
    };
    let quantity = |steps: i64| Quantity::of_steps(steps.into(), places);
    ToppedUp {
        replayed,
        added: quantity(added),
        remaining: Some(quantity(remaining)),
    }
}

async fn apply(
    env: &Env,
    id: &BucketId,
    transaction: &mut Transaction,
    plan: Box<PlanEdit>,
) -> Result<Adjusted, Error> {
    let bucket = Bucket::open(env, id, Read::Consistent).await?;
    // What is wrong whatever the balance is refused before anything is written.
    plan(&bucket, &bucket.outlook())?;
    adjust::apply(
        &env.cx,
        transaction,
        vec![Adjustment::editing(bucket, plan)],
    )
    .await
}

fn require_limits(bucket: &Bucket) -> Result<(), Error> {
    if bucket.limits.is_empty() {
        let BucketId {
            namespace,
            entity,
            resource,
        } = bucket.id.clone();
        return Err(Error::NoPolicy {
            namespace,
            entity,
            resource,
        });
    }
    Ok(())
}

fn position_of(bucket: &Bucket, name: &Name) -> Result<usize, Invalid> {
    let names = Vec::from_iter(bucket.limits.iter().map(|named| &*named.name));
    let missing = || {
        Invalid::value(
            name,
            format_args!("is not a limit of this bucket: it has {}", names.join(", ")),
        )
    };
    names
        .iter()
        .position(|other| *other == &**name)
        .ok_or_else(missing)
}

fn plan_top_up(
    bucket: &Bucket,
    outlook: &Outlook,
    top_up: &TopUp,
) -> Result<(Edit, String), Error> {
    require_limits(bucket)?;
    let index = position_of(bucket, &top_up.limit)?;
    let status = |outlook: &Outlook| {
        outlook
            .statuses(&bucket.id, &Amounts::new(), None, bucket.cx().now)
            .swap_remove(index)
    };
    let before = status(outlook);
    let amount = top_up
        .amount
        .abs()
        .amount(before.places)
        .map_err(|problem| Invalid(format!("amount: {problem}")))?;
    let limit = top_up.limit.clone();
    let is_credit = top_up.expires != Expiry::Reset || top_up.amount.is_negative();
    let edit = match bucket.limits[index].limit.kind() {
        Kind::Quota(_) if is_credit => {
            let expires = expiry_time(top_up.expires, bucket.cx().now)?;
            let has_room = outlook.has_room_for_credit(index, expires);
            Edit::Credit { limit, amount: credit_to_add(&before, amount, top_up, has_room)?, expires }
        }
        Kind::Quota(_) | Kind::Rate(_) if !is_credit => Edit::TopUp { limit, amount },
        Kind::Rate(_) => return Err(Invalid::value(&limit, "is a rate limit, and only a quota has credit: leave out expires, and give an amount above 0").into()),
        _ => return Err(Invalid::value(&limit, "takes no top-up: only a quota or a rate limit does").into()),
    };
    let after = outlook.after(&edit);
    let added = match &edit {
        Edit::Credit { amount, .. } => *amount,
        _ => after.tokens(index).saturating_sub(outlook.tokens(index)),
    };
    let stored = Stored {
        added,
        remaining: status(&after).remaining,
        places: before.places,
    };
    Ok((edit, serde_json::to_string(&stored).unwrap_or_default()))
}

fn expiry_time(expires: Expiry, now: Time) -> Result<Time, Invalid> {
    match expires {
        Expiry::At(at) if at <= now => Err(Invalid(format!(
            "expires: must be after now, which is {now}"
        ))),
        Expiry::At(at) => Ok(at),
        Expiry::Reset | Expiry::Never => Ok(Time::END),
    }
}

/// In steps, and negative for what is taken back.
fn credit_to_add(
    status: &LimitStatus,
    amount: u64,
    top_up: &TopUp,
    has_room: bool,
) -> Result<i64, Invalid> {
    let held = status.credits.unwrap_or(0);
    if top_up.amount.is_negative() {
        return Ok(-(amount.min(held) as i64));
    }
    if !has_room {
        return Err(Invalid(format!(
            "expires: the quota has credit that expires at {MAX_DATED_CREDITS} different times, or at {MAX_DATED_CREDITS_KEPT} with what is used up, which is the most: use one of those, or never"
        )));
    }
    if held.saturating_add(amount) > MAX_AMOUNT {
        return Err(Invalid(format!(
            "amount: a quota holds at most {} of credit",
            status.quantity(MAX_AMOUNT)
        )));
    }
    Ok(amount as i64)
}

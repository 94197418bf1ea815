//! What a perfect limit holds, for each kind. It shares no arithmetic with the limiter.

use std::collections::BTreeMap;

use weir_rules::Time;

/// Amounts are in the unit's smallest steps. Time never goes back.
pub enum Balance {
    /// A rate limit, in ticks so small that a millisecond refills a whole number of them.
    Refilling {
        ticks_per_step: i128,
        ticks_per_ms: i128,
        capacity: i128,
        ticks: i128,
        refilled_at: Time,
    },
    /// A quota within one period: its allowance and its credits, each with its expiry, earliest first.
    Expiring(Vec<(Time, i128)>),
    /// A rolling limit, or a concurrency limit whose leases are never settled: each charge comes back after `length`.
    Returning {
        capacity: i128,
        length: i64,
        used: i128,
        returns: BTreeMap<Time, i128>,
    },
}

impl Balance {
    pub fn advance(&mut self, now: Time) {
        match self {
            Self::Refilling {
                ticks_per_step,
                ticks_per_ms,
                capacity,
                ticks,
                refilled_at,
            } => {
                let refill = ticks_per_ms.saturating_mul((now - *refilled_at).max(0).into());
                *ticks = ticks
                    .saturating_add(refill)
                    .min(*capacity * *ticks_per_step);
                *refilled_at = now.max(*refilled_at);
            }
            Self::Expiring(parts) => parts.retain(|(expires, _)| *expires > now),
            Self::Returning { used, returns, .. } => {
                while let Some(first) = returns.first_entry().filter(|first| *first.key() <= now) {
                    *used -= first.remove();
                }
            }
        }
    }

    pub fn holds(&self, amount: i128) -> bool {
        match self {
            Self::Refilling {
                ticks_per_step,
                ticks,
                ..
            } => *ticks >= ticks_per_step * amount,
            Self::Expiring(parts) => parts.iter().map(|(_, left)| left).sum::<i128>() >= amount,
            Self::Returning { capacity, used, .. } => used + amount <= *capacity,
        }
    }

    /// Takes an amount that it [holds](Self::holds).
    pub fn debit(&mut self, mut amount: i128, now: Time) {
        match self {
            Self::Refilling {
                ticks_per_step,
                ticks,
                ..
            } => *ticks -= *ticks_per_step * amount,
            Self::Expiring(parts) => {
                for (_, left) in parts {
                    let taken = amount.min(*left).max(0);
                    *left -= taken;
                    amount -= taken;
                }
            }
            Self::Returning {
                length,
                used,
                returns,
                ..
            } => {
                *used += amount;
                *returns.entry(now + *length).or_default() += amount;
            }
        }
    }
}

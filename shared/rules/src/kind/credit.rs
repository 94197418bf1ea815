//! A quota's credit: tokens that outlast its resets.
//!
//! A charge only adds to the quota's mark, and credit raises what is issued. Whatever ends a generation shares the
//! mark's growth out over the allowance and the credits, earliest expiry first.

use serde::{Deserialize, Serialize};

use super::counting::{Drawn, Generation};
use crate::value::{Time, millis, unset};

/// How many different expiries one quota's credit may have, apart from "never".
pub const MAX_DATED_CREDITS: usize = 16;

/// The same, together with the credit that is used up. That is kept for a while, in case of a refund.
pub const MAX_DATED_CREDITS_KEPT: usize = 64;

/// How many ended periods a credit tells apart, for refunds. Older ones count as one.
const PERIODS_KEPT: usize = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Credit {
    /// What the period had used of its own allowance when the generation began.
    #[serde(rename = "u", default, skip_serializing_if = "unset")]
    pub used: i128,
    /// The part of `used` that is [overtaken](Grant::overtaken).
    #[serde(rename = "o", default, skip_serializing_if = "unset")]
    pub overtaken: i128,
    /// One for each expiry, earliest first.
    #[serde(rename = "g")]
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Grant {
    #[serde(
        rename = "e",
        with = "millis",
        default = "never",
        skip_serializing_if = "is_never"
    )]
    pub expires: Time,
    #[serde(rename = "l")]
    pub left: i128,
    /// In this period.
    #[serde(rename = "s", default, skip_serializing_if = "unset")]
    spent: i128,
    /// The part of `spent` that went before something which expires sooner did, that having been added since. It is
    /// refunded last: otherwise spending a promotion and releasing it would turn it into credit that never expires.
    #[serde(rename = "o", default, skip_serializing_if = "unset")]
    overtaken: i128,
    /// In earlier periods, oldest first, each with the generation that ended it. A refund returns no more than this.
    #[serde(rename = "p", default, skip_serializing_if = "unset")]
    earlier: Vec<(Generation, i128)>,
}

fn never() -> Time {
    Time::END
}

fn is_never(at: &Time) -> bool {
    *at == Time::END
}

/// A period's own tokens, and when they expire.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub tokens: i128,
    pub ends: Time,
}

impl Credit {
    pub fn left(&self) -> i128 {
        self.grants.iter().map(|grant| grant.left).sum()
    }

    pub fn spent_in_period(&self) -> i128 {
        self.grants.iter().map(|grant| grant.spent).sum()
    }

    /// What is left of the credit that lasts beyond `at`.
    pub fn left_after(&self, at: Time) -> i128 {
        self.grants
            .iter()
            .filter(|grant| grant.expires > at)
            .map(|grant| grant.left)
            .sum()
    }

    /// Where tokens come from, in the order that they are spent: a grant's position, or `None` for the allowance.
    fn sources(&self, allowance: Allowance) -> Vec<Option<usize>> {
        let mut sources = Vec::from_iter((0..self.grants.len()).map(Some));
        sources.insert(
            self.grants
                .partition_point(|grant| grant.expires < allowance.ends),
            None,
        );
        sources
    }

    /// Accounts for all that has been charged or refunded to bring the quota to `mark`. Gives the new mark, which is
    /// the allowance's use and any debt that nothing covers.
    pub fn share_out(&mut self, allowance: Allowance, mark: i128) -> i128 {
        let owed = mark - self.used;
        let uncovered = if owed < 0 {
            -self.refund(allowance, -owed)
        } else {
            self.spend(allowance, owed)
        };
        self.used + uncovered
    }

    /// Gives what nothing covers.
    fn spend(&mut self, allowance: Allowance, mut tokens: i128) -> i128 {
        let sources = self.sources(allowance);
        for (position, source) in sources.iter().enumerate() {
            let taken = tokens.min(self.left_in(*source, allowance));
            let later = &sources[position + 1..];
            if taken > 0 && later.iter().any(|later| self.spent_lately(*later) > 0) {
                self.overtaken = self.used;
                for grant in &mut self.grants {
                    grant.overtaken = grant.spent;
                }
            }
            self.take(*source, taken);
            tokens -= taken;
        }
        tokens
    }

    /// What was spent last comes back first. Gives what is beyond all that was spent.
    fn refund(&mut self, allowance: Allowance, mut tokens: i128) -> i128 {
        for refundable in [Self::spent_lately, Self::spent] {
            for source in self.sources(allowance).into_iter().rev() {
                let returned = tokens.min(refundable(self, source).max(0));
                self.take(source, -returned);
                tokens -= returned;
            }
        }
        tokens
    }

    /// Whether the next charge would draw on a source that comes before the one that was drawn on last.
    pub fn has_room_ahead(&self, allowance: Allowance) -> bool {
        let sources = self.sources(allowance).into_iter();
        let from_the_next = sources.skip_while(|source| self.left_in(*source, allowance) == 0);
        from_the_next
            .skip(1)
            .any(|later| self.spent_lately(later) > 0)
    }

    fn left_in(&self, source: Option<usize>, allowance: Allowance) -> i128 {
        source.map_or((allowance.tokens - self.used).max(0), |index| {
            self.grants[index].left
        })
    }

    fn spent(&self, source: Option<usize>) -> i128 {
        source.map_or(self.used, |index| self.grants[index].spent)
    }

    fn spent_lately(&self, source: Option<usize>) -> i128 {
        self.spent(source) - source.map_or(self.overtaken, |index| self.grants[index].overtaken)
    }

    fn take(&mut self, source: Option<usize>, tokens: i128) {
        match source.map(|index| &mut self.grants[index]) {
            Some(grant) => {
                grant.spent += tokens;
                grant.left -= tokens;
                grant.overtaken = grant.overtaken.min(grant.spent);
            }
            None => {
                self.used += tokens;
                self.overtaken = self.overtaken.min(self.used);
            }
        }
    }

    /// What a charge that took the mark from `before` to `after` drew on, or nothing if it drew on no credit.
    pub fn drawn_between(&self, allowance: Allowance, before: i128, after: i128) -> Vec<Drawn> {
        let [before, after] = [before, after].map(|mark| {
            let mut credit = self.clone();
            credit.share_out(allowance, mark);
            credit
        });
        let drawn = self
            .sources(allowance)
            .into_iter()
            .map(|source| match source {
                Some(index) => (
                    Some(self.grants[index].expires),
                    after.grants[index].spent - before.grants[index].spent,
                ),
                None => (None, after.used - before.used),
            });
        let drawn = drawn
            .filter(|(_, tokens)| *tokens > 0)
            .map(|(credit, tokens)| Drawn {
                credit,
                tokens: tokens as u64,
            });
        let drawn = Vec::from_iter(drawn);
        if drawn.iter().any(|drawn| drawn.credit.is_some()) {
            drawn
        } else {
            vec![]
        }
    }

    pub fn end_period(&mut self, generation: Generation) {
        self.used = 0;
        self.overtaken = 0;
        for grant in self.grants.iter_mut().filter(|grant| grant.spent > 0) {
            grant.overtaken = 0;
            grant
                .earlier
                .push((generation, std::mem::take(&mut grant.spent)));
            if grant.earlier.len() > PERIODS_KEPT {
                let (_, oldest) = grant.earlier.remove(0);
                grant.earlier[0].1 += oldest;
            }
        }
    }

    /// Drops what has expired, and what was used up before `forgotten`, by when no lease can be refunded to it.
    pub fn expire(&mut self, now: Time, forgotten: Time) {
        for grant in &mut self.grants {
            grant
                .earlier
                .retain(|(ended, _)| *ended > forgotten.millis());
        }
        self.grants.retain(|grant| {
            grant.expires > now && (grant.left > 0 || grant.spent > 0 || !grant.earlier.is_empty())
        });
    }

    pub fn add(&mut self, tokens: i128, expires: Time) {
        let index = self.grants.partition_point(|grant| grant.expires < expires);
        if !self.has(expires) {
            self.grants.insert(
                index,
                Grant {
                    expires,
                    left: 0,
                    spent: 0,
                    overtaken: 0,
                    earlier: vec![],
                },
            );
        }
        self.grants[index].left += tokens;
    }

    pub fn has(&self, expires: Time) -> bool {
        self.grants.iter().any(|grant| grant.expires == expires)
    }

    /// Takes credit back: first any that `expires` then, and then what lasts longest. Gives what it could not take.
    pub fn take_back(&mut self, mut tokens: i128, expires: Time) -> i128 {
        let mut grants = Vec::from_iter(self.grants.iter_mut().rev());
        grants.sort_by_key(|grant| grant.expires != expires);
        for grant in grants {
            let taken = tokens.min(grant.left);
            grant.left -= taken;
            tokens -= taken;
        }
        tokens
    }

    /// Returns what a charge in an ended period drew on one credit, as far as that period spent it.
    pub fn refund_earlier(&mut self, charged_in: Generation, expires: Time, tokens: i128) {
        let Some(grant) = self
            .grants
            .iter_mut()
            .find(|grant| grant.expires == expires)
        else {
            return;
        };
        if let Some((_, spent)) = grant
            .earlier
            .iter_mut()
            .find(|(ended, _)| *ended > charged_in)
        {
            let returned = tokens.min(*spent);
            *spent -= returned;
            grant.left += returned;
        }
    }

    /// Whether arithmetic on it is safe.
    pub fn is_sound(&self, most: i128) -> bool {
        let earlier = |grant: &Grant| Vec::from_iter(grant.earlier.iter().map(|(_, spent)| *spent));
        let figures = self.grants.iter().flat_map(|grant| {
            [grant.left, grant.spent, grant.overtaken]
                .into_iter()
                .chain(earlier(grant))
        });
        self.grants.len() < 100
            && figures
                .chain([self.used, self.overtaken])
                .all(|figure| (0..=most).contains(&figure))
    }
}

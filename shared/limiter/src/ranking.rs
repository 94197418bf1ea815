//! The most counted of any number of buckets, in bounded memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weir_rules::BucketId;

/// A bucket that has more than one in so many of all counts is never forgotten.
const FOLLOWED: usize = 4000;

/// Misra and Gries's summary decides which buckets are followed. Each has a tally `T` of what was counted since it was
/// last taken up, which is so never too high.
#[derive(Default)]
pub struct Ranking<T = ()>(BTreeMap<BucketId, Followed<T>>);

#[derive(Default)]
struct Followed<T> {
    count: u64,
    /// The count, less one for each time that room was made.
    weight: u64,
    tally: T,
}

impl<T: Default> Ranking<T> {
    /// Counts a bucket once, and gives its tally to add to.
    pub fn count(&mut self, bucket: BucketId) -> &mut T {
        // The last newcomer has a weight of 1, so this always makes room.
        if self.0.len() > FOLLOWED {
            self.0.retain(|_, followed| {
                followed.weight -= 1;
                followed.weight > 0
            });
        }
        let followed = self.0.entry(bucket).or_default();
        followed.count += 1;
        followed.weight += 1;
        &mut followed.tally
    }

    /// The `most` buckets with the highest counts, highest first.
    pub fn top(self, most: usize) -> impl Iterator<Item = (BucketId, u64, T)> {
        let mut ranked = Vec::from_iter(self.0);
        ranked.sort_by_key(|(_, followed)| Reverse(followed.count));
        let top = ranked.into_iter().take(most);
        top.map(|(bucket, followed)| (bucket, followed.count, followed.tally))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bucket(entity: &str) -> BucketId {
        BucketId {
            namespace: Default::default(),
            entity: entity.parse().unwrap(),
            resource: weir_rules::Id::default_resource(),
        }
    }

    #[test]
    fn a_million_strangers_fit_and_do_not_push_out_a_heavy_hitter() {
        let mut ranking = Ranking::<()>::default();
        for number in 0..1_000_000 {
            if number % 1000 == 0 {
                ranking.count(bucket("heavy"));
            }
            ranking.count(bucket(&number.to_string()));
            assert!(ranking.0.len() <= FOLLOWED + 1);
        }
        assert_eq!(ranking.top(1).next(), Some((bucket("heavy"), 1000, ())));
    }
}

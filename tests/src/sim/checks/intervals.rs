//! The search for an interval in which more was taken than is allowed.

/// An amount that counts in the intervals that start by `from` and reach `to`. A refund is negative.
#[derive(Clone, Copy, Debug)]
pub(super) struct Taken {
    pub from: i64,
    pub to: i64,
    pub amount: i64,
}

/// A Fenwick tree: it adds at a position, and sums from a position on, in logarithmic time.
struct TailSums(Vec<i64>);

impl TailSums {
    fn add(&mut self, position: usize, amount: i64) {
        let mut node = position + 1;
        while node > 0 {
            self.0[node - 1] += amount;
            node &= node - 1;
        }
    }

    fn tail(&self, position: usize) -> i64 {
        let mut node = position + 1;
        let mut sum = 0;
        while let Some(part) = self.0.get(node - 1) {
            sum += part;
            node += 1 << node.trailing_zeros();
        }
        sum
    }
}

/// The first interval to end with an admission and hold more than `allowed`, with what it holds. Of two intervals that
/// end together and have a length, the longer must be allowed no less.
///
/// From each end it steps back over as many admissions as the interval so far has room for, which is about a capacity.
pub(super) fn first_overfull(
    mut taken: Vec<Taken>,
    allowed: impl Fn(i64, i64) -> f64,
) -> Option<Taken> {
    taken.sort_unstable_by_key(|part| part.from);
    let mut starts = vec![];
    let mut admitted_before = vec![0];
    for together in taken.chunk_by(|a, b| a.from == b.from) {
        let admitted: i64 = together.iter().map(|part| part.amount.max(0)).sum();
        admitted_before.push(admitted_before[starts.len()] + admitted);
        starts.push(together[0].from);
    }

    taken.sort_unstable_by_key(|part| part.to);
    let mut so_far = TailSums(vec![0; starts.len()]);
    for together in taken.chunk_by(|a, b| a.to == b.to) {
        let to = together[0].to;
        let mut next = None;
        for part in together {
            let start = starts.partition_point(|start| *start < part.from);
            so_far.add(start, part.amount);
            next = next.max((part.amount > 0).then_some(start));
        }
        while let Some(start) = next {
            let (from, amount) = (starts[start], so_far.tail(start));
            if amount as f64 > allowed(from, to) {
                return Some(Taken { from, to, amount });
            }
            next = start.checked_sub(1).and_then(|earlier| {
                let room = allowed(starts[earlier], to) - amount as f64;
                let may_overfill = |before: &i64| (admitted_before[start] - before) as f64 > room;
                admitted_before[..start]
                    .partition_point(may_overfill)
                    .checked_sub(1)
            });
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn it_finds_what_trying_every_interval_finds() {
        let mut overfull = 0;
        for seed in 0..1000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (capacity, step) = (rng.i64(5..40), rng.i64(1..20));
            let allowed = |from: i64, to: i64| (capacity + (to - from) / step * step) as f64;
            let taken = Vec::from_iter((0..30).map(|_| {
                let (began, amount) = (rng.i64(0..100), rng.i64(-4..10));
                let ended = began + rng.i64(0..10);
                let (from, to) = if amount < 0 {
                    (ended, began)
                } else {
                    (began, ended)
                };
                Taken { from, to, amount }
            }));
            let is_overfull = |from: i64, to: i64| {
                let within = taken.iter().filter(|it| it.from >= from && it.to <= to);
                within.map(|it| it.amount).sum::<i64>() as f64 > allowed(from, to)
            };
            let ends_one = |last: &&Taken| {
                let mut firsts = taken.iter().filter(|first| first.from <= last.from);
                last.amount > 0 && firsts.any(|first| is_overfull(first.from, last.to))
            };
            let end = taken.iter().filter(ends_one).map(|last| last.to).min();
            let found = first_overfull(taken.clone(), allowed);
            assert_eq!(found.map(|found| found.to), end, "seed {seed}");
            overfull += u32::from(end.is_some());
        }
        assert!((200..800).contains(&overfull), "{overfull}");
    }

    #[test]
    fn ten_seconds_at_the_limit_take_a_few_steps_for_each_millisecond() {
        let at = |at, amount| Taken {
            from: at,
            to: at,
            amount,
        };
        let steps = Cell::new(0);
        let allowed = |from, to| {
            steps.update(|steps| steps + 1);
            (50_000 + 50 * (to - from)) as f64
        };
        let mut taken = vec![at(0, 50_000)];
        taken.extend((1..=10_000).map(|millis| at(millis, 50)));
        assert!(first_overfull(taken.clone(), allowed).is_none());
        assert!(steps.get() < 200_000, "{steps:?}");
        taken.push(at(10_000, 1));
        let found = first_overfull(taken, allowed).unwrap();
        assert_eq!((found.from, found.to, found.amount), (0, 10_000, 550_001));
    }
}

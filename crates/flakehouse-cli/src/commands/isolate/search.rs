//! Finds the fewest tests after which a case ends otherwise than it does alone.

use anyhow::Result;

/// How often the case runs alone, before the search and after it.
const ALONE: [usize; 2] = [3, 2];
/// How often the culprits must show their effect again. With those runs alone, luck passes for order
/// once in 250 times at worst.
const CONFIRMATIONS: usize = 4;
/// A failure that seems to need more tests than this is not worth narrowing further.
const MOST_CULPRITS: usize = 6;

/// Runs the case.
pub(super) trait Trials<T> {
    /// How many orders to try for one choice of tests, where the runner cannot be told one.
    fn shuffles(&self) -> usize;

    /// Whether the case fails when it runs after these tests, or with them in this `shuffle`.
    async fn fails(&mut self, before: &[T], shuffle: usize) -> Result<bool>;
}

#[derive(Debug, PartialEq)]
pub(super) enum Finding<T> {
    /// After these, and only then, it ends otherwise than alone.
    Culprits { culprits: Vec<T>, shuffle: usize },
    /// One command gave both outcomes.
    Luck,
    /// It ended as it does alone in every order.
    Unmoved,
    /// No short list has the effect of a long one.
    Diffuse,
}

/// Whether the case fails alone, unless it does so only at times.
pub(super) async fn alone<T>(trials: &mut impl Trials<T>) -> Result<Option<bool>> {
    let fails = trials.fails(&[], 0).await?;
    Ok(always(trials, (&[], 0), fails, ALONE[0] - 1).await?.then_some(fails))
}

/// Tries each of the `leads` in turn, and narrows down the first that changes the outcome.
pub(super) async fn search<T: Clone>(
    trials: &mut impl Trials<T>,
    fails_alone: bool,
    leads: &[Vec<T>],
) -> Result<Finding<T>> {
    for lead in leads.iter().filter(|lead| !lead.is_empty()) {
        for shuffle in 0..trials.shuffles() {
            if trials.fails(lead, shuffle).await? != fails_alone {
                return narrow(trials, fails_alone, lead, shuffle).await;
            }
        }
    }
    Ok(Finding::Unmoved)
}

/// Bisects for the test with which the outcome turns. That is a culprit even where later tests clean up.
async fn narrow<T: Clone>(
    trials: &mut impl Trials<T>,
    fails_alone: bool,
    lead: &[T],
    shuffle: usize,
) -> Result<Finding<T>> {
    let (mut rest, mut culprits) = (lead, Vec::new());
    while !rest.is_empty() {
        let mut turns = async |tests: &[T], culprits: &[T]| {
            Result::<_>::Ok(trials.fails(&[tests, culprits].concat(), shuffle).await? != fails_alone)
        };
        let (mut low, mut high) = (0, rest.len());
        while high - low > 1 {
            let middle = low.midpoint(high);
            if turns(&rest[..middle], &culprits).await? { high = middle } else { low = middle }
        }
        culprits.insert(0, rest[low].clone());
        rest = &rest[..low];
        if rest.is_empty() || turns(&[], &culprits).await? {
            break;
        }
        if !turns(rest, &culprits).await? {
            return Ok(Finding::Luck);
        }
        if culprits.len() == MOST_CULPRITS {
            return Ok(Finding::Diffuse);
        }
    }
    // A culprit that misses once sends the bisection past itself, to a test that is not needed.
    for place in (0..culprits.len()).rev() {
        let fewer = [&culprits[..place], &culprits[place + 1..]].concat();
        if !fewer.is_empty() && !always(trials, (&fewer, shuffle), fails_alone, CONFIRMATIONS).await? {
            culprits = fewer;
        }
    }
    let holds = always(trials, (&culprits, shuffle), !fails_alone, CONFIRMATIONS).await?
        && always(trials, (&[], shuffle), fails_alone, ALONE[1]).await?;
    Ok(if holds { Finding::Culprits { culprits, shuffle } } else { Finding::Luck })
}

async fn always<T>(
    trials: &mut impl Trials<T>,
    (before, shuffle): (&[T], usize),
    fails: bool,
    times: usize,
) -> Result<bool> {
    for _ in 0..times {
        if trials.fails(before, shuffle).await? != fails {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;

    /// A suite whose case fails as the function says, given the tests before it and the runs so far.
    struct Suite<F>(F, usize);

    impl<F: Fn(&[usize], usize) -> bool> Trials<usize> for Suite<F> {
        fn shuffles(&self) -> usize {
            1
        }

        async fn fails(&mut self, before: &[usize], _: usize) -> Result<bool> {
            self.1 += 1;
            Ok(self.0(before, self.1))
        }
    }

    /// The finding among 60 tests, after three wrong suspects, and the runs that it took.
    fn isolate(fails: impl Fn(&[usize], usize) -> bool) -> (Finding<usize>, usize) {
        let (mut suite, leads) = (Suite(fails, 0), [vec![60], vec![61], vec![62], (0..60).collect()]);
        let found = match block_on(alone(&mut suite)).unwrap() {
            Some(fails_alone) => block_on(search(&mut suite, fails_alone, &leads)).unwrap(),
            None => Finding::Luck,
        };
        (found, suite.1)
    }

    fn culprits(culprits: &[usize]) -> Finding<usize> {
        Finding::Culprits { culprits: culprits.to_vec(), shuffle: 0 }
    }

    #[test]
    fn one_polluter_or_setter_among_60_takes_at_most_20_runs() {
        for (culprit, pollutes) in (0..60).flat_map(|culprit| [(culprit, true), (culprit, false)]) {
            let (found, runs) = isolate(|before, _| before.contains(&culprit) == pollutes);
            assert_eq!(found, culprits(&[culprit]));
            assert!(runs <= 20, "{runs} runs for {culprit}");
        }
    }

    #[test]
    fn cleaners_hide_no_polluter_and_two_that_are_both_needed_are_both_named() {
        let is_dirty = |before: &[usize], _| {
            before.iter().rfind(|test| [5, 29, 41].contains(test)).is_some_and(|last| *last != 29)
        };
        assert_eq!(isolate(is_dirty).0, culprits(&[41]));
        assert_eq!(isolate(|before, _| before.contains(&7) && before.contains(&50)).0, culprits(&[7, 50]));
    }

    #[test]
    fn a_polluter_that_misses_once_has_no_other_test_named_beside_it() {
        let found = (1..=20).map(|missed| isolate(|before, run| before.contains(&7) && run != missed).0);
        let named: Vec<_> = found.filter(|found| matches!(found, Finding::Culprits { .. })).collect();
        assert!(named.len() > 10 && named.iter().all(|found| *found == culprits(&[7])), "{named:?}");
    }

    #[test]
    fn luck_convicts_nobody() {
        assert_eq!(isolate(|_, _| false).0, Finding::Unmoved);
        for period in 2..8 {
            assert_eq!(isolate(|_, run| run % period == 0).0, Finding::Luck, "{period}");
        }
        // Something broke meanwhile.
        assert_eq!(isolate(|_, run| run > 3).0, Finding::Luck);
    }
}

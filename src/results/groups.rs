//! Runs that differ only in their seed, and the winners among tuned settings.

use indexmap::IndexMap;

use super::Results;
use super::records::{Record, RunResult};
use crate::experiment::{id, sweeps};
use crate::reference::verdict::Outcome;

/// One setting of a method, over all its seeds.
pub struct Group<'a> {
    pub id: String,
    /// The swept fields but the seed.
    pub swept: Vec<&'a str>,
    /// From best to worst.
    pub runs: Vec<&'a Record>,
}

/// The `share`-quantile of sorted values, between two of them where need be.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    if low == high || high.is_infinite() { high } else { low + (high - low) * position.fract() }
}

impl<'a> Group<'a> {
    /// The groups of one problem's runs.
    pub fn all(runs: &[&'a Record]) -> Vec<Self> {
        let mut groups = IndexMap::new();
        for run in runs {
            let swept: Vec<_> =
                run.head.swept.iter().map(String::as_str).filter(|label| !sweeps(label, "seed")).collect();
            let id = id(&run.head.name, &swept);
            groups.entry(id.clone()).or_insert(Self { id, swept, runs: Vec::new() }).runs.push(*run);
        }
        for group in groups.values_mut() {
            group.runs.sort_by(|a, b| a.result.badness().total_cmp(&b.result.badness()));
            if let [only] = group.runs[..] {
                group.id = only.head.run.clone();
            }
        }
        groups.into_values().collect()
    }

    /// The middle run, or the worse of the two middle ones.
    pub fn typical(&self) -> &'a Record {
        self.runs[self.runs.len() / 2]
    }

    /// The median of a measure on which a diverged run is infinitely bad.
    pub fn median(&self, measure: impl Fn(&RunResult) -> f64) -> f64 {
        let of =
            |run: &&Record| if run.result.outcome == Outcome::Diverged { f64::INFINITY } else { measure(&run.result) };
        let mut values: Vec<_> = self.runs.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        quantile(&values, 0.5)
    }

    /// The swept field's value, if it is a number.
    pub fn number(&self, field: &str) -> Option<f64> {
        self.swept.iter().find_map(|label| label.strip_prefix(field)?.strip_prefix('=')?.parse().ok())
    }

    /// Its id without what `is_known`, and without a swept method that its name repeats.
    pub fn telling(&self, is_known: impl Fn(&str) -> bool) -> String {
        let name = &self.runs[0].head.name;
        let tells = |label: &&&str| !is_known(label) && label.strip_prefix("method=") != Some(name);
        id(name, &self.swept.iter().filter(tells).collect::<Vec<_>>())
    }

    fn is_tuned(&self, label: &str) -> bool {
        self.runs[0].head.tuned.iter().any(|setting| sweeps(label, setting))
    }
}

/// "3 converged, 2 budget"
pub fn tally<'a>(runs: impl Iterator<Item = &'a Record> + Clone) -> String {
    let count = |outcome: Outcome| (runs.clone().filter(|run| run.result.outcome == outcome).count(), outcome);
    let counts = Outcome::ALL.map(count).into_iter().filter(|(count, _)| *count > 0);
    counts.map(|(count, outcome)| format!("{count} {outcome}")).collect::<Vec<_>>().join(", ")
}

/// The groups that differ only in what `best` names.
pub struct Contest<'a> {
    pub id: String,
    pub entrants: Vec<&'a Group<'a>>,
    /// None if every entrant's median run diverged.
    pub winner: Option<&'a Group<'a>>,
}

impl<'a> Contest<'a> {
    pub fn all(groups: &'a [Group<'a>]) -> Vec<Self> {
        let mut contests = IndexMap::<_, Vec<_>>::new();
        for group in groups.iter().filter(|group| !group.runs[0].head.tuned.is_empty()) {
            let Record { head, used, .. } = group.runs[0];
            let name = if head.name == used.method && group.is_tuned("method=") { "method" } else { &head.name };
            let untuned: Vec<_> = group.swept.iter().filter(|label| !group.is_tuned(label)).collect();
            contests.entry(id(name, &untuned)).or_default().push(group);
        }
        let contest = |(id, entrants): (String, Vec<&'a Group>)| {
            let scored = entrants
                .iter()
                .map(|group| (group.median(RunResult::epochs_to_tolerance), group.median(RunResult::badness), *group));
            let winner = scored
                .filter(|(_, gap, _)| gap.is_finite())
                .min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
            Self { id, winner: winner.map(|(.., group)| group), entrants }
        };
        contests.into_iter().map(contest).collect()
    }

    /// A note for each tuned field whose winning value is the least or the greatest tried.
    pub fn edges(&self) -> Vec<String> {
        let Some(winner) = self.winner else { return Vec::new() };
        let edge = |label: &&str| {
            let (field, shown) = label.split_once('=').filter(|_| winner.is_tuned(label))?;
            let (value, tried) =
                (winner.number(field)?, || self.entrants.iter().filter_map(|group| group.number(field)));
            let (end, way) = match (tried().any(|other| other < value), tried().any(|other| other > value)) {
                (false, true) => ("least", "downwards"),
                (true, false) => ("greatest", "upwards"),
                _ => return None,
            };
            Some(format!("{field} = {shown} is on the edge of its grid, the {end} tried; extend the sweep {way}"))
        };
        winner.swept.iter().filter_map(edge).collect()
    }
}

impl Results {
    pub fn mark_winners(&mut self) {
        let mut winners = std::collections::HashSet::new();
        for (_, runs) in self.by_problem() {
            let groups = Group::all(&runs);
            let won = Contest::all(&groups).into_iter().filter_map(|contest| contest.winner);
            winners.extend(won.flat_map(|group| &group.runs).map(|run| run.head.run.clone()));
        }
        self.runs.iter_mut().for_each(|run| run.head.best = winners.contains(&run.head.run));
    }
}

#[cfg(test)]
mod tests {
    use super::quantile;

    #[test]
    fn quantiles_interpolate_and_keep_infinity() {
        assert_eq!(quantile(&[1.0, 2.0, 4.0, 8.0], 0.5), 3.0);
        assert_eq!(quantile(&[1.0, 2.0, f64::INFINITY], 0.5), 2.0);
        assert_eq!(quantile(&[1.0, f64::INFINITY], 0.5), f64::INFINITY);
        assert_eq!(quantile(&[0.0, 10.0], 0.1), 1.0);
    }
}

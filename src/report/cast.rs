//! Which of a problem's runs its figures show, and the label and colour that each has in all of them.

use super::chart::{Mark, Series, Style};
use crate::reference::verdict::Outcome;
use crate::results::groups::{Contest, Group};
use crate::results::records::{PICTURED_PROBLEMS, ProblemRecord};

/// Okabe and Ito's colours, which stay distinct for the colour-blind, without black and yellow.
const PALETTE: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const MOST_SHOWN: usize = 48;

pub fn style(index: usize) -> Style {
    Style { color: PALETTE[index % PALETTE.len()].into(), is_dashed: index / PALETTE.len() % 2 == 1 }
}

/// From blue through green to amber, with the lightness rising.
fn ramp(share: f64) -> Style {
    let stops = [[0x4b, 0x4f, 0xc4], [0x1f, 0x9e, 0x89], [0xe6, 0xb0, 0x1e]];
    let (from, along) = if share < 0.5 { (0, 2.0 * share) } else { (1, 2.0 * share - 1.0) };
    let [r, g, b] =
        [0, 1, 2].map(|k| (f64::from(stops[from][k]) * (1.0 - along) + f64::from(stops[from + 1][k]) * along) as u8);
    Style::solid(&format!("#{r:02x}{g:02x}{b:02x}"))
}

pub struct Cast<'a> {
    pub problem: &'a ProblemRecord,
    pub groups: &'a [Group<'a>],
    /// The winners first.
    pub shown: Vec<Shown<'a>>,
    /// How many there were to choose from.
    candidates: usize,
    subject: String,
}

#[derive(Clone)]
pub struct Shown<'a> {
    pub group: &'a Group<'a>,
    pub key: usize,
    pub label: String,
    pub style: Style,
    has_legend: bool,
}

impl<'a> Cast<'a> {
    /// The groups have the keys from `first_key` on, and colours other than those that `earlier` gives the same fit.
    pub fn new(problem: &'a ProblemRecord, groups: &'a [Group<'a>], first_key: usize, earlier: &[Self]) -> Self {
        let fit = unscaled_fit(groups);
        let relatives =
            earlier.iter().take(PICTURED_PROBLEMS).filter(|other| fit.is_some() && unscaled_fit(other.groups) == fit);
        let first_style: usize = relatives.map(|other| other.shown.len()).sum();
        let winners: Vec<_> = Contest::all(groups).iter().filter_map(|contest| Some(&contest.winner?.id)).collect();
        let position = |id: &&String| groups.iter().position(|group| group.id == **id);
        let untuned = (0..groups.len()).filter(|index| groups[*index].runs[0].head.tuned.is_empty());
        let candidates: Vec<_> = winners.iter().filter_map(position).chain(untuned).collect();
        let count = candidates.len().min(MOST_SHOWN);
        let chosen: Vec<_> = (0..count).map(|k| candidates[k * (candidates.len() - 1) / (count - 1).max(1)]).collect();
        let names: indexmap::IndexSet<_> = chosen.iter().map(|index| &groups[*index].runs[0].head.name).collect();

        let show = |(rank, index): (usize, &usize)| {
            let (group, name) = (&groups[*index], &groups[*index].runs[0].head.name);
            let telling = group.telling(|label| groups.iter().all(|other| other.swept.contains(&label)));
            let suffix = if group.typical().result.outcome == Outcome::Diverged { " (diverged)" } else { "" };
            let label = telling + suffix;
            let is_first_of_name = chosen[..rank].iter().all(|other| groups[*other].runs[0].head.name != *name);
            let (style, has_legend) = match names.get_index_of(name) {
                _ if count <= 2 * PALETTE.len() => (style(first_style + rank), true),
                Some(family) if names.len() > 1 => (style(family), is_first_of_name && family < 2 * PALETTE.len()),
                _ => (ramp(rank as f64 / (count - 1) as f64), (0..6).any(|k| rank == k * (count - 1) / 5)),
            };
            Shown { group, key: first_key + index, label, style, has_legend }
        };
        let shown = chosen.iter().enumerate().map(show).collect();
        Self { problem, groups, shown, candidates: candidates.len(), subject: problem.problem.clone() }
    }

    /// A cast for each fit that several problems pose under different scalings, where their gaps compare.
    pub fn across_scalings(casts: &[Self]) -> Vec<Self> {
        let mut fits = indexmap::IndexMap::<_, Vec<_>>::new();
        for cast in casts.iter().take(PICTURED_PROBLEMS) {
            unscaled_fit(cast.groups).into_iter().for_each(|fit| fits.entry(fit).or_default().push(cast));
        }
        let merge = |casts: Vec<&Self>| {
            let label = |shown: &Shown<'a>| {
                let scale = shown.group.typical().used.scale.as_deref().unwrap_or_default();
                Shown { label: format!("{}, scale {scale}", shown.label), ..shown.clone() }
            };
            let shown: Vec<_> = casts.iter().flat_map(|cast| &cast.shown).map(label).collect();
            let subject = format!("{}, by scaling", casts[0].problem.data.as_ref()?);
            (casts.len() > 1 && shown.len() <= 2 * PALETTE.len()).then(|| Self {
                shown,
                subject,
                candidates: 0,
                ..*casts[0]
            })
        };
        fits.into_values().filter_map(merge).collect()
    }

    /// `kind` with the problem's name, and how many runs are left out.
    pub fn title(&self, kind: &str) -> String {
        let sample = if self.candidates > self.shown.len() {
            format!(" ({} of {} runs)", self.shown.len(), self.candidates)
        } else {
            String::new()
        };
        format!("{kind}{sample}: {}", self.subject)
    }

    /// The problem's part of a figure's name.
    pub fn name(&self, kind: &str) -> String {
        format!("{kind}-{}", if self.problem.data.is_some() { &self.subject } else { "function" })
    }
}

/// What a problem is but for its scaling, unless a penalty makes the scaling matter.
fn unscaled_fit(groups: &[Group]) -> Option<String> {
    let used = &groups.first()?.typical().used;
    let fit = (&used.data, &used.loss_function, used.huber_delta, used.intercept, &used.bounds);
    (used.l1 == Some(0.0) && used.l2 == Some(0.0)).then(|| format!("{fit:?}"))
}

impl Shown<'_> {
    pub fn series(&self, marks: Vec<Mark>) -> Series {
        Series {
            label: self.label.clone(),
            has_legend: self.has_legend,
            key: Some(self.key),
            style: self.style.clone(),
            marks,
        }
    }

    pub fn has_diverged(&self) -> bool {
        self.group.typical().result.outcome == Outcome::Diverged
    }
}

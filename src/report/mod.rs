//! `report.html` and `figures/`, drawn from results alone.

mod axis;
mod cast;
mod chart;
mod fits;
mod landscape;
mod page;
mod progress;
mod sweeps;

use std::collections::HashSet;

use rayon::prelude::*;

use crate::error::Result;
use crate::names::Taken;
use crate::results::Results;
use crate::results::folder::{FIGURES, File, REPORT};
use crate::results::groups::Group;
use crate::results::records::PICTURED_PROBLEMS;
use cast::Cast;
use chart::Chart;
use progress::Clock;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Svg,
    Pdf,
}

/// One place in the page: a chart, or the same one over several axes.
type Figure = Vec<Chart>;

/// The page, and each figure in `format`.
pub fn files(results: &Results, format: Format) -> Result<Vec<File>> {
    let problems: Vec<_> =
        results.by_problem().into_iter().map(|(problem, runs)| (problem, Group::all(&runs))).collect();
    let mut keys = 0;
    let mut casts = Vec::new();
    for (problem, groups) in &problems {
        casts.push(Cast::new(problem, groups, keys, &casts));
        keys += groups.len();
    }
    let mut sections: Vec<_> = casts.iter().take(PICTURED_PROBLEMS).map(figures).collect();
    let sweeps = sweeps::all(&casts).into_iter().map(|chart| vec![chart]);
    sections.push(Cast::across_scalings(&casts).iter().map(gaps).chain(sweeps).collect());

    let mut scattered = HashSet::new();
    let mut taken = Taken::default();
    for section in &mut sections {
        section.retain(|figure| {
            figure.first().is_some_and(|chart| !chart.name.starts_with("data-") || scattered.insert(chart.name.clone()))
        });
        for chart in section.iter_mut().flatten() {
            let name: String = slug::slugify(&chart.name).chars().take(80).collect();
            chart.name = taken.claim(&name, |name, copy| format!("{name}-{copy}"));
        }
    }
    let charts: Vec<_> = sections.iter().flatten().flatten().collect();
    let svgs: Vec<_> = charts.par_iter().map(|chart| chart.svg()).collect();
    let page = page::render(results, &casts, &sections, &svgs)?;
    let file = |(chart, svg): (&&Chart, String)| match format {
        Format::Svg => Ok((format!("{FIGURES}/{}.svg", chart.name), svg.into_bytes())),
        Format::Pdf => Ok((format!("{FIGURES}/{}.pdf", chart.name), chart.pdf()?)),
    };
    let mut files = charts.par_iter().zip(svgs).map(file).collect::<Result<Vec<_>>>()?;
    files.push((REPORT.into(), page.into_bytes()));
    Ok(files)
}

fn gaps(cast: &Cast) -> Figure {
    [Clock::Iterations, Clock::Epochs, Clock::Seconds]
        .into_iter()
        .filter_map(|clock| progress::gap(cast, clock))
        .collect()
}

fn figures(cast: &Cast) -> Vec<Figure> {
    const MOST_PATHS: usize = 12;
    let paths = cast.shown.iter().take(MOST_PATHS).map(|shown| landscape::path(cast, shown));
    let others = [landscape::function(cast.problem), landscape::contours(cast)].into_iter().chain(paths).chain([
        progress::step_size(cast),
        fits::data(cast.problem),
        fits::fit(cast),
    ]);
    std::iter::once(gaps(cast)).chain(others.map(Vec::from_iter)).collect()
}

//! What the page shows, handed to its template, which escapes all text.

use minijinja::value::Serde;
use serde_json::{Value, json};

use super::Figure;
use super::cast::Cast;
use crate::error::{Error, Result};
use crate::math::digits::{counted, shortest, significant};
use crate::reference::verdict::Outcome;
use crate::results::Results;
use crate::results::groups::{Contest, Group};
use crate::results::records::{PICTURED_PROBLEMS, ProblemRecord, Record, RunResult};
use crate::results::summary::{floored, group_note, verdict};

/// Of each list at the top. The table has all.
const MOST_LISTED: usize = 12;
const MOST_PROBLEMS: usize = 200;

/// `sections` has the figures of each pictured problem, then those that compare problems or swept values. `svgs` has their charts in order.
pub fn render(results: &Results, casts: &[Cast], sections: &[Vec<Figure>], svgs: &[String]) -> Result<String> {
    let mut svgs = svgs.iter();
    let mut view = |chart: &super::Chart| json!({ "svg": svgs.next(), "name": chart.name, "x": chart.x.label, "y": chart.y.label, "tab": chart.x.label.trim_end_matches(" + 1") });
    let mut figures: Vec<Value> = sections
        .iter()
        .map(|figures| figures.iter().map(|figure| figure.iter().map(&mut view).collect::<Value>()).collect())
        .collect();
    let sweeps = figures.pop();
    let problem = |(index, cast): (usize, &Cast)| {
        let about: Vec<_> = cast.problem.about.iter().map(|line| line.strip_prefix("  ").unwrap_or(line)).collect();
        json!({ "name": cast.problem.problem, "about": about.join("\n"), "figures": figures.get(index), "milestones": milestones(cast) })
    };

    let groups = || casts.iter().flat_map(|cast| cast.groups.iter().map(move |group| (cast, group)));
    let count = |outcome: Outcome| json!({ "outcome": outcome, "count": results.runs.iter().filter(|run| run.result.outcome == outcome).count() });
    let winners: Vec<_> = casts
        .iter()
        .flat_map(|cast| {
            Contest::all(cast.groups).iter().map(|contest| verdict(cast.problem, contest)).collect::<Vec<_>>()
        })
        .collect();
    let is_leading = |group: &Group| group.runs[0].head.best || group.runs[0].head.tuned.is_empty();
    let note = |(_, group): (_, &Group)| {
        Some(json!({ "run": group.id, "outcome": group.typical().result.outcome, "text": group_note(group)? }))
    };
    let notes: Vec<_> = groups().filter(|(_, group)| is_leading(group)).filter_map(note).collect();

    let styles: std::collections::HashMap<_, _> =
        casts.iter().flat_map(|cast| &cast.shown).map(|shown| (shown.key, &shown.style)).collect();
    let mut rows: Vec<_> = groups()
        .enumerate()
        .flat_map(|(key, (cast, group))| group.runs.iter().map(move |run| (key, cast.problem, *run)))
        .collect();
    let order: std::collections::HashMap<_, _> =
        results.runs.iter().zip(0..).map(|(run, position)| (&run.head.run, position)).collect();
    rows.sort_by_key(|(.., run)| (!run.head.best, order[&run.head.run]));
    let row = |(key, problem, run): (usize, &ProblemRecord, &Record)| {
        let color = styles.get(&key).map(|style| &style.color);
        json!([key, color, run.head.run, run.head.best, run.result.outcome, cells(problem, run), run.result.note])
    };
    let has = |measure: fn(&RunResult) -> Option<f64>| results.runs.iter().any(|run| measure(&run.result).is_some());
    let tests = [("test loss", has(|run| run.test_loss)), ("test accuracy", has(|run| run.test_accuracy))];
    let columns = ["step", "iterations", "epochs", "loss", "gap", "gradient", "seconds"]
        .into_iter()
        .chain(tests.iter().filter(|test| test.1).map(|test| test.0));
    let context = json!({
        "provenance": results.provenance,
        "size": format!("{} on {}", counted(results.runs.len() as u64, "run"), counted(casts.len() as u64, "problem")),
        "counts": Outcome::ALL.map(count),
        "winners": winners[..winners.len().min(MOST_LISTED)],
        "notes": notes[..notes.len().min(MOST_LISTED)],
        "more_notes": notes.len().saturating_sub(MOST_LISTED),
        "columns": columns.collect::<Vec<_>>(),
        "rows": rows.into_iter().map(row).collect::<Value>(),
        "shares_time": results.runs.iter().any(|run| run.result.seconds_shared),
        "problems": casts.iter().enumerate().take(MOST_PROBLEMS).map(problem).collect::<Value>(),
        "pictured": (casts.len() > PICTURED_PROBLEMS).then_some(PICTURED_PROBLEMS),
        "sweeps": sweeps,
        "style": include_str!("report.css"),
        "script": include_str!("report.js"),
    });
    let page =
        minijinja::Environment::new().render_named_str("report.html", include_str!("report.html"), Serde(context));
    page.map_err(|cause| Error::new(format!("cannot fill in the report: {cause}")))
}

fn cells(problem: &ProblemRecord, Record { used, result, .. }: &Record) -> Vec<String> {
    let shown = |value: Option<f64>, digits, floor| {
        floored(value.filter(|_| result.outcome != Outcome::Diverged).unwrap_or(f64::NAN), digits, floor)
    };
    vec![
        used.step(),
        result.iterations.to_string(),
        significant(result.epochs, 6),
        shown(Some(result.loss), 6, problem.gap_floor),
        shown(result.gap, 2, problem.gap_floor),
        shown(Some(result.gradient_norm), 2, problem.gradient_floor),
        significant(result.seconds, 2) + if result.seconds_shared { "*" } else { "" },
        shown(result.test_loss, 6, problem.gap_floor),
        shown(result.test_accuracy, 4, 0.0),
    ]
}

/// The median epochs and seconds to each milestone, for the runs that the figures show.
fn milestones(cast: &Cast) -> Option<Value> {
    let mut gaps: Vec<_> =
        cast.shown.iter().flat_map(|shown| shown.group.runs[0].used.milestones.iter().copied()).collect();
    gaps.sort_by(|a, b| b.total_cmp(a));
    gaps.dedup();
    let cell = |group: &Group, gap: f64| {
        let [epochs, seconds] = [true, false].map(|in_epochs| {
            let cost = |run: &RunResult| {
                run.milestones
                    .iter()
                    .find(|reached| reached.gap == gap)
                    .map(|reached| if in_epochs { reached.epochs } else { reached.seconds })
            };
            group.median(|run| cost(run).unwrap_or(f64::INFINITY))
        });
        match epochs {
            _ if !group.runs[0].used.milestones.contains(&gap) => String::new(),
            f64::INFINITY => "not reached".into(),
            _ => format!("{} ({} s)", significant(epochs, 4), significant(seconds, 2)),
        }
    };
    let rows = cast
        .shown
        .iter()
        .map(|shown| json!([shown.label, gaps.iter().map(|gap| cell(shown.group, *gap)).collect::<Value>()]));
    (!gaps.is_empty()).then(
        || json!({ "gaps": gaps.iter().map(|gap| shortest(*gap)).collect::<Value>(), "rows": rows.collect::<Value>() }),
    )
}

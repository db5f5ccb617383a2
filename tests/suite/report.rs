//! The report and its figures.

use serde_json::json;

use crate::browser::Browser;
use crate::support::*;

const HOSTILE: &str = r#"title = "</script><b>bold</b> $x$"
method = "gd"
[dataset."../up"]
generate = { rows = 50, noise = 1 }
[[run]]
name = "</script><b>"
step_size = 0.5
[[run]]
name = "a/b"
step_size = 0.01
[[run]]
name = "../x"
step_size = 9
[[run]]
name = "on & \"off\""
formula = "(x - 1)^2"
stop.iterations = 0
"#;

fn figures(scratch: &Scratch, folder: &str) -> Vec<(String, Vec<u8>)> {
    let entries = std::fs::read_dir(scratch.path(folder).join("figures")).unwrap().flatten();
    let mut figures: Vec<_> =
        entries.map(|entry| (entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).unwrap())).collect();
    figures.sort();
    figures
}

#[test]
fn the_page_works_offline_and_keeps_names_as_text() {
    let Some(chromium) = provided("OCA_TEST_CHROMIUM") else { return };
    let scratch = Scratch::new();
    scratch.run(HOSTILE);
    let mut page = Browser::open(&chromium, &scratch.path("results/e/report.html"));
    let shown = "all('#runs tbody tr').filter((row) => row.checkVisibility()).map((row) => row.cells[0].textContent)";
    assert_eq!(page.evaluate("[document.title, all('b').length]"), json!(["</script><b>bold</b> $x$", 0]));
    assert_eq!(page.evaluate(shown), json!(["</script><b>", "a/b", "../x", "on & \"off\""]));

    page.evaluate("all('#runs thead button').find((button) => button.textContent === 'step').click()");
    assert_eq!(page.evaluate(shown), json!(["a/b", "</script><b>", "../x", "on & \"off\""]));
    page.evaluate("filter.value = 'diverged'; filter.dispatchEvent(new Event('input'))");
    assert_eq!(page.evaluate(shown), json!(["../x"]));

    let drawn =
        "all('.series[data-run]', all('.view')[0]).filter((g) => getComputedStyle(g).display !== 'none').length";
    assert_eq!(page.evaluate(drawn), 3);
    page.evaluate("document.querySelector('#runs input').click()");
    assert_eq!(page.evaluate(drawn), 2);
    page.evaluate("all('figcaption button')[1].click()");
    assert!(page.evaluate("all('.view').find((view) => !view.hidden).id").as_str().unwrap().ends_with("epochs"));
    let hover =
        "{ const view = all('.view')[1], dot = all('.series:not(.off) path', view).pop().getBoundingClientRect();
        view.dispatchEvent(new PointerEvent('pointermove', { clientX: dot.x, clientY: dot.y })); readout.textContent }";
    assert!(page.evaluate(hover).as_str().unwrap().contains("gap to the best loss ≈"));

    for event in &page.events {
        let (kind, url) = (event["method"].as_str().unwrap(), event["params"]["request"]["url"].as_str());
        assert!(!["Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"].contains(&kind), "{event}");
        assert!(url.is_none_or(|url| url.ends_with("report.html") || url.starts_with("data:")), "{event}");
    }
}

#[test]
fn figures_stay_in_their_folder_and_are_drawn_again_from_the_tables_alone() {
    let scratch = Scratch::new();
    scratch.run(HOSTILE);
    for table in ["runs", "trace", "milestones", "problems"].map(|name| format!("{name}.parquet")) {
        scratch.write(&format!("copy/{table}"), std::fs::read(scratch.path("results/e").join(&table)).unwrap());
    }
    scratch.oca(&["report", "copy"]).exits(0);
    let drawn = figures(&scratch, "copy");
    assert!(drawn == figures(&scratch, "results/e"));
    assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 3);
    for kind in
        ["function.svg", "path-on-off.svg", "path-up.svg", "data-up.svg", "fit-up.svg", "gap-up.svg", "step-up.svg"]
    {
        let svg = String::from_utf8_lossy(&drawn.iter().find(|(name, _)| name == kind).expect(kind).1);
        assert!(!svg.contains("<b>") && !svg.contains("NaN") && svg.matches("<text").count() > 6, "{kind}");
    }
    scratch.oca(&["report", "copy", "--format", "pdf", "--only", "a/b"]).exits(0);
    assert!(std::fs::read(scratch.path("copy/figures/gap-up.pdf")).unwrap().starts_with(b"%PDF"));
}

#[test]
fn a_thousand_runs_make_a_small_report() {
    let scratch = Scratch::new();
    let runs = scratch.run(&format!(
        "method = 'gd'\nstop.iterations = 100\nsweep.step_size = {{ log = [1e-3, 5], count = 1000 }}\n{LINE}"
    ));
    assert_eq!(runs.len(), 1000);
    assert!(scratch.read("results/e/report.html").len() < 10_000_000);
    assert!(scratch.read("results/e/figures/sweep-step-size-line.svg").contains("diverged"));
}

#[test]
fn the_summary_has_colour_only_where_it_is_wanted() {
    let scratch = Scratch::new();
    scratch.write("e.toml", format!("method = 'gd'\n{LINE}"));
    let is_coloured = |variables: &[&str]| {
        let mut command = scratch.command(&["run", "e.toml"]);
        Output::of(command.env_remove("NO_COLOR").envs(variables.iter().map(|name| (name, "1"))))
            .stdout
            .contains("\x1b[32mconverged")
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured), [false, true, false]);
}

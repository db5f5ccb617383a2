//! The manual's examples run, and print what it shows.

use crate::support::*;

fn pages() -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(repository("docs")).unwrap().flatten().map(|entry| entry.path());
    entries.filter(|path| path.extension().is_some_and(|kind| kind == "md")).chain([repository("README.md")]).collect()
}

/// Every `toml` block is an experiment. The lines of a `text` block are those of the last one's summary, or of a snapshot.
#[test]
fn examples_run_and_their_output_is_real() {
    let snapshots: String = std::fs::read_dir(repository("experiments/snapshots"))
        .unwrap()
        .flatten()
        .map(|entry| read(entry.path()))
        .collect();
    let mut examples = 0;
    for page in pages() {
        let (text, mut summary) = (read(&page), String::new());
        for (kind, block) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
            if kind.trim() == "toml" {
                let scratch = Scratch::new();
                scratch.write("points.csv", read(repository("tests/fixtures/line500.csv"))).run(block);
                (summary, examples) = (scratch.read("results/e/summary.txt"), examples + 1);
            } else if kind.trim() == "text" {
                for line in block.lines() {
                    assert!(
                        summary.contains(line) || snapshots.contains(line),
                        "{}: {line}\n{summary}",
                        page.display()
                    );
                }
            }
        }
    }
    assert!(examples >= 3);
}

#[test]
fn every_key_and_option_is_documented_and_every_link_leads_somewhere() {
    let (scratch, manual) = (Scratch::new(), pages().iter().map(read).collect::<String>());
    let schema: serde_json::Value = serde_json::from_str(&scratch.oca(&["schema"]).stdout).unwrap();
    let tables = [&schema["properties"], &schema["properties"]["dataset"]["additionalProperties"]["properties"]];
    for key in tables.iter().flat_map(|table| table.as_object().unwrap().keys()) {
        assert!(["run", "dataset"].contains(&&**key) || manual.contains(&format!("`{key}`")), "{key}");
    }
    for command in ["run", "new", "plan", "check", "diff", "report", "data", "submit"] {
        let help = scratch.oca(&[command, "--help"]).stdout;
        for option in help.split([' ', '\n', ',']).filter(|word| word.starts_with("--") && *word != "--help") {
            assert!(manual.contains(option), "{command} {option}");
        }
    }
    for page in pages() {
        for link in read(&page).split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
            assert!(link.starts_with("https:") || page.with_file_name(link).exists() || link.is_empty(), "{link}");
        }
    }
}

//! Data files as people save them, and data that leaves the fit undetermined.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::*;

/// y = 1 + 2a − 3b exactly.
const CLEAN: &str = "a,b,y\n0.5,1.5,-2.5\n1.25,0.25,2.75\n-2,1,-6\n3.5,-1.5,12.5\n4,2.5,1.5\n";

fn experiment(keys: &str) -> String {
    format!("method = 'closed-form'\n[dataset.d]\npath = 'd'\ntarget = 'y'\n{keys}")
}

fn fit(content: impl AsRef<[u8]>, keys: &str) -> (Value, String) {
    let scratch = Scratch::new();
    (scratch.write("d", content).run(&experiment(keys)).remove(0), scratch.read("results/e/summary.txt"))
}

fn refusal(content: impl AsRef<[u8]>) -> Output {
    Scratch::new().write("d", content).write("e.toml", experiment("")).oca(&["run", "e.toml"]).exits(2)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn resaved_forms_give_the_clean_fit() {
    let each_line = |edit: &dyn Fn(usize, &str) -> String| -> String {
        CLEAN.lines().enumerate().map(|(index, line)| edit(index, line) + "\n").collect()
    };
    let texts = [
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "   "),
        CLEAN.replace(',', " , ").replace('y', "Y"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n"),
        format!("\u{feff}{CLEAN}"),
        format!("Measurements of May\n\n# by the lab\n{CLEAN}"),
        each_line(&|index, line| format!("{line},{}", ["note", "check", "", "", "check", ""][index])),
        each_line(&|index, line| format!("{line},,{}", [",", "mean,1.5", "sd,2", ",", ",", ","][index])),
        each_line(&|index, line| {
            if index == 0 { format!(",,{line}") } else { format!("{index},{},{line}", index * index) }
        }),
        each_line(&|index, line| format!("k{index},{line}")) + "Total,7.25,3.75,8.25\nSource: the lab,,,\n",
        format!("{CLEAN}1,NA,7\n?,1,2\n3,4,\n"),
        each_line(&|_, line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(&|index, line| if index == 0 { format!(",{line}") } else { format!("{index},{line}") }),
        each_line(&|index, line| if index == 0 { format!("{line},day") } else { format!("{line},2024-05-0{index}") }),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = [b"a\xf1o", &CLEAN.as_bytes()[1..]].concat();
    for content in texts.map(String::into_bytes).into_iter().chain([utf16, windows, gzip(CLEAN)]) {
        assert_close(&fit(&content, "").0["parameters"], &json!([1, 2, -3]), 1e-12);
    }
}

#[test]
fn what_cannot_be_read_one_way_is_refused_with_its_cause() {
    refusal("a;y\n1,234;1\n2,500;2\n3,100;4\n").says("`1,234` on line 2").says("decimal = ");
    refusal(CLEAN.replace("0.25", "oops")).says("line 3, column `b`: `oops`");
    refusal(CLEAN.replace("0.25", "inf")).says("line 3, column `b`");
    refusal(CLEAN.replace('y', "z")).says("the columns are `a`, `b`, `z`");
    refusal(&CLEAN[..CLEAN.len() - 6]).says("line 6 has 2 fields");
    refusal("").says("empty");
    refusal(&gzip(CLEAN)[..30]).says("cut short");
    refusal(b"PAR1\0\0\0\0\0\0\0\0\x10\0\0\0PAR1").says("damaged");
    refusal(b"PK\x03\x04 and nothing more").says("damaged");
    refusal(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").says("none of delimited text");
}

#[test]
fn a_text_column_becomes_indicators_against_its_first_level() {
    let (run, summary) = fit("kind,y\nb,3\na,1\nc,7\nb,3\na,1\nc,7\n", "");
    assert_eq!(run["parameter_names"], json!(["intercept", "kind_b", "kind_c"]));
    assert_close(&run["parameters"], &json!([1, 2, 6]), 1e-12);
    assert!(summary.contains("against `a`") && !summary.contains("alike"), "{summary}");
    assert!(fit("kind,y\nb,3\nB.,1\nb,3\na,1\n", "").1.contains("`B.` and `b` are spelt nearly alike"));
}

#[test]
fn degenerate_columns_give_the_best_loss_and_a_note() {
    // The residuals ±1 are orthogonal to 1 and x, so the best loss is 1/2.
    let table = |extra: fn(f64) -> f64| {
        let row = |(x, residual): (f64, f64)| format!("{x},{},{}\n", extra(x), 2.0 * x + residual);
        "x,e,y\n".to_owned() + &[(1.0, 1.0), (2.0, -1.0), (3.0, -1.0), (4.0, 1.0)].map(row).concat().repeat(3)
    };
    let extras: [fn(f64) -> f64; 4] = [|_| 14.62, |_| 1.0, |x| x, |x| 3.0 * x + 1.0];
    for (extra, remark) in extras.into_iter().zip(["constant", "constant", "collinear", "collinear"]) {
        let scratch = Scratch::new();
        let text = "sweep.method = ['closed-form', 'lbfgs']\nsweep.scale = ['none', 'minmax', 'standard']\n";
        for run in scratch.write("d", table(extra)).run(&experiment("").replace("method = 'closed-form'\n", text)) {
            assert_eq!(run["outcome"], "converged", "{run}");
            assert_close(&run["loss"], &json!(0.5), 1e-9);
            assert!(numbers(&run["parameters"]).iter().all(|value| value.abs() < 10.0));
        }
        assert!(scratch.read("results/e/summary.txt").contains(remark));
    }
    for content in ["a,b,y\n1,2,3\n", "a,b,c,y\n1,2,4,3\n2,0,1,5\n"] {
        let (run, summary) = fit(content, "");
        assert!(number(&run["loss"]) < 1e-25 && summary.contains("cannot determine"), "{summary}");
    }
}

#[test]
fn tiny_and_huge_columns_are_not_degenerate() {
    let row = |k: i64| format!("{}e-10,{},{}\n", k * k % 7, 1_700_000_000 + 60 * k, k * k % 7 + k);
    let (run, _) = fit("tiny,time,y\n".to_owned() + &(0..30).map(row).collect::<String>(), "");
    assert_close(&run["parameters"], &json!([-1.7e9 / 60.0, 1e10, 1.0 / 60.0]), 1e-9);
}

#[test]
fn sparse_data_gives_the_fit_of_its_dense_export() {
    let row = |k: usize| format!("{} {}:1.5 {}:{}\n", k % 5, 1 + k % 7, 8 + k % 23, k % 3 + 1);
    let scratch = Scratch::new();
    let settings = "method = 'lbfgs'\nl2 = 0.01\nscale = 'standard'\n[dataset.d]\n";
    let sparse =
        scratch.write("d.gz", gzip(&(0..300).map(row).collect::<String>())).run(&format!("{settings}path = 'd.gz'"));
    assert!(scratch.read("results/e/summary.txt").contains("sparse, with 600 values"));
    for export in ["d.csv", "d.parquet"] {
        scratch.oca(&["data", "e.toml", "d", "--to", export]).exits(0);
        let dense = scratch.run(&format!("{settings}path = '{export}'\ntarget = 'label'"));
        assert_close(&dense[0]["loss"], &sparse[0]["loss"], 1e-12);
        scratch.oca(&["data", "e.toml", "d", "--to", export]).exits(2).says("reads its data from that file");
    }
}

#[test]
fn new_finds_the_data_from_another_folder_and_never_overwrites() {
    let scratch = Scratch::new();
    let arguments = ["new", "fits/it's.toml", "--data", "raw/a \"b\".csv", "--target", "Y"];
    let arguments = arguments.map(|word| if cfg!(windows) { word.replace('"', "") } else { word.into() });
    let arguments = arguments.each_ref().map(String::as_str);
    scratch.write(arguments[3], CLEAN).oca(&arguments).exits(0);
    scratch.oca(&["run", arguments[1]]).exits(0).says("1, 2, -3");
    scratch.write(arguments[1], "mine").oca(&arguments).exits(2).says("exists already");
    assert_eq!(scratch.read(arguments[1]), "mine");
    scratch.oca(&["new", "plain.toml"]).exits(0);
    scratch.oca(&["run", "plain.toml"]).exits(0).says("4 runs");
}

#[test]
fn the_powers_of_a_timestamp_keep_their_shape() {
    let row = |k: i64| format!("{},{}\n", 1_700_000_000 + 60 * k, (k - 5) * (k - 5));
    let (run, _) = fit("t,y\n".to_owned() + &(0..11).map(row).collect::<String>(), "degree = 2");
    assert_eq!(run["parameter_names"][2], "(t - 1700000300)^2");
    assert_close(&run["parameters"][2], &json!(1.0 / 3600.0), 1e-9);
}

#[test]
fn classes_are_called_separable_only_when_they_are() {
    let summary = |rows: &str| {
        let scratch = Scratch::new();
        scratch
            .write("d", format!("x,y\n{rows}"))
            .run(&experiment("").replace("'closed-form'", "'lbfgs'\nloss = 'logistic'"));
        scratch.read("results/e/summary.txt")
    };
    for rows in ["1,0\n2,0\n3,1\n4,1\n", "1,0\n2,0\n2,1\n4,1\n"] {
        assert!(
            summary(rows).contains("optimum     none: the classes are separable")
                && !summary(rows).contains("converged")
        );
    }
    assert!(summary("1,0\n2,1\n3,0\n4,1\n999999,1\n").contains("converged"));
}

#[test]
fn new_adds_a_penalty_only_where_the_labels_need_one() {
    for (rows, l2) in [("1,a\n2,a\n3,b\n4,b\n", 0.01), ("1,a\n2,b\n3,a\n4,b\n", 0.0)] {
        let scratch = Scratch::new();
        scratch.write("d", format!("x,y\n{rows}")).oca(&["new", "e.toml", "--data", "d", "--target", "y"]).exits(0);
        let run = &scratch.run(&scratch.read("e.toml"))[0];
        assert_eq!(
            [&run["loss_function"], &run["l2"], &run["outcome"]],
            [&json!("logistic"), &json!(l2), &json!("converged")]
        );
    }
}

#[test]
fn sgd_on_wide_sparse_data_takes_the_steps_that_it_takes_on_the_dense_export() {
    let row = |k: usize| format!("{} {}:1.5 {}:{}\n", k % 3 % 2, 1 + k % 7, 8 + k * k % 53, k % 3 + 1);
    let settings =
        "method = 'sgd'\nbatch = 3\nstart = { c2 = 0.5 }\nsweep.loss = ['mse', 'logistic']\nsweep.l2 = [0, 0.1, 50]
        sweep.scale = ['none', 'standard']\nsweep.intercept = [true, false]\nsweep.step_size = [0.002, 0.02, 1e90]
        sweep.stop = [{ iterations = 250, gap = 0.01 }, { iterations = 250, step = 0.004 }]\n[dataset.d]\n";
    let scratch = Scratch::new();
    let sparse = scratch.write("d", (0..200).map(row).collect::<String>()).run(&format!("{settings}path = 'd'"));
    scratch.oca(&["data", "e.toml", "d", "--to", "d.parquet"]).exits(0);
    let dense = scratch.run(&format!("{settings}path = 'd.parquet'\ntarget = 'label'"));
    for (sparse, dense) in sparse.iter().zip(&dense) {
        assert_eq!(sparse["outcome"], dense["outcome"], "{}", dense["run"]);
        if dense["outcome"] != "diverged" {
            assert!(
                ["iterations", "stopped_by", "epochs"].iter().all(|column| sparse[column] == dense[column]),
                "{sparse}"
            );
            assert_close(&sparse["loss"], &dense["loss"], 1e-9);
        }
    }
}

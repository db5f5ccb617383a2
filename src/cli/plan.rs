//! `oca plan`

use super::console;
use super::selection::{Selection, prepare};
use crate::error::Result;
use crate::experiment::methods::Methods;
use crate::math::digits::counted;
use crate::pipeline::Foreseen;
use crate::results::summary::tagged;

#[derive(clap::Args)]
pub struct Preview {
    #[command(flatten)]
    selection: Selection,
}

impl Preview {
    pub fn execute(self, methods: &Methods) -> Result<()> {
        let experiment = self.selection.open(methods)?;
        let plan = prepare(&experiment, methods, None)?;
        plan.notices().iter().for_each(console::say);
        let (problems, runs) = (plan.describe()?, plan.foresee()?);
        let mut by_problem = std::collections::HashMap::<_, Vec<_>>::new();
        runs.iter().for_each(|run| by_problem.entry(&run.head.problem).or_default().push(run));

        let line = |[method, step, batch, most, run]: [&str; 5]| {
            format!("  {method:<11}  {step:<9}  {batch:<7}  {most:<14}  {run}")
        };
        let row = |Foreseen { head, used, iterations, .. }: &&Foreseen| {
            let [batch, most] = [(used.batch, "all"), (*iterations, "-")]
                .map(|(count, otherwise)| count.map_or(otherwise.into(), |count| count.to_string()));
            line([&used.method, &used.step(), &batch, &most, &head.run])
        };
        let warning = |run: &&Foreseen| Some(tagged("warning", format!("{}  {}", run.head.run, run.warning.as_ref()?)));
        let mut blocks = vec![vec![experiment.title.clone()]];
        for problem in &problems {
            blocks.push(problem.lines());
            if let Some(runs) = by_problem.get(&problem.problem) {
                let head = line(["method", "step", "batch", "max iterations", "run"]);
                blocks.push([head].into_iter().chain(runs.iter().map(row)).collect());
                blocks.push(runs.iter().filter_map(warning).collect());
            }
        }
        let warnings = runs.iter().filter(|run| run.warning.is_some()).count();
        let [runs, problems, warnings] = [(runs.len(), "run"), (problems.len(), "problem"), (warnings, "warning")]
            .map(|(count, noun)| counted(count as u64, noun));
        blocks.push(vec![format!("{runs} on {problems}, with {warnings}")]);
        let blocks: Vec<_> = blocks.iter().filter(|block| !block.is_empty()).map(|block| block.join("\n")).collect();
        console::print_tagged(&blocks.join("\n\n"))
    }
}

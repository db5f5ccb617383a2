//! The iterates that a run keeps, thinned as it goes so that memory does not grow with its length.

/// What a run has cost so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spent {
    pub iterations: u64,
    pub evaluations: u64,
    pub epochs: f64,
    pub seconds: f64,
}

pub struct Sample {
    pub spent: Spent,
    /// The step that led here.
    pub step_size: Option<f64>,
    /// Empty where `measured` says all that is needed.
    pub point: Vec<f64>,
    /// If the run had the loss and gradient on all rows at hand.
    pub measured: Option<Measure>,
}

/// A point's standing, on all rows.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    /// The whole objective.
    pub loss: f64,
    pub gradient_norm: f64,
    /// To the problem's optimum, if it has one.
    pub gap: Option<f64>,
}

/// Models of up to this many parameters have them written to the trace.
pub const SMALL_MODEL: usize = 16;

/// Which iterations are kept. It depends on their numbers alone, so a GPU can be told in advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Thinning {
    Every(u64),
    /// All of the first twelfth of this many, then from half as many to as many, evenly spaced.
    AtMost(u64),
}

impl Thinning {
    /// Whether `iteration` is kept by a run that has reached `reached`.
    pub fn keeps(self, iteration: u64, reached: u64) -> bool {
        match self {
            Self::Every(period) => iteration.is_multiple_of(period),
            Self::AtMost(most) => iteration <= most / 12 || iteration & (Self::spacing(most, reached) - 1) == 0,
        }
    }

    fn spacing(most: u64, reached: u64) -> u64 {
        (reached / most + 1).next_power_of_two()
    }
}

pub struct Trace {
    pub thinning: Thinning,
    /// Whether samples are measured during the run, where measuring them later would read the rows again.
    pub measures_now: bool,
    pub samples: Vec<Sample>,
}

impl Trace {
    pub fn push(&mut self, sample: Sample) {
        let reached = sample.spent.iterations;
        self.samples.pop_if(|last| last.spent.iterations == reached);
        if let (Thinning::AtMost(most), Some(last)) = (self.thinning, self.samples.last())
            && Thinning::spacing(most, reached) > Thinning::spacing(most, last.spent.iterations)
        {
            self.samples.retain(|sample| self.thinning.keeps(sample.spent.iterations, reached));
        }
        self.samples.push(sample);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_first_hundred_and_about_a_thousand_more() {
        let mut trace = Trace { thinning: Thinning::AtMost(1200), measures_now: false, samples: Vec::new() };
        for iterations in (0..1_000_000).filter(|k| Thinning::AtMost(1200).keeps(*k, *k)) {
            trace.push(Sample {
                spent: Spent { iterations, ..Spent::default() },
                step_size: None,
                point: vec![],
                measured: None,
            });
            assert!(trace.samples.len() <= 1301);
        }
        let kept = trace.samples.iter().map(|sample| sample.spent.iterations);
        assert!(kept.eq((0..=100).chain((1024..1_000_000).step_by(1024))));
    }
}

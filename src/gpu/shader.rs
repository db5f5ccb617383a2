//! Assembles a shader from `shaders/`, and bounds the loops that it will run.

use crate::math::batches::Sampling;
use crate::math::simd::Dtype;
use crate::objective::loss::Term;

pub const THREADS: usize = 64;
/// Up to this many features, each thread takes whole rows.
const NARROW: usize = 8;
/// Rows that the wide kernel takes at a time.
const BAND: usize = 32;
/// At this many, one band takes about half of the loop trips that a thread is allowed.
pub const MAX_FEATURES: usize = 30_000;
/// lavapipe silently ends a thread's loops after 65,535 trips in all. The margin covers a shuffle's retries.
pub const MAX_TRIPS: usize = 40_000;

/// Everything that is compiled into a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub dtype: Dtype,
    pub features: usize,
    pub intercept: bool,
    /// As `loss.wgsl` numbers them.
    pub loss: u32,
    /// Whether a workgroup serves four runs.
    pub is_tiled: bool,
    /// Whether it sums products with the Hessian, and not gradients.
    pub curvature: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    SumRows,
    FoldPartials,
    Advance,
    SampleAndAdvance,
}

impl Entry {
    pub fn name(self) -> &'static str {
        ["sum_rows", "fold_partials", "advance", "sample_and_advance"][self as usize]
    }
}

/// A term's number in `loss.wgsl`, and its constant.
pub fn encode_term(term: Term) -> (u32, f64) {
    match term {
        Term::Squared | Term::Gram => (0, 0.0),
        Term::Logistic { threshold } => (1, threshold),
        Term::Huber { delta } => (2, delta),
    }
}

impl Shape {
    pub fn source(&self) -> String {
        let (real, exp_floor) = match self.dtype {
            Dtype::F64 => ("enable wgpu_f64;\nalias real = f64;", -690.0),
            Dtype::F32 => ("alias real = f32;", -80.0),
        };
        let constants = format!(
            "{real}
const LIMIT = {:e};
const EXP_FLOOR = {exp_floor:.1};
const FEATURES = {}u;
const INTERCEPT = {}u;
const LOSS = {}u;
const CURVATURE = {};
const FOLD_COLUMNS = {}u;",
            self.dtype.divergence_limit(),
            self.features,
            u32::from(self.intercept),
            self.loss,
            self.curvature,
            self.fold_columns(),
        );
        [
            constants.as_str(),
            include_str!("../../shaders/bindings.wgsl"),
            if self.is_tiled {
                include_str!("../../shaders/four_runs.wgsl")
            } else {
                include_str!("../../shaders/one_run.wgsl")
            },
            include_str!("../../shaders/exp_log.wgsl"),
            include_str!("../../shaders/loss.wgsl"),
            include_str!("../../shaders/batches.wgsl"),
            if self.features <= NARROW {
                include_str!("../../shaders/narrow.wgsl")
            } else {
                include_str!("../../shaders/wide.wgsl")
            },
            include_str!("../../shaders/sums.wgsl"),
            include_str!("../../shaders/rule.wgsl"),
            include_str!("../../shaders/advance.wgsl"),
        ]
        .join("\n")
    }

    pub fn dimension(&self) -> usize {
        self.features + usize::from(self.intercept)
    }

    /// A run's sums: its gradient and its loss.
    pub fn width(&self) -> usize {
        self.dimension() + 1
    }

    pub fn tile(&self) -> usize {
        if self.is_tiled { 4 } else { 1 }
    }

    pub fn fold_columns(&self) -> usize {
        self.width().next_power_of_two().min(THREADS)
    }

    /// Slots that one workgroup folds: 64 for each thread, which keeps an f32 sum accurate.
    pub fn fan_in(&self) -> usize {
        64 * THREADS / self.fold_columns()
    }

    /// The rows that a workgroup takes at a time, the loop trips that they cost, and the trips around them.
    fn stride(&self, sampling: Option<Sampling>) -> (usize, usize, usize) {
        let (dimension, own_columns) = (self.dimension(), self.dimension().div_ceil(THREADS));
        let draw = if sampling == Some(Sampling::Shuffle) { 16 } else { 0 };
        if self.features <= NARROW {
            (THREADS, 2 * dimension + 3 + draw, dimension + 2 + 32 * (dimension + 2).div_ceil(4))
        } else {
            (BAND, 4 * (dimension.div_ceil(8) + 2) + own_columns * (BAND + 2) + 12 + draw, 6 * own_columns + BAND + 10)
        }
    }

    /// The most rows that one workgroup may sum: within its loop trips, and at most 128 terms to a thread's sum.
    pub fn most_rows(&self, sampling: Option<Sampling>) -> usize {
        let (rows, trips, around) = self.stride(sampling);
        rows * ((MAX_TRIPS - around - self.advance_trips()) / trips).clamp(1, 128)
    }

    /// Rows for each workgroup of a pass: enough groups to fill a large GPU, and few enough to fold at once.
    pub fn group_rows(&self, count: usize, sampling: Option<Sampling>) -> usize {
        let (rows, ..) = self.stride(sampling);
        let (groups, least) = if self.features <= NARROW { (512, 8 * rows) } else { (2048, rows) };
        count.div_ceil(groups).max(least).next_multiple_of(rows).min(self.most_rows(sampling))
    }

    fn advance_trips(&self) -> usize {
        2 * (self.dimension().div_ceil(THREADS) + self.dimension().min(THREADS)) + 8
    }

    /// Loop trips for one step of `sample_and_advance`.
    pub fn step_trips(&self, batch: usize, sampling: Sampling) -> usize {
        let (rows, trips, around) = self.stride(Some(sampling));
        batch.div_ceil(rows) * trips + around + self.advance_trips()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use naga::valid::{Capabilities, ValidationFlags, Validator};

    #[test]
    fn naga_validates_and_translates_every_variant() {
        for (features, loss, flags) in
            [0, 1, 8, 9, 2000].into_iter().flat_map(|features| (0..48).map(move |k| (features, k / 16, k % 16)))
        {
            let [is_double, intercept, is_tiled, curvature] = [1, 2, 4, 8].map(|bit| flags & bit != 0);
            let shape = Shape {
                dtype: if is_double { Dtype::F64 } else { Dtype::F32 },
                features,
                intercept,
                loss,
                is_tiled,
                curvature,
            };
            if shape.dimension() == 0 {
                continue;
            }
            let source = shape.source();
            let module = naga::front::wgsl::parse_str(&source)
                .unwrap_or_else(|error| panic!("{shape:?}: {}", error.emit_to_string(&source)));
            let capabilities = if is_double { Capabilities::FLOAT64 } else { Capabilities::empty() };
            let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
            let info = info.unwrap_or_else(|error| panic!("{shape:?}: {}", error.emit_to_string(&source)));

            let mut layouter = naga::proc::Layouter::default();
            layouter.update(module.to_ctx()).unwrap();
            let shared =
                module.global_variables.iter().filter(|(_, variable)| variable.space == naga::AddressSpace::WorkGroup);
            assert!(shared.map(|(_, variable)| layouter[variable.ty].size).sum::<u32>() <= 16_384, "{shape:?}");

            assert!(!naga::back::spv::write_vec(&module, &info, &Default::default(), None).unwrap().is_empty());
            if !is_double {
                let options = naga::back::msl::Options { lang_version: (2, 0), ..Default::default() };
                let (_, metal) = naga::back::msl::write_string(&module, &info, &options, &Default::default()).unwrap();
                assert!(metal.entry_point_names.iter().all(Result::is_ok));
                let (mut text, options, pipeline) = (String::new(), Default::default(), Default::default());
                let hlsl =
                    naga::back::hlsl::Writer::new(&mut text, &options, &pipeline).write(&module, &info, None).unwrap();
                assert!(hlsl.entry_point_names.iter().all(Result::is_ok));
            }
        }
    }

    #[test]
    fn the_widest_data_stays_within_the_loop_budget() {
        let shape = Shape {
            dtype: Dtype::F32,
            features: MAX_FEATURES,
            intercept: true,
            loss: 0,
            is_tiled: true,
            curvature: false,
        };
        assert!(shape.step_trips(shape.most_rows(Some(Sampling::Shuffle)), Sampling::Shuffle) <= MAX_TRIPS);
    }
}

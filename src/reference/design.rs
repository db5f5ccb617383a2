//! A dataset as a linear model's design matrix, with what many problems on it can share.

use std::sync::{Arc, OnceLock};

use super::factor::{Factor, Solver};
use crate::cpu::CpuObjective;
use crate::data::Dataset;
use crate::data::scaled::Scaled;
use crate::data::scaling::{Scale, Scaling};
use crate::data::statistics::{Moments, Statistics};
use crate::error::{Error, Result, cached, list};
use crate::math::digits::counted;
use crate::math::linalg::{largest_eigenvalue, singular_values};
use crate::math::simd::{self, Dtype};
use crate::math::triangle::Triangle;
use crate::objective::loss::{Loss, Model};

/// The most parameters for which a dense factorisation or Hessian is ever formed.
pub const MAX_FACTORED: usize = 5000;

/// A dataset with its statistics, and its factors with and without an intercept.
pub struct Analysed {
    pub dataset: Dataset,
    pub statistics: Statistics,
    factors: [OnceLock<Factor>; 2],
}

impl Analysed {
    pub fn new(dataset: Dataset) -> Result<Arc<Self>> {
        let statistics = Statistics::of(&dataset.matrix);
        let limit = Dtype::F64.divergence_limit().sqrt();
        let columns = dataset.features.iter().zip(&statistics.features).chain([(&dataset.target, &statistics.target)]);
        if let Some((name, _)) = { columns }
            .find(|(_, column)| !(column.lowest >= -limit && column.highest <= limit && column.mean.is_finite()))
        {
            return Err(Error::new(format!(
                "column `{name}` has values beyond ±{limit:e}, whose products would count as divergence"
            ))
            .help("change its units, or lower `degree`"));
        }
        Ok(Arc::new(Self { dataset, statistics, factors: Default::default() }))
    }
}

pub struct Design {
    pub data: Arc<Analysed>,
    pub scale: Scale,
    pub scaled: Scaled,
    largest: OnceLock<f64>,
    standardised: OnceLock<Option<f64>>,
}

impl Design {
    pub fn new(data: Arc<Analysed>, scale: Scale, intercept: bool) -> Self {
        let scaled =
            Scaled::new(data.dataset.matrix.clone(), Scaling::new(scale, intercept, &data.statistics.features));
        Self { data, scale, scaled, largest: OnceLock::new(), standardised: OnceLock::new() }
    }

    pub fn scaling(&self) -> &Scaling {
        &self.scaled.scaling
    }

    pub fn rows(&self) -> usize {
        self.data.dataset.rows()
    }

    pub fn dimension(&self) -> usize {
        self.scaling().first_weight() + self.data.dataset.features.len()
    }

    /// The moments of the features that the optimiser sees.
    pub fn columns(&self) -> Vec<Moments> {
        let Scaling { centers, spreads, .. } = self.scaling();
        self.data
            .statistics
            .features
            .iter()
            .enumerate()
            .map(|(j, column)| column.rescaled(centers[j], spreads[j]))
            .collect()
    }

    /// `value` for each weight, and zero for the intercept.
    pub fn on_weights(&self, value: f64) -> Vec<f64> {
        (0..self.dimension()).map(|j| if j < self.scaling().first_weight() { 0.0 } else { value }).collect()
    }

    /// In multiply-adds.
    pub fn factoring_cost(&self) -> f64 {
        let size = self.dimension() as f64;
        (self.rows() as f64 + 20.0 * size) * size * size
    }

    /// Whether a factorisation is cheap, or costs no more than some tens of passes over the data.
    pub fn is_direct(&self) -> bool {
        self.factoring_cost() <= 1e9_f64.max(128.0 * self.scaled.raw.entries() as f64)
    }

    pub(super) fn factor(&self) -> Result<&Factor> {
        let (Analysed { dataset, statistics, factors }, intercept) = (&*self.data, self.scaling().intercept);
        cached(&factors[usize::from(intercept)], || Factor::new(&dataset.matrix, &statistics.features, intercept))
    }

    /// The triangle whose RᵀR is `curvature` times the scaled Gram matrix, plus the l2 penalty's Hessian.
    pub(super) fn hessian_factor(&self, curvature: f64, l2: f64) -> Result<Triangle> {
        let (gram, roots) = (self.factor()?.rescaled(self.scaling()), self.on_weights(l2.sqrt()));
        let data = Triangle::from_fn(gram.size(), |i, j| curvature.sqrt() * gram.at(i, j));
        Ok(if l2 > 0.0 { data.merge(simd::level()?, &Triangle::diagonal(gram.size(), |j| roots[j])) } else { data })
    }

    /// The largest eigenvalue of the scaled Gram matrix.
    pub fn largest_curvature(&self) -> Result<f64> {
        let compute = || {
            if self.is_direct() {
                return Ok(singular_values(self.hessian_factor(1.0, 0.0)?.view())?[0].powi(2));
            }
            let (matrix, implicit) = self.scaled.double()?;
            let mut objective =
                CpuObjective::new(matrix, Model::new(Loss::HalfMse, self.scaling().intercept, 0.0), implicit)?;
            largest_eigenvalue(self.dimension(), |direction| Ok(objective.gram_product(direction).1))
        };
        cached(&self.largest, compute).copied()
    }

    /// The least eigenvalue of [`Self::hessian_factor`]'s matrix, where the design is factored.
    pub fn smallest_curvature(&self, curvature: f64, l2: f64) -> Result<Option<f64>> {
        if !self.is_direct() {
            return Ok(None);
        }
        if l2 == 0.0 && !self.factor()?.solver.is_full() {
            return Ok(Some(0.0));
        }
        // Through the inverse, since an SVD gets small values wrong when columns differ vastly in size.
        let inverse = self.hessian_factor(curvature, l2)?.inverse();
        Ok(Some(if inverse.view().is_all_finite() { singular_values(inverse.view())?[0].powi(-2) } else { 0.0 }))
    }

    /// Whether the columns are known to be independent.
    pub fn has_full_rank(&self) -> Result<bool> {
        Ok(self.is_direct() && self.factor()?.solver.is_full())
    }

    /// The condition number that standardising would give, if it is cheap to tell.
    pub fn standardised_condition(&self) -> Result<Option<f64>> {
        let compute = || {
            let standard = Self::new(self.data.clone(), Scale::Standard, self.scaling().intercept);
            match standard.smallest_curvature(1.0, 0.0)? {
                Some(smallest) if smallest > 0.0 => Ok(Some(standard.largest_curvature()? / smallest)),
                _ => Ok(None),
            }
        };
        cached(&self.standardised, compute).copied()
    }

    /// The ways in which the data leaves weights undetermined.
    pub fn degeneracies(&self) -> Result<Vec<String>> {
        let (names, first) = (&self.data.dataset.features, self.scaling().first_weight());
        let mut remarks = Vec::new();
        if self.rows() < self.dimension() {
            let (rows, parameters) =
                (counted(self.rows() as u64, "row"), counted(self.dimension() as u64, "parameter"));
            remarks.push(format!(
                "{rows} cannot determine {parameters}, so without a penalty many fits share the best loss"
            ));
        }
        let is_redundant =
            |column: &Moments| if first == 1 { column.is_constant() } else { column.root_mean_square() == 0.0 };
        let constant: Vec<_> =
            names.iter().zip(&self.data.statistics.features).filter(|(_, column)| is_redundant(column)).collect();
        let cause = if first == 1 { "constant, so it only repeats the intercept" } else { "zero throughout" };
        match constant[..] {
            [] => {}
            [(name, _)] => remarks.push(format!("column `{name}` is {cause}; its weight is 0")),
            _ if constant.len() > 10 => remarks
                .push(format!("each of {} is {cause}; its weight is 0", counted(constant.len() as u64, "column"))),
            _ => remarks
                .push(format!("each of {} is {cause}; its weight is 0", list(constant.iter().map(|(name, _)| name)))),
        }
        if self.rows() >= self.dimension()
            && self.is_direct()
            && let Solver::Deficient { dependent, .. } = &self.factor()?.solver
            && !dependent.is_empty()
        {
            let columns = list(dependent.iter().filter_map(|j| Some(&names[j.checked_sub(first)?])));
            remarks.push(format!(
                "columns {columns} are collinear, so without a penalty only the best loss is unique, not their weights"
            ));
        }
        Ok(remarks)
    }
}

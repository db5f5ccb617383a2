//! An axis: its range, and the wording of its ticks.
//!
//! kuva's own log axes stop at 1e-10, and its linear ones need a span above 1e-16. So it is given
//! exponents, or values in units of a power of ten.

use std::sync::Arc;

use kuva::render::layout::TickFormat;
use kuva::render::render_utils::compute_tick_step;

use crate::math::digits::significant;

#[derive(Clone)]
pub struct Axis {
    pub label: String,
    /// Zero for a log axis.
    pub unit: f64,
    /// As kuva sees it.
    pub range: [f64; 2],
    is_whole: bool,
}

/// The least and greatest finite values.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let finite = values.into_iter().filter(|value| value.abs() < 1e300);
    finite.fold(None, |ends, value| {
        Some(ends.map_or([value; 2], |[low, high]: [f64; 2]| [low.min(value), high.max(value)]))
    })
}

impl Axis {
    pub fn exact(label: &str, [low, high]: [f64; 2]) -> Self {
        let unit = 10f64.powf((high - low).log10().floor());
        Self { label: label.into(), unit, range: [low / unit, high / unit], is_whole: false }
    }

    /// Over the values, with a margin.
    pub fn linear(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let [low, high] = extent(values).unwrap_or([0.0, 1.0]);
        let margin = if high - low > 1e-12 * high.abs().max(1e-280) {
            0.04 * (high - low)
        } else if high.abs() > 1e-280 {
            0.1 * high.abs()
        } else {
            1.0
        };
        Self::exact(label, [low - margin, high + margin])
    }

    pub fn log(label: &str, values: impl IntoIterator<Item = f64>) -> Self {
        let [low, high] = extent(values.into_iter().map(f64::log10)).unwrap_or([0.0, 1.0]);
        let margin = 0.04 * (high - low).max(1.0);
        // Widened to whole decades where it would have fewer than two ticks.
        let range = if (high + margin).floor() > (low - margin).ceil() {
            [low, high]
        } else {
            [low.floor(), high.ceil().max(low.floor() + 1.0)]
        };
        Self { label: label.into(), unit: 0.0, range: [range[0] - margin, range[1] + margin], is_whole: true }
    }

    /// With ticks at whole numbers only.
    pub fn whole(self) -> Self {
        Self { is_whole: true, ..self }
    }

    pub fn position(&self, value: f64) -> f64 {
        if self.unit == 0.0 { value.log10() } else { value / self.unit }
    }

    pub fn value_at(&self, position: f64) -> f64 {
        if self.unit == 0.0 { 10f64.powf(position) } else { position * self.unit }
    }

    pub fn tick_step(&self, ticks: usize) -> f64 {
        let (step, unit) =
            (compute_tick_step(self.range[0], self.range[1], ticks), if self.unit == 0.0 { 1.0 } else { self.unit });
        if self.is_whole { (step * unit + 0.01).floor().max(1.0) / unit } else { step }
    }

    /// The text of the tick at a position.
    pub fn tick_text(&self, position: f64) -> String {
        if self.unit != 0.0 {
            let text = significant(if position.abs() < 1e-9 { 0.0 } else { position * self.unit }, 14);
            return text.replace('-', "−");
        }
        let raised = |c: char| c.to_digit(10).and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize)).unwrap_or('⁻');
        format!("10{}", (position.round() as i64).to_string().chars().map(raised).collect::<String>())
    }

    pub fn tick_format(&self) -> TickFormat {
        let axis = self.clone();
        TickFormat::Custom(Arc::new(move |position| axis.tick_text(position)))
    }

    /// The most characters in a tick's text.
    pub fn tick_width(&self, ticks: usize) -> usize {
        let step = self.tick_step(ticks);
        let first = (self.range[0] / step).ceil();
        let positions =
            (0..20).map(|k| (first + f64::from(k)) * step).take_while(|position| *position <= self.range[1]);
        positions.map(|position| self.tick_text(position).chars().count()).max().unwrap_or(1)
    }
}

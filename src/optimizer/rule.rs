//! Coordinate-wise updates on a fixed schedule. `shaders/rule.wgsl` is their twin.

use super::Landscape;

/// An update w ← prox(w − rate·direction), with the gradient g and the step η.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// direction = g
    Gd,
    /// v ← μv + g, direction = v (Polyak, 1964).
    Momentum { momentum: f64 },
    /// v ← μv + g, rate·direction = η(g + μv), where g has the weight rate = η(1 + μ) (Sutskever and others, 2013).
    Nesterov { momentum: f64 },
    /// s ← s + g², rate = η/(√s + ε) (Duchi, Hazan and Singer, 2011).
    Adagrad { epsilon: f64 },
    /// s ← β₂s + (1 − β₂)g², rate = η/(√s + ε) (Tieleman and Hinton, 2012).
    RmsProp { beta2: f64, epsilon: f64 },
    /// RMSProp along v ← β₁v + (1 − β₁)g, with v and s corrected for starting at zero (Kingma and Ba, 2015).
    Adam { beta1: f64, beta2: f64, epsilon: f64 },
}

/// What a rule carries from one update to the next.
pub struct Memory {
    velocity: Vec<f64>,
    squares: Vec<f64>,
    /// 1 − β₁ᵏ and 1 − β₂ᵏ
    corrections: [f64; 2],
}

/// What an update did.
#[derive(Clone, Copy)]
pub struct Move {
    pub length: f64,
    /// Whether the point changed, or is held back only by a velocity that the gradient is turning.
    pub is_alive: bool,
}

impl Memory {
    pub fn new(dimension: usize) -> Self {
        Self { velocity: vec![0.0; dimension], squares: vec![0.0; dimension], corrections: [0.0; 2] }
    }
}

impl Rule {
    /// The product η·L beyond which the rule diverges on a quadratic. Adaptive rules have none.
    pub fn stable_limit(self) -> Option<f64> {
        match self {
            Self::Gd => Some(2.0),
            Self::Momentum { momentum } => Some(2.0 * (1.0 + momentum)),
            Self::Nesterov { momentum } => Some(2.0 * (1.0 + momentum) / (1.0 + 2.0 * momentum)),
            _ => None,
        }
    }

    pub fn update(
        self,
        step_size: f64,
        gradient: &[f64],
        point: &mut [f64],
        memory: &mut Memory,
        landscape: &Landscape,
    ) -> Move {
        let blend = |old: f64, share: f64, new: f64| share * old + (1.0 - share) * new;
        if let Self::Adam { beta1, beta2, .. } = self {
            memory.corrections = [blend(memory.corrections[0], beta1, 1.0), blend(memory.corrections[1], beta2, 1.0)];
        }
        let (mut length, mut is_alive) = (0.0, false);
        let state = memory.velocity.iter_mut().zip(&mut memory.squares);
        for (j, ((w, &g), (v, s))) in point.iter_mut().zip(gradient).zip(state).enumerate() {
            let (rate, direction) = match self {
                Self::Gd => (step_size, g),
                Self::Momentum { momentum } => {
                    *v = momentum * *v + g;
                    (step_size, *v)
                }
                Self::Nesterov { momentum } => {
                    *v = momentum * *v + g;
                    (step_size * (1.0 + momentum), (g + momentum * *v) / (1.0 + momentum))
                }
                Self::Adagrad { epsilon } => {
                    *s += g * g;
                    (step_size / (s.sqrt() + epsilon), g)
                }
                Self::RmsProp { beta2, epsilon } => {
                    *s = blend(*s, beta2, g * g);
                    (step_size / (s.sqrt() + epsilon), g)
                }
                Self::Adam { beta1, beta2, epsilon } => {
                    (*v, *s) = (blend(*v, beta1, g), blend(*s, beta2, g * g));
                    (step_size / ((*s / memory.corrections[1]).sqrt() + epsilon), *v / memory.corrections[0])
                }
            };
            let free = *w - rate * direction;
            let held = landscape.prox.coordinate(j, free, rate);
            // The penalty's pull builds up in the velocity as the gradient's does, or it would count for less.
            if held != free && rate > 0.0 && matches!(self, Self::Momentum { .. } | Self::Nesterov { .. }) {
                *v += (free - held) / rate;
            }
            let next = landscape.dtype.round(held);
            length += (next - *w) * (next - *w);
            is_alive |= (next != *w) | (direction * g < 0.0);
            *w = next;
        }
        Move { length: length.sqrt(), is_alive }
    }
}

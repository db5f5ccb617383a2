// One coordinate's update under each rule: the twin of `src/optimizer/rule.rs` and `src/objective/prox.rs`.

const MOMENTUM = 1u;
const NESTEROV = 2u;
const ADAGRAD = 3u;
const RMSPROP = 4u;
const ADAM = 5u;

// w ← prox(w − rate · direction)
struct Update {
    rate: real,
    direction: real,
}

fn apply_rule(run: u32, j: u32, g: real, step_size: real, corrections: vec2<real>) -> Update {
    let rule = status[run].rule;
    let recipe = recipes[run];
    let velocity = state_at(VELOCITY, run, j);
    let squares = state_at(SQUARES, run, j);
    switch rule {
        case MOMENTUM, NESTEROV: {
            let v = recipe.beta1 * state[velocity] + g;
            state[velocity] = v;
            if rule == MOMENTUM {
                return Update(step_size, v);
            }
            return Update(step_size * (1.0 + recipe.beta1), (g + recipe.beta1 * v) / (1.0 + recipe.beta1));
        }
        case ADAGRAD: {
            state[squares] += g * g;
            return Update(step_size / (sqrt(state[squares]) + recipe.epsilon), g);
        }
        case RMSPROP: {
            state[squares] = recipe.beta2 * state[squares] + recipe.rest2 * (g * g);
            return Update(step_size / (sqrt(state[squares]) + recipe.epsilon), g);
        }
        case ADAM: {
            state[velocity] = recipe.beta1 * state[velocity] + recipe.rest1 * g;
            state[squares] = recipe.beta2 * state[squares] + recipe.rest2 * (g * g);
            let rate = step_size / (sqrt(state[squares] / corrections.y) + recipe.epsilon);
            return Update(rate, state[velocity] / corrections.x);
        }
        default: {
            return Update(step_size, g);
        }
    }
}

fn prox(j: u32, value: real, rate: real) -> real {
    if job.has_prox == 0u {
        return value;
    }
    let at = problem.coordinates[j];
    let threshold = rate * at.l1;
    return min(max(value - min(max(value, -threshold), threshold), at.lower), at.upper);
}

// The coordinate after an update. What the proximal step takes off also goes into a momentum's velocity.
fn updated(run: u32, j: u32, w: real, change: Update) -> real {
    let free = w - change.rate * change.direction;
    let held = prox(j, free, change.rate);
    if job.has_prox != 0u && change.rate > 0.0 && (status[run].rule == MOMENTUM || status[run].rule == NESTEROV) {
        state[state_at(VELOCITY, run, j)] += (free - held) / change.rate;
    }
    return held;
}

// One coordinate of L·(w − prox(w − g/L)), which is g where there is no penalty or bound.
fn stationarity(j: u32, w: real, g: real) -> real {
    if job.has_prox == 0u {
        return g;
    }
    let at = problem.coordinates[j];
    let shrunk = min(max(problem.lipschitz * w, g - at.l1), g + at.l1);
    return min(max(shrunk, problem.lipschitz * (w - at.upper)), problem.lipschitz * (w - at.lower));
}

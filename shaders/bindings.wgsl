// The buffers that every stage shares. `src/gpu/workspace.rs` lays them out.
//
// `src/gpu/shader.rs` puts these before it: the float type `real`; LIMIT, the size at which a run has
// diverged; FEATURES; INTERCEPT, 0 or 1; LOSS; and CURVATURE, for products with the Hessian.

const THREADS = 64u;
const DIMENSION = FEATURES + INTERCEPT;
// A run's sums: the gradient, then the loss.
const WIDTH = DIMENSION + 1u;
const NONE = 0xffffffffu;

struct Job {
    rows: u32,
    runs: u32,
    sampling: u32,
    decays: u32,
    milestones: u32,
    has_prox: u32,
    gap: u32,
    padding: u32,
}

// One dispatch's share of a pass, or of a fold.
struct Slice {
    // The bound chunk's place in the dataset.
    first_row: u32,
    rows: u32,
    // The rows of the chunk, entries of the batch or slots to read.
    begin: u32,
    count: u32,
    per_group: u32,
    // Where the first workgroup's sums go.
    slot: u32,
    padding: vec2<u32>,
}

// One pass over rows and what follows it. The host plans these, so no schedule is computed here.
struct Tick {
    flags: u32,
    counter: u32,
    offset: u32,
    trace_slot: u32,
    // How many ticks a dispatch of `sample_and_advance` takes from here.
    span: u32,
}
const TEST = 1u;
const UPDATE = 2u;
const SAMPLED = 4u;
const DUE = 8u;
const WITH_LOSS = 16u;

// The host sets this before each submit, and checks it after.
struct Status {
    rule: u32,
    decay: u32,
    key: u32,
    budget: u32,
    is_tested: u32,
    stopped: u32,
    crossed: u32,
    tick: u32,
    ticks_taken: u32,
    updates: u32,
    rows_read: atomic<u32>,
}

struct Recipe {
    step_size: real,
    beta1: real,
    beta2: real,
    // 1 − β, which f32 could not work out well.
    rest1: real,
    rest2: real,
    epsilon: real,
    // A tolerance is negative where there is none.
    step_tolerance: real,
    gradient_tolerance: real,
    rounding: real,
    gap_tolerance: real,
}

struct Coordinate {
    l1: real,
    l2: real,
    lower: real,
    upper: real,
    optimum: real,
    optimum_gradient: real,
}

struct Problem {
    loss_constant: real,
    // What turns a sum into a mean loss, over all rows and over a batch.
    weight: real,
    batch_weight: real,
    lipschitz: real,
    best_loss: real,
    coordinates: array<Coordinate, DIMENSION>,
    // The milestones, then each tick's factor for each decay.
    schedule: array<real>,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<uniform> slice: Slice;
// Row after row: the features, then the target.
@group(0) @binding(2) var<storage, read> data: array<real>;
@group(0) @binding(3) var<storage, read> ticks: array<Tick>;
@group(0) @binding(4) var<storage, read> recipes: array<Recipe>;
@group(0) @binding(5) var<storage, read> problem: Problem;
@group(0) @binding(6) var<storage, read_write> status: array<Status>;
// Planes of a value for each run and coordinate, then a few values for each run.
@group(0) @binding(7) var<storage, read_write> state: array<real>;
// By slot, run and column. The totals end up in slot 0.
@group(0) @binding(8) var<storage, read_write> partials: array<real>;
@group(0) @binding(9) var<storage, read_write> trace: array<real>;

const POINT = 0u;
const VELOCITY = 1u;
const SQUARES = 2u;
const TESTED = 3u;
const PLANES = 4u;

fn state_at(plane: u32, run: u32, j: u32) -> u32 {
    return (plane * job.runs + run) * DIMENSION + j;
}

// Adam's two corrections, then the tick at which each milestone was crossed.
fn extra_at(run: u32, index: u32) -> u32 {
    return PLANES * job.runs * DIMENSION + run * (2u + job.milestones) + index;
}

fn partial_at(slot: u32, run: u32, column: u32) -> u32 {
    return (slot * job.runs + run) * WIDTH + column;
}

// What parameter j multiplies in a row of the chunk.
fn entry(row: u32, j: u32) -> real {
    if j < INTERCEPT {
        return 1.0;
    }
    return data[row * (FEATURES + 1u) + j - INTERCEPT];
}

fn target_of(row: u32) -> real {
    return data[row * (FEATURES + 1u) + FEATURES];
}

// Where the Hessian is taken. It follows the directions that it multiplies.
fn base_point(j: u32) -> real {
    return state[job.runs * DIMENSION + j];
}

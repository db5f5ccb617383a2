// A run's tests, trace and update, once its sums are in: the twin of `src/optimizer/monitor.rs`.
// A workgroup serves one run. Its threads share out the coordinates, and all reach the same decisions.

// Why a run stopped.
const BY_STEP = 1u;
const BY_GRADIENT = 2u;
const BY_GAP = 3u;
const BY_BUDGET = 4u;
const BY_STALL = 5u;
const BY_OVERFLOW = 6u;
const BY_FAULT = 7u;

// How the gap is found.
const FROM_GRADIENTS = 1u;
const FROM_LOSS = 2u;

struct Course {
    stopped: u32,
    crossed: u32,
    ticks_taken: u32,
    updates: u32,
    corrections: vec2<real>,
}

var<private> course: Course;
var<workgroup> shares: array<vec4<real>, THREADS>;

fn total(share: vec4<real>, thread: u32) -> vec4<real> {
    shares[thread] = share;
    workgroupBarrier();
    var sum = vec4<real>();
    for (var i = 0u; i < min(DIMENSION, THREADS); i++) {
        sum += shares[i];
    }
    workgroupBarrier();
    return sum;
}

// 1 for a value past the limit. WGSL may assume that nothing is infinite, so the limit is finite.
fn overflow(value: real) -> real {
    return select(real(1.0), real(), abs(value) <= LIMIT);
}

fn gradient_of(run: u32, j: u32, w: real, tick: Tick) -> real {
    let weight = select(problem.weight, problem.batch_weight, (tick.flags & SAMPLED) != 0u);
    return weight * partials[partial_at(0u, run, j)] + problem.coordinates[j].l2 * w;
}

// The trace and the tests before an update.
fn test(run: u32, index: u32, thread: u32) {
    let tick = ticks[index];
    var share = vec4<real>();
    for (var j = thread; j < DIMENSION && course.stopped == 0u; j += THREADS) {
        let at = problem.coordinates[j];
        let w = state[state_at(POINT, run, j)];
        let g = gradient_of(run, j, w, tick);
        if tick.trace_slot != NONE {
            trace[(tick.trace_slot * job.runs + run) * DIMENSION + j] = w;
        }
        var gap = at.l1 * abs(w) + 0.5 * at.l2 * w * w;
        if job.gap == FROM_GRADIENTS {
            gap = at.l1 * (abs(w) - abs(at.optimum)) + 0.5 * (g + at.optimum_gradient) * (w - at.optimum);
        }
        let slope = stationarity(j, w, g);
        share += vec4(slope * slope, w * w, gap, overflow(g));
    }
    let sum = total(share, thread);
    let is_test = (tick.flags & TEST) != 0u;
    if course.stopped != 0u || (is_test && status[run].is_tested == 0u) {
        return;
    }
    if sum.w > 0.0 {
        course.stopped = BY_OVERFLOW;
        return;
    }
    if !is_test {
        return;
    }
    var gap = sum.z;
    if job.gap == FROM_LOSS {
        gap += problem.weight * partials[partial_at(0u, run, DIMENSION)] - problem.best_loss;
    }
    while job.gap != 0u && course.crossed < job.milestones && gap <= problem.schedule[course.crossed] {
        if thread == 0u {
            state[extra_at(run, 2u + course.crossed)] = real(index);
        }
        course.crossed++;
    }
    let recipe = recipes[run];
    if recipe.gradient_tolerance >= 0.0 && sqrt(sum.x) <= max(recipe.gradient_tolerance, recipe.rounding * sqrt(sum.y)) {
        course.stopped = BY_GRADIENT;
    } else if job.gap != 0u && recipe.gap_tolerance >= 0.0 && gap <= recipe.gap_tolerance {
        course.stopped = BY_GAP;
    }
}

// The update and the tests after it.
fn update(run: u32, index: u32, thread: u32) {
    let tick = ticks[index];
    let recipe = recipes[run];
    let moves = course.stopped == 0u && (tick.flags & UPDATE) != 0u;
    let is_due = (tick.flags & DUE) != 0u;
    var share = vec4<real>();
    if moves {
        let step_size = recipe.step_size * problem.schedule[job.milestones + index * job.decays + status[run].decay];
        course.corrections = vec2(recipe.beta1, recipe.beta2) * course.corrections + vec2(recipe.rest1, recipe.rest2);
        for (var j = thread; j < DIMENSION; j += THREADS) {
            let w = state[state_at(POINT, run, j)];
            let g = gradient_of(run, j, w, tick);
            let change = apply_rule(run, j, g, step_size, course.corrections);
            let next = updated(run, j, w, change);
            state[state_at(POINT, run, j)] = next;
            var is_alive = next != w || change.direction * g < 0.0;
            if is_due && (tick.flags & SAMPLED) != 0u {
                is_alive = next != state[state_at(TESTED, run, j)];
                state[state_at(TESTED, run, j)] = next;
            }
            share += vec4((next - w) * (next - w), select(real(), real(1.0), is_alive), overflow(next), 1.0);
        }
    }
    let sum = total(share, thread);
    if !moves {
        return;
    }
    course.updates++;
    if u32(sum.w) != DIMENSION {
        course.stopped = BY_FAULT;
    } else if sum.z > 0.0 {
        course.stopped = BY_OVERFLOW;
    } else if is_due && sqrt(sum.x) <= recipe.step_tolerance {
        course.stopped = BY_STEP;
    } else if is_due && sum.y == 0.0 {
        course.stopped = BY_STALL;
    } else if course.updates >= status[run].budget {
        course.stopped = BY_BUDGET;
    }
}

fn take_tick(run: u32, index: u32, thread: u32) {
    course.ticks_taken += u32(course.stopped == 0u);
    test(run, index, thread);
    update(run, index, thread);
}

// Loads the run's course, and returns the tick that is next, or NONE if the run has stopped.
fn resume(run: u32, thread: u32) -> u32 {
    let corrections = vec2(state[extra_at(run, 0u)], state[extra_at(run, 1u)]);
    course = Course(status[run].stopped, status[run].crossed, status[run].ticks_taken, status[run].updates, corrections);
    if thread == 0u {
        let index = status[run].tick;
        decision = select(NONE, index, course.stopped == 0u);
        // Stopped runs keep time too, since a tile of runs reads the tick of its first.
        status[run].tick = index + ticks[index].span;
    }
    return workgroupUniformLoad(&decision);
}

fn suspend(run: u32, thread: u32) {
    storageBarrier();
    if thread == 0u {
        status[run].stopped = course.stopped;
        status[run].crossed = course.crossed;
        status[run].ticks_taken = course.ticks_taken;
        status[run].updates = course.updates;
        state[extra_at(run, 0u)] = course.corrections.x;
        state[extra_at(run, 1u)] = course.corrections.y;
    }
}

// Ends a tick whose pass has run. For a few columns it also does the last fold, which saves a dispatch.
@compute @workgroup_size(THREADS)
fn advance(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let index = resume(id.x, thread);
    if index == NONE {
        return;
    }
    if slice.count > 0u {
        fold(id.x, 0u, 0u, thread);
        storageBarrier();
    }
    take_tick(id.x, index, thread);
    suspend(id.x, thread);
}

// Takes many mini-batch steps in one dispatch, for batches that one workgroup can sum.
@compute @workgroup_size(THREADS)
fn sample_and_advance(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first = resume(id.x, thread);
    if first == NONE {
        return;
    }
    for (var index = first; index < first + ticks[first].span; index++) {
        accumulate(id.x, 0u, ticks[index], thread);
        storageBarrier();
        take_tick(id.x, index, thread);
        if thread == 0u {
            decision = course.stopped;
        }
        storageBarrier();
        if workgroupUniformLoad(&decision) != 0u {
            break;
        }
    }
    suspend(id.x, thread);
}

// A pass over the rows: each workgroup's partial sums, and the tree that folds them into totals.

// Neighbouring threads take neighbouring columns, and the threads left over split the slots.
const FOLD_PARTS = THREADS / FOLD_COLUMNS;

var<workgroup> folded: array<real, THREADS>;
// A decision that thread 0 makes for all, so that barriers stay in uniform control flow.
var<workgroup> decision: u32;

// Stores one column of a workgroup's sums. The column after the last counts rows, for the host to check.
fn report(first_run: u32, group: u32, column: u32, sum: Runs) {
    for (var run = first_run; run < min(first_run + TILE, job.runs); run++) {
        if column < WIDTH {
            partials[partial_at(slice.slot + group, run, column)] = of_run(sum, run - first_run);
        } else if status[run].stopped == 0u {
            atomicAdd(&status[run].rows_read, u32(of_run(sum, 0u)));
        }
    }
}

// Runs vary fastest, so that workgroups on the same rows are scheduled together and share them in cache.
@compute @workgroup_size(THREADS)
fn sum_rows(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first_run = id.x * TILE;
    if thread == 0u {
        decision = 0u;
        for (var run = first_run; run < min(first_run + TILE, job.runs); run++) {
            decision |= u32(status[run].stopped == 0u);
        }
    }
    if workgroupUniformLoad(&decision) != 0u {
        accumulate(first_run, id.y, ticks[status[first_run].tick], thread);
    }
}

fn fold(run: u32, group: u32, first_column: u32, thread: u32) {
    let column = first_column + thread % FOLD_COLUMNS;
    let first = group * slice.per_group;
    let count = min(slice.per_group, slice.count - first);
    var sum = real();
    for (var i = thread / FOLD_COLUMNS; i < count && column < WIDTH; i += FOLD_PARTS) {
        sum += partials[partial_at(slice.begin + first + i, run, column)];
    }
    folded[thread] = sum;
    workgroupBarrier();
    if thread < FOLD_COLUMNS && column < WIDTH {
        for (var part = 1u; part < FOLD_PARTS; part++) {
            sum += folded[thread + part * FOLD_COLUMNS];
        }
        partials[partial_at(slice.slot + group, run, column)] = sum;
    }
}

@compute @workgroup_size(THREADS)
fn fold_partials(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    fold(id.x, id.y, id.z * FOLD_COLUMNS, thread);
}

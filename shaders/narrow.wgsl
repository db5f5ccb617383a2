// A workgroup's sums for a few features: each thread takes whole rows, and keeps its sums in registers.

// The gradient, the loss and the count of rows.
const SUMS = WIDTH + 1u;
const TOGETHER = 4u;

var<workgroup> by_thread: array<array<Runs, THREADS>, TOGETHER>;
var<workgroup> by_eighth: array<array<Runs, 8>, TOGETHER>;

fn accumulate(first_run: u32, group: u32, tick: Tick, thread: u32) {
    var weights: array<Runs, DIMENSION>;
    var sums = array<Runs, SUMS>();
    for (var j = 0u; j < DIMENSION; j++) {
        weights[j] = points(first_run, j);
    }
    let key = status[first_run].key;
    let first = group * slice.per_group;
    let count = min(slice.per_group, slice.count - first);
    for (var i = thread; i < count; i += THREADS) {
        let row = locate(key, tick, first + i);
        if row < slice.rows {
            var x: array<real, DIMENSION>;
            var prediction = Runs();
            var base = real();
            for (var j = 0u; j < DIMENSION; j++) {
                x[j] = entry(row, j);
                prediction += x[j] * weights[j];
                if CURVATURE {
                    base += x[j] * base_point(j);
                }
            }
            let row_term = term(prediction, base, target_of(row), (tick.flags & WITH_LOSS) != 0u);
            for (var j = 0u; j < DIMENSION; j++) {
                sums[j] += x[j] * row_term.slope;
            }
            sums[DIMENSION] += row_term.value;
            sums[WIDTH] += Runs(1.0);
        }
    }

    // A tree of 8 × 8, a few columns at a time: two barriers, and little shared memory.
    for (var column = 0u; column < SUMS; column += TOGETHER) {
        for (var k = 0u; k < TOGETHER; k++) {
            by_thread[k][thread] = sums[min(column + k, SUMS - 1u)];
        }
        workgroupBarrier();
        if thread < 8u * TOGETHER {
            var sum = Runs();
            for (var k = 0u; k < 8u; k++) {
                sum += by_thread[thread / 8u][thread % 8u + 8u * k];
            }
            by_eighth[thread / 8u][thread % 8u] = sum;
        }
        workgroupBarrier();
        if thread < TOGETHER && column + thread < SUMS {
            var sum = Runs();
            for (var k = 0u; k < 8u; k++) {
                sum += by_eighth[thread][k];
            }
            report(first_run, group, column + thread, sum);
        }
    }
}

// A workgroup's sums for many features: neighbouring threads read neighbouring features of a band of rows,
// first to predict them, and then, from cache, for the gradient.

const BAND = 32u;
const PER_ROW = 8u;
const OWN_COLUMNS = (DIMENSION + THREADS - 1u) / THREADS;

var<workgroup> picked: array<u32, BAND>;
var<workgroup> dots: array<array<Runs, PER_ROW>, BAND>;
var<workgroup> base_dots: array<array<real, PER_ROW>, BAND>;
var<workgroup> slopes: array<Runs, BAND>;

fn accumulate(first_run: u32, group: u32, tick: Tick, thread: u32) {
    var sums = array<Runs, OWN_COLUMNS>();
    var loss = Runs();
    var rows_read = Runs();
    let key = status[first_run].key;
    let first = group * slice.per_group;
    let count = min(slice.per_group, slice.count - first);
    for (var band = 0u; band < count; band += BAND) {
        if thread < BAND {
            picked[thread] = NONE;
            if band + thread < count {
                picked[thread] = locate(key, tick, first + band + thread);
            }
        }
        workgroupBarrier();
        for (var r = thread / PER_ROW; r < BAND; r += THREADS / PER_ROW) {
            let row = picked[r];
            var prediction = Runs();
            var base = real();
            for (var j = thread % PER_ROW; j < DIMENSION && row < slice.rows; j += PER_ROW) {
                let x = entry(row, j);
                prediction += x * points(first_run, j);
                if CURVATURE {
                    base += x * base_point(j);
                }
            }
            dots[r][thread % PER_ROW] = prediction;
            if CURVATURE {
                base_dots[r][thread % PER_ROW] = base;
            }
        }
        workgroupBarrier();
        if thread < BAND && picked[thread] < slice.rows {
            var prediction = Runs();
            var base = real();
            for (var k = 0u; k < PER_ROW; k++) {
                prediction += dots[thread][k];
                if CURVATURE {
                    base += base_dots[thread][k];
                }
            }
            let row_term = term(prediction, base, target_of(picked[thread]), (tick.flags & WITH_LOSS) != 0u);
            slopes[thread] = row_term.slope;
            loss += row_term.value;
            rows_read += Runs(1.0);
        }
        workgroupBarrier();
        for (var own = 0u; own * THREADS + thread < DIMENSION; own++) {
            var sum = Runs();
            for (var r = 0u; r < BAND; r++) {
                if picked[r] < slice.rows {
                    sum += entry(picked[r], own * THREADS + thread) * slopes[r];
                }
            }
            sums[own] += sum;
        }
        workgroupBarrier();
    }

    for (var own = 0u; own * THREADS + thread < DIMENSION; own++) {
        report(first_run, group, own * THREADS + thread, sums[own]);
    }
    if thread < BAND {
        dots[thread][0] = loss;
        dots[thread][1] = rows_read;
    }
    workgroupBarrier();
    if thread < 2u {
        var sum = Runs();
        for (var r = 0u; r < BAND; r++) {
            sum += dots[r][thread];
        }
        report(first_run, group, DIMENSION + thread, sum);
    }
}

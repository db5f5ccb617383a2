// A workgroup that serves one run. `four_runs.wgsl` takes its place in a sweep.

const TILE = 1u;
alias Runs = real;
alias Singles = f32;
alias Integers = i32;

fn points(first_run: u32, j: u32) -> Runs {
    return state[state_at(POINT, first_run, j)];
}

fn of_run(values: Runs, lane: u32) -> real {
    return values;
}

// A workgroup that serves four runs, one in each lane of a vector, from one read of the data.

const TILE = 4u;
alias Runs = vec4<real>;
alias Singles = vec4<f32>;
alias Integers = vec4<i32>;

fn points(first_run: u32, j: u32) -> Runs {
    let runs = min(first_run + vec4(0u, 1u, 2u, 3u), vec4(job.runs - 1u));
    return Runs(
        state[state_at(POINT, runs.x, j)],
        state[state_at(POINT, runs.y, j)],
        state[state_at(POINT, runs.z, j)],
        state[state_at(POINT, runs.w, j)],
    );
}

fn of_run(values: Runs, lane: u32) -> real {
    return values[lane];
}

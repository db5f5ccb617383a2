//! The `oca` command.

fn main() -> std::process::ExitCode {
    oca::main(&oca::Methods::default())
}

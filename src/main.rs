//! The `oca` command.

// It asks for huge pages. With the system's allocator, page faults take half the time of loading a large file.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    oca::main(&oca::Methods::default())
}

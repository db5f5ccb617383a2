/// The GPU that a test needs. Without one the test is skipped aloud, or fails if `OCA_REQUIRE_GPU` is set.
pub fn available<T>(opened: Result<T, String>) -> Option<T> {
    if let Err(cause) = &opened {
        assert!(std::env::var_os("OCA_REQUIRE_GPU").is_none(), "OCA_REQUIRE_GPU is set, and {cause}");
        skip(&format!("it needs a GPU, and {cause}"));
    }
    opened.ok()
}

pub fn skip(cause: &str) {
    use std::io::Write;
    // Written directly, since the test harness hides what a passing test prints.
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::io::stderr().write_all(format!("SKIPPED {test}: {cause}\n").as_bytes()).unwrap();
}

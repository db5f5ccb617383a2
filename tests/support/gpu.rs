/// The GPU that a test needs. Without one the test is skipped aloud, or fails if `OCA_REQUIRE_GPU` is set.
pub fn available<T>(opened: Result<T, String>) -> Option<T> {
    use std::io::Write;
    let cause = opened.as_ref().err();
    if let Some(cause) = cause {
        assert!(std::env::var_os("OCA_REQUIRE_GPU").is_none(), "OCA_REQUIRE_GPU is set, and there is no usable GPU: {cause}");
        // Written directly, since the test harness hides what a passing test prints.
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        writeln!(std::io::stderr(), "SKIPPED {test}, which needs a GPU: {cause}").unwrap();
    }
    opened.ok()
}

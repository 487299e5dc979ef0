//! Reports what it spent.

use stipend_guest::{Result, Usage, report_usage, task};

#[task]
fn meter() -> Result<&'static str> {
    report_usage(Usage::tokens(10, 5));
    Ok("recorded")
}

#[cfg(test)]
mod tests {
    use stipend_guest::{Usage, testing::FakeHost};

    #[test]
    fn reports_once() {
        let host = FakeHost::new();
        assert_eq!(super::meter(), Ok("recorded"));
        assert_eq!(host.reports(), [Usage::tokens(10, 5)]);
    }
}

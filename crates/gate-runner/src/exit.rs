//! The exit codes. Pipelines act on them, so they never change.

use std::process::ExitCode;

use gate_judge::Verdict;

/// Every check that the suite requires was measured and none failed.
pub const ACCEPTED: u8 = 0;
/// A check failed.
pub const REJECTED: u8 = 1;
/// The call, the limits file or the input is wrong, or the reports could not be written. clap uses it too.
pub const NO_VERDICT: u8 = 2;
/// Nothing failed, but a required check could not be measured.
pub const INCONCLUSIVE: u8 = 3;

/// The codes, for `--help`.
pub const HELP: &str = "\
Exit codes:
  0  accepted      every required check was measured and none failed
  1  rejected      a check failed
  2  no verdict    a wrong call, limits file or input, or unwritten reports
  3  inconclusive  a required check could not be measured; never admit on this";

/// The code that tells a verdict.
pub fn of(verdict: Verdict) -> ExitCode {
    ExitCode::from(match verdict {
        Verdict::Accepted => ACCEPTED,
        Verdict::Rejected => REJECTED,
        Verdict::Inconclusive => INCONCLUSIVE,
    })
}

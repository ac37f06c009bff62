//! What passes between `fleet run` and a node. It all rides on the engine's standard input and output.

use std::{io, time::Duration};

use gate_evidence::Suite;
use serde::{Deserialize, Serialize};

/// The only code that a node's shell is given. It never varies: paths and the request arrive as lines of its input,
/// followed by the binary if that is brought along.
///
/// It is one line with no single quote and no `!`, so that it can be quoted for any login shell.
pub(super) const BOOTSTRAP: &str = concat!(
    r#"IFS= read -r program && IFS= read -r scratch && IFS= read -r request || exit; "#,
    r#"dir=$(mktemp -d "$scratch/gate-runner.XXXXXXXX") || exit; "#,
    r#"clean() { rm -rf -- "$dir"; }; trap clean EXIT; trap exit HUP INT TERM USR1 PIPE; "#,
    r#"if [ -z "$program" ]; then program=$dir/gate-runner; cat >"$program" && chmod 700 "$program" || exit; fi; "#,
    r#"printf %s "$request" | "$program" fleet-node "$dir""#,
);

/// Begins each message, which tells it from what login scripts and prologs print.
const MARK: &str = "@gate-runner ";

/// What a node is to do.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Request {
    pub suite: Suite,
    /// How long all of it may take.
    pub timeout: Duration,
    /// The limits file, which sets the length of the load and the deadlines.
    pub limits: Option<Vec<u8>>,
    /// Further flags of `run`.
    pub flags: Vec<String>,
}

/// What a node says.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Message {
    /// Sent every second. It is also how a node learns that no one listens any more.
    Alive,
    /// The node is not loaded, for this reason.
    Busy(String),
    /// A line of evidence.
    Record(String),
    /// All evidence has been sent.
    End,
}

impl Message {
    pub fn send(&self, out: &mut impl io::Write) -> io::Result<()> {
        out.write_all(format!("{MARK}{}\n", serde_json::to_string(self)?).as_bytes())?;
        out.flush()
    }

    /// The message in a line of output. A banner with no line break of its own may stand before it.
    pub fn find(line: &str) -> Option<Self> {
        serde_json::from_str(line.split_once(MARK)?.1).ok()
    }
}

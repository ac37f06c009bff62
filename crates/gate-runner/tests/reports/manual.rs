//! The man pages and the shell completions.

use super::Scratch;

#[test]
fn the_manual_holds_the_commands_and_flags_that_users_type_and_no_hidden_one() {
    let scratch = Scratch::new();
    scratch.expect(0, "gate manual share");
    assert!(scratch.read("share/man/man1/gate-runner-run.1").contains(r"\-\-suite"));
    assert!(!scratch.path("share/man/man1/gate-runner-worker.1").exists());
    for script in ["bash-completion/completions/gate-runner", "zsh/site-functions/_gate-runner"] {
        let text = scratch.read(&format!("share/{script}"));
        assert!(text.contains("--max-regression") && !text.contains("worker"), "{script}");
    }
    assert!(scratch.expect(2, "gate manual clean.log").1.contains("cannot write the manual"));
}

//! `fake-node DIR [SCENARIO]` builds a made-up node, and prints the shell lines with which to run the gate on it.

use std::{env, fs, path::Path};

use anyhow::{Context, Result, bail};
use gate_rig::Rig;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (folder, scenario) = match &arguments[..] {
        [folder] if !folder.starts_with('-') => (folder, "{}"),
        [folder, scenario] => (folder, scenario.as_str()),
        _ => bail!("usage: fake-node DIR [SCENARIO], where SCENARIO is JSON; see docs/testing.md"),
    };
    let rig = Rig::build(Path::new(folder), &serde_json::from_str(scenario).context("the scenario is not JSON")?)?;

    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let mut lines = String::new();
    for (name, value) in rig.environment() {
        lines += &format!("export {name}={}\n", quoted(&value.to_string_lossy()));
    }
    lines += &format!("export FAKE_FLAGS={}\n", quoted(&rig.host_flags().join(" ".as_ref()).to_string_lossy()));
    lines += &format!("export FAKE_LIMITS={}\n", quoted(&rig.path("limits.toml").to_string_lossy()));
    fs::write(rig.path("env.sh"), &lines)?;
    print!("{lines}");
    Ok(())
}

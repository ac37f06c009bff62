//! Fake nodes behind the stand-in engines of `engines/`.

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Output},
};

use gate_rig::Rig;
use serde_json::Value;
use tempfile::TempDir;

pub const GATE: &str = env!("CARGO_BIN_EXE_gate-runner");

pub struct Rack(TempDir);

impl Rack {
    pub fn new() -> Self {
        let rack = Self(tempfile::tempdir().unwrap());
        ["running", "scratch"].iter().for_each(|name| fs::create_dir(rack.path(name)).unwrap());
        rack
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// A node that Slurm has in this state, or does not know.
    pub fn add(&self, node: &str, state: Option<&str>, scenario: Value) -> Rig {
        let rig = Rig::build(&self.path(node), &scenario).unwrap();
        fs::copy(rig.path("limits.toml"), self.path("limits.toml")).unwrap();
        state.inspect(|state| self.write(&format!("{node}/in-slurm"), state));
        rig
    }

    /// `fleet run` from inside a job of its own, as at night, with no more than it needs.
    pub fn bare_command(&self, via: &str, nodes: &str) -> Command {
        let engines = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fleet_run/engines");
        let mut command = Command::new(GATE);
        command.current_dir(self.0.path()).env("RACK", self.0.path()).env("SLURM_JOB_ID", "7");
        command.env("PATH", format!("{engines}:{}", env::var("PATH").unwrap()));
        command.env_remove("NVIDIA_VISIBLE_DEVICES").env_remove("KUBERNETES_SERVICE_HOST");
        command.args(["fleet", "run", "--via", via, &format!("--nodes={nodes}"), "--json", "--config=limits.toml"]);
        command.args(["--host-root=root", "--kernel-log=kernel.log"]);
        command
    }

    pub fn command(&self, via: &str, nodes: &str) -> Command {
        let mut command = self.bare_command(via, nodes);
        command.args(["--out=out", "--installed", GATE, "--scratch"]).arg(self.path("scratch"));
        command
    }

    pub fn run(&self, via: &str, nodes: &str, flags: &[&str]) -> Ran {
        Ran::of(self.command(via, nodes).args(flags).output().unwrap())
    }

    /// Each engine and node since the last call, sorted.
    pub fn take_log(&self) -> Vec<String> {
        let mut log: Vec<_> = self.read("log").lines().map(String::from).collect();
        self.write("log", "");
        log.sort();
        log
    }
}

pub fn was_loaded(rig: &Rig) -> bool {
    rig.calls().unwrap().iter().any(|call| call == "cuLaunchKernel")
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub report: Value,
    pub stderr: String,
}

impl Ran {
    pub fn of(output: Output) -> Self {
        let report = serde_json::from_slice(&output.stdout).unwrap_or_default();
        Self { code: output.status.code().unwrap(), report, stderr: String::from_utf8_lossy(&output.stderr).into() }
    }

    /// The exit code, then each node's verdict.
    pub fn verdicts(&self) -> String {
        eprintln!("{}", self.stderr);
        let nodes = self.report["nodes"].as_array().into_iter().flatten();
        let words = nodes.map(|node| node["verdict"].as_str().unwrap().to_owned());
        format!("{}: {}", self.code, words.collect::<Vec<_>>().join(" "))
    }
}

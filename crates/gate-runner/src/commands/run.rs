//! `run`: measure this node, then judge the evidence as `judge` would.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, ensure};
use clap::builder::NonEmptyStringValueParser;
use gate_evidence::{Plan, Source, Suite};
use gate_import::Since;
use gate_probe::{Clock, HostRoot};
use jiff::Timestamp;

use crate::{
    flags,
    judging::{self, JudgeArgs},
    out_dir::OutDir,
    supervisor::{self, Choice, Options, Session},
    worker::Setup,
};

const DEFAULT_OUT: &str = "gate-report";

#[derive(Debug, clap::Args)]
#[command(after_help = "Without --out, the reports and evidence.jsonl go to gate-report/.")]
pub struct Args {
    /// passive loads nothing; quick, standard and soak run every check, with 5 s, 60 s and 30 min of load
    #[arg(long, default_value = "standard", value_parser = flags::suite())]
    suite: Suite,
    /// Test only these GPUs, by NVML index, UUID or PCI address, with commas between
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    gpu: Vec<Choice>,
    /// The name to report [default: the host name]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    node_name: Option<String>,
    /// Ignore log lines before this date or time, or older than this duration
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Wait this long for the driver and the fabric to come up
    #[arg(long, value_name = "D", value_parser = flags::duration)]
    wait_ready: Option<Duration>,
    /// Stop the whole run after this long, as inconclusive unless something has failed
    #[arg(long, value_name = "D", value_parser = flags::duration)]
    timeout: Option<Duration>,
    /// Load a GPU that another process is using, and leave that process its memory
    #[arg(long)]
    allow_busy: bool,
    /// The folder that stands for / when reading sys and proc, as a container needs
    #[arg(long, value_name = "DIR")]
    host_root: Option<PathBuf>,
    /// Read this file and not the kernel's own log
    #[arg(long, value_name = "FILE")]
    kernel_log: Option<PathBuf>,
    #[command(flatten)]
    judging: JudgeArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (clock, started) = (Clock::start(), Timestamp::now());
    let out = OutDir::prepare(args.judging.out.as_deref().unwrap_or(Path::new(DEFAULT_OUT)))?;
    out.set_evidence_aside()?;
    let limits = args.judging.limits()?;
    args.check(started)?;

    let root = HostRoot(args.host_root.clone().unwrap_or_else(|| "/".into()));
    let settings = limits.run_settings(root.product().ok().as_deref(), args.suite);
    let plan = args.plan(&root, started, settings.load);
    let session = Session::begin(plan, settings, Setup { root, clock }, args.timeout, out.create_evidence()?)
        .with_context(|| format!("cannot write evidence to {}", out.path().display()))?;

    let options =
        Options { gpus: args.gpu, kernel_log: args.kernel_log, wait_ready: args.wait_ready.unwrap_or_default() };
    let measured = supervisor::measure(&session, &options);
    session.see_workers_out();
    measured?;

    let (evidence, unwritten) = session.finish();
    let code = judging::publish(&evidence, &limits, Some(&out), args.judging.json)?;
    unwritten.map_or(Ok(code), Err).with_context(|| format!("cannot write evidence to {}", out.path().display()))
}

impl Args {
    /// Finds a mistake in the call now, and not after a minute of load.
    fn check(&self, now: Timestamp) -> anyhow::Result<()> {
        if let Some(since) = &self.since {
            Since::parse(since, now).context("--since")?;
        }
        if let Some(root) = &self.host_root {
            ensure!(root.join("sys").is_dir(), "--host-root {} has no folder named sys", root.display());
        }
        // A log that we may not read is the node's state, and is unmeasured. One that is not there is a typing mistake.
        if let Some(log) = &self.kernel_log {
            ensure!(log.try_exists().unwrap_or(true), "--kernel-log {} does not exist", log.display());
            ensure!(!log.is_dir(), "--kernel-log {} is a folder", log.display());
        }
        Ok(())
    }

    fn plan(&self, root: &HostRoot, started: Timestamp, load: Duration) -> Plan {
        let shown = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        Plan {
            version: env!("CARGO_PKG_VERSION").into(),
            source: Source::Run,
            suite: Some(self.suite),
            stages: self.suite.stages(),
            load_ms: load.as_millis() as u64,
            host: Some(self.node_name.clone().unwrap_or_else(|| root.name())),
            started: Some(started),
            run_id: Some(uuid::Uuid::new_v4().to_string()),
            boot_id: root.boot_id(),
            selection: self.gpu.iter().map(Choice::to_string).collect(),
            allow_busy: self.allow_busy,
            since: self.since.clone(),
            host_root: shown(&self.host_root),
            kernel_log: shown(&self.kernel_log),
        }
    }
}

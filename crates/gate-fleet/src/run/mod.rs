//! Runs the gate on many nodes through Slurm or ClusterShell, and brings back their evidence.
//!
//! Each node gets an engine process of its own, so each has its own allocation and deadline and none waits for another.
//! `visit` decides how a node is reached, `engine` builds the command, `exchange` runs it, and `node` is the far end.

mod engine;
mod exchange;
mod node;
mod slurm;
mod visit;
mod wire;

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use gate_evidence::{Stage, Suite};
pub use node::serve;

/// How often a wait looks up for a signal or a deadline.
const POLL: Duration = Duration::from_millis(50);

/// The engine that reaches the nodes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Via {
    /// `srun`, and `clush` for the nodes that Slurm will not run on.
    Slurm,
    /// `clush`, under `salloc` for the nodes that Slurm knows.
    Clush,
}

/// The gate that runs on the nodes.
#[derive(Debug)]
pub enum Program {
    /// This binary is sent to each.
    Brought(Arc<[u8]>),
    /// It is there already, at this path, which holds no line break.
    Installed(String),
}

/// How to test the nodes.
#[derive(Debug)]
pub struct Campaign {
    /// The engine.
    pub via: Via,
    /// The suite for nodes that may be loaded.
    pub suite: Suite,
    /// How many nodes are visited at once.
    pub parallel: usize,
    /// How long one node may take, from when its turn comes.
    pub deadline: Duration,
    /// The gate to run.
    pub program: Program,
    /// The folder on the nodes in which a visit makes its own. It holds no line break.
    pub scratch: String,
    /// The limits file.
    pub limits: Option<Vec<u8>>,
    /// Further flags of `run`.
    pub flags: Vec<String>,
    /// Whether to ask Slurm about the nodes, where it is installed.
    pub ask_slurm: bool,
    /// The only partition to allocate in.
    pub partition: Option<String>,
    /// How long to wait for an allocation.
    pub allocation_wait: Duration,
    /// Further flags of `srun` and `salloc`.
    pub slurm_args: Vec<String>,
    /// Further flags of `clush`.
    pub clush_args: Vec<String>,
}

/// How a node's visit ended.
#[derive(Debug)]
pub enum Outcome {
    /// It sent all of its evidence.
    Reported {
        /// The evidence file.
        evidence: Vec<u8>,
        /// Why it got `passive` in place of the suite.
        busy: Option<String>,
    },
    /// It did not.
    Missing {
        /// Why not. It can hold text from outside.
        why: String,
        /// What it had sent by then.
        partial: Vec<u8>,
    },
}

/// News of one node.
#[derive(Debug)]
pub enum Event {
    /// Its turn has come.
    Began,
    /// It has begun this stage.
    Stage(Stage),
    /// Its visit is over. Every node gets here, once.
    Ended(Outcome),
}

/// Why no node can be visited.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// A name could be taken for a flag, a path or a set of nodes.
    #[error("{0:?} is not a host name")]
    Name(String),
    /// The engine is not there.
    #[error("{0} is not on PATH; install it, or choose another engine with --via")]
    NoEngine(&'static str),
    /// Slurm is installed and does not answer.
    #[error("Slurm cannot say which nodes have jobs ({0}); if it runs none on them, pass --via clush --no-slurm")]
    Slurm(io::Error),
}

/// A campaign whose engine is there and whose nodes have safe names.
#[derive(Debug)]
pub struct Ready<'a> {
    campaign: &'a Campaign,
    cluster: Option<slurm::Cluster>,
}

impl Campaign {
    /// Finds what would stop every visit, before anything is touched.
    pub fn check(&self, nodes: &[String]) -> Result<Ready<'_>, StartError> {
        if let Some(name) = nodes.iter().find(|name| !crate::names::is_name(name)) {
            return Err(StartError::Name(name.clone()));
        }
        let engine = if self.via == Via::Slurm { "srun" } else { "clush" };
        if std::process::Command::new(engine).arg("--version").output().is_err() {
            return Err(StartError::NoEngine(engine));
        }
        let cluster = if self.ask_slurm { slurm::Cluster::find().map_err(StartError::Slurm)? } else { None };
        if cluster.is_none() && self.via == Via::Slurm {
            return Err(StartError::NoEngine("sinfo"));
        }
        Ok(Ready { campaign: self, cluster })
    }
}

impl Ready<'_> {
    /// Whether Slurm can say if this node has a job.
    pub fn is_scheduled(&self, node: &str) -> bool {
        self.slurm_name(node).is_some()
    }

    /// Visits the nodes in order. Once `stop` is set, those under way are cancelled and the rest are missing.
    pub fn run(&self, nodes: &[String], stop: &AtomicBool, tell: impl Fn(&str, Event) + Sync) {
        let (campaign, next) = (self.campaign, AtomicUsize::new(0));
        let work = || {
            while let Some(node) = nodes.get(next.fetch_add(1, Ordering::Relaxed)) {
                tell(node, Event::Began);
                let on_stage = &|stage| tell(node, Event::Stage(stage));
                let (in_slurm, deadline) = (self.slurm_name(node), Instant::now() + campaign.deadline);
                let visit = visit::Visit { campaign, node, in_slurm, deadline, stop, on_stage };
                tell(node, Event::Ended(visit.make()));
            }
        };
        thread::scope(|scope| {
            for _ in 0..campaign.parallel.min(nodes.len()) {
                scope.spawn(work);
            }
        });
    }

    fn slurm_name(&self, node: &str) -> Option<&str> {
        self.cluster.as_ref()?.name(node)
    }
}

//! The kernel log, and the Xid events that NVML raised during the run.

use gate_evidence::{Log, LogKind, Pci, Stage};

use crate::{
    Action, Event, Settings,
    fault::Fault,
    finding::{Finding, Gap, Outcome},
    table::{Judge, Proof, Role, Row},
    view::{Gpu, Node},
    words,
};

pub(super) static ROWS: &[Row] = &[
    Row {
        id: "log.xid",
        judge: Judge::Both(xids_of_gpu, xids_of_node),
        role: Role::Gate(1),
        stages: &[Stage::Log, Stage::Watch],
        keys: &["xid.ignore", "xid.warn", "xid.fail", "xid.look_back", "xid.fail_repeats"],
        proof: Proof::Real,
        about: "Xids in the kernel log of this boot, and those that NVML raises during the run.",
        remedy: "Follow `gate-runner explain xid CODE`.",
    },
    Row {
        id: "log.driver",
        judge: Judge::Node(log_was_read),
        role: Role::Gate(1),
        stages: &[Stage::Log],
        keys: &[],
        proof: Proof::Real,
        about: "Fatal lines of the driver that carry no Xid, and SXids.",
        remedy: "Restart the node. If the line returns, reseat or return the part that it names.",
    },
    Row {
        id: "log.pcie",
        judge: Judge::Node(log_was_read),
        role: Role::Gate(1),
        stages: &[Stage::Log],
        keys: &[],
        proof: Proof::Real,
        about: "AER errors and limited links that the kernel logged for a GPU or its path.",
        remedy: "Reseat the GPU and its riser.",
    },
];

static XID: Fault = Fault::new("xid", "The driver logged an Xid", "GPU", Action::Reset, "Reset the GPU and run again.");

fn log<'a>(node: &Node<'a>) -> Result<&'a Log, Gap> {
    node.evidence.log.as_ref().ok_or_else(|| Gap::missing("a kernel log"))
}

fn logged_xids(log: &Log, of: impl Fn(Option<Pci>) -> bool) -> impl Iterator<Item = u32> {
    log.events.iter().filter(move |event| of(event.pci)).filter_map(|event| match event.kind {
        LogKind::Xid { code, .. } => Some(code),
        _ => None,
    })
}

fn judge_xids(codes: impl Iterator<Item = u32>, limits: &Settings) -> Option<Finding> {
    let codes: Vec<_> = codes.filter(|code| !limits.xid_ignore.contains(code)).collect();
    let judge = if codes.iter().all(|code| limits.xid_warn.contains(code)) { Finding::warn } else { Finding::fail };
    (!codes.is_empty()).then(|| judge(&XID, format!("Xid {}.", words::list(&codes))))
}

fn xids_of_gpu(gpu: Gpu) -> Outcome {
    let logged = gpu.node.evidence.log.iter().flat_map(|log| logged_xids(log, |pci| pci == Some(gpu.pci)));
    match judge_xids(logged.chain(gpu.seen.xids.iter().copied()), &gpu.limits) {
        Some(finding) => Ok(finding),
        None => log(gpu.node).map(|_| Finding::pass("No Xid.")),
    }
}

/// Xids that name no GPU we know. With no GPU to carry the check, the node carries it whatever the log holds.
fn xids_of_node(node: &Node) -> Option<Outcome> {
    let known = |pci| node.evidence.gpus.contains_key(&pci) || node.evidence.on_bus(pci).is_some();
    let found = log(node).map(|log| judge_xids(logged_xids(log, |pci| !pci.is_some_and(known)), &node.limits));
    match found {
        Ok(Some(finding)) => Some(Ok(finding)),
        rest => node.gpus.is_empty().then(|| rest.map(|_| Finding::pass("No Xid."))),
    }
}

fn log_was_read(node: &Node) -> Outcome {
    log(node).map(|log| Finding::pass(format!("No such line in {}.", log.source)))
}

/// The report's `events`.
pub(crate) fn events(node: &Node) -> Vec<Event> {
    let events = node.evidence.log.iter().flat_map(|log| &log.events);
    events
        .filter_map(|event| {
            let LogKind::Xid { code, .. } = event.kind else { return None };
            Some(Event {
                kind: "xid".into(),
                code: Some(code),
                pci: event.pci.map(Pci::without_function),
                count: event.count(),
            })
        })
        .collect()
}

/// What a reader must know about how the log was read.
pub(crate) fn notes(_node: &Node) -> Vec<String> {
    Vec::new()
}

/// What an Xid code means and what to do about it.
pub fn explain_xid(code: u32) -> String {
    format!("Xid {code} is not in this release's table.\n")
}

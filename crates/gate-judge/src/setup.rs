//! How a node is set up, for telling what differs between two nodes or two nights.

use std::collections::BTreeSet;

use gate_evidence::{Evidence, Host, Pci, Reading, State};

use crate::{figures, view::product};

/// Named facts in a fixed order. A fact that is not known is left out, and one on which GPUs differ lists each value.
pub fn setup(evidence: &Evidence) -> Vec<(&'static str, String)> {
    let of_host = |read: fn(&Host) -> &Reading<String>| read(evidence.host.as_ref()?).value().cloned();
    let of_gpus = |read: &dyn Fn(Pci) -> Option<String>| {
        let values: BTreeSet<_> = evidence.selected.iter().filter_map(|&pci| read(pci)).collect();
        (!values.is_empty()).then(|| Vec::from_iter(values).join(", "))
    };
    let of_state = |read: fn(&State) -> Option<String>| of_gpus(&|pci| read(evidence.gpus.get(&pci)?.before.as_ref()?));
    let machine =
        evidence.host.as_ref().map(|host| if host.virtual_machine { "virtual machine" } else { "bare metal" });
    let power_limit =
        |pci| Some(format!("{:.0} W", f64::from(figures::power_limit_mw(evidence.gpus.get(&pci)?)?) / 1e3));
    let facts = [
        ("model", of_gpus(&|pci| Some(product(evidence, pci).label()))),
        ("platform", of_host(|host| &host.product)),
        ("virtualisation", machine.map(str::to_owned)),
        ("confidential mode", of_state(|state| switch(&state.settings.confidential))),
        ("driver", evidence.driver.as_ref().and_then(|driver| driver.version.value().cloned())),
        ("VBIOS", of_gpus(&|pci| evidence.gpus.get(&pci)?.identity.as_ref()?.vbios.value().cloned())),
        ("BIOS", of_host(|host| &host.bios)),
        ("kernel", of_host(|host| &host.kernel)),
        ("power limit", of_gpus(&power_limit)),
        ("application clock", of_state(|state| Some(format!("{} MHz", state.clocks.application_sm_mhz.value()?)))),
        ("ECC", of_state(|state| switch(&state.ecc.enabled))),
        ("MIG", of_state(|state| switch(&state.settings.mig))),
        ("persistence", of_state(|state| switch(&state.settings.persistence))),
        ("IOMMU", of_gpus(&|pci| Some(format!("{:?}", evidence.on_bus(pci)?.iommu.value()?).to_lowercase()))),
        ("CPU governor", of_host(|host| &host.governor)),
        ("huge pages", of_host(|host| &host.huge_pages)),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn switch(reading: &Reading<bool>) -> Option<String> {
    reading.value().map(|&on| if on { "on" } else { "off" }.into())
}

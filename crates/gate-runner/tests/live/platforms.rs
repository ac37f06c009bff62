//! Platforms that look broken and are not.

use gate_judge::Status;
use serde_json::json;

use crate::node::{run, run_passive, with};

#[test]
fn an_idle_card_at_gen1_with_some_utilisation_and_no_idle_reason() {
    run_passive(json!({"all": {"idle_utilisation": 12}})).accepted().is("pcie.generation", Status::Skipped);
}

#[test]
fn eight_lanes_by_design_are_rejected_with_the_line_that_accepts_them() {
    let instance = json!({"model": "a10", "topology": "vm", "all": {"port_width": 8}});
    run_passive(instance.clone()).rejected("pcie.width").shows("`width = 8` under [pcie]");
    run_passive(with(instance, json!({"limits": {"pcie": {"width": 8}}}))).accepted();
}

#[test]
fn a_grace_system_with_one_pcie_lane_is_judged_on_its_copies() {
    let grace = json!({"model": "gh200", "topology": "direct"});
    run(grace.clone()).accepted().is("pcie.width", Status::Skipped);
    run(with(grace, json!({"all": {"h2d_gb_s": 55.0}}))).rejected("bandwidth.h2d");
}

#[test]
fn a_guests_emulated_bridge_with_no_lanes() {
    run(json!({"topology": "vm_bridge"})).accepted().is("pcie.path", Status::Skipped).is("pcie.width", Status::Pass);
}

#[test]
fn a_guest_with_one_module_on_its_root_bus_and_no_nvlink() {
    run(json!({"model": "h200", "topology": "vm"})).accepted().is("nvlink.links", Status::Skipped);
}

#[test]
fn another_devices_low_link_and_corrected_errors() {
    let log = [
        "pci 0000:00:03.0: 63.008 Gb/s available PCIe bandwidth, limited by 8.0 GT/s PCIe x8 link at 0000:00:03.0 \
         (capable of 504.112 Gb/s with 32.0 GT/s PCIe x16 link)",
        "mlx5_core 0000:00:03.0: PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)",
    ];
    let files = json!({"sys/devices/pci0000:00/0000:00:03.0/aer_dev_correctable": "TOTAL_ERR_COR 99999"});
    run(json!({"log": log, "all": {"later": [{"from": "load", "log": [log[1]], "files": files}]}})).accepted();
}

#[test]
fn two_gpus_with_one_serial_and_slots_named_at_the_switches_above() {
    let run = run(json!({"model": "gb200", "gpus": 2, "all": {"serial": "9990000000001"}}));
    let slots: Vec<_> = run.accepted().report().gpus.iter().map(|gpu| gpu.slot.as_deref()).collect();
    assert_eq!(slots, [Some("1"), Some("2")]);
}

#[test]
fn hundreds_of_replays_from_earlier_in_the_gpus_life() {
    let run = run(json!({"all": {"replays": 480, "aer_corrected": 55, "ecc_corrected": 9000}}));
    assert_eq!(run.accepted().check("pcie.errors").measured, Some(0.0));
}

#[test]
fn an_h100_on_a_gen4_host_only_warns_unless_the_limits_state_gen5() {
    let capped = json!({"all": {"port_generation": 4}});
    run(capped.clone()).accepted_with("pcie.generation");
    run_passive(with(capped, json!({"limits": {"pcie": {"generation": 5}}}))).rejected("pcie.generation");
}

//! Readings that mislead unless their setting is known.

use gate_judge::{Action, Status};
use serde_json::json;

use crate::node::{GPU0, GPU1, run, run_passive, with};

#[test]
fn copies_are_bound_to_the_gpus_numa_node_and_a_failure_to_bind_explains_a_low_rate() {
    // A test machine need have no second node, so the GPU is put on one that it cannot have.
    let run = run(json!({"all": {"numa_node": 999, "h2d_gb_s": 18.0}}));
    run.rejected("bandwidth.h2d").is("host.numa", Status::Warn).one_cause("wrong_numa_node");
    assert!(run.evidence.contains(r#""placement":{"bound":true,"#));
}

#[test]
fn one_slow_gpu_of_four_in_a_guest_is_named_and_not_averaged_away() {
    let run = run(json!({"gpus": 4, "topology": "vm", "gpu": {"1": {"h2d_gb_s": 14.0}}}));
    assert_eq!(run.rejected("bandwidth.h2d node.siblings").cleared(GPU0).one_cause("slow_copies").gpus, [GPU1]);
}

#[test]
fn a_narrowing_riser_and_a_slow_slot_are_told_apart() {
    let slow = json!({"h2d_gb_s": 13.0, "d2h_gb_s": 13.0});
    let run = run(json!({"model": "rtx4090", "gpus": 2, "topology": "direct", "gpu": {"0": {"width": 8}, "1": slow}}));
    let causes: Vec<_> = run.report().causes.iter().map(|cause| (cause.kind.as_str(), cause.gpus.join(" "))).collect();
    assert_eq!(causes, [("narrow_link", GPU0.into()), ("slow_copies", GPU1.into())], "{run}");
}

#[test]
fn a_link_that_runs_above_the_hosts_stated_maximum_is_accepted() {
    run(json!({"model": "b200", "all": {"port_generation": 4, "generation": 5, "uplink_generation": 5}})).accepted();
}

#[test]
fn the_limit_in_force_is_judged_and_not_the_one_requested() {
    let run = run_passive(json!({"all": {"limit_w": 500, "requested_limit_w": 700}}));
    assert_eq!(run.rejected("power.limit").one_cause("chassis_power_cap").action, Action::CheckPower);
}

#[test]
fn a_load_that_falls_short_of_the_power_limit_is_reported() {
    run(json!({"all": {"load_w": 580}})).accepted_with("power.draw");
}

#[test]
fn a_guest_is_recorded_as_one_and_can_have_its_own_floor() {
    let guest = json!({"model": "h200", "gpus": 2, "topology": "vm", "all": {"peer_gb_s": 180.0}});
    run(guest.clone()).rejected("nvlink.copies").says("host.virtualisation", "virtual machine");
    run(with(guest, json!({"limits": {"nvlink": {"min_gb_s": 160}}}))).accepted();
}

#[test]
fn confidential_mode_is_recorded_and_has_its_own_floors() {
    let slow = json!({"h2d_gb_s": 4.0, "d2h_gb_s": 4.0, "latency_us": 60.0});
    let run = run(json!({"topology": "vm", "confidential": true, "all": slow}));
    run.accepted_with("host.virtualisation").says("host.virtualisation", "Confidential");
}

#[test]
fn one_a100_of_eight_with_a_third_of_the_fp32_rate_is_rejected() {
    let run = run(json!({"model": "a100", "gpus": 8, "gpu": {"1": {"speed": {"fp32": 0.33}}}}));
    assert_eq!(run.rejected("compute.fp32 node.siblings").one_cause("slow_gpu").gpus, [GPU1]);
}

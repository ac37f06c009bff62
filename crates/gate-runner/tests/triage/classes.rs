//! The feed and work layers, on evidence whose looks are given made-up readings.

use gate_rig::merge;
use serde_json::{Value, json};

use crate::{class_if, fake_node, judge};

/// A look at a GPU that is this busy, whose process uses so much of a core in its busiest thread and in all.
fn look(busy: u32, counters: Value, (thread, all): (u32, u32), near: bool) -> Value {
    let mut look = json!({
        "gpu_percent": busy,
        "counters": {"sm": 0, "tensor": 0, "dram": 0},
        "feeders": [{"pid": 41, "guessed": false, "thread_percent": thread, "cpu_percent": all, "near": near}],
    });
    merge(&mut look["counters"], counters);
    look
}

#[test]
fn each_kind_of_workload_gets_its_class() {
    const SPINS: (u32, u32) = (100, 100);
    let cases = [
        ("idle", look(0, json!({}), SPINS, true)),
        ("compute_bound_tensor", look(99, json!({"sm": 96, "tensor": 93, "dram": 17}), SPINS, false)),
        ("compute_bound_tensor", look(99, json!({"sm": 96, "tensor": 80, "receive_mb_s": 50_000}), SPINS, true)),
        ("compute_bound", look(99, json!({"sm": 99, "fp32": 75, "dram": 5}), SPINS, true)),
        ("compute_bound", look(99, json!({"sm": 99, "fp64": 95}), SPINS, true)),
        ("memory_bound", look(99, json!({"sm": 98, "fp32": 30, "dram": 86}), SPINS, true)),
        ("latency_bound", look(99, json!({"sm": 1}), SPINS, true)),
        ("pcie_bound", look(99, json!({"dram": 1, "receive_mb_s": 55_000}), SPINS, false)),
        ("pcie_bound", look(99, json!({"send_mb_s": 55_000}), SPINS, true)),
        ("pcie_bound", look(30, json!({"receive_mb_s": 9000}), SPINS, true)),
        ("wrong_numa_node", look(99, json!({"receive_mb_s": 18_000}), SPINS, false)),
        ("cpu_bound", look(17, json!({"receive_mb_s": 100}), SPINS, true)),
        ("cpu_bound", look(17, json!({}), (60, 105), true)),
        ("starved", look(17, json!({"sm": 15, "dram": 12}), (4, 5), false)),
    ];
    let evidence = fake_node::evidence();
    for (class, readings) in cases {
        assert_eq!(class_if(&evidence, |look| merge(look, readings.clone())), class, "{readings}");
    }
}

#[test]
fn absurd_readings_get_an_answer_and_a_cut_file_exits_3() {
    let evidence = fake_node::evidence();
    let absurd = look(u32::MAX, json!({"sm": u32::MAX, "dram": u32::MAX}), (u32::MAX, u32::MAX), true);
    assert_eq!(class_if(&evidence, |look| merge(look, absurd.clone())), "cannot_tell");
    assert_eq!(judge(&evidence[..evidence.len() * 3 / 4]).status.code(), Some(3));
}

//! Real watches of H200s in virtual machines, made by `benches/triage_workloads.py`, which says what each workload
//! is. Their host names, serial numbers and ids have been replaced.

use std::{fs::File, io};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::{class_if, judge, report};

fn recording(name: &str) -> String {
    let path = format!("{}/tests/triage/recorded/{name}.jsonl.gz", env!("CARGO_MANIFEST_DIR"));
    io::read_to_string(GzDecoder::new(File::open(path).unwrap())).unwrap()
}

fn answer(evidence: &str) -> Value {
    let output = judge(evidence);
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    report(&output)["gpus"][0].take()
}

fn each(classes: &[(&'static str, &'static str)]) -> Vec<(&'static str, &'static str)> {
    classes.iter().flat_map(|&(class, names)| names.split(' ').map(move |name| (class, name))).collect()
}

fn second_spins(look: &mut Value) {
    look["feeders"][1]["thread_percent"] = json!(100);
    look["feeders"][1]["cpu_percent"] = json!(100);
}

#[test]
fn each_workload_gets_its_class() {
    for (class, name) in each(&[
        ("idle", "idle"),
        ("compute_bound_tensor", "bf16 tf32 fp16-2048 fp64-product attention bf16_and_holder"),
        ("compute_bound", "fp32 fp64-fma"),
        ("memory_bound", "elementwise reduction gelu gemv softmax elementwise_and_holder"),
        ("latency_bound", "one-block"),
        ("pcie_bound", "h2d h2d-1mib d2h h2d-pageable h2d_and_holder"),
        ("cpu_bound", "tiny tiny-item training tiny_and_holder"),
        ("starved", "sleepy"),
        ("shared", "bf16_and_bf16 bf16_and_h2d bf16_and_tiny bf16_and_sleepy attention_and_d2h fp32_and_tiny-item"),
        ("shared", "tiny_and_elementwise tiny_and_h2d gelu_and_training reduction_and_h2d-pageable"),
    ]) {
        assert_eq!(answer(&recording(name))["class"], class, "{name}");
    }
}

#[test]
fn without_gpm_the_utilisation_counters_give_the_coarser_class() {
    for (class, name) in each(&[
        ("idle", "idle"),
        ("compute_bound", "bf16 tf32 fp16-2048 attention fp32"),
        // It draws 40% of the limit, too little to tell it from one small kernel.
        ("cannot_tell", "fp64-fma"),
        ("memory_bound", "elementwise reduction gelu gemv"),
        ("pcie_bound", "h2d h2d-1mib d2h h2d-pageable"),
        ("cpu_bound", "tiny tiny-item training"),
        ("starved", "sleepy"),
        ("shared", "bf16_and_bf16 bf16_and_h2d"),
    ]) {
        let coarse = class_if(&recording(name), |look| look["counters"] = json!({"absent": "not_supported"}));
        assert_eq!(coarse, class, "{name}");
    }
}

#[test]
fn a_rival_that_the_driver_gives_no_share_is_less_sure_and_is_not_called_idle() {
    let (plain, crowded) = (answer(&recording("bf16_and_bf16")), answer(&recording("tiny_and_elementwise")));
    assert_eq!((&plain["confidence"], &crowded["confidence"]), (&json!("high"), &json!("medium")));
    assert_eq!(crowded["notes"], json!([]));
    assert!(answer(&recording("bf16_and_holder"))["notes"].to_string().contains("next to nothing"));
}

#[test]
fn a_process_that_holds_memory_and_computes_on_the_host_is_no_rival() {
    assert_eq!(class_if(&recording("bf16_and_holder"), second_spins), "compute_bound_tensor");
}

#[test]
fn nor_is_one_that_works_on_another_gpu() {
    let evidence = recording("tiny_and_elementwise");
    let mut records = Vec::new();
    for line in evidence.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let mut neighbour = record.clone();
        records.push(record);
        if let Some(address) = neighbour.get_mut("gpu") {
            *address = json!("0000:00:07.0");
            if let Some(users) = neighbour.pointer_mut("/data/activity/users") {
                *users = json!([users[0]]);
                users[0]["gpu_percent"] = json!(99);
            }
            records.push(neighbour);
        }
    }
    let numbered = records.into_iter().enumerate().map(|(n, mut record)| {
        record["n"] = n.into();
        format!("{record}\n")
    });
    assert_eq!(report(&judge(&numbered.collect::<String>()))["gpus"][0]["class"], "memory_bound");
}

#[test]
fn a_sleeper_that_is_credited_with_anothers_copies_is_no_rival() {
    let evidence = recording("h2d_and_holder");
    let found = answer(&evidence);
    assert!(found["notes"].to_string().contains("(pid 3758) slept while the SMs"), "{found}");
    assert!(!found["notes"].to_string().contains("next to nothing"), "{found}");
    let thread = found["readings"].as_array().unwrap().iter().find(|it| it["name"] == "feeding_thread");
    assert_eq!(thread.unwrap()["value"], 100.0);

    assert_eq!(class_if(&evidence, second_spins), "shared");
    assert_eq!(class_if(&evidence, |look| look["counters"]["sm"] = json!(1)), "shared");
    assert_eq!(class_if(&evidence, |look| look["users"][1]["video_percent"] = json!(40)), "shared");
}

/// Adds a process with no share, away from the GPU's NUMA node, while the workload is near it.
fn beside_a_bystander(name: &str, thread_percent: u32) -> Value {
    class_if(&recording(name), |look| {
        let (mut user, mut feeder) = (look["users"][0].clone(), look["feeders"][0].clone());
        gate_rig::merge(&mut user, json!({"pid": 9999, "gpu_percent": 0}));
        gate_rig::merge(&mut feeder, json!({"pid": 9999, "thread_percent": thread_percent, "cpu_percent": 100}));
        feeder["near"] = json!(false);
        look["feeders"][0]["near"] = json!(true);
        look["users"].as_array_mut().unwrap().push(user);
        look["feeders"].as_array_mut().unwrap().push(feeder);
    })
}

#[test]
fn a_bystander_is_not_taken_for_the_copier() {
    assert_eq!(beside_a_bystander("h2d-pageable", 100), "pcie_bound");
}

#[test]
fn a_holder_with_many_light_threads_is_no_rival() {
    assert_eq!(beside_a_bystander("gemv", 12), "memory_bound");
    assert_eq!(beside_a_bystander("h2d", 12), "pcie_bound");
}

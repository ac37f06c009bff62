//! The published schema says what the code does. With `UPDATE_DOCS=1` the test writes it.

use std::{env, fs};

use schemars::generate::SchemaSettings;
use serde_json::Value;

#[test]
fn docs_hold_the_current_schema() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/schema/fleet.schema.json");
    let schema =
        SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<gate_fleet::Fleet>();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, format!("{:#}\n", schema.as_value())).unwrap();
    }
    let published: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    assert!(&published == schema.as_value(), "it is out of date; run UPDATE_DOCS=1 cargo test -p gate-fleet docs");
}

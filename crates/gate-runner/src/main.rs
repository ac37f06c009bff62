//! The acceptance test for GPU nodes.

fn main() {}

//! Reads and loads this node: NVML, CUDA, sysfs and the kernel log.

pub mod kernel_log;

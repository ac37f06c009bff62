//! The counters by which `triage` sees somebody else's workload.

use nvml_wrapper_sys::bindings as sys;

use super::{INSUFFICIENT_SIZE, NOT_SUPPORTED, need, reachable};
use crate::world::{Card, enter};

const NOT_FOUND: u32 = 6;
const RECEIVE: u32 = 1;

system_calls! {
    nvmlGpmSampleAlloc(out: &mut *mut usize) { *out = Box::into_raw(Box::new(0)) }
    nvmlGpmSampleFree(_sample: Box<usize>) {}
    nvmlGpmMetricsGet(request: &mut sys::nvmlGpmMetricsGet_t) {
        // SAFETY: the sample came from `nvmlGpmSampleAlloc`, and holds the index of its GPU.
        let gpu = Card::at(unsafe { *request.sample2.cast::<usize>() });
        for metric in &mut request.metrics[..request.numMetrics as usize] {
            metric.value = gpu.workload.gpm.as_ref().and_then(|gpm| gpm.get(&metric.metricId)).copied().unwrap_or(0.0);
        }
    }
}

device_calls! {
    nvmlGpmQueryDeviceSupport(gpu, out: &mut sys::nvmlGpmSupport_t) { out.isSupportedDevice = gpu.workload.gpm.is_some().into() }
    nvmlGpmSampleGet(gpu, sample: &mut usize) { *sample = gpu.index }
    nvmlDeviceGetPcieThroughput(gpu, counter: u32, out: &mut u32) {
        *out = if counter == RECEIVE { gpu.workload.receive_mb_s * 1000 } else { 0 }
    }
    nvmlDeviceGetEncoderUtilization(gpu, out: &mut u32, _period_us: usize) { *out = gpu.workload.encoder }
    nvmlDeviceGetProcessUtilization(gpu, out: *mut sys::nvmlProcessUtilizationSample_t, count: &mut u32, seen_us: u64) {
        let shares = gpu.workload.shares.as_ref().ok_or(NOT_SUPPORTED)?;
        need(!shares.is_empty(), NOT_FOUND)?;
        let room = std::mem::replace(count, shares.len() as u32);
        need(room >= *count, INSUFFICIENT_SIZE)?;
        for (place, (&pid, &share)) in shares.iter().enumerate() {
            let sample = sys::nvmlProcessUtilizationSample_t {
                pid, timeStamp: seen_us + 1, smUtil: share, memUtil: 0, encUtil: 0, decUtil: 0
            };
            // SAFETY: the caller has room for as many as it said.
            unsafe { out.add(place).write(sample) };
        }
    }
}

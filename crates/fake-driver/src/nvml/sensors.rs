//! Telemetry, which follows what the GPU is doing.

use std::sync::atomic::Ordering::SeqCst;

use crate::{Moment, world::Card};

pub const SHUTDOWN_C: u32 = 95;
pub const SLOWDOWN_C: u32 = 89;
pub const GPU_MAX_C: u32 = 87;

const IDLE: u64 = 0x1;
const CLOCKS_SETTING: u64 = 0x2;
const POWER_CAP: u64 = 0x4;

impl Card {
    fn shows_load(self) -> bool {
        self.is_loaded() || self.frozen
    }

    /// It changes with each sample, and is never quite the same twice running, as on a working GPU.
    fn flutter(self) -> f64 {
        let sample = self.activity.link_reads.load(SeqCst);
        if self.frozen { 0.0 } else { (sample % 3) as f64 - 1.0 + self.jitter(sample) / 5.0 }
    }

    pub fn milliwatts(self) -> u32 {
        let limit = f64::from(self.limit_w());
        let watts = if self.shows_load() { self.load_w.map_or(limit * 0.985, f64::from) } else { limit * 0.12 };
        ((watts + self.flutter() * watts.min(2.0)) * 1e3) as u32
    }

    pub fn celsius(self) -> u32 {
        if !self.shows_load() {
            return self.idle_c;
        }
        let seconds = self.activity.ms_since(Moment::Load).unwrap_or(0) as f64 / 1e3;
        self.load_c.saturating_add((self.rise_c_per_s * seconds) as u32)
    }

    pub fn memory_celsius(self) -> Option<u32> {
        self.memory_c.map(|loaded| if self.shows_load() { loaded } else { self.idle_c.saturating_add(4) })
    }

    /// Under the power cap NVML overstates the clock.
    pub fn shown_sm_mhz(self) -> u32 {
        match (self.shows_load(), self.is_awake()) {
            (true, _) => (self.sm_mhz(true) * 1.04 + self.flutter() * 15.0).min(self.sm_mhz(false)) as u32,
            (false, true) => self.sm_mhz(false) as u32,
            (false, false) => self.locked_mhz.unwrap_or(345),
        }
    }

    pub fn shown_reasons(self) -> u64 {
        let at_the_cap = self.load_w.is_none() && self.locked_mhz.is_none() && self.clock_share == 1.0;
        let usual = match self.shows_load() {
            true if at_the_cap => POWER_CAP,
            false if !self.is_awake() && self.idle_utilisation == 0 => IDLE,
            _ => 0,
        };
        usual | self.reasons | if self.application_mhz.is_some() { CLOCKS_SETTING } else { 0 }
    }
}

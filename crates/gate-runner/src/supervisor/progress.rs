//! Shows how a run is going on standard error: a live panel on a terminal, and a plain line now and then elsewhere.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    thread,
    time::Duration,
};

use gate_evidence::{Pci, Sample};
use gate_probe::Clock;
use gate_report::text::clean;
use indicatif::{ProgressBar, ProgressStyle};

use crate::console;

const REDRAW: Duration = Duration::from_millis(250);
const PLAIN_EVERY_MS: u64 = 10_000;
const COLUMNS: usize = 79;

/// The display has a thread of its own, so that a stalled terminal holds up no deadline and no lease. A run that ends
/// before its first drawing, as `passive` does, shows nothing.
pub struct Progress {
    clock: Clock,
    view: Arc<Mutex<View>>,
    panel: Option<ProgressBar>,
}

#[derive(Default, Clone)]
struct View {
    step: String,
    end_ms: Option<u64>,
    gpus: BTreeMap<Pci, Sample>,
}

impl Progress {
    pub fn start(clock: Clock) -> Self {
        let style = ProgressStyle::with_template("{prefix:<52} {bar:26.cyan/dim}\n{msg}");
        let panel =
            style.ok().filter(|_| console::colour(&io::stderr())).map(|style| ProgressBar::new(1).with_style(style));
        let view = Arc::default();
        let (watched, drawn_on) = (Arc::downgrade(&view), panel.clone());
        thread::spawn(move || draw_until_dropped(&watched, drawn_on.as_ref(), clock));
        Self { clock, view, panel }
    }

    /// Names what is happening now, and how long the run has left if that can be told.
    pub fn step(&self, step: &str, left: Option<Duration>) {
        let mut view = lock(&self.view);
        (view.step, view.end_ms) = (clean(step), left.map(|left| self.clock.ms() + left.as_millis() as u64));
    }

    pub fn show(&self, gpu: Pci, sample: Sample) {
        lock(&self.view).gpus.insert(gpu, sample);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.panel.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn lock(view: &Mutex<View>) -> MutexGuard<'_, View> {
    view.lock().unwrap_or_else(PoisonError::into_inner)
}

fn draw_until_dropped(view: &Weak<Mutex<View>>, panel: Option<&ProgressBar>, clock: Clock) {
    let (mut said, mut said_ms) = (String::new(), 0);
    loop {
        thread::sleep(REDRAW);
        let Some(view) = view.upgrade().map(|view| lock(&view).clone()) else { return };
        let now_ms = clock.ms();
        let left = view.end_ms.map(|end| format!(", {} s left", end.saturating_sub(now_ms).div_ceil(1000)));
        let headline: String = format!("{}{}", view.step, left.unwrap_or_default()).chars().take(COLUMNS).collect();
        let rows: Vec<String> = view.gpus.iter().map(|(pci, sample)| row(*pci, sample)).collect();
        if let Some(panel) = panel {
            panel.set_length(view.end_ms.unwrap_or(0).max(now_ms));
            panel.set_position(now_ms);
            panel.set_prefix(headline.chars().take(52).collect::<String>());
            panel.set_message(rows.join("\n"));
        } else if view.step != said {
            console::say(&headline);
            (said, said_ms) = (view.step, now_ms);
        } else if now_ms >= said_ms + PLAIN_EVERY_MS {
            console::say(&[vec![headline], rows].concat().join("\n"));
            said_ms = now_ms;
        }
    }
}

fn row(pci: Pci, sample: &Sample) -> String {
    let shown = |value: Option<i64>| value.map_or("-".into(), |value| value.to_string());
    let (mhz, watts) = (shown(sample.sm_mhz.map(i64::from)), shown(sample.watts.map(i64::from)));
    format!("  {pci}  {mhz:>4} MHz  {watts:>4} W  {:>3} °C", shown(sample.gpu_c))
}

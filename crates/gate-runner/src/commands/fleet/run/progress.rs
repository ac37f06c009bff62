//! Shows how `fleet run` is going: a line for each node that ends, and what the others are doing.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use gate_evidence::Stage;
use gate_fleet::names;
use gate_report::text::clean;
use indicatif::{ProgressBar, ProgressStyle};

use crate::console;

const REDRAW: Duration = Duration::from_millis(250);
const PLAIN_EVERY: Duration = Duration::from_secs(10);

pub struct Progress {
    total: usize,
    view: Arc<Mutex<View>>,
    panel: Option<ProgressBar>,
}

#[derive(Default)]
struct View {
    done: usize,
    /// The nodes under way. One with no stage is being reached, or looked over for jobs.
    stages: BTreeMap<String, Option<Stage>>,
}

impl Progress {
    pub fn start(total: usize) -> Self {
        let style = ProgressStyle::with_template("{pos}/{len} nodes {bar:40.cyan/dim} {elapsed}\n{msg}");
        let style = style.ok().filter(|_| console::colour(&io::stderr()));
        let panel = style.map(|style| ProgressBar::new(total as u64).with_style(style));
        let view = Arc::<Mutex<View>>::default();
        let (watched, drawn_on) = (Arc::downgrade(&view), panel.clone());
        thread::spawn(move || {
            let mut said = Instant::now();
            while let Some((done, rows)) = watched.upgrade().map(|view| lock(&view).summary()) {
                if let Some(panel) = &drawn_on {
                    panel.set_position(done as u64);
                    panel.set_message(rows.join("\n"));
                } else if said.elapsed() >= PLAIN_EVERY {
                    console::say(&format!("[{done}/{total}] {}", rows.join("; ")));
                    said = Instant::now();
                }
                thread::sleep(REDRAW);
            }
        });
        Self { total, view, panel }
    }

    pub fn at(&self, node: &str, stage: Option<Stage>) {
        lock(&self.view).stages.insert(node.into(), stage);
    }

    pub fn end(&self, node: &str, how: &str) {
        let mut view = lock(&self.view);
        view.stages.remove(node);
        view.done += 1;
        let line = clean(&format!("[{}/{}] {node} {how}", view.done, self.total));
        drop(view);
        match &self.panel {
            Some(panel) => panel.println(line),
            None => console::say(&line),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.panel.iter().for_each(ProgressBar::finish_and_clear);
    }
}

impl View {
    /// How many nodes are done, and a row for each stage with its nodes.
    fn summary(&self) -> (usize, Vec<String>) {
        let mut nodes = BTreeMap::<_, Vec<_>>::new();
        self.stages.iter().for_each(|(node, stage)| nodes.entry(stage).or_default().push(node.as_str()));
        let row = |(stage, nodes): (&Option<Stage>, _)| {
            let stage = stage.map_or("starting".into(), |stage| format!("{stage:?}").to_lowercase());
            format!("{stage}: {}", names::fold(nodes))
        };
        (self.done, nodes.into_iter().map(row).collect())
    }
}

fn lock(view: &Mutex<View>) -> MutexGuard<'_, View> {
    view.lock().unwrap_or_else(PoisonError::into_inner)
}

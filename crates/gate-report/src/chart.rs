//! Line charts as inline SVG. Colours are attributes, so a chart still reads where a server forbids inline styles.

mod axis;

use askama::Template;
pub use axis::Axis;
pub(crate) use axis::round_step;

/// Colours that stay apart for the colour-blind.
pub mod colour {
    /// The main series.
    pub const BLUE: &str = "#0b63b6";
    /// The second.
    pub const ORANGE: &str = "#d97706";
    /// The third.
    pub const GREEN: &str = "#0a8f6a";
    /// The fourth.
    pub const PURPLE: &str = "#9a4fa8";
    /// Limits that reject.
    pub const RED: &str = "#c0262d";
    /// Lines for reference.
    pub const GREY: &str = "#667085";
}

/// A value on the horizontal axis and one on the vertical.
pub type Point = (f64, f64);

const LEFT: f64 = 38.0;
const RIGHT: f64 = 20.0;
const TOP: f64 = 8.0;
const BOTTOM: f64 = 20.0;

/// How much of the page's width a chart takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// All of it.
    Wide,
    /// A third, in a `grid`.
    Third,
}

/// A `<figure>` with its title, plot and legend. Place it in a template with `{{ chart|safe }}`.
#[derive(Debug, Template)]
#[template(path = "chart.html")]
pub struct Chart {
    title: String,
    size: Size,
    x: Axis,
    y: Axis,
    marks: Vec<Mark>,
}

#[derive(Debug)]
struct Mark {
    kind: Kind,
    label: String,
    colour: &'static str,
    path: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Band,
    Rule,
    Line,
    Dot,
}

impl Kind {
    /// Its class, how SVG paints it, and its sample in the legend.
    fn look(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Band => ("band", r#"stroke-width="0" fill-opacity=".14""#, "M0 0h18v10H0z"),
            Self::Rule => ("rule", r#"fill-opacity="0" stroke-dasharray="5 3""#, "M0 5h18"),
            Self::Line => ("line", r#"fill-opacity="0" stroke-width="1.7" stroke-linecap="round""#, "M1 5h16"),
            Self::Dot => ("dot", r#"fill-opacity="0" stroke-width="8" stroke-linecap="round""#, "M9 5h0"),
        }
    }
}

impl Chart {
    /// An empty chart. Marks are painted in the order in which they are added.
    pub fn new(title: impl Into<String>, size: Size, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), size, x, y, marks: Vec::new() }
    }

    /// A line through points of rising `x`, broken at each `None`.
    pub fn line(&mut self, label: &str, colour: &'static str, points: &[Option<Point>]) {
        let mut path = String::new();
        for run in points.split(Option::is_none) {
            let placed: Vec<_> = run.iter().flatten().map(|&point| self.place(point)).collect();
            for (at, (x, y)) in thinned(&placed).into_iter().enumerate() {
                // The empty step lets a lone point show.
                path += &if at == 0 { format!("M{x} {y}h0") } else { format!("L{x} {y}") };
            }
        }
        self.add(Kind::Line, label, colour, path);
    }

    /// A dashed level, such as a limit.
    pub fn rule(&mut self, label: &str, colour: &'static str, y: f64) {
        self.add(Kind::Rule, label, colour, format!("M{LEFT} {}H{}", self.place_y(y), self.right()));
    }

    /// Shading over these spans of `x`, in rising order. The shortest still shows.
    pub fn bands(&mut self, label: &str, colour: &'static str, spans: impl IntoIterator<Item = (f64, f64)>) {
        let mut merged: Vec<(f64, f64)> = Vec::new();
        for (from, to) in spans {
            let from = self.place_x(from);
            let to = self.place_x(to).max(from.round() + 2.0);
            match merged.last_mut() {
                Some(last) if from <= last.1 => last.1 = last.1.max(to),
                _ => merged.push((from, to)),
            }
        }
        let path = merged.iter().map(|(from, to)| format!("M{from} {TOP}H{to}V{}H{from}z", self.bottom())).collect();
        self.add(Kind::Band, label, colour, path);
    }

    /// One marked point.
    pub fn dot(&mut self, label: &str, colour: &'static str, point: Point) {
        let (x, y) = self.place(point);
        self.add(Kind::Dot, label, colour, format!("M{x} {y}h0"));
    }

    fn add(&mut self, kind: Kind, label: &str, colour: &'static str, path: String) {
        if !path.is_empty() {
            self.marks.push(Mark { kind, label: label.into(), colour, path });
        }
    }

    fn frame(&self) -> (f64, f64) {
        match self.size {
            Size::Wide => (900.0, 200.0),
            Size::Third => (300.0, 160.0),
        }
    }

    fn right(&self) -> f64 {
        self.frame().0 - RIGHT
    }

    fn bottom(&self) -> f64 {
        self.frame().1 - BOTTOM
    }

    fn place(&self, (x, y): Point) -> Point {
        (self.place_x(x), self.place_y(y))
    }

    fn place_x(&self, x: f64) -> f64 {
        tenths(LEFT + self.x.share(x) * (self.right() - LEFT))
    }

    fn place_y(&self, y: f64) -> f64 {
        tenths(self.bottom() - self.y.share(y) * (self.bottom() - TOP))
    }

    fn x_ticks(&self) -> impl Iterator<Item = (f64, &str)> {
        self.x.ticks.iter().map(|(x, label)| (self.place_x(*x), label.as_str()))
    }

    fn y_ticks(&self) -> impl Iterator<Item = (f64, &str)> {
        self.y.ticks.iter().map(|(y, label)| (self.place_y(*y), label.as_str()))
    }
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// Of the points in each column of pixels, only the highest and the lowest: a mean would hide a dip of one sample.
fn thinned(placed: &[Point]) -> Vec<Point> {
    let mut kept = Vec::new();
    for column in placed.chunk_by(|a, b| a.0.floor() == b.0.floor()) {
        let by_height = |a: &usize, b: &usize| column[*a].1.total_cmp(&column[*b].1);
        let ends = [(0..column.len()).min_by(by_height), (0..column.len()).max_by(by_height)];
        kept.extend((0..column.len()).filter(|&at| ends.contains(&Some(at))).map(|at| column[at]));
    }
    kept.dedup();
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn soak() -> Chart {
        Chart::new("clock", Size::Third, Axis::time(1800.0), Axis::linear([1980.0]))
    }

    #[test]
    fn a_long_series_is_thinned_and_keeps_a_dip_of_one_sample() {
        let points: Vec<_> =
            (0..9000).map(|n| Some((f64::from(n) / 5.0, if n == 4321 { 345.0 } else { 1900.0 }))).collect();
        let mut chart = soak();
        chart.line("NVML", colour::BLUE, &points);
        let (x, y) = chart.place((4321.0 / 5.0, 345.0));
        assert!(chart.marks[0].path.contains(&format!("L{x} {y}")));
        assert!(chart.marks[0].path.matches('L').count() < 500);
    }

    #[test]
    fn a_gap_is_not_drawn_across_and_an_empty_series_is_not_in_the_legend() {
        let mut chart = soak();
        chart.line("NVML", colour::BLUE, &[Some((0.0, 1.0)), Some((50.0, 1.0)), None, Some((900.0, 1.0))]);
        chart.line("in the kernel", colour::ORANGE, &[None]);
        assert_eq!(chart.marks.iter().map(|mark| mark.path.matches('M').count()).collect::<Vec<_>>(), [2]);
    }
}

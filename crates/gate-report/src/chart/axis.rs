//! The scale of one side of a chart, with round numbers for its ticks.

use crate::text::figure;

/// A range of values and where to mark it.
#[derive(Debug, Clone)]
pub struct Axis {
    low: f64,
    high: f64,
    log: bool,
    pub(super) ticks: Vec<(f64, String)>,
}

impl Axis {
    /// From zero, or from the lowest value if that is negative, to a round number above the highest.
    pub fn linear(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extent(values.into_iter().chain([0.0, 1.0]));
        let step = round_step((high - low) / 5.0);
        let (low, high) = ((low / step).floor() * step, (high * 1.03 / step).ceil() * step);
        Self { low, high, log: false, ticks: multiples(low, high, step).map(|at| (at, figure(at))).collect() }
    }

    /// Between round numbers on either side of the values, for telling apart values that lie close together.
    pub fn around(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extent(values.into_iter());
        let margin = (high - low).max(high.abs() / 25.0).max(1e-3) / 10.0;
        let step = round_step(margin * 2.5);
        let from = if low < 0.0 { low - margin } else { (low - margin).max(0.0) };
        let (low, high) = ((from / step).floor() * step, ((high + margin) / step).ceil() * step);
        Self { low, high, log: false, ticks: multiples(low, high, step).map(|at| (at, figure(at))).collect() }
    }

    /// From 0% to 100%.
    pub fn percent() -> Self {
        let ticks = multiples(0.0, 100.0, 25.0).map(|at| (at, format!("{at}%"))).collect();
        Self { low: 0.0, high: 100.0, log: false, ticks }
    }

    /// Seconds from the start of a run, marked in minutes once it is long.
    pub fn time(seconds: f64) -> Self {
        let high = seconds.max(1.0);
        let (size, unit) = if high > 300.0 { (60.0, "min") } else { (1.0, "s") };
        let step = round_step(high / size / 7.0) * size;
        let ticks = multiples(0.0, high, step).map(|at| (at, format!("{} {unit}", figure(at / size)))).collect();
        Self { low: 0.0, high, log: false, ticks }
    }

    /// Logarithmic, between the powers of `base` that enclose the positive values.
    pub fn log(values: impl IntoIterator<Item = f64>, base: f64, label: impl Fn(f64) -> String) -> Self {
        let (low, high) = extent(values.into_iter().map(|value| value.log(base)));
        // The logarithm of an exact power can miss its whole number by a rounding.
        let low = (low + 1e-9).floor();
        let high = (high - 1e-9).ceil().max(low + 1.0);
        let step = ((high - low) / 5.0).ceil();
        let powers = multiples(low + (high - low) % step, high, step).map(|power| base.powf(power));
        Self {
            low: base.powf(low),
            high: base.powf(high),
            log: true,
            ticks: powers.map(|at| (at, label(at))).collect(),
        }
    }

    /// The lowest and the highest value.
    pub fn ends(&self) -> (f64, f64) {
        (self.low, self.high)
    }

    /// Where a value lies, from 0 to 1. One beyond the range is held at its edge.
    pub(super) fn share(&self, value: f64) -> f64 {
        let scaled = |value: f64| if self.log { value.ln() } else { value };
        let share = (scaled(value) - scaled(self.low)) / (scaled(self.high) - scaled(self.low));
        if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) }
    }
}

fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let finite = values.filter(|value| value.is_finite()).map(|value| (value, value));
    finite.reduce(|(low, high), (value, _)| (low.min(value), high.max(value))).unwrap_or((0.0, 1.0))
}

/// The least of 1, 2, 5, 10, 20… that is no less than `least`.
pub(crate) fn round_step(least: f64) -> f64 {
    let power = 10_f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= least).unwrap_or(10.0 * power)
}

fn multiples(low: f64, high: f64, step: f64) -> impl Iterator<Item = f64> {
    (0..20).map(move |n| low + f64::from(n) * step).take_while(move |&at| at <= high + step / 1e3)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        axis.ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn ticks_are_round_and_enclose_the_values() {
        assert_eq!(labels(Axis::linear([690.0, 700.0])), "0, 200, 400, 600, 800");
        assert_eq!(labels(Axis::time(1810.0)), "0 min, 5 min, 10 min, 15 min, 20 min, 25 min, 30 min");
        assert_eq!(labels(Axis::log([0.3, 1000.0], 10.0, figure)), "0.1, 1, 10, 100, 1000");
    }

    #[test]
    fn any_value_has_a_place() {
        for axis in [Axis::linear([]), Axis::linear([f64::NAN, f64::MAX]), Axis::log([0.0, -1.0], 10.0, figure)] {
            for value in [f64::NAN, f64::INFINITY, -1.0, 0.0, 1e300] {
                assert!((0.0..=1.0).contains(&axis.share(value)));
            }
        }
    }
}

//! Charts as inline SVG. Positions are percentages, so a chart fits any width while its text keeps
//! its size, with no script.

use maud::{Markup, html};

use super::marks::Mark;

/// One place along the horizontal axis: a day, or a run.
#[derive(Default)]
pub(crate) struct Slot {
    pub(crate) value: Option<f64>,
    /// A pale bar, of which the value is a part.
    pub(crate) whole: Option<f64>,
    /// Whether the query found it past the limit.
    pub(crate) above: bool,
    pub(crate) mark: Option<Mark>,
    pub(crate) label: String,
    /// Shown while it is pointed at.
    pub(crate) readout: String,
}

pub(crate) enum Shape {
    Bars,
    Line,
}

pub(crate) struct Chart<'a> {
    /// What it shows, for those who cannot see it.
    pub(crate) description: &'a str,
    pub(crate) shape: Shape,
    pub(crate) slots: Vec<Slot>,
    /// A dashed line, and its name.
    pub(crate) limit: Option<(f64, String)>,
    /// The axis reaches at least this far.
    pub(crate) reach: f64,
    /// Said over a chart with nothing above zero, which would look broken.
    pub(crate) flat: &'a str,
    pub(crate) unit: fn(f64) -> String,
}

/// The most labels under a chart. A phone shows every other one.
const LABELS: usize = 6;

impl Chart<'_> {
    pub(crate) fn draw(&self) -> Markup {
        let values = self.slots.iter().filter_map(|slot| slot.whole.or(slot.value));
        let ticks = ticks(values.chain(self.limit.as_ref().map(|limit| limit.0)).fold(self.reach, f64::max));
        let top = ticks[ticks.len() - 1];
        let y = |value: f64| 100.0 - value / top * 100.0;
        let width = 100.0 / self.slots.len() as f64;
        let x = |index: usize, within: f64| (index as f64 + within) * width;
        let has_marks = self.slots.iter().any(|slot| slot.mark.is_some());
        let is_flat =
            self.slots.iter().all(|slot| slot.whole.or(slot.value).is_none_or(|value| value == 0.0));
        // A few slots must not swell into slabs.
        let fill = (6.0 / width).min(0.72);
        let left = |index| share(x(index, (1.0 - fill) / 2.0));
        let above: Vec<_> = (0..self.slots.len()).filter(|&index| self.slots[index].above).collect();
        let labelled = self.slots.iter().enumerate().step_by(self.slots.len().div_ceil(LABELS).max(1));

        html! {
            figure.chart.with-marks[has_marks] { svg role="img" aria-label=(self.description) {
                @if let Shape::Line = self.shape {
                    @for stretch in above.chunk_by(|index, next| index + 1 == *next) {
                        rect.shade x=(share(x(stretch[0], 0.0))) width=(share(x(stretch.len(), 0.0))) height="100%" {}
                    }
                }
                @for &tick in &ticks {
                    line.grid x2="100%" y1=(share(y(tick))) y2=(share(y(tick))) {}
                    text x="-8" y=(share(y(tick))) dy="4" text-anchor="end" { ((self.unit)(tick)) }
                }
                @match self.shape {
                    Shape::Bars => @for (index, slot) in self.slots.iter().enumerate() {
                        @for (value, is_whole) in slot.whole.zip(Some(true)).into_iter().chain(slot.value.zip(Some(false))) {
                            rect.bar.above[slot.above].pale[is_whole] x=(left(index)) width=(share(width * fill))
                                y=(share(y(value))) height=(share(100.0 - y(value))) rx="1.5" {}
                        }
                    },
                    Shape::Line => svg viewBox="0 0 100 100" preserveAspectRatio="none" {
                        path.curve d=(path(self.slots.iter().enumerate().map(|(index, slot)| {
                            Some((x(index, 0.5), y(slot.value?)))
                        }))) {}
                    },
                }
                @if let Some((limit, name)) = &self.limit {
                    line.limit x2="100%" y1=(share(y(*limit))) y2=(share(y(*limit))) {}
                    g.key {
                        line.limit x2="23" y1="-16" y2="-16" {}
                        text.limit-name x="30" y="-12" { (name) }
                    }
                }
                svg y="100%" {
                    @for (index, slot) in self.slots.iter().enumerate() {
                        @if let Some(mark) = slot.mark {
                            rect.mark.(mark.class()) x=(left(index)) width=(share(width * fill))
                                y=(26 - height(mark)) height=(height(mark)) rx="1" {}
                        }
                    }
                    @for (turn, (index, slot)) in labelled.enumerate() {
                        text.minor[turn % 2 == 1] x=(share(x(index, 0.5))) y=(if has_marks { 42 } else { 18 })
                            text-anchor="middle" { (slot.label) }
                    }
                }
                @for (index, slot) in self.slots.iter().enumerate() {
                    g.slot {
                        rect x=(share(x(index, 0.0))) width=(share(width)) height="100%" {}
                        text x="-40" y="-12" { (slot.readout) }
                    }
                }
            } @if is_flat { figcaption { (self.flat) } } }
        }
    }
}

fn share(percent: f64) -> String {
    format!("{percent:.3}%")
}

fn height(mark: Mark) -> i32 {
    match mark {
        Mark::Pass => 7,
        Mark::Retry => 13,
        Mark::Fail => 18,
        Mark::Skip => 2,
    }
}

/// A line through the points, broken where one is missing. A lone point is a dot.
fn path(points: impl Iterator<Item = Option<(f64, f64)>>) -> String {
    let mut joined = false;
    let steps = points.filter_map(|point| {
        let continues = std::mem::replace(&mut joined, point.is_some());
        point.map(|(x, y)| if continues { format!("L{x:.2} {y:.2}") } else { format!("M{x:.2} {y:.2}h0") })
    });
    steps.collect()
}

/// Round values from zero to `highest` or just past it, in at most five steps.
fn ticks(highest: f64) -> Vec<f64> {
    let highest = if highest.is_normal() && highest > 0.0 { highest } else { 1.0 };
    let magnitude = 10f64.powf((highest / 5.0).log10().floor());
    let steps = |step: f64| (highest / step - 1e-9).ceil();
    let step = [1.0, 2.0, 5.0].map(|size| size * magnitude).into_iter().find(|&step| steps(step) <= 5.0);
    let step = step.unwrap_or(10.0 * magnitude);
    (0..=steps(step) as u32).map(|tick| f64::from(tick) * step).collect()
}

#[cfg(test)]
mod tests {
    use super::super::format::percent;
    use super::*;

    #[test]
    fn the_axis_ends_on_a_round_value_that_holds_the_data() {
        let axis = |highest| ticks(highest).into_iter().map(percent).collect::<Vec<_>>();
        assert_eq!(axis(0.5), ["0%", "10%", "20%", "30%", "40%", "50%"]);
        assert_eq!(axis(0.061), ["0%", "2%", "4%", "6%", "8%"]);
        assert_eq!(axis(0.26), ["0%", "10%", "20%", "30%"]);
        assert_eq!(axis(0.0).last().unwrap(), "100%");
    }

    #[test]
    fn a_line_breaks_at_a_missing_value() {
        let points = [Some((0.0, 1.0)), Some((1.0, 2.0)), None, Some((3.0, 4.0))];
        assert_eq!(path(points.into_iter()), "M0.00 1.00h0L1.00 2.00M3.00 4.00h0");
    }
}

//! Window frames for a whole column at a time, and sums and extremes over them in linear time.

use std::ops::Range;
use std::rc::Rc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};

/// An offset beyond any partition.
const UNBOUNDED: i64 = 1 << 40;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Bound {
    /// This many rows after the current one.
    Offset(i64),
    /// The first or last of the rows that sort like the current one.
    Peers,
    /// The first or last of the rows whose sort key is within this much after the current one's.
    Distance(i64),
}

/// The first and last row of a frame.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Frame(pub(super) Bound, pub(super) Bound);

impl Frame {
    pub(super) fn rows(first: i64, last: i64) -> Self {
        Self(Bound::Offset(first), Bound::Offset(last))
    }

    /// Gives nothing for a frame that is measured in groups of peers or in values, unless those are
    /// integers and it holds the current row.
    pub(super) fn of(frame: &WindowFrame) -> Option<Self> {
        if let Some(frame) = Self::of_distances(frame) {
            return Some(frame);
        }
        let in_rows = frame.units == WindowFrameUnits::Rows;
        let distance = |rows: &ScalarValue| match rows {
            ScalarValue::UInt64(Some(rows)) if in_rows => Some((*rows).min(UNBOUNDED as u64) as i64),
            rows => rows.is_null().then_some(UNBOUNDED),
        };
        let bound = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::Preceding(rows) => distance(rows).map(|rows| Bound::Offset(-rows)),
            WindowFrameBound::CurrentRow => Some(if in_rows { Bound::Offset(0) } else { Bound::Peers }),
            WindowFrameBound::Following(rows) => distance(rows).map(Bound::Offset),
        };
        match (bound(&frame.start_bound)?, bound(&frame.end_bound)?) {
            (Bound::Offset(first), Bound::Offset(last)) if first > last => None,
            (first, last) => Some(Self(first, last)),
        }
    }

    fn of_distances(frame: &WindowFrame) -> Option<Self> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let distance = |value: &ScalarValue| match value {
            ScalarValue::Int64(Some(distance @ 0..)) if frame.units == WindowFrameUnits::Range => {
                Some(*distance)
            }
            _ => None,
        };
        let (before, after) = match (&frame.start_bound, &frame.end_bound) {
            (Preceding(before), CurrentRow) => (distance(before)?, 0),
            (CurrentRow, Following(after)) => (0, distance(after)?),
            (Preceding(before), Following(after)) => (distance(before)?, distance(after)?),
            _ => return None,
        };
        Some(Self(Bound::Distance(-before), Bound::Distance(after)))
    }

    pub(super) fn needs_keys(self) -> bool {
        matches!(self.0, Bound::Distance(_))
    }

    pub(super) fn needs_peers(self) -> bool {
        self.0 == Bound::Peers || self.1 == Bound::Peers
    }

    pub(super) fn may_be_empty(self) -> bool {
        matches!(self, Self(Bound::Offset(1..), _) | Self(_, Bound::Offset(..0)))
    }
}

/// The partitions of a chunk whose rows are in the window's order.
pub(super) struct Partitions {
    pub(super) ranges: Vec<Range<usize>>,
    /// The stretches of rows that sort alike, if any function needs them.
    pub(super) peers: Vec<Range<usize>>,
    /// Each row's sort key, if any function needs that. Keys ascend, and nulls lie far from all others.
    pub(super) keys: Vec<i128>,
    known: Vec<(Frame, Rc<Frames>)>,
}

impl Partitions {
    pub(super) fn new(ranges: Vec<Range<usize>>, peers: Vec<Range<usize>>) -> Self {
        Self { ranges, peers, keys: Vec::new(), known: Vec::new() }
    }

    pub(super) fn frames(&mut self, frame: Frame) -> Rc<Frames> {
        if let Some((_, frames)) = self.known.iter().find(|(known, _)| *known == frame) {
            return frames.clone();
        }
        let frames = Rc::new(Frames { starts: self.edges(frame.0, false), ends: self.edges(frame.1, true) });
        self.known.push((frame, frames.clone()));
        frames
    }

    fn edges(&self, bound: Bound, is_end: bool) -> Vec<u32> {
        let mut edges = Vec::with_capacity(self.ranges.last().map_or(0, |last| last.end));
        match bound {
            Bound::Peers => {
                self.peers.iter().for_each(|same| {
                    edges.resize(same.end, if is_end { same.end } else { same.start } as u32)
                });
            }
            Bound::Distance(distance) => {
                let distance = i128::from(distance) + i128::from(is_end);
                for range in &self.ranges {
                    let (keys, mut edge) = (&self.keys[range.clone()], 0);
                    edges.extend(keys.iter().map(|key| {
                        while keys.get(edge).is_some_and(|&other| other < key + distance) {
                            edge += 1;
                        }
                        (range.start + edge) as u32
                    }));
                }
            }
            Bound::Offset(offset) => {
                for range in &self.ranges {
                    let (start, end, offset) =
                        (range.start as i64, range.end as i64, offset + i64::from(is_end));
                    edges.extend((start..end).map(|row| (row + offset).max(start).min(end) as u32));
                }
            }
        }
        edges
    }
}

/// Each row's frame. Neither of its edges ever moves back.
pub(super) struct Frames {
    starts: Vec<u32>,
    ends: Vec<u32>,
}

impl Frames {
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.starts.iter().zip(&self.ends).map(|(&start, &end)| start as usize..end as usize)
    }

    pub(super) fn sums(&self, values: impl Iterator<Item = i64>) -> Vec<i64> {
        let before = running(values);
        self.iter().map(|frame| before[frame.end].wrapping_sub(before[frame.start])).collect()
    }

    /// Folds each frame with an operation that cannot be undone. A frame is a stretch whose folds
    /// from each row to its end are kept, and a stretch after it that is folded as it grows.
    pub(super) fn folds<T: Copy>(&self, values: &[T], empty: T, fold: impl Fn(T, T) -> T) -> Vec<T> {
        let (mut to_middle, mut middle, mut end, mut after_middle) = (values.to_vec(), 0, 0, empty);
        let folds = self.iter().map(|frame| {
            if frame.is_empty() {
                return empty;
            }
            if frame.start >= middle {
                (middle, end, after_middle) = (frame.end, frame.end, empty);
                (frame.start..middle - 1)
                    .rev()
                    .for_each(|row| to_middle[row] = fold(values[row], to_middle[row + 1]));
            }
            after_middle = values[end..frame.end].iter().copied().fold(after_middle, &fold);
            end = frame.end;
            fold(to_middle[frame.start], after_middle)
        });
        folds.collect()
    }
}

/// The sum of the values before each row, and of all of them.
pub(super) fn running(values: impl Iterator<Item = i64>) -> Vec<i64> {
    let mut sums = Vec::with_capacity(values.size_hint().0 + 1);
    let mut sum = 0i64;
    sums.push(sum);
    sums.extend(values.map(|value| {
        sum = sum.wrapping_add(value);
        sum
    }));
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_and_sums_are_those_of_each_frame() {
        let values: Vec<i64> = (0..23).map(|row| row * 7 % 11 - 5).collect();
        let mut partitions = Partitions::new(vec![0..1, 1..9, 9..23], vec![0..1, 1..4, 4..9, 9..10, 10..23]);
        let offsets = [-UNBOUNDED, -4, -1, 0, 2, UNBOUNDED];
        let frames = offsets.iter().flat_map(|&a| offsets.map(|b| (a, b))).filter(|(a, b)| a <= b);
        let by_peers = [Frame(Bound::Offset(-UNBOUNDED), Bound::Peers), Frame(Bound::Peers, Bound::Peers)];
        for frame in frames.map(|(a, b)| Frame::rows(a, b)).chain(by_peers) {
            let frames = partitions.frames(frame);
            let plain =
                |fold: fn(&[i64]) -> i64| frames.iter().map(|frame| fold(&values[frame])).collect::<Vec<_>>();
            assert_eq!(frames.sums(values.iter().copied()), plain(|values| values.iter().sum()), "{frame:?}");
            let greatest = plain(|values| values.iter().copied().max().unwrap_or(i64::MIN));
            assert_eq!(frames.folds(&values, i64::MIN, i64::max), greatest, "{frame:?}");
        }
    }

    #[test]
    fn a_range_frame_counts_by_the_sort_key() {
        let mut partitions = Partitions::new(vec![0..5, 5..6], Vec::new());
        partitions.keys = vec![1, 2, 2, 4, 9, 9];
        let frames = partitions.frames(Frame(Bound::Distance(-2), Bound::Distance(0)));
        assert_eq!(frames.iter().collect::<Vec<_>>(), [0..1, 0..3, 0..3, 1..4, 4..5, 5..6]);
    }

    #[test]
    fn a_frame_stays_within_its_partition() {
        let frames = Partitions::new(vec![0..2, 2..5], Vec::new()).frames(Frame::rows(-1, 1));
        assert_eq!(frames.iter().collect::<Vec<_>>(), [0..2, 0..2, 2..4, 2..5, 3..5]);
    }
}

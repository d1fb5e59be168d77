//! The launches of one row of the outcome index. A case runs in most launches and fails in few, so a row
//! is stored as bits or as a list, whichever is shorter. Old failures then cost an upload next to nothing.

use std::borrow::Cow;
use std::ops::Range;

use arrow::util::bit_iterator::BitIndexIterator;
use itertools::Either;

/// Some launches: a bit for each number, less the bytes at the start that have none.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct LaunchSet<Bytes = Vec<u8>> {
    pub(super) skipped: usize,
    pub(super) bytes: Bytes,
}

impl LaunchSet {
    pub(crate) fn of(launches: &[u32]) -> Self {
        let byte = |launch: Option<&u32>| launch.map_or(0, |&launch| launch as usize / 8);
        let skipped = byte(launches.iter().min());
        let mut bytes = vec![0; byte(launches.iter().max()) + 1 - skipped];
        launches.iter().for_each(|&launch| bytes[launch as usize / 8 - skipped] |= 1 << (launch % 8));
        Self { skipped, bytes }
    }

    /// The bytes from `first` on, `count` of them, with room made for those.
    pub(super) fn bytes_at(&mut self, first: usize, count: usize) -> &mut [u8] {
        if self.bytes.is_empty() {
            self.skipped = first;
        } else if first < self.skipped {
            self.bytes.splice(0..0, std::iter::repeat_n(0, self.skipped - first));
            self.skipped = first;
        }
        let start = first - self.skipped;
        self.bytes.resize(self.bytes.len().max(start + count), 0);
        &mut self.bytes[start..start + count]
    }

    pub(super) fn len(&self) -> usize {
        arrow::util::bit_chunk_iterator::UnalignedBitChunk::new(&self.bytes, 0, 8 * self.bytes.len())
            .count_ones()
    }

    /// Its `skipped_bytes`, which a list has none of, and its `launches`.
    pub(super) fn stored(&self) -> (Option<i32>, Cow<'_, [u8]>) {
        if size_of::<u32>() * self.len() >= self.bytes.len() {
            return (Some(self.skipped as i32), Cow::Borrowed(&self.bytes));
        }
        let bits = StoredSet::Bits(LaunchSet { skipped: self.skipped, bytes: &self.bytes });
        (None, bits.iter().flat_map(u32::to_le_bytes).collect())
    }
}

impl LaunchSet<&[u8]> {
    pub(super) fn contains(&self, launch: u32) -> bool {
        let byte = self.bytes.get((launch as usize / 8).wrapping_sub(self.skipped));
        byte.is_some_and(|byte| byte >> (launch % 8) & 1 == 1)
    }
}

/// A set as it is stored.
#[derive(Clone, Copy)]
pub(crate) enum StoredSet<'a> {
    Bits(LaunchSet<&'a [u8]>),
    /// The numbers, ascending and little-endian.
    List(&'a [[u8; 4]]),
}

impl<'a> StoredSet<'a> {
    pub(super) fn new(skipped: Option<i32>, bytes: &'a [u8]) -> Self {
        match skipped {
            Some(skipped) => Self::Bits(LaunchSet { skipped: skipped as usize, bytes }),
            None => Self::List(bytes.as_chunks().0),
        }
    }

    pub(crate) fn contains(self, launch: u32) -> bool {
        match self {
            Self::Bits(bits) => bits.contains(launch),
            Self::List(list) => list.binary_search_by_key(&launch, |&own| u32::from_le_bytes(own)).is_ok(),
        }
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = u32> + use<'a> {
        self.within(0..usize::MAX)
    }

    /// The launches whose bits are in this range of `bytes`.
    pub(super) fn within(self, bytes: Range<usize>) -> impl Iterator<Item = u32> + use<'a> {
        let edges = [bytes.start, bytes.end];
        match self {
            Self::Bits(LaunchSet { skipped, bytes }) => {
                let [start, end] = edges.map(|at| at.saturating_sub(skipped).min(bytes.len()));
                let bits = BitIndexIterator::new(&bytes[start..end], 0, 8 * (end - start));
                Either::Left(bits.map(move |bit| (8 * (skipped + start) + bit) as u32))
            }
            Self::List(list) => {
                let [start, end] =
                    edges.map(|at| list.partition_point(|&own| (u32::from_le_bytes(own) as usize / 8) < at));
                Either::Right(list[start..end].iter().map(|&own| u32::from_le_bytes(own)))
            }
        }
    }

    pub(super) fn bits(self) -> LaunchSet<Cow<'a, [u8]>> {
        match self {
            Self::Bits(LaunchSet { skipped, bytes }) => LaunchSet { skipped, bytes: bytes.into() },
            Self::List(_) => {
                let LaunchSet { skipped, bytes } = LaunchSet::of(&self.iter().collect::<Vec<_>>());
                LaunchSet { skipped, bytes: bytes.into() }
            }
        }
    }

    /// Gives its launches a `value` among `all`, which has a bit for every launch.
    pub(super) fn set_in(self, all: &mut [u8], value: bool) {
        let LaunchSet { skipped, bytes } = self.bits();
        let pairs = all.iter_mut().skip(skipped).zip(&*bytes);
        pairs.for_each(|(all, own)| *all = if value { *all | own } else { *all & !own });
    }
}

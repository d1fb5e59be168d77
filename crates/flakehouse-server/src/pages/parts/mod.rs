//! What several pages are made of.

pub(super) mod chart;
pub(super) mod filters;
pub(crate) mod format;
pub(super) mod layout;
pub(super) mod marks;
pub(super) mod mutes;
pub(super) mod notices;
pub(super) mod paging;
pub(super) mod panels;
pub(super) mod range;
pub(super) mod trend;

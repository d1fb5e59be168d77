//! The range of time that a page shows. Links keep it from page to page.

use chrono::{NaiveDate, Utc};
use maud::Markup;

use super::panels::choices;
use crate::pages::visit::Visit;

const RANGES: [(&str, &str); 4] = [("7", "7 days"), ("30", "30 days"), ("90", "90 days"), ("365", "1 year")];

impl Visit {
    /// The days that the address asks for. `since` stands over them.
    pub(crate) fn days(&self) -> String {
        self.day_count().to_string()
    }

    fn day_count(&self) -> u32 {
        self.here.get("days").and_then(|days| days.parse().ok()).unwrap_or(30).clamp(1, 1000)
    }

    /// About how long the range is.
    pub(crate) fn length_in_days(&self) -> i64 {
        let date = |key| self.here.get(key)?.get(..10)?.parse::<NaiveDate>().ok();
        let until = date("until").unwrap_or_else(|| Utc::now().date_naive());
        date("since").map_or(self.day_count().into(), |since| (until - since).num_days())
    }

    pub(crate) fn range_in_words(&self) -> String {
        match (self.here.get("since"), self.here.get("until")) {
            (Some(since), Some(until)) => format!("From {since}, and before {until}"),
            (Some(since), None) => format!("Since {since}"),
            (None, Some(until)) => format!("The {} days before {until}", self.days()),
            (None, None) => format!("The project’s last {} days", self.days()),
        }
    }

    /// The links that set the range.
    pub(crate) fn ranges(&self) -> Markup {
        let is_dated = ["since", "until"].iter().any(|key| self.here.get(key).is_some());
        let chosen = if is_dated { String::new() } else { self.days() };
        choices("Time range", &self.here.with("since", "").with("until", ""), ("days", &chosen), RANGES)
    }
}

//! A digest in words, and as Markdown.

use chrono::TimeDelta;
use flakehouse::render::printable;
use url::Url;

use super::{Digest, Row, TrendRow, stamp};
use crate::mount::beneath;
use crate::pages::format::{count, counted, day, decimal, duration, percent};

/// The most cases under one heading.
const LISTED: usize = 10;

/// One item of a list.
pub(crate) struct Line {
    /// A case's id, and its name, which is users' text.
    pub(crate) case: Option<(String, String)>,
    pub(crate) words: String,
}

impl Digest {
    /// The project and the filters, which are users' text.
    pub(crate) fn subject(&self) -> String {
        let filters = self.filters.iter().map(|(key, value)| format!(" {key}={value}"));
        printable(&format!("{}{}", self.project, filters.collect::<String>())).into_owned()
    }

    pub(crate) fn range(&self) -> String {
        let last = self.until - TimeDelta::microseconds(1);
        format!("{} to {}", day(self.since.date_naive()), day(last.date_naive()))
    }

    /// Each heading, with its lines.
    pub(crate) fn sections(&self) -> Vec<(&'static str, Vec<Line>)> {
        let Some(now) = self.period.as_ref().filter(|now| now.launches > 0) else {
            let words = "No launch was uploaded in this period, so nothing is known of it.".into();
            return vec![("Trend", vec![Line { case: None, words }])];
        };
        let figure = |name: &str, show: fn(&TrendRow) -> String| {
            let before = self.before.as_ref().map_or("no launch".into(), show);
            Line { case: None, words: format!("{name}: {} (before: {before})", show(now)) }
        };
        let mut trend = vec![
            figure("Launches in which a flake failed", |it| {
                share(it.failed_by_flakes_rate, it.failed_by_flakes, it)
            }),
            figure("Launches that flakes alone made red", |it| {
                share(it.red_by_flakes_rate, it.red_by_flakes, it)
            }),
            figure("Red launches, for any cause", |it| count(it.red_launches)),
            figure("Cases that flaked", |it| count(it.flaky_cases)),
            figure("Of them for the first time", |it| count(it.new_flakes)),
            figure("Fixes confirmed", |it| count(it.fixed_flakes)),
            figure("CI time in retries and re-runs", |it| duration(it.ci_ms)),
        ];
        if self.unmatched_main_branches.is_some() {
            let words =
                "These figures miss most flakes, because no launch is on a main branch: set main_branches.";
            trend.insert(0, Line { case: None, words: words.into() });
        }
        let flaked = |flakes| format!("flaked {}", counted(flakes, "time", "times"));
        let fixes = lines(&self.confirmed_fixes, |fix| match fix.status.as_str() {
            "confirmed" => "confirmed".into(),
            status => format!("confirmed, but since then {status}"),
        });
        let costs = lines(&self.costliest, |cost| {
            let (share, alone, time) =
                (decimal(cost.red_share, 1), count(cost.red_launches), duration(cost.ci_ms));
            format!("{}; red launches: {share}, {alone} alone; CI time: {time}", flaked(cost.flakes))
        });
        vec![
            ("Trend", trend),
            ("New flakes", lines(&self.new_flakes, |new| flaked(new.flakes))),
            ("Confirmed fixes", fixes),
            ("Costliest flakes", costs),
        ]
    }

    /// The overview in the `dashboard`, or a case's page, under the digest's range and filters.
    pub(crate) fn link(&self, dashboard: &Url, case_id: Option<&str>) -> Url {
        let project = beneath(dashboard, &["projects", &self.project]);
        let mut url = case_id.map_or_else(|| project.clone(), |id| beneath(&project, &["cases", id]));
        let range = [("since", self.since), ("until", self.until)]
            .map(|(name, time)| (name, stamp(time).replace("T00:00:00Z", "")));
        url.query_pairs_mut()
            .extend_pairs(self.filters.iter().filter(|_| case_id.is_none()))
            .extend_pairs(range);
        url
    }

    /// With the `dashboard`'s address, it has links. Names are code, so that none is markup or a mention.
    pub fn markdown(&self, dashboard: Option<&Url>) -> String {
        let linked = |text: String, case_id| match dashboard {
            Some(base) => format!("[{text}](<{}>)", self.link(base, case_id)),
            None => text,
        };
        let mut text = format!(
            "# Flakes in {}\n\n{}, against as long a time before.\n",
            code(&self.subject()),
            linked(self.range(), None)
        );
        let sections = self.sections();
        for (heading, lines) in &sections {
            text += &format!("\n## {heading}\n\n");
            for Line { case, words } in lines {
                let name = case.as_ref().map(|(id, name)| format!("{}: ", linked(code(name), Some(id))));
                text += &format!("- {}{words}\n", name.unwrap_or_default());
            }
        }
        text
    }
}

fn share(rate: Option<f64>, launches: i64, of: &TrendRow) -> String {
    format!("{}, {} of {}", percent(rate), count(launches), count(of.launches))
}

fn lines<T>(cases: &[Row<T>], words: impl Fn(&T) -> String) -> Vec<Line> {
    let listed = cases.iter().take(LISTED).map(|Row { case, found }| Line {
        case: Some((case.case_id.clone(), printable(&case.to_string()).into_owned())),
        words: words(found),
    });
    let rest = match cases.len() {
        0 => Some("None.".into()),
        all => (all > LISTED).then(|| format!("And {} more.", count((all - LISTED) as i64))),
    };
    listed.chain(rest.map(|words| Line { case: None, words })).collect()
}

/// A code span ends only at as many backticks as began it.
fn code(text: &str) -> String {
    match text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0) {
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_leave_its_code_span() {
        assert_eq!(super::code("@team <b>"), "`@team <b>`");
        assert_eq!(super::code("a `` [b](c)`"), "``` a `` [b](c)` ```");
    }
}

//! A period against the one before, for people. Every figure is a row of a named query.

mod words;

use arrow::array::AsArray;
use arrow::datatypes::TimestampMicrosecondType;
use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, TimeDelta, Utc};
use datafusion::scalar::ScalarValue;
use flakehouse::render::rows_as;
use flakehouse::{Case, ParameterType, Project, Queries, QueryError, Result, Session, restarting};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use words::Line;

use crate::pages::MainBranches;

/// The costliest flakes that a digest names.
const COSTLIEST: &str = "5";

/// The trend, the new flakes, the confirmed fixes and the costliest flakes of one period.
#[derive(Debug, Clone, Serialize)]
pub struct Digest {
    project: String,
    /// Those on runs and cases, such as `owner`.
    filters: std::collections::BTreeMap<String, String>,
    since: DateTime<Utc>,
    until: DateTime<Utc>,
    /// The setting `main_branches`, if no launch is on one. Most flakes then go unseen.
    unmatched_main_branches: Option<String>,
    /// Each is absent if it has no launch.
    period: Option<TrendRow>,
    before: Option<TrendRow>,
    new_flakes: Vec<Row<NewFlake>>,
    confirmed_fixes: Vec<Row<Fix>>,
    costliest: Vec<Row<Cost>>,
}

/// A row of the query `trend`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TrendRow {
    pub(crate) period: NaiveDate,
    pub(crate) launches: i64,
    pub(crate) red_launches: i64,
    pub(crate) red_by_flakes: i64,
    pub(crate) failed_by_flakes: i64,
    pub(crate) failed_by_flakes_rate: Option<f64>,
    pub(crate) red_by_flakes_rate: Option<f64>,
    pub(crate) flaky_cases: i64,
    pub(crate) new_flakes: i64,
    pub(crate) fixed_flakes: i64,
    pub(crate) ci_ms: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Row<T> {
    #[serde(flatten)]
    case: Case,
    #[serde(flatten)]
    found: T,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct NewFlake {
    flakes: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Fix {
    status: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Cost {
    flakes: i64,
    red_launches: i64,
    red_share: f64,
    ci_ms: i64,
}

impl Digest {
    /// `arguments` are the filters of the named queries, and `days`. The period is that many days, or 7, up to
    /// `until`, or else to the end of the day of the project's newest launch.
    pub async fn read(project: &Project, queries: &Queries, arguments: &[(String, String)]) -> Result<Self> {
        restarting(|| async { Self::of(project, &project.session().await?, queries, arguments).await }).await
    }

    async fn of(
        project: &Project,
        session: &Session,
        queries: &Queries,
        arguments: &[(String, String)],
    ) -> Result<Self> {
        let mut filters: std::collections::BTreeMap<_, _> = arguments.iter().cloned().collect();
        let known = &queries.get("new_flakes")?.parameters;
        if let Some(name) = filters.keys().find(|name| known.iter().all(|known| known.name != **name)) {
            let known = known.iter().map(|known| known.name.clone()).collect();
            return Err(
                QueryError::UnknownParameter { query: "digest".into(), name: name.clone(), known }.into()
            );
        }
        session.prefetch().await?;
        let [days, since, until] = ["days", "since", "until"].map(|name| filters.remove(name));
        let until = match until {
            Some(text) => time("until", text)?,
            None => end_of(newest_launch(session).await?.unwrap_or_else(Utc::now).date_naive()),
        };
        let since = match since {
            Some(text) => Some(time("since", text.clone())?).filter(|since| *since < until).ok_or(
                QueryError::Value { name: "since".into(), value: text, expected: "before the period's end" },
            )?,
            None => until - length(days)?,
        };
        let within = |since: DateTime<Utc>, until: DateTime<Utc>, more: &[(&str, &str)]| {
            let range = [("since", since), ("until", until)].map(|(name, time)| (name.into(), stamp(time)));
            let more = more.iter().map(|&(name, value)| (name.into(), value.into()));
            filters.clone().into_iter().chain(range).chain(more).collect::<Vec<_>>()
        };
        let whole = [("period", "all")];
        let main = ask::<MainBranches>(session, queries, "main_branches", Vec::new()).await?.pop();
        Ok(Self {
            unmatched_main_branches: main.filter(MainBranches::has_no_launch).map(|main| main.main_branches),
            period: ask(session, queries, "trend", within(since, until, &whole)).await?.pop(),
            before: ask(session, queries, "trend", within(since - (until - since), since, &whole))
                .await?
                .pop(),
            new_flakes: ask(session, queries, "new_flakes", within(since, until, &[])).await?,
            confirmed_fixes: ask(session, queries, "confirmed_fixes", within(since, until, &[])).await?,
            costliest: ask(session, queries, "flaky_cost", within(since, until, &[("limit", COSTLIEST)]))
                .await?,
            project: project.name().into(),
            filters,
            since,
            until,
        })
    }

    /// Whether neither period has a launch.
    pub(crate) fn is_empty(&self) -> bool {
        self.period.is_none() && self.before.is_none()
    }
}

async fn ask<T: DeserializeOwned>(
    session: &Session,
    queries: &Queries,
    name: &str,
    arguments: Vec<(String, String)>,
) -> Result<Vec<T>> {
    rows_as(session.query(queries.get(name)?, &arguments).await?).await
}

async fn newest_launch(session: &Session) -> Result<Option<DateTime<Utc>>> {
    let rows = session.sql("SELECT newest_launch_at FROM present").await?.collect().await?;
    let mut times =
        rows.iter().flat_map(|rows| rows.column(0).as_primitive::<TimestampMicrosecondType>()).flatten();
    Ok(times.next().and_then(DateTime::from_timestamp_micros))
}

fn end_of(day: NaiveDate) -> DateTime<Utc> {
    day.and_time(NaiveTime::MIN).and_utc() + TimeDelta::days(1)
}

fn time(name: &str, text: String) -> Result<DateTime<Utc>, QueryError> {
    let time = ParameterType::Timestamp.value(Some(&text)).and_then(|value| match value {
        ScalarValue::TimestampMicrosecond(Some(micros), _) => {
            DateTime::from_timestamp_micros(micros).ok_or("a time")
        }
        _ => Err("a time"),
    });
    time.map_err(|expected| QueryError::Value { name: name.into(), value: text, expected })
}

fn length(days: Option<String>) -> Result<TimeDelta, QueryError> {
    let text = days.unwrap_or_else(|| "7".into());
    let days = text.parse().ok().filter(|days| (1..=10_000).contains(days)).map(TimeDelta::days);
    days.ok_or(QueryError::Value {
        name: "days".into(),
        value: text,
        expected: "a whole number from 1 to 10000",
    })
}

pub(crate) fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

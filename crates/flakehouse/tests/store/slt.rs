//! Runs each sqllogictest file in `tests/sql/`, whose README lists the statements that they may use.

use std::fmt::Write;
use std::path::Path;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use flakehouse::{CodeOwners, Decision, Error, Project, Projects, Queries, Result};
use itertools::Itertools;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

use crate::support::{cells, decide, import, memory, pairs, rows, statuses, time_of};

struct Script {
    project: Project,
    /// The launches that `history` has made in this project.
    launches: usize,
}

impl Script {
    async fn history(&mut self, options: &str, lines: &str) -> Result<()> {
        let options = pairs(options);
        let option = |name: &str| options.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
        let before = option("from").map_or(self.launches, |from| from.parse::<usize>().unwrap() - 1);
        let [environment, branch, file] =
            ["environment", "branch", "file"].map(|name| option(name).unwrap_or_default());
        let run = option("run").unwrap_or("1".into());
        let mut table =
            "launch_id,launch_time,environment,branch,commit_sha,run_attempt,suite,name,file,status,duration_ms\n"
                .to_owned();
        for (name, letters) in lines.lines().map(|line| line.split_once(' ').expect("NAME LETTERS")) {
            for (letter, launch) in letters.replace(' ', "").chars().zip(before + 1..) {
                let (time, commit) = (time_of(launch), option("commit").unwrap_or(format!("c{launch}")));
                let seconds = letter.to_digit(10);
                let ms = seconds.map_or(100, |seconds| 1000 * seconds);
                for status in statuses(seconds.map_or(letter, |_| 'P')) {
                    writeln!(
                        table,
                        "{launch},{time:?},{environment},{branch},{commit},{run},cart,{name},{file},{status},{ms}"
                    )
                    .unwrap();
                }
                self.launches = self.launches.max(launch);
            }
        }
        self.import(&table).await
    }

    /// The project's rows, which must be the same where the session has a further project.
    async fn select(&self, sql: &str) -> Result<DBOutput<DefaultColumnType>> {
        let both = Projects::Only(vec![self.project.name().into(), "idle".into()]);
        let rows = cells(&self.project.session().await?.sql(sql).await?.collect().await?);
        let beside = cells(&self.project.store().session(both).await?.sql(sql).await?.collect().await?);
        // These have rows even for a project with no history.
        if !["settings", "models", "present", "owner_names", "overview"]
            .iter()
            .any(|table| sql.contains(&format!("FROM {table}")))
        {
            assert_eq!(beside.iter().sorted().collect_vec(), rows.iter().sorted().collect_vec(), "{sql}");
        }
        Ok(DBOutput::Rows { types: Vec::new(), rows })
    }

    async fn import(&self, table: &str) -> Result<()> {
        import(&self.project, table.as_bytes()).await?;
        self.project.refresh().await.map(drop)
    }

    async fn decision(&self, verb: &str, rest: &str) -> Decision {
        let case = rest.to_owned();
        match verb {
            "settings" => Decision::Settings(pairs(rest)),
            "archive" => Decision::Archive { case },
            "restore" => Decision::Restore { case },
            "mute" => Decision::Mute { case, until: None },
            "unmute" => Decision::Unmute { case },
            "critical" => Decision::Critical { case, critical: true },
            "delete" => Decision::DeleteLaunch { launch_id: case, environment: None },
            "alias" => {
                let (old, new) = rest.split_once(' ').expect("OLD NEW");
                Decision::Alias { old: old.into(), new: new.into() }
            }
            "fixed" => {
                let (case, commit) =
                    rest.split_once(' ').map_or((rest, None), |(case, commit)| (case, Some(commit)));
                Decision::Fixed { case: case.into(), commit: commit.map(Into::into) }
            }
            "issue" => {
                let (case, url) = rest.split_once(' ').expect("CASE URL");
                Decision::Issue { case: case.into(), url: url.into() }
            }
            "reopen" => {
                let last = format!("SELECT defect_id FROM defects WHERE name = '{case}' ORDER BY opened_at");
                Decision::ReopenDefect {
                    defect_id: rows(&self.project, &last).await.pop().expect("a defect"),
                }
            }
            "close" | "false_positive" => {
                let open = format!("SELECT defect_id FROM defects WHERE status = 'open' AND name = '{case}'");
                let defect_id = rows(&self.project, &open).await.pop().expect("an open defect");
                Decision::CloseDefect { defect_id, false_positive: verb != "close" }
            }
            other => panic!("{other:?} is not a statement"),
        }
    }
}

fn narrowed(batches: &[RecordBatch], columns: &str) -> Result<DBOutput<DefaultColumnType>> {
    let columns: Vec<_> = columns.split([' ', ',', '\n']).filter(|name| !name.is_empty()).collect();
    let narrowed = batches.iter().map(|batch| {
        let places = columns.iter().map(|name| batch.schema().index_of(name));
        batch.project(&places.collect::<Result<Vec<_>, _>>()?)
    });
    Ok(DBOutput::Rows { types: Vec::new(), rows: cells(&narrowed.collect::<Result<Vec<_>, _>>()?) })
}

#[async_trait]
impl AsyncDB for Script {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, text: &str) -> Result<DBOutput<DefaultColumnType>> {
        let (first, body) = text.split_once('\n').unwrap_or((text, ""));
        let (verb, rest) = first.split_once(' ').unwrap_or((first, ""));
        let frame = match verb {
            "SELECT" | "WITH" => return self.select(text).await,
            "everywhere" => self.project.store().session(Projects::All).await?.sql(body).await?,
            "named" => {
                let (name, arguments) = rest.split_once(' ').unwrap_or((rest, ""));
                let (session, queries) = (self.project.session().await?, Queries::built_in());
                let frame = session.query(queries.get(name)?, &pairs(arguments)).await?;
                return narrowed(&frame.collect().await?, body);
            }
            "preview" => return narrowed(&[self.project.preview(&pairs(rest)).await?], body),
            _ => {
                match verb {
                    "project" => (self.project, self.launches) = (self.project.store().project(rest)?, 0),
                    "history" => self.history(rest, body).await?,
                    "import" => self.import(body).await?,
                    "owners" => {
                        let owners = CodeOwners::read("CODEOWNERS", body.as_bytes())?;
                        decide(&self.project, Decision::Owners(owners)).await?;
                    }
                    "recompute" => drop(self.project.recompute().await?),
                    "compact" => drop(self.project.compact(rest.parse().ok().map(time_of)).await?),
                    _ => drop(decide(&self.project, self.decision(verb, rest).await).await?),
                }
                return Ok(DBOutput::StatementComplete(0));
            }
        };
        Ok(DBOutput::Rows { types: Vec::new(), rows: cells(&frame.collect().await?) })
    }

    async fn shutdown(&mut self) {}
}

/// `SLT=defects` runs only the files with that in their name.
#[tokio::test(flavor = "multi_thread")]
async fn every_file_gives_its_rows() {
    let wanted = std::env::var("SLT").unwrap_or_default();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sql");
    let names = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name.ends_with(".slt") && name.contains(&wanted)).collect();
    assert!(!names.is_empty(), "no file in {} matches", folder.display());

    let mut failures = String::new();
    for name in names {
        if let Err(failure) = run_file(&memory().project("default").unwrap(), &folder.join(name)).await {
            writeln!(failures, "{failure}").unwrap();
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

pub(crate) async fn run_file(project: &Project, file: &Path) -> Result<(), String> {
    let mut runner = Runner::new(|| async { Ok(Script { project: project.clone(), launches: 0 }) });
    runner.run_file_async(file).await.map_err(|failure| failure.display(false).to_string())
}

//! How each runner is told which tests to run, and in what order. A name is always an argument of its own, or part of one.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use itertools::Itertools;
use serde_json::Value;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Test {
    pub(super) suite: String,
    pub(super) name: String,
    pub(super) file: Option<String>,
}

impl Test {
    pub(super) fn of(row: &Value) -> Self {
        let field = |name: &str| row[name].as_str().map(String::from);
        Self {
            suite: field("suite").unwrap_or_default(),
            name: field("name").unwrap_or_default(),
            file: field("file"),
        }
    }
}

/// The seeds to try, after the runner's own order.
const SEEDS: usize = 6;
const TESTS: &str = "{tests}";
/// Those of pytest's flags whose value may be a path, and is no test to run.
const PYTEST_PATH_FLAGS: [&str; 11] = [
    "-c",
    "-k",
    "-m",
    "-p",
    "--alluredir",
    "--basetemp",
    "--confcutdir",
    "--cov",
    "--deselect",
    "--ignore",
    "--rootdir",
];

#[derive(Args)]
pub(super) struct Choice {
    /// The runner, if the command does not name it
    #[arg(long, conflicts_with = "each")]
    runner: Option<Known>,
    /// For any other runner: the argument that runs one test, with {suite}, {name} and {file}. These
    /// take the place of {tests} in the command, or follow it
    #[arg(long, value_name = "TEMPLATE", allow_hyphen_values = true)]
    each: Option<String>,
    /// What joins them where {tests} is part of an argument
    #[arg(long, default_value = ",", value_name = "TEXT")]
    separator: String,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Known {
    Pytest,
    Jest,
    Vitest,
    Go,
    Maven,
}

enum Kind {
    Known(Known),
    Template { each: String, separator: String },
}

/// The user's test command, and how to narrow it.
pub(super) struct Selector {
    kind: Kind,
    words: Vec<String>,
}

impl Selector {
    pub(super) fn new(Choice { runner, each, separator }: Choice, words: &[OsString]) -> Result<Self> {
        let words: Vec<_> = words
            .iter()
            .map(|word| word.to_str().map(String::from))
            .collect::<Option<_>>()
            .context("the command is not UTF-8")?;
        let named = || {
            words.iter().find_map(|word| match Path::new(word).file_stem()?.to_str()? {
                "pytest" => Some(Known::Pytest),
                "jest" => Some(Known::Jest),
                "vitest" => Some(Known::Vitest),
                "go" | "gotestsum" => Some(Known::Go),
                "mvn" | "mvnw" => Some(Known::Maven),
                _ => None,
            })
        };
        let is_script = |(flag, script): (&String, &String)| {
            script.contains(TESTS)
                && (script.contains(char::is_whitespace)
                    || flag.starts_with('-') && !flag.starts_with("--") && flag.ends_with('c')
                    || flag.eq_ignore_ascii_case("/c"))
        };
        ensure!(
            !words.iter().tuple_windows().any(is_script),
            "a shell would run a test's name: put {TESTS} after the script, and \"$@\" in it"
        );
        let kind = match (each, runner.or_else(named)) {
            (Some(each), _) => Kind::Template { each, separator },
            (None, Some(known)) => Kind::Known(known),
            (None, None) => {
                bail!("the command names no runner that is known; give --runner, or --each for any other")
            }
        };
        Ok(Self { kind, words })
    }

    /// Whether the runner takes an order. Any other takes only a choice, and perhaps a seed.
    pub(super) fn takes_order(&self) -> bool {
        matches!(self.kind, Kind::Known(Known::Pytest) | Kind::Template { .. })
    }

    /// Whether pytest-xdist deals the tests out. Its report then mixes the orders of its workers.
    pub(super) fn is_parallel(&self) -> bool {
        matches!(self.kind, Kind::Known(Known::Pytest))
            && self
                .words
                .iter()
                .any(|word| word != "-n0" && (word.starts_with("-n") || word.starts_with("--numprocesses")))
    }

    /// A command that has a seed of its own keeps it.
    pub(super) fn shuffles(&self) -> usize {
        let is_seed = |word: &String| {
            word.contains("seed")
                || word.split_once("shuffle=").is_some_and(|(_, seed)| seed.parse::<i64>().is_ok())
        };
        match self.kind {
            _ if self.takes_order() || self.words.iter().any(is_seed) => 1,
            Kind::Known(Known::Maven) => 2,
            _ => 1 + SEEDS,
        }
    }

    /// Whether the runner can run `other` in one process with the `case`.
    pub(super) fn may_precede(&self, other: &Test, case: &Test) -> bool {
        match self.kind {
            Kind::Known(Known::Pytest) => self.node_id(other).is_some(),
            Kind::Known(Known::Go) => {
                other.suite == case.suite && !case.name.starts_with(&format!("{}/", other.name))
            }
            Kind::Known(Known::Jest | Known::Vitest) => script_file(other) == script_file(case),
            _ => true,
        }
    }

    /// The command as it was given, if that runs the whole suite.
    pub(super) fn whole(&self) -> Option<&[String]> {
        self.words.iter().all(|word| !word.contains(TESTS)).then_some(&self.words)
    }

    /// The command that runs these `tests`, of which the last is the case.
    pub(super) fn command(&self, tests: &[&Test], shuffle: usize) -> Result<Vec<String>> {
        let known = match &self.kind {
            Kind::Known(known) => *known,
            Kind::Template { each, separator } => return self.filled(each, separator, tests),
        };
        let mut words = if known == Known::Pytest { self.pytest_options() } else { self.words.clone() };
        let is_wrapped = ["npm", "gotestsum"].iter().any(|wrapper| words[0].ends_with(wrapper));
        if is_wrapped && !words.iter().any(|word| word == "--") {
            words.push("--".into());
            words.extend((known == Known::Go).then(|| "./...".into()));
        }
        // A command that shuffles by itself needs only the seed, which is the last flag, and always needs it.
        let shuffles_itself = self
            .words
            .iter()
            .any(|word| word.contains("-randomize") || word.starts_with('-') && word.contains("shuffle"));
        let seeded = |flags: &[&str]| {
            let flags = match (self.shuffles(), shuffles_itself, shuffle) {
                (1, ..) | (_, false, 0) => &[],
                (_, true, _) => &flags[flags.len() - 1..],
                _ => flags,
            };
            flags.iter().map(|flag| flag.replace("SEED", &shuffle.to_string())).collect_vec()
        };
        match known {
            Known::Pytest => {
                for test in tests {
                    words.push(self.node_id(test).with_context(|| {
                        format!(
                            "no file here holds {}; run this where pytest runs, or give --each",
                            test.suite
                        )
                    })?);
                }
            }
            Known::Jest | Known::Vitest => {
                let is_jest = known == Known::Jest;
                words.extend(seeded(if is_jest {
                    &["--randomize", "--seed=SEED"]
                } else {
                    &["--sequence.shuffle.tests", "--sequence.seed=SEED"]
                }));
                let mut names =
                    tests.iter().map(|test| test.name.split(" > ").map(regex::escape).join("( >)? "));
                // Only the dash needs no escape in both Rust and JavaScript.
                words.push(format!("--testNamePattern=^({})$", names.join("|").replace(r"\-", "-")));
                words.extend(tests.last().and_then(|case| script_file(case)).map(String::from));
            }
            Known::Go => {
                let path = |test: &&Test| {
                    test.name.split('/').map(|part| format!("^{}$", regex::escape(part))).join("/")
                };
                words.extend(seeded(&["-shuffle=SEED"]));
                words.extend([
                    "-count=1".into(),
                    "-parallel=1".into(),
                    format!("-run={}", tests.iter().map(path).join("|")),
                ]);
            }
            Known::Maven => {
                let classes = tests
                    .iter()
                    .into_group_map_by(|test| &test.suite)
                    .into_iter()
                    .sorted_by_key(|(class, _)| *class);
                let method =
                    |test: &&&Test| test.name.split(['(', '[', '{']).next().unwrap_or_default().to_owned();
                let mut chosen = classes.map(|(class, tests)| {
                    format!("{}#{}", bare(class), tests.iter().map(method).unique().join("+"))
                });
                let order = if shuffle == 0 { "alphabetical" } else { "reversealphabetical" };
                words.extend((self.shuffles() > 1).then(|| format!("-Dsurefire.runOrder={order}")));
                words.extend([
                    "-Dsurefire.failIfNoSpecifiedTests=false".into(),
                    format!("-Dtest={}", chosen.join(",")),
                ]);
            }
        }
        Ok(words)
    }

    fn filled(&self, each: &str, separator: &str, tests: &[&Test]) -> Result<Vec<String>> {
        let fields = regex::Regex::new(r"\{(suite|name|file)\}")?;
        let fill = |test: &&Test| {
            let field = |found: &regex::Captures| match &found[1] {
                "suite" => test.suite.clone(),
                "name" => test.name.clone(),
                _ => test.file.clone().unwrap_or_default(),
            };
            let argument = fields.replace_all(each, field).into_owned();
            ensure!(
                each.starts_with('-') || !argument.starts_with('-'),
                "the runner would take {argument:?} for a flag"
            );
            Ok(argument)
        };
        let arguments: Vec<_> = tests.iter().map(fill).collect::<Result<_>>()?;
        let words = self.words.iter().map(String::as_str).chain(self.whole().map(|_| TESTS));
        let replaced = |word: &str| match word {
            TESTS => arguments.clone(),
            _ => vec![word.replace(TESTS, &arguments.join(separator))],
        };
        Ok(words.flat_map(replaced).collect())
    }

    /// The paths that the command gives pytest to collect, by their place in it.
    fn pytest_paths(&self) -> impl Iterator<Item = (usize, &Path)> {
        let first = self.words.iter().position(|word| word.ends_with("pytest")).unwrap_or(0) + 1;
        let paths =
            (first..self.words.len()).filter(|&at| !PYTEST_PATH_FLAGS.contains(&self.words[at - 1].as_str()));
        paths.filter_map(|at| Some((at, Path::new(self.words[at].split("::").next()?)))).filter(
            |(_, path)| {
                path.is_dir() || path.is_file() && path.extension().is_some_and(|ending| ending == "py")
            },
        )
    }

    /// The command without its tests, and without what would shuffle others, deal them out or stop early.
    fn pytest_options(&self) -> Vec<String> {
        let paths = self.pytest_paths().map(|(at, _)| at).collect_vec();
        let others = self.words.iter().enumerate().filter(|(at, _)| !paths.contains(at));
        let mut words = others.map(|(_, word)| word.clone()).collect_vec();
        let has = |words: &[String], starts: &[&str]| {
            words.iter().any(|word| starts.iter().any(|start| word.starts_with(start)))
        };
        let undone: [(&[&str], &str); 4] = [
            (&["-n", "--numprocesses"], "-n0"),
            (&["--randomly-", "randomly"], "--randomly-dont-reorganize"),
            (&["--random-order"], "--random-order-bucket=none"),
            (&["-x", "--exitfirst", "--maxfail"], "--maxfail=0"),
        ];
        let added = undone
            .iter()
            .filter(|(flags, _)| has(&words, flags))
            .map(|(_, flag)| flag.to_string())
            .collect_vec();
        // That plugin shuffles as soon as it is installed.
        if !has(&words, &["--randomly-", "randomly", "no:randomly"]) {
            words.extend(["-p".into(), "no:randomly".into()]);
        }
        [words, added].concat()
    }

    /// A suite is a module and its classes, from pytest's root, which may lie above or below this folder.
    fn node_id(&self, test: &Test) -> Option<String> {
        let parts = bare(&test.suite).split('.').collect_vec();
        let roots = [Path::new("")]
            .into_iter()
            .chain(self.pytest_paths().flat_map(|(_, path)| path.ancestors()))
            .collect_vec();
        let spans =
            (0..parts.len()).flat_map(|start| (start + 1..=parts.len()).rev().map(move |end| (start, end)));
        spans.cartesian_product(roots).find_map(|((start, end), root)| {
            let file = Some(root.join(parts[start..end].join("/") + ".py")).filter(|file| file.is_file())?;
            Some([&[file.to_str()?], &parts[end..], &[test.name.as_str()]].concat().join("::"))
        })
    }
}

/// A suite without the module that tells it from a namesake.
fn bare(suite: &str) -> &str {
    suite.rsplit(" > ").next().unwrap_or(suite)
}

/// A script's suite is its file, in most reports.
fn script_file(test: &Test) -> Option<&str> {
    test.suite.split(" > ").next().filter(|path| !path.starts_with('-') && Path::new(path).is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(
        words: &str,
        each: Option<&str>,
        tests: &[(&str, &str)],
        shuffle: usize,
    ) -> Result<Vec<String>> {
        let choice = Choice { runner: None, each: each.map(Into::into), separator: ":".into() };
        let selector = Selector::new(choice, &words.split(' ').map(Into::into).collect_vec())?;
        let tests = tests
            .iter()
            .map(|&(suite, name)| Test { suite: suite.into(), name: name.into(), file: None })
            .collect_vec();
        selector.command(&tests.iter().collect_vec(), shuffle)
    }

    #[test]
    fn a_name_matches_only_itself() {
        let last = |words, tests| command(words, None, tests, 0).unwrap().pop().unwrap();
        assert_eq!(
            last("npx jest", &[("a.js", "cart > adds (2-3)"), ("a.js", "b")]),
            r"--testNamePattern=^(cart( >)? adds \(2-3\)|b)$"
        );
        assert_eq!(
            last("go test ./...", &[("shop", "TestA/1+1"), ("shop", "TestB")]),
            r"-run=^TestA$/^1\+1$|^TestB$"
        );
        assert_eq!(
            last("./mvnw test", &[("b.B", "x(int)[1]"), ("b.B", "y"), ("core > a.A", "z")]),
            "-Dtest=b.B#x+y,a.A#z"
        );
    }

    #[test]
    fn a_command_that_shuffles_gets_a_seed_unless_it_has_one() {
        let words = |words| command(words, None, &[("a", "b")], 0).unwrap().join(" ");
        assert!(words("go test -shuffle=on").starts_with("go test -shuffle=on -shuffle=0 -count"));
        assert!(words("go test -shuffle=7").starts_with("go test -shuffle=7 -count"));
        assert!(words("jest --randomize").starts_with("jest --randomize --seed=0 --testName"));
        assert!(words("jest").starts_with("jest --testName"));
    }

    #[test]
    fn a_template_keeps_names_from_shells_and_flags() {
        let tests = [("s", "$(a) {suite}"), ("s", "-b")];
        assert_eq!(
            command("run {tests} -v", Some("--case={name}"), &tests, 0).unwrap(),
            ["run", "--case=$(a) {suite}", "--case=-b", "-v"]
        );
        assert_eq!(
            command("run --only={tests}", Some("{suite}.{name}"), &tests, 0).unwrap(),
            ["run", "--only=s.$(a) {suite}:s.-b"]
        );
        assert!(command("run", Some("{name}"), &tests, 0).is_err());
        for script in ["bash -ec {tests}", "pwsh -Command run\t{tests}"] {
            assert!(command(script, Some("{suite}"), &tests, 0).is_err());
        }
    }
}

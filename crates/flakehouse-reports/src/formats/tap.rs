//! The Test Anything Protocol. The innermost test points are the cases; those around them name
//! the suite. Subtests are indented, and come before their parent or in braces after it.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use crate::{
    Cause, Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    limits, message,
};

/// `skip` is Testem's word.
static POINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(not ok|ok)(?:\s+([0-9]+))?|(skip) ([0-9]+))(?:\s+(?:-(?:\s+|$))?(.*))?$")
        .expect("a valid pattern")
});
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:^|\s)#\s*(?:(skip|todo)|time=([0-9.]+)(m?s))").expect("a valid pattern")
});
/// Comments that are not about the test above them.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^# (?:Subtest\b|time=|(?:tests|pass|fail) +[0-9]+$)").expect("a valid pattern")
});
/// Comments by which a runner says that the run failed.
static FAILED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^# (?:(?:fail|failed|cancelled):? +[1-9][0-9]*$|Looks like you failed )")
        .expect("a valid pattern")
});

struct Point {
    name: String,
    status: Status,
    ms: Option<f64>,
    file: String,
    diagnostics: String,
    is_suite: bool,
    /// It failed for a reason of its own, whatever its subtests did.
    is_at_fault: bool,
    /// Its subtests follow, and the closing brace has not come.
    open: bool,
    subtests: Vec<Point>,
}

#[derive(Default)]
struct Stream {
    /// The points that have no parent yet, by rising indentation.
    levels: Vec<(usize, Vec<Point>)>,
    /// The indentation of the YAML block being read.
    block: Option<usize>,
    /// Text that follows belongs to the last point.
    describing: bool,
    planned: Option<u64>,
    /// The plans of the subtests being read, by indentation.
    inner_plans: BTreeMap<usize, u64>,
    /// How many subtests ran and how many were planned, where the first is fewer.
    shortfall: Option<(usize, u64)>,
}

pub(crate) fn read(mut input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    let mut stream = Stream::default();
    let (mut bytes, before, mut verdict) = (Vec::new(), cases.shown(), None);
    while let Some(number) = input.next_line(&mut bytes, message::RAW_BYTES)? {
        let line = String::from_utf8_lossy(&bytes);
        let line = message::plain(&line);
        let text = line.trim();
        let indent = line.len() - line.trim_start().len();
        if stream.described().is_some_and(|point| point.is_listening()) || text.starts_with("location") {
            cases.hold(text.len() + 1).map_err(|cause| cause.at(number))?;
        }
        if text.is_empty() || stream.in_block(indent, text) {
            continue;
        }
        // Editors drop a final line break too, so this is only a warning.
        if input.line() == number && POINT.is_match(text) {
            cases.note("the last line has no line break, and may be cut short", text);
        }
        if text.starts_with("# Looks like your test exited with") {
            cases.run_error(&text[2..]);
        } else if indent == 0 && FAILED.is_match(text) {
            verdict = Some(format!("{text:?}"));
        }
        if text.starts_with("Bail out!") {
            cases.push(Case::new(
                "",
                identity::OUTSIDE,
                "",
                vec![Execution::new(Status::Aborted, None, text)],
            ))?;
            return Ok(stream
                .levels
                .into_iter()
                .try_for_each(|(_, points)| push(points, ("", ""), cases))?);
        }
        stream.line(indent, text, cases).map_err(|cause| cause.at(number))?;
    }

    let planned = stream.planned.ok_or_else(|| Cause::truncated("it has no plan, such as 1..5"))?;
    let orphans = stream.take_deeper_than(0);
    let points = stream.levels.pop().map(|(_, points)| points).unwrap_or_default();
    if (points.len() as u64) < planned {
        return Err(Cause::truncated(format!("it plans {planned} tests and has {}", points.len())).into());
    }
    if !orphans.is_empty() || points.iter().any(|point| point.open) {
        return Err(Cause::truncated("it ends among subtests").into());
    }
    // A test may print a bare "ok".
    let ran = points.iter().filter(|point| !point.name.is_empty()).count() as u64;
    if ran > planned {
        cases.run_error(&format!("{planned} tests were planned, and {ran} ran"));
    }
    if let Some((ran, planned)) = stream.shortfall {
        cases.counts_tests(ran, planned);
    }
    push(points, ("", ""), cases)?;
    verdict.inspect(|words| cases.says_failed(before, words));
    Ok(())
}

impl Stream {
    fn line(&mut self, indent: usize, text: &str, cases: &Cases) -> Result<(), Cause> {
        if let Some(mut point) = Point::parse(text) {
            cases.hold(2 * size_of::<Point>() + point.name.len())?;
            point.subtests = self.take_deeper_than(indent);
            if point.status == Status::Pending {
                point.allow_failures();
            }
            match self.levels.last_mut() {
                Some((level, points)) if *level == indent => points.push(point),
                _ => self.levels.push((indent, vec![point])),
            }
            self.describing = true;
            // Indentation bounds the depth of the tree, which `push` walks by recursion.
            if indent > 4 * limits::DEPTH {
                return Err(Cause::TooDeep(limits::DEPTH));
            }
        } else if let Some(count) = plan(text) {
            self.describing = false;
            if indent == 0 {
                // Streams may be joined end to end.
                self.planned = Some(self.planned.unwrap_or(0).saturating_add(count));
            } else {
                self.inner_plans.insert(indent, count);
            }
        } else if text == "}" && self.open_at(indent).is_some() {
            let subtests = self.take_deeper_than(indent);
            if let Some(parent) = self.open_at(indent) {
                parent.subtests.extend(subtests);
                parent.open = false;
            }
            self.describing = false;
        } else if text == "---" {
            self.block = Some(indent);
        } else if SUMMARY.is_match(text) {
            self.describing = false;
        } else if let Some(point) = self.described() {
            point.describe(text.trim_start_matches('#').trim_start());
        }
        Ok(())
    }

    /// Takes the line if it is part of a YAML block. Few runners write valid YAML, so the keys
    /// that matter are picked out by line.
    fn in_block(&mut self, indent: usize, text: &str) -> bool {
        let Some(block) = self.block else { return false };
        if indent < block
            || (indent == block && (text == "..." || POINT.is_match(text) || plan(text).is_some()))
        {
            self.block = None;
            return text == "...";
        }
        let Some(point) = self.described() else { return true };
        let field = text.split_once(": ").filter(|_| indent == block);
        match field.map(|(key, value)| (key, value.trim_matches(['\'', '"']))) {
            Some(("duration_ms", ms)) => point.ms = ms.parse().ok(),
            Some(("type", kind)) => point.is_suite = kind == "suite",
            Some(("location", place)) => {
                place.trim_end_matches(|c: char| c == ':' || c.is_ascii_digit()).clone_into(&mut point.file)
            }
            Some(("failureType", kind)) if point.status == Status::Failed => match kind {
                "testTimeoutFailure" => point.status = Status::Timeout,
                "cancelledByParent" => point.status = Status::Aborted,
                "hookFailed" | "testCodeFailure" => point.is_at_fault = true,
                _ => {}
            },
            Some(("error" | "message", "|" | "|-" | ">" | ">-")) => {}
            Some(("error" | "message", message)) => point.describe(message),
            // Vitest nests the message under `error`, after the class.
            _ if matches!(text, "---" | "error:") || text.starts_with("name: ") => {}
            _ if text.starts_with("message: ") => {
                point.describe(text["message: ".len()..].trim_matches(['\'', '"']))
            }
            _ => point.describe(text),
        }
        true
    }

    fn described(&mut self) -> Option<&mut Point> {
        self.levels.last_mut().filter(|_| self.describing)?.1.last_mut()
    }

    fn open_at(&mut self, indent: usize) -> Option<&mut Point> {
        let (_, points) = self.levels.iter_mut().find(|(level, _)| *level == indent)?;
        points.last_mut().filter(|point| point.open)
    }

    fn take_deeper_than(&mut self, indent: usize) -> Vec<Point> {
        for (level, planned) in self.inner_plans.split_off(&(indent + 1)) {
            let ran =
                self.levels.iter().find(|(found, _)| *found == level).map_or(0, |(_, points)| points.len());
            self.shortfall = self.shortfall.or(((ran as u64) < planned).then_some((ran, planned)));
        }
        let first = self.levels.partition_point(|(level, _)| *level <= indent);
        self.levels.drain(first..).flat_map(|(_, points)| points).collect()
    }
}

fn plan(text: &str) -> Option<u64> {
    text.strip_prefix("1..")?.split('#').next()?.trim().parse().ok()
}

impl Point {
    /// A TODO holds for its subtests too.
    fn allow_failures(&mut self) {
        if self.status.is_failure() {
            self.status = Status::Pending;
        }
        self.subtests.iter_mut().for_each(Self::allow_failures);
    }

    fn parse(text: &str) -> Option<Self> {
        let parts = POINT.captures(text)?;
        let part = |a, b| parts.get(a).or(parts.get(b)).map_or("", |part| part.as_str());
        let rest = part(5, 5);
        let mut point = Self {
            name: String::new(),
            status: part(1, 3).parse().ok()?,
            ms: None,
            file: String::new(),
            diagnostics: String::new(),
            is_suite: false,
            is_at_fault: false,
            open: false,
            subtests: Vec::new(),
        };
        let mut name_end = None;
        for directive in DIRECTIVE.captures_iter(rest) {
            name_end = name_end.or(directive.get(0).map(|whole| whole.start()));
            if let Some(word) = directive.get(1) {
                point.status = word.as_str().parse().unwrap_or(point.status);
            } else {
                let unit = if directive[3].len() == 1 { 1e3 } else { 1.0 };
                point.ms = directive[2].parse::<f64>().ok().map(|time| time * unit);
            }
        }
        // A title may end in a brace too; one that opens subtests follows a directive.
        point.open = name_end.is_some() && rest.ends_with(" {");
        point.name = match rest[..name_end.unwrap_or(rest.len())].trim_end() {
            "" if part(2, 4).is_empty() => String::new(),
            "" => format!("test {}", part(2, 4)),
            name => name.replace("\\#", "#").replace("\\\\", "\\"),
        };
        Some(point)
    }

    fn failed(&self) -> bool {
        self.status.is_failure()
    }

    fn is_listening(&self) -> bool {
        self.failed() && self.diagnostics.len() < limits::MESSAGE_BYTES
    }

    fn describe(&mut self, text: &str) {
        if self.is_listening() {
            self.diagnostics.extend([text, "\n"]);
        }
    }
}

/// `outermost` is the title of the point around all others, which may be a path.
fn push(points: Vec<Point>, (suite, outermost): (&str, &str), cases: &mut Cases) -> Result<(), Cause> {
    for point in points {
        if point.subtests.is_empty() && !point.is_suite {
            let execution = Execution::new(point.status, point.ms, &point.diagnostics);
            cases.push_next(
                Case::new(suite, &point.name, &point.file, vec![execution]).titled_by([outermost]),
            )?;
            continue;
        }
        let inner = identity::stable(&identity::join([suite, &point.name], " > "));
        let outermost = if suite.is_empty() { &point.name } else { outermost };
        if point.failed() && (point.is_at_fault || !point.subtests.iter().any(Point::failed)) {
            cases.push(Case::outside(&inner, &point.file, &point.diagnostics).titled_by([outermost]))?;
        }
        push(point.subtests, (&inner, outermost), cases)?;
    }
    Ok(())
}

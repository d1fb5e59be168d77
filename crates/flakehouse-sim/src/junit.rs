//! A launch as a JUnit XML report.

use std::io::{self, Write};

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use quick_xml::Writer;

/// Writes a batch from a [`Simulator`](crate::Simulator) as JUnit XML, with retries as Maven Surefire reports them.
pub fn write_junit(launch: &RecordBatch, out: impl Write) -> io::Result<()> {
    // With a script's `file`, a reader would put that before the suite, and the cases would not be the table's.
    let [suite, name, message] = ["suite", "name", "message"].map(|column| launch[column].as_string::<i32>());
    let duration_ms = launch["duration_ms"].as_primitive::<Int64Type>();
    let rows: Vec<usize> = (0..launch.num_rows()).collect();

    let write_case = |xml: &mut Writer<_>, attempts: &[usize]| {
        let last = attempts[attempts.len() - 1];
        let seconds = format!("{:.3}", duration_ms.value(last) as f64 / 1000.0);
        let case = xml.create_element("testcase").with_attributes([
            ("classname", suite.value(last)),
            ("name", name.value(last)),
            ("time", seconds.as_str()),
        ]);
        if message.is_null(attempts[0]) {
            return case.write_empty().map(drop);
        }
        case.write_inner_content(|xml| {
            for &row in attempts.iter().filter(|&&row| message.is_valid(row)) {
                let tag = match (message.is_null(last), row == attempts[0]) {
                    (true, _) => "flakyFailure",
                    (false, true) => "failure",
                    (false, false) => "rerunFailure",
                };
                xml.create_element(tag).with_attribute(("message", message.value(row))).write_empty()?;
            }
            Ok(())
        })
        .map(drop)
    };

    let mut xml = Writer::new_with_indent(out, b' ', 2);
    xml.create_element("testsuites").write_inner_content(|xml| {
        for members in rows.chunk_by(|&a, &b| suite.value(a) == suite.value(b)) {
            let element = xml.create_element("testsuite").with_attribute(("name", suite.value(members[0])));
            element.write_inner_content(|xml| {
                members
                    .chunk_by(|&a, &b| name.value(a) == name.value(b))
                    .try_for_each(|case| write_case(xml, case))
            })?;
        }
        Ok(())
    })?;
    xml.into_inner().flush()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, Simulator};

    #[test]
    fn a_retried_case_is_one_element() {
        let config =
            Config { cases: 30, unportable: 0.1, flaky: 0.0, fixed: 0.0, retries: 2, ..Config::default() };
        let mut xml = Vec::new();
        write_junit(&Simulator::new(config).launch(), &mut xml).unwrap();
        let xml = String::from_utf8(xml).unwrap();
        let counts =
            ["<testsuite ", "<testcase ", "<failure ", "<rerunFailure "].map(|tag| xml.matches(tag).count());
        assert_eq!(counts, [2, 30, 3, 6]);
    }
}

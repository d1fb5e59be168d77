//! RSpec's JSON formatter.

use serde::Deserialize;

use crate::{
    Status,
    cases::{Case, Cases, Execution},
    error::Fault,
    identity,
    input::Input,
    order::Listed,
    syntax::json::{self, List, Text},
};

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    messages: List<Text>,
    examples: List<Example>,
    summary: Option<Summary>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Summary {
    example_count: u64,
    failure_count: u64,
    errors_outside_of_examples_count: u64,
}

#[derive(Deserialize)]
struct Example {
    /// Such as `./spec/cart_spec.rb[1:2]`.
    #[serde(default)]
    id: Text,
    full_description: Text,
    #[serde(deserialize_with = "json::status")]
    status: Status,
    #[serde(default)]
    file_path: Text,
    line_number: Option<u64>,
    run_time: Option<f64>,
    exception: Option<Exception>,
    #[serde(skip)]
    listed: Option<Listed>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exception {
    class: Text,
    message: Text,
}

pub(crate) fn read(input: Input<'_>, cases: &mut Cases) -> Result<(), Fault> {
    json::printed(input, |mut document: Document| {
        let (summary, before) = (document.summary.unwrap_or_default(), cases.shown());
        if summary.errors_outside_of_examples_count > 0 {
            cases.push(Case::outside("", "", &identity::join(&document.messages, "\n")))?;
        }
        for example in document.examples.iter_mut() {
            example.listed = Some(cases.next_place(None));
        }
        // Examples run in random order, and namesakes need one that holds.
        document.examples.sort_by_cached_key(|example| {
            let (file, position) = example.place();
            let position: Vec<_> = position.split([':', ']']).map_while(|n| n.parse::<u32>().ok()).collect();
            (file.to_owned(), position, example.line_number)
        });
        document.examples.iter().try_for_each(|example| {
            let message = example.exception.as_ref().map(|e| format!("{}: {}", &*e.class, e.message.trim()));
            let ms = example.run_time.map(|seconds| seconds * 1e3);
            let execution = Execution::new(example.status, ms, &message.unwrap_or_default());
            let suite = identity::of_file(example.place().0);
            cases.push(
                Case::new(&suite, &example.full_description, &example.file_path, vec![execution])
                    .titled_by([example.place().0])
                    .listed(example.listed),
            )
        })?;
        cases.counts_failures(before, summary.failure_count);
        cases.counts_tests(document.examples.len(), summary.example_count);
        Ok(())
    })
}

impl Example {
    /// The spec file and the position in it. For a shared example, `file_path` is another file.
    fn place(&self) -> (&str, &str) {
        self.id.rsplit_once('[').unwrap_or((&self.file_path, ""))
    }
}

//! Builds the column `labels`.

use arrow::array::{ArrayRef, MapBuilder, MapFieldNames, StringBuilder};
use arrow::compute::cast;

use crate::{Result, schema};

pub(super) struct LabelsBuilder(MapBuilder<StringBuilder, StringBuilder>);

impl Default for LabelsBuilder {
    fn default() -> Self {
        let names = MapFieldNames { entry: "key_value".into(), key: "key".into(), value: "value".into() };
        Self(MapBuilder::new(Some(names), StringBuilder::new(), StringBuilder::new()))
    }
}

impl LabelsBuilder {
    /// Adds one attempt's labels. With none, its value is null.
    pub(super) fn push<'a>(&mut self, labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<()> {
        let mut has_any = false;
        for (key, value) in labels {
            self.0.keys().append_value(key);
            self.0.values().append_value(value);
            has_any = true;
        }
        Ok(self.0.append(has_any)?)
    }

    pub(super) fn finish(mut self) -> Result<ArrayRef> {
        Ok(cast(&self.0.finish(), &schema::labels())?)
    }
}

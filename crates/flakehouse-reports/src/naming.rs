//! Gives a report's cases their final names: by their path in the checkout, and each its own.

use std::collections::{HashMap, HashSet};

use crate::{Checkout, cases::Case, identity};

/// A suite and a name.
pub(crate) type Key = (String, String);

/// How the readers join titles.
const SEPARATORS: [&str; 2] = [" > ", " › "];

#[derive(Default)]
pub(crate) struct Naming {
    checkout: Checkout,
    /// The last path that was looked up, and its answer. A file's cases come together.
    last: (String, String),
    /// A checkout's root that was only guessed.
    pub(crate) guessed_root: Option<String>,
}

impl Naming {
    pub(crate) fn new(checkout: Checkout) -> Self {
        Self { checkout, ..Self::default() }
    }

    /// The readers name a case as the first release did, which stored histories still have. Where the
    /// final name is another, that one becomes the case's `former`.
    pub(crate) fn name(&mut self, cases: &mut [Case]) {
        let finer: Vec<_> = cases.iter().map(|case| self.finer(case)).collect();
        if finer.iter().all(Option::is_none) {
            return number_namesakes(cases.iter_mut());
        }
        let finer: Vec<_> =
            finer.into_iter().zip(&*cases).map(|(finer, case)| finer.unwrap_or_else(|| case.key())).collect();
        number_namesakes(cases.iter_mut().filter(|case| case.row.is_none()));
        for (case, (suite, name)) in cases.iter_mut().zip(finer) {
            case.former = Some(Box::new(case.key()));
            (case.suite, case.name) = (suite, name);
        }
        number_namesakes(cases.iter_mut());
        for case in cases {
            case.former.take_if(|former| former.0 == case.suite && former.1 == case.name);
        }
    }

    fn finer(&mut self, case: &Case) -> Option<Key> {
        if let Some(row) = &case.row {
            return Some((case.suite.clone(), row.to_string()));
        }
        let path = case.path.as_deref().or(case.file.as_deref())?;
        let file = identity::stable(path.rsplit(['/', '\\']).next()?);
        let in_suite = title_at(&case.suite, &file);
        let in_name = (case.path.is_some() && case.name == file).then_some(0);
        if in_suite.or(in_name).is_none() && (!case.by_file || case.suite.contains(&file)) {
            return None;
        }
        let path = self.relative(path);
        let replaced =
            |text: &str, at: usize| identity::stable(&[&text[..at], path, &text[at + file.len()..]].concat());
        Some(match (in_suite, in_name) {
            (Some(at), _) => (replaced(&case.suite, at), case.name.clone()),
            (_, Some(at)) => (case.suite.clone(), replaced(&case.name, at)),
            _ => (identity::stable(&identity::join([path, &case.suite], SEPARATORS[0])), case.name.clone()),
        })
    }

    fn relative(&mut self, path: &str) -> &str {
        if self.last.0 != path {
            let (relative, guessed) = self.checkout.relative(path);
            self.guessed_root = self.guessed_root.take().or(guessed);
            self.last = (path.to_owned(), relative);
        }
        &self.last.1
    }
}

/// Where `title` is one whole title of `suite`.
fn title_at(suite: &str, title: &str) -> Option<usize> {
    let whole = |&at: &usize| {
        let (before, after) = (&suite[..at], &suite[at + title.len()..]);
        (before.is_empty() || SEPARATORS.iter().any(|separator| before.ends_with(separator)))
            && (after.is_empty() || SEPARATORS.iter().any(|separator| after.starts_with(separator)))
    };
    suite.match_indices(title).map(|(at, _)| at).find(whole).filter(|_| !title.is_empty())
}

/// Tells namesakes apart by position: `name`, `name #2`.
fn number_namesakes<'a>(cases: impl Iterator<Item = &'a mut Case>) {
    let mut cases: Vec<_> = cases.collect();
    let mut renamed = Vec::new();
    let keys = cases.iter().map(|case| (case.suite.as_str(), case.name.as_str()));
    let taken: HashSet<_> = keys.clone().collect();
    if taken.len() < cases.len() {
        let mut positions = HashMap::new();
        for (index, (suite, name)) in keys.enumerate() {
            let position = positions.entry((suite, name)).or_insert(0_usize);
            *position += 1;
            if *position > 1 {
                while taken.contains(&(suite, format!("{name} #{position}").as_str())) {
                    *position += 1;
                }
                renamed.push((index, format!("{name} #{position}")));
            }
        }
    }
    for (index, name) in renamed {
        cases[index].name = name;
    }
}

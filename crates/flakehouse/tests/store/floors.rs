//! The crate's modules import one way, in the order of `docs/architecture.md`.

use std::path::Path;

const FLOORS: [&str; 18] = [
    "store",
    "scan",
    "limits",
    "engine",
    "catalog",
    "select",
    "upload",
    "intake",
    "defects",
    "refresh",
    "trial",
    "case",
    "triage",
    "renames",
    "models",
    "gate",
    "maintenance",
    "serving",
];

/// What the steps share, the steps, and what takes them.
const REFRESH: [&str; 17] = [
    "round",
    "team",
    "program",
    "sums",
    "tables",
    "decisions",
    "listing",
    "sieve",
    "index",
    "remote",
    "per_launch",
    "counts",
    "judge",
    "stored",
    "steps",
    "job",
    "update",
];

/// `parents` are the ways to name the module in `folder`.
fn assert_one_way(folder: &str, floors: &[&str], parents: &[&str]) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    for file in
        walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file())
    {
        let module =
            Path::new(file.path().strip_prefix(&source).unwrap().iter().next().unwrap()).with_extension("");
        let text = std::fs::read_to_string(file.path()).unwrap();
        for later in floors.iter().skip_while(|floor| module != Path::new(floor)).skip(1) {
            let imports = |parent| text.contains(&format!("{parent}::{later}::"));
            assert!(!parents.iter().any(imports), "{} imports {later}", file.path().display());
        }
    }
}

#[test]
fn no_module_imports_from_a_later_one() {
    assert_one_way("src", &FLOORS, &["crate"]);
}

#[test]
fn no_step_of_a_refresh_imports_from_a_later_one() {
    assert_one_way("src/refresh", &REFRESH, &["super", "crate::refresh"]);
}

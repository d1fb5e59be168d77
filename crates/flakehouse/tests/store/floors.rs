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

#[test]
fn no_module_imports_from_a_later_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in
        walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file())
    {
        let module =
            Path::new(file.path().strip_prefix(&source).unwrap().iter().next().unwrap()).with_extension("");
        let text = std::fs::read_to_string(file.path()).unwrap();
        for later in FLOORS.iter().skip_while(|floor| module != Path::new(floor)).skip(1) {
            assert!(
                !text.contains(&format!("crate::{later}::")),
                "{} imports {later}",
                file.path().display()
            );
        }
    }
}

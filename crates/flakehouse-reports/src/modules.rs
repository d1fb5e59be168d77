//! Tells apart the tests of one name that several modules of a build have, as when they share a class.

use std::{collections::HashMap, path::Path, sync::LazyLock};

use regex::Regex;

use crate::{cases::Case, identity};

/// Where Maven and Gradle put a module's reports.
static LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?:(.*)/)?(?:target/(?:surefire|failsafe)-reports|build/test-results/([^/]+))/";
    Regex::new(pattern).expect("a valid pattern")
});

/// The files that make a folder a package.
const MANIFESTS: [&str; 6] =
    ["package.json", "pyproject.toml", "setup.py", "go.mod", "Cargo.toml", "composer.json"];

/// The path of the module that the report at this `path` is of, with any Gradle task but the usual one.
pub(crate) fn of_report(path: &str) -> Option<String> {
    if let Some(found) = LAYOUT.captures(&path.replace('\\', "/")) {
        let [module, task] = [1, 2].map(|part| found.get(part).map_or("", |part| part.as_str()));
        return Some(identity::join([module, if task == "test" { "" } else { task }], ":"));
    }
    let is_package = |folder: &&Path| MANIFESTS.iter().any(|name| folder.join(name).is_file());
    Some(Path::new(path).ancestors().skip(1).find(is_package)?.to_string_lossy().into_owned())
}

/// Puts its module before the suite of each case that another module has too. No other name changes.
pub(crate) fn tell_apart(files: &mut [(String, Vec<Case>)], modules: &[Option<String>]) {
    if modules.iter().flatten().all(|module| Some(module) == modules.iter().flatten().next()) {
        return;
    }
    let mut homes = HashMap::<_, Vec<&str>>::new();
    for ((_, cases), module) in files.iter().zip(modules) {
        for (case, module) in cases.iter().filter_map(|case| Some((case, module.as_deref()?))) {
            let known = homes.entry(case.key()).or_default();
            known.extend((!known.contains(&module)).then_some(module));
        }
    }
    for ((_, cases), module) in files.iter_mut().zip(modules) {
        let Some(module) = module else { continue };
        for case in cases {
            let others = homes[&case.key()].iter().filter(|other| *other != module);
            // The folders above those that differ depend on the machine.
            if let Some(shared) =
                others.map(|other| parts(module).zip(parts(other)).take_while(|(a, b)| a == b).count()).max()
            {
                let mut own: Vec<_> = parts(module).take(shared + 1).collect();
                own.reverse();
                case.suite = identity::stable(&identity::join([&own.join("/"), &case.suite], " > "));
                case.former = None;
            }
        }
    }
}

/// From the last to the first.
fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | "."))
}

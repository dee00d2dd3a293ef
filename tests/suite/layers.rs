//! Imports in `src` run down only.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top down. A module may use those in later rows, and in the users' row its neighbours.
const LAYERS: &[&[&str]] = &[
    &["lib", "main", "prelude"],
    &["cli"],
    &["cluster"],
    &["diagnostics"],
    USERS,
    &["compute"],
    &["plan"],
    &["optimize"],
    &["stage"],
    &["graph"],
    &["schedule"],
    &["store", "picture"],
    &["io", "kernel"],
    &["memory", "journal"],
    &["types"],
];
const USERS: &[&str] = &["array", "frame", "bag", "delayed", "linalg", "ml"];

fn depth(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

fn may_use(module: &str, used: &str) -> bool {
    let below = depth(used) > depth(module) && (module, used) != ("schedule", "kernel");
    below || module == used || USERS.contains(&module) && USERS.contains(&used)
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|e| e == "rs").then_some(path)),
    }
}

/// The first segment of each path that starts with `crate::`, outside comments and unit tests.
fn imports(source: &str) -> Vec<String> {
    let lines = source.lines().take_while(|line| !line.starts_with("mod tests {"));
    let code: String = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
    let head = |path: &str| -> String {
        path.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    let mut heads = Vec::new();
    for path in code.split("crate::").skip(1) {
        let mut nesting = 0;
        for (at, c) in path.char_indices() {
            nesting += i32::from(c == '{') - i32::from(c == '}');
            match (nesting, c) {
                (0, _) => break,
                (1, '{' | ',') => heads.push(head(&path[at + 1..])),
                _ => {}
            }
        }
        heads.push(head(path));
    }
    heads.retain(|head| !head.is_empty());
    heads
}

#[test]
fn imports_are_found_in_groups() {
    let source = "use crate::{a::{B, C}, d};\n// crate::x\nfn f() { crate::e::g() }";
    assert_eq!(imports(source), ["a", "d", "e"]);
}

#[test]
fn imports_run_down_only() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for file in files(root.clone()) {
        let name = file.strip_prefix(&root).unwrap();
        let module = name.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        assert!(depth(module).is_some(), "{module} is in no layer");
        if name.iter().any(|part| part == "tests.rs" || part == "tests") {
            continue;
        }
        for used in imports(&fs::read_to_string(&file).unwrap()) {
            // The crate's own exports count as the users' layer.
            let layer = if depth(&used).is_some() { &used } else { "array" };
            if !may_use(module, layer) {
                faults.push(format!("{} uses crate::{used}", name.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

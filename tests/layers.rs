//! No folders import each other, and no sibling files, directly or in a ring.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type Module = Vec<String>;

fn modules(folder: &Path, parent: &[String], found: &mut BTreeMap<Module, String>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_string();
        let own = if name == "mod" { parent.to_vec() } else { [parent, &[name]].concat() };
        if path.is_dir() {
            modules(&path, &own, found);
        } else {
            let text = std::fs::read_to_string(path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            found.insert(own, code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"));
        }
    }
}

/// The modules that `code` names. An item that is reached through a folder counts for that folder.
fn imports(own: &Module, code: &str, all: &BTreeMap<Module, String>) -> Vec<Module> {
    let mut found = Vec::new();
    for (start, base) in [("crate::", &[][..]), ("super::", &own[..own.len() - 1])] {
        for rest in code.split(start).skip(1) {
            let path = rest.split(|letter: char| !(letter.is_alphanumeric() || "_:".contains(letter))).next().unwrap();
            let listed = rest[path.len()..].strip_prefix('{').map_or("", |list| list.split('}').next().unwrap());
            for item in listed.split(',') {
                let mut module: Module = base
                    .iter()
                    .cloned()
                    .chain(format!("{path}{}", item.trim()).split("::").map(String::from))
                    .collect();
                while !module.is_empty() && !all.contains_key(&module) {
                    module.pop();
                }
                assert!(!own.starts_with(&module) || module == *own, "{own:?} imports {path} through its own parent");
                found.push(module);
            }
        }
    }
    found
}

#[test]
fn imports_form_no_ring() {
    let mut all = BTreeMap::new();
    modules(Path::new("src"), &[], &mut all);
    all.retain(|module, _| !["bin", "lib", "tests"].contains(&module[0].as_str()));
    let mut edges = BTreeSet::new();
    for (own, code) in all.iter().filter(|(own, _)| own[own.len() - 1] != "absent") {
        for other in imports(own, code, &all) {
            let shared = own.iter().zip(&other).take_while(|(a, b)| a == b).count();
            if shared < own.len().min(other.len()) {
                edges.insert((own[..=shared].to_vec(), other[..=shared].to_vec()));
            }
        }
    }
    assert!(edges.len() > 100, "the imports were not found");
    // What imports nothing that is left cannot be in a ring.
    while let Some(edge) = edges.iter().find(|(_, to)| edges.iter().all(|(from, _)| from != to)).cloned() {
        edges.remove(&edge);
    }
    assert!(edges.is_empty(), "{edges:?}");
}

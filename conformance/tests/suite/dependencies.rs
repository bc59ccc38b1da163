//! The dependency graph keeps the core pure, and the projector and the checks away from any database.

use std::process::Command;

const RUNTIMES: &[&str] = &["tokio", "async-std", "smol", "async-executor", "futures-executor", "glommio"];
const NETWORK: &[&str] = &["mio", "socket2", "hyper", "h2", "tonic", "reqwest", "ureq", "curl", "axum", "quinn"];
const DATABASES: &[&str] = &["sea-orm", "sqlx", "libsqlite3", "rusqlite", "postgres", "diesel", "redis", "redb"];
const RANDOMNESS: &[&str] = &["rand", "fastrand", "getrandom", "uuid", "ulid", "nanorand", "oorandom"];

/// The crates of these families that a package is built with, down to this depth.
fn found(package: &str, depth: u32, families: &[&[&str]]) -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--edges=normal", "--prefix=none", "--package", package, "--depth", &depth.to_string()])
        // With features unified across the workspace, the tree of every member would be printed.
        .env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let of_family =
        |name: &str, family| name.strip_prefix(family).is_some_and(|rest| rest.starts_with([' ', '-', '_']));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().filter(|line| families.concat().into_iter().any(|it| of_family(line, it))).map(str::to_owned).collect()
}

#[test]
fn the_expression_language_and_the_core_have_no_runtime_network_or_database_and_no_randomness_of_their_own() {
    for package in ["casework-expr", "casework-core"] {
        assert_eq!(found(package, u32::MAX, &[RUNTIMES, NETWORK, DATABASES]), [""; 0], "{package}");
        // Further down, hash maps seed themselves at random, which no result depends on.
        assert_eq!(found(package, 1, &[RANDOMNESS]), [""; 0], "{package}");
    }
}

#[test]
fn the_projector_and_the_checks_have_no_database() {
    for package in ["casework-projector", "casework-checks"] {
        assert_eq!(found(package, u32::MAX, &[DATABASES]), [""; 0], "{package}");
    }
}

#[test]
fn the_search_finds_each_family_in_the_executor() {
    for family in [RUNTIMES, NETWORK, DATABASES, RANDOMNESS] {
        assert_ne!(found("casework-executor", u32::MAX, &[family]), [""; 0], "{family:?}");
    }
}

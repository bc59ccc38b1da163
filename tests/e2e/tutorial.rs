//! Follows `docs/tutorial.md` as a reader would.

use std::path::Path;

use tokio::process::Command;

use crate::started;

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

/// Whether the line has the pattern's parts, in order.
fn fits(pattern: &str, line: &str) -> bool {
    pattern.split('…').try_fold(line, |rest, part| Some(rest.split_once(part.trim())?.1)).is_some()
}

#[tokio::test]
async fn every_command_prints_what_the_page_says() {
    let (cluster, _) = started().await;
    let programs = cluster.setup.binary.parent().unwrap_or(Path::new("."));
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let (mut printed, mut compared) = (String::new(), 0);

    for [prose, block] in TUTORIAL.split("```").collect::<Vec<_>>().as_chunks().0 {
        match block.split_once('\n').unwrap() {
            ("json", text) => drop(cluster.file(prose.rsplit('`').nth(1).unwrap(), text)),
            ("sh", script) => {
                let inbox = cluster.cli_json(&["task", "list"]).await.unwrap();
                let script = script.replace("TASK", inbox["tasks"][0]["id"].as_str().unwrap_or("TASK"));
                let mut shell = Command::new("sh");
                shell.args(["-c", &format!("exec 2>&1\n{script}")]).current_dir(cluster.folder());
                shell.env_clear().env("PATH", &path).env("CASEWORK_SERVER", &cluster.executors[0].url);
                printed = String::from_utf8(shell.output().await.unwrap().stdout).unwrap();
            }
            (_, expected) => {
                let mut lines = printed.lines();
                for pattern in expected.lines().filter(|pattern| !pattern.is_empty()) {
                    assert!(lines.any(|line| fits(pattern, line)), "`{pattern}` is not next in:\n{printed}");
                }
                compared += 1;
            }
        }
    }
    assert_eq!(compared, TUTORIAL.matches("```sh").count(), "each block of commands shows its output");
}

//! Counts a sandbox's memory and processes together, which the kernel's limits for one process cannot.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use deputy_core::settings::SandboxSettings;
use deputy_review::blocking;

const LOOK_EVERY: Duration = Duration::from_millis(50);

pub(super) async fn overrun(root: u32, limits: Arc<SandboxSettings>) -> &'static str {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let (tasks, kilobytes) = blocking(move || census(root)).await;
        if tasks > limits.processes {
            return "processes";
        }
        if kilobytes > limits.memory_megabytes << 10 {
            return "memory_megabytes";
        }
    }
}

/// Threads and kilobytes. Orphans go to the sandbox's first process, so all stay below `root`.
fn census(root: u32) -> (u64, u64) {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(id) = entry
            .file_name()
            .to_str()
            .and_then(|name| name.parse().ok())
            && let Some(parent) = parent_of(id)
        {
            children.entry(parent).or_default().push(id);
        }
    }
    let (mut tasks, mut kilobytes, mut waiting) = (0, 0, vec![root]);
    while let Some(id) = waiting.pop() {
        let status = read(id, "status");
        let field = |name: &str| {
            status
                .lines()
                .find_map(|line| {
                    line.strip_prefix(name)?
                        .split_whitespace()
                        .next()?
                        .parse::<u64>()
                        .ok()
                })
                .unwrap_or(0)
        };
        tasks += field("Threads:");
        kilobytes += field("RssAnon:") + field("RssShmem:") + field("VmSwap:");
        waiting.extend(children.remove(&id).unwrap_or_default());
    }
    (tasks, kilobytes)
}

/// A process chooses its name, which can hold any bytes.
fn read(id: u32, file: &str) -> String {
    String::from_utf8_lossy(&std::fs::read(format!("/proc/{id}/{file}")).unwrap_or_default())
        .into_owned()
}

fn parent_of(id: u32) -> Option<u32> {
    read(id, "stat")
        .rsplit_once(')')?
        .1
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()
}

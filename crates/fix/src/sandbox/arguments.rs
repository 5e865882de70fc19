//! What a sandbox holds. Whatever is not named here does not exist inside.

use std::ffi::OsString;
use std::path::Path;

use deputy_core::settings::SandboxSettings;

use super::READY;

pub(crate) const WORK: &str = "/workspace";

/// Programs and libraries, and none of the places where settings or data are kept.
const SYSTEM: [&str; 19] = [
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/include",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/include",
    "/usr/local/share",
    "/etc/alternatives",
    "/etc/ld.so.cache",
];
const ISOLATION: [&str; 14] = [
    "--unshare-all",
    "--unshare-user",
    "--disable-userns",
    "--cap-drop",
    "ALL",
    "--die-with-parent",
    "--new-session",
    "--clearenv",
    "--hostname",
    "sandbox",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
];

/// Everything before the command.
pub(super) fn arguments(settings: &SandboxSettings, source: &Path, edits: &Path) -> Vec<OsString> {
    let mut all: Vec<OsString> = ISOLATION.map(OsString::from).into();
    let mut add = |words: &[&dyn AsRef<std::ffi::OsStr>]| {
        all.extend(words.iter().map(|word| word.as_ref().to_owned()))
    };
    for folder in [WORK, "/tmp", "/dev/shm"] {
        add(&[
            &"--size",
            &(settings.disk_megabytes << 20).to_string(),
            &"--tmpfs",
            &folder,
        ]);
    }
    for path in SYSTEM {
        match std::fs::read_link(path) {
            Ok(target) if !path.starts_with("/etc") => add(&[&"--symlink", &target, &path]),
            _ => add(&[&"--ro-bind-try", &path, &path]),
        }
    }
    let mut search_path = String::new();
    for folder in &settings.toolchain {
        add(&[&"--ro-bind", folder, folder]);
        search_path += &format!("{}:", folder.join("bin").display());
    }
    search_path += "/usr/local/bin:/usr/bin:/bin";
    add(&[
        &"--ro-bind",
        &source,
        &"/deputy/source",
        &"--ro-bind",
        &edits,
        &"/deputy/edits",
        &"--remount-ro",
        &"/dev",
        &"--remount-ro",
        &"/",
        &"--chdir",
        &WORK,
    ]);

    let own = settings
        .environment
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in [
        ("PATH", search_path.as_str()),
        ("HOME", "/tmp"),
        ("LANG", "C.UTF-8"),
        ("NO_COLOR", "1"),
    ]
    .into_iter()
    .chain(own)
    {
        add(&[&"--setenv", &name, &value]);
    }
    // The kernel's limits catch what is too quick for the watch. Shells differ on the flag for processes.
    let (kilobytes, processes) = (settings.memory_megabytes << 11, settings.processes * 4);
    let set_up = format!(
        "cp -RP /deputy/source/. . && cp -R /deputy/edits/. . || exit; {{ ulimit -c 0; ulimit -d {kilobytes}; ulimit -u {processes} || ulimit -p {processes}; }} 2>/dev/null; echo {READY}; exec \"$@\""
    );
    add(&[&"--", &"/bin/sh", &"-c", &set_up, &"sh"]);
    all
}

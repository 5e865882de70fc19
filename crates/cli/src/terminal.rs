//! Results go to standard output, and progress to standard error. Colour is for terminals only.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::ProgressBar;

use crate::failure::Failure;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default();

pub fn print(text: &str) -> Result<(), Failure> {
    written(writeln!(anstream::stdout().lock(), "{}", text.trim_end()))
}

/// A reader that has left, as `head` does, is no failure.
pub fn written(result: std::io::Result<()>) -> Result<(), Failure> {
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::of_part(format!(
            "the result cannot be written: {error}"
        ))),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    print(&serde_json::to_string_pretty(value).map_err(Failure::of_part)?)
}

pub fn print_error(message: &str) {
    anstream::eprintln!("{RED}error:{RED:#} {}", harmless(message));
}

pub fn print_warning(message: &str) {
    anstream::eprintln!("{YELLOW}warning:{YELLOW:#} {}", harmless(message));
}

/// Text from a model or a repository must not steer the terminal.
pub fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !"\n\t".contains(c), "")
}

/// A spinner on a terminal, and plain lines anywhere else.
pub struct Activity(ProgressBar);

impl Activity {
    pub fn start() -> Self {
        let spinner = ProgressBar::new_spinner();
        spinner.enable_steady_tick(Duration::from_millis(100));
        Self(spinner)
    }

    pub fn say(&self, message: String) {
        if self.0.is_hidden() {
            anstream::eprintln!("{message}");
        }
        self.0.set_message(message);
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

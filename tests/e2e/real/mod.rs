//! Tests on real services. `tests/real-services.sh` starts them and sets the variables.

mod browser;
mod daemons;
mod dashboard;
mod faults;
mod gitea;
mod notes;
mod ollama;
mod postgres;
mod redis;
mod sandbox;
mod semantic;

fn service(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run tests/real-services.sh"))
}

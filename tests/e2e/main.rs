//! Drives the `deputy` binary as its users do. One test binary, because linking is slow.

mod access;
mod audit;
mod blending;
mod budget;
mod cache;
mod chat;
mod checks;
mod context;
mod convergence;
mod dashboard;
mod eval;
mod files;
mod fix;
mod forges;
mod graph;
mod harness;
mod hosted;
mod knowledge;
mod learning;
mod local;
mod models;
mod placement;
mod ports;
mod providers;
#[cfg(feature = "real-services")]
mod real;
mod recovery;
mod repeats;
mod sarif;
mod settings;
mod size;
mod strangers;
mod tickets;
mod tools;
mod verifier;
mod webhooks;

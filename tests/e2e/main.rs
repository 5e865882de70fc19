//! Drives the `deputy` binary as its users do. One test binary, because linking is slow.

mod blending;
mod cache;
mod context;
mod files;
mod graph;
mod harness;
mod local;
mod models;
mod placement;
#[cfg(feature = "real-services")]
mod real;
mod recovery;
mod repeats;
mod settings;
mod strangers;
mod webhooks;

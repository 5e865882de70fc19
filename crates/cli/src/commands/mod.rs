//! One module for each command.

pub mod context;
pub mod database;
pub mod docs;
pub mod doctor;
pub mod eval;
pub mod fix;
pub mod port;
pub mod review;
pub mod search;
pub mod serve;

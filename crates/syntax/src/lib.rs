//! Turns source text into an outline: definitions, references, imports and chunks.
//!
//! Broken source is ordinary input. An outline depends only on the text and the language, so it
//! can be cached by blob.

mod calls;
mod captures;
mod chunks;
mod extract;
mod imports;
mod language;
mod names;
mod normal;
mod outline;
mod rules;
mod statements;
mod tokens;

pub use calls::{Arguments, Parsed, Signature};
pub use language::{Language, ModuleSystem};
pub use names::{Name, NameBuilder, Names};
pub use outline::{Chunk, Definition, DefinitionKind, Import, Outline, Receiver, Reference};
pub use rules::{Rule, RuleLevel, RuleMatch};
pub use statements::{Construct, Statement};
pub use tokens::{Structure, Token, TokenKind, spelling_free};

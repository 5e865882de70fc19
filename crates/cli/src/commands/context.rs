//! `deputy context`

use deputy_core::settings::Settings;
use deputy_core::text::{count_of, estimate_tokens};

use crate::arguments::{Context, Format, Source};
use crate::failure::{Exit, Failure};
use crate::local;
use crate::terminal::{self, BOLD, DIM, harmless};

pub async fn run(settings: &Settings, arguments: Context) -> Result<Exit, Failure> {
    let mut engine = local::engine(settings)?;
    if !arguments.sources.is_empty() {
        let chosen = arguments.sources.iter().map(|source| match source {
            Source::Graph => deputy_index::Source::Graph,
            Source::Lexical => deputy_index::Source::Lexical,
            Source::Semantic => deputy_index::Source::Semantic,
        });
        engine.retrieval.sources = chosen.collect();
    }
    let mut subject = local::subject(settings, &arguments.change).await?;
    if let Some(budget) = arguments.budget {
        subject.settings.values.review.context_budget = budget as usize;
    }
    let context = engine.context(subject).await?;
    if arguments.format == Format::Json {
        terminal::print_json(&context)?;
        return Ok(Exit::Done);
    }

    let mut text = String::new();
    for chunk in &context.chunks {
        let [path, reason, code] =
            [&chunk.path, &chunk.reason, &chunk.code].map(|text| harmless(text));
        text += &format!(
            "{BOLD}{path}:{}-{}{BOLD:#} {DIM}({reason}){DIM:#}\n{code}\n",
            chunk.start_line, chunk.end_line
        );
    }
    terminal::print(&text)?;
    context
        .warnings
        .iter()
        .for_each(|warning| terminal::print_warning(warning));
    let tokens: usize = context
        .chunks
        .iter()
        .map(|chunk| estimate_tokens(&chunk.to_string()))
        .sum();
    anstream::eprintln!(
        "{} of related code, about {tokens} tokens.",
        count_of(context.chunks.len(), "piece")
    );
    Ok(Exit::Done)
}

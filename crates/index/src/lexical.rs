//! BM25 search over chunks, with tantivy.

use std::collections::BTreeMap;

use tantivy::collector::TopDocs;
use tantivy::query::{BooleanQuery, BoostQuery, Query, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{ReloadPolicy, Searcher, TantivyDocument, Term};

use crate::{ChunkId, Index, words};

/// BM25 gains almost nothing from further repeats.
const MOST_REPEATS: u8 = 4;
/// A long query is searched by its most telling words.
const MOST_QUERY_WORDS: usize = 64;

pub(crate) struct Lexical {
    searcher: Searcher,
    field: Field,
    /// By tantivy's document number.
    chunks: Vec<ChunkId>,
}

impl Index {
    /// The chunks that share the most telling words with a text, best first.
    pub(crate) fn search_lexically(
        &self,
        text: &str,
        limit: usize,
    ) -> Result<Vec<(ChunkId, f32)>, String> {
        let lexical = self
            .lexical
            .get_or_init(|| Lexical::build(self).map_err(|error| error.to_string()));
        lexical
            .as_ref()?
            .search(text, limit)
            .map_err(|error| error.to_string())
    }
}

impl Lexical {
    /// Built in memory for each tree: a shared index would let other branches shift the ranking.
    fn build(index: &Index) -> tantivy::Result<Self> {
        let mut schema = Schema::builder();
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("whitespace")
            .set_index_option(IndexRecordOption::WithFreqs);
        let field = schema.add_text_field(
            "words",
            TextOptions::default().set_indexing_options(indexing),
        );
        let mut writer = tantivy::Index::builder()
            .schema(schema.build())
            .single_segment_index_writer(tantivy::directory::RamDirectory::create(), 15_000_000)?;
        let mut chunks = Vec::new();
        let mut text = String::new();
        for (file, indexed) in index.numbered_files() {
            let words = &indexed.facts.words;
            for chunk in 0..indexed.facts.outline.chunks.len() as u32 {
                text.clear();
                for &(word, count) in words.in_chunk(chunk) {
                    for _ in 0..count.min(MOST_REPEATS) {
                        text.push_str(words.vocabulary.get(deputy_syntax::Name(word)));
                        text.push(' ');
                    }
                }
                let mut document = TantivyDocument::new();
                document.add_text(field, &text);
                writer.add_document(document)?;
                chunks.push(ChunkId { file, chunk });
            }
        }
        let reader: tantivy::IndexReader = writer
            .finalize()?
            .reader_builder()
            .reload_policy(ReloadPolicy::Manual)
            .try_into()?;
        Ok(Self {
            searcher: reader.searcher(),
            field,
            chunks,
        })
    }

    fn search(&self, text: &str, limit: usize) -> tantivy::Result<Vec<(ChunkId, f32)>> {
        let mut counts: BTreeMap<String, f32> = BTreeMap::new();
        words::split(text, |word| {
            *counts.entry(word.to_owned()).or_default() += 1.0
        });
        let mut terms = Vec::new();
        for (word, count) in counts {
            let term = Term::from_field_text(self.field, &word);
            let holders = self.searcher.doc_freq(&term)?;
            if holders > 0 {
                let boost = 1.0 + count.ln();
                terms.push((
                    boost * (1.0 + self.chunks.len() as f32 / holders as f32).ln(),
                    boost,
                    term,
                ));
            }
        }
        terms.sort_by(|a, b| b.0.total_cmp(&a.0));
        let clauses = terms
            .into_iter()
            .take(MOST_QUERY_WORDS)
            .map(|(_, boost, term)| {
                Box::new(BoostQuery::new(
                    Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs)),
                    boost,
                )) as Box<dyn Query>
            });
        let hits = self.searcher.search(
            &BooleanQuery::union(clauses.collect()),
            &TopDocs::with_limit(limit).order_by_score(),
        )?;
        Ok(hits
            .into_iter()
            .map(|(score, address)| (self.chunks[address.doc_id as usize], score))
            .collect())
    }
}

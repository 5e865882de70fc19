//! BM25 search over chunks, with tantivy.
//!
//! Indexing a large tree for each review would cost more than all the rest, and an index that
//! was kept would let other branches shift the ranking. So a scan of the cached word counts picks
//! the chunks that could rank, and tantivy indexes those, with the whole tree's statistics.

use tantivy::collector::TopDocs;
use tantivy::query::{Bm25StatisticsProvider, BooleanQuery, BoostQuery, Query, TermQuery};
use tantivy::schema::{Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{IndexReader, ReloadPolicy, TantivyDocument, Term};

use crate::corpus::{Corpus, QueryWord};
use crate::{ChunkId, Index};

/// BM25 gains almost nothing from further repeats.
const MOST_REPEATS: u8 = 6;
/// A long query is searched by its most telling words.
const MOST_QUERY_WORDS: usize = 64;
/// For each hit that is asked for.
const CANDIDATES_PER_HIT: usize = 6;

impl Index {
    /// The chunks that share the most telling words with a text, best first.
    pub(crate) fn search_lexically(
        &self,
        text: &str,
        limit: usize,
        wanted: &dyn Fn(ChunkId) -> bool,
    ) -> tantivy::Result<Vec<(ChunkId, f32)>> {
        let corpus = self.corpus();
        let mut words = corpus.weigh(text);
        words.retain(|word| word.id.is_some());
        words.sort_by(|a, b| (b.rarity * b.emphasis).total_cmp(&(a.rarity * a.emphasis)));
        words.truncate(MOST_QUERY_WORDS);
        let (candidates, total_words) = self.candidates(&words, limit * CANDIDATES_PER_HIT, wanted);
        if candidates.is_empty() {
            return Ok(Vec::new());
        }

        let (reader, field) = self.index_chunks(&candidates)?;
        let clause = |word: &QueryWord| -> Box<dyn Query> {
            let term = TermQuery::new(
                Term::from_field_text(field, &word.text),
                IndexRecordOption::WithFreqs,
            );
            Box::new(BoostQuery::new(Box::new(term), word.emphasis))
        };
        let query = BooleanQuery::union(words.iter().map(clause).collect());
        let hits = reader.searcher().search_with_statistics_provider(
            &query,
            &TopDocs::with_limit(limit).order_by_score(),
            &WholeTree {
                corpus,
                total_words,
            },
        )?;
        Ok(hits
            .into_iter()
            .map(|(score, address)| (candidates[address.doc_id as usize], score))
            .collect())
    }

    /// The chunks with the most of the query's weight for their size, and the tree's length in words.
    fn candidates(
        &self,
        words: &[QueryWord],
        limit: usize,
        wanted: &dyn Fn(ChunkId) -> bool,
    ) -> (Vec<ChunkId>, u64) {
        let corpus = self.corpus();
        let mut weights = vec![0.0; corpus.words.len()];
        for (word, id) in words.iter().filter_map(|word| Some((word, word.id?))) {
            weights[id as usize] = word.rarity * word.emphasis;
        }
        let mut total_words = 0;
        let mut scored = Vec::new();
        for &chunk in &corpus.chunks {
            let (mut weight, mut length) = (0.0, 0);
            for (word, count) in self.words_of(chunk) {
                weight += weights[word as usize] * if count > 1 { 1.5 } else { 1.0 };
                length += u64::from(count.min(MOST_REPEATS));
            }
            total_words += length;
            if weight > 0.0 {
                scored.push((chunk, weight / (length as f32 + 60.0).sqrt()));
            }
        }
        (
            crate::best(scored, limit, wanted)
                .into_iter()
                .map(|(chunk, _)| chunk)
                .collect(),
            total_words,
        )
    }

    fn index_chunks(&self, chunks: &[ChunkId]) -> tantivy::Result<(IndexReader, Field)> {
        let mut schema = Schema::builder();
        // The words were split when their blob was first read.
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("whitespace")
            .set_index_option(IndexRecordOption::WithFreqs);
        let field = schema.add_text_field(
            "words",
            TextOptions::default().set_indexing_options(indexing),
        );
        let mut writer = tantivy::Index::builder()
            .schema(schema.build())
            .single_segment_index_writer(tantivy::directory::RamDirectory::create(), 3_000_000)?;
        for &chunk in chunks {
            let words = self.words_of(chunk).flat_map(|(word, count)| {
                std::iter::repeat_n(
                    &*self.corpus().words[word as usize],
                    count.min(MOST_REPEATS).into(),
                )
            });
            let mut document = TantivyDocument::new();
            document.add_text(field, words.collect::<Vec<_>>().join(" "));
            writer.add_document(document)?;
        }
        Ok((
            writer
                .finalize()?
                .reader_builder()
                .reload_policy(ReloadPolicy::Manual)
                .try_into()?,
            field,
        ))
    }
}

struct WholeTree<'a> {
    corpus: &'a Corpus,
    total_words: u64,
}

impl Bm25StatisticsProvider for WholeTree<'_> {
    fn total_num_tokens(&self, _: Field) -> tantivy::Result<u64> {
        Ok(self.total_words)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.corpus.chunks.len() as u64)
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        let word = term
            .value()
            .as_str()
            .and_then(|word| self.corpus.find(word));
        Ok(word.map_or(0, |word| self.corpus.holders[word as usize].into()))
    }
}

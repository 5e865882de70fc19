//! Search by meaning, with static token vectors: a text's vector is the sum of its words',
//! weighted by their rarity in the tree. No network runs, so a whole tree takes moments.

mod hub;
mod vectors;

pub use hub::SemanticModel;
pub use vectors::TokenVectors;

use crate::corpus::emphasis;
use crate::{ChunkId, Index};

/// For each hit that is asked for, this many chunks get their exact vector worked out.
const CANDIDATES_PER_HIT: usize = 12;
/// A chunk with fewer words resembles everything a little.
const FEWEST_WORDS: usize = 5;

/// Puts texts in order of relevance with a stronger model than ours.
pub trait Reranker: Send + Sync {
    /// One score for each text; higher is closer.
    fn scores(&self, query: &str, texts: &[String]) -> Result<Vec<f32>, String>;
}

/// A tree's words as token vectors. The cache holds the word counts, which no model affects.
pub(crate) struct Semantic<'a> {
    index: &'a Index,
    vectors: &'a TokenVectors,
    /// For each word of the corpus.
    tokens: Vec<Vec<u32>>,
    distinct_tokens: Vec<u32>,
}

impl<'a> Semantic<'a> {
    pub fn new(index: &'a Index, vectors: &'a TokenVectors) -> Self {
        let tokens: Vec<Vec<u32>> = index
            .corpus()
            .words
            .iter()
            .map(|word| vectors.tokens(word))
            .collect();
        let mut distinct_tokens = tokens.concat();
        distinct_tokens.sort_unstable();
        distinct_tokens.dedup();
        Self {
            index,
            vectors,
            tokens,
            distinct_tokens,
        }
    }

    /// The chunks nearest to a text, with their cosines, best first.
    pub fn search(
        &self,
        text: &str,
        limit: usize,
        wanted: &dyn Fn(ChunkId) -> bool,
    ) -> Vec<(ChunkId, f32)> {
        let corpus = self.index.corpus();
        let mut query = vec![0.0; self.vectors.dimensions()];
        for word in corpus.weigh(text) {
            self.vectors.add_word(
                &mut query,
                &self.vectors.tokens(&word.text),
                word.rarity * word.emphasis,
            );
        }
        let query_length = length(&query);
        if query_length == 0.0 {
            return Vec::new();
        }

        // A chunk's product with the query is the sum of its words' products, and its length is
        // about what it would be if its words were unrelated. That is enough for a shortlist.
        let by_token = self.vectors.products(&query, &self.distinct_tokens);
        let by_word: Vec<f32> = self
            .tokens
            .iter()
            .map(|tokens| {
                tokens
                    .iter()
                    .map(|&token| by_token[token as usize])
                    .sum::<f32>()
                    * TokenVectors::share(tokens)
            })
            .collect();
        let estimate = |&chunk: &ChunkId| {
            let (mut product, mut squares, mut words) = (0.0, 0.0, 0);
            for (word, weight) in self.weights(chunk) {
                product += weight * by_word[word];
                squares += weight * weight;
                words += 1;
            }
            (words >= FEWEST_WORDS).then(|| (chunk, product / squares.powf(0.56)))
        };
        let shortlist = crate::best(
            corpus.chunks.iter().filter_map(estimate).collect(),
            limit * CANDIDATES_PER_HIT,
            wanted,
        );

        let exact = shortlist.into_iter().map(|(chunk, _)| {
            let mut vector = vec![0.0; query.len()];
            self.weights(chunk).for_each(|(word, weight)| {
                self.vectors
                    .add_word(&mut vector, &self.tokens[word], weight)
            });
            (
                chunk,
                vector.iter().zip(&query).map(|(a, b)| a * b).sum::<f32>()
                    / (length(&vector) * query_length).max(f32::MIN_POSITIVE),
            )
        });
        crate::best(exact.collect(), limit, &|_| true)
    }

    fn weights(&self, chunk: ChunkId) -> impl Iterator<Item = (usize, f32)> {
        let rarity = &self.index.corpus().rarity;
        let words = self
            .index
            .words_of(chunk)
            .filter(|(word, _)| !self.tokens[*word as usize].is_empty());
        words.map(|(word, count)| {
            (
                word as usize,
                rarity[word as usize] * emphasis(count.into()),
            )
        })
    }
}

fn length(vector: &[f32]) -> f32 {
    vector.iter().map(|part| part * part).sum::<f32>().sqrt()
}

//! The words of a whole tree, numbered once, and how telling each is.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{ChunkId, Index, words};

pub(crate) type WordId = u32;

pub(crate) struct Corpus {
    ids: FxHashMap<Box<str>, WordId>,
    pub words: Vec<Box<str>>,
    /// How many chunks hold each word.
    pub holders: Vec<u32>,
    /// Inverse document frequency, with chunks as the documents.
    pub rarity: Vec<f32>,
    /// For each file, the id of each word of its own vocabulary.
    by_file: Vec<Vec<WordId>>,
    pub chunks: Vec<ChunkId>,
}

impl Index {
    pub(crate) fn corpus(&self) -> &Corpus {
        self.corpus.get_or_init(|| Corpus::new(self))
    }

    /// Each word of a chunk, with its count.
    pub(crate) fn words_of(&self, id: ChunkId) -> impl Iterator<Item = (WordId, u8)> {
        let ids = &self.corpus().by_file[id.file as usize];
        self.file(id.file)
            .facts
            .words
            .in_chunk(id.chunk)
            .iter()
            .map(|&(word, count)| (ids[word as usize], count))
    }
}

impl Corpus {
    fn new(index: &Index) -> Self {
        let mut corpus = Self {
            ids: FxHashMap::default(),
            words: Vec::new(),
            holders: Vec::new(),
            rarity: Vec::new(),
            by_file: Vec::new(),
            chunks: Vec::new(),
        };
        let mut holders: Vec<u32> = Vec::new();
        for (file, indexed) in index.numbered_files() {
            let ids: Vec<WordId> = indexed
                .facts
                .words
                .vocabulary
                .iter()
                .map(|word| corpus.number(word))
                .collect();
            holders.resize(corpus.words.len(), 0);
            for chunk in 0..indexed.facts.outline.chunks.len() as u32 {
                indexed
                    .facts
                    .words
                    .in_chunk(chunk)
                    .iter()
                    .for_each(|&(word, _)| holders[ids[word as usize] as usize] += 1);
                corpus.chunks.push(ChunkId { file, chunk });
            }
            corpus.by_file.push(ids);
        }
        corpus.rarity = holders
            .iter()
            .map(|&holders| corpus.rarity_of(holders))
            .collect();
        corpus.holders = holders;
        corpus
    }

    fn number(&mut self, word: &str) -> WordId {
        self.find(word).unwrap_or_else(|| {
            self.words.push(word.into());
            *self
                .ids
                .entry(word.into())
                .or_insert(self.words.len() as WordId - 1)
        })
    }

    pub fn find(&self, word: &str) -> Option<WordId> {
        self.ids.get(word).copied()
    }

    /// BM25's form.
    fn rarity_of(&self, holders: u32) -> f32 {
        (1.0 + (self.chunks.len() as f32 - holders as f32 + 0.5) / (holders as f32 + 0.5)).ln()
    }

    /// The distinct words of a text, each with its count and its rarity here.
    pub fn weigh(&self, text: &str) -> Vec<QueryWord> {
        let mut counts: BTreeMap<String, u32> = BTreeMap::new();
        words::split(text, |word| {
            *counts.entry(word.to_owned()).or_default() += 1
        });
        let weigh = |(text, count): (String, u32)| {
            let id = self.find(&text);
            QueryWord {
                rarity: id.map_or_else(|| self.rarity_of(1), |id| self.rarity[id as usize]),
                id,
                text,
                emphasis: emphasis(count),
            }
        };
        counts.into_iter().map(weigh).collect()
    }
}

pub(crate) struct QueryWord {
    pub text: String,
    /// `None` if the tree lacks it.
    pub id: Option<WordId>,
    pub rarity: f32,
    pub emphasis: f32,
}

/// Saying a word twice does not make it twice as important.
pub(crate) fn emphasis(count: u32) -> f32 {
    if count == 1 {
        1.0
    } else {
        1.0 + (count as f32).ln()
    }
}

//! A model's table of token vectors, read from a transformer or from a model2vec model.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use tokenizers::{Model, ModelWrapper, Tokenizer};

pub(super) const FILES: [&str; 2] = ["tokenizer.json", "model.safetensors"];
const TABLE_NAMES: [&str; 4] = [
    "embeddings",
    "embedding.weight",
    "word_embeddings.weight",
    "embed_tokens.weight",
];
const LARGEST_HEADER: u64 = 16 << 20;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Each row has length 1, and is kept in a byte for each dimension.
pub struct TokenVectors {
    tokenizer: Tokenizer,
    dimensions: usize,
    rows: Vec<i8>,
    /// What a row's bytes are multiplied by.
    scales: Vec<f32>,
    /// From token to row, in a model whose tokens share rows.
    mapping: Option<Vec<f32>>,
}

impl TokenVectors {
    /// Reads only the table, not the rest of the model.
    pub fn load(folder: &Path) -> Result<Self, String> {
        let in_file = |name: &str, error: Failure| format!("its {name} cannot be read ({error})");
        let mut tokenizer = Tokenizer::from_file(folder.join(FILES[0]))
            .map_err(|error| in_file(FILES[0], error))?;
        tokenizer.with_padding(None);
        Self::read_table(tokenizer, &folder.join(FILES[1]))
            .map_err(|error| in_file(FILES[1], error))
    }

    fn read_table(tokenizer: Tokenizer, path: &Path) -> Result<Self, Failure> {
        let mut file = TensorFile::open(path)?;
        let tensors = file.metadata.tensors();
        let is_table = |name: &String| {
            TABLE_NAMES
                .iter()
                .any(|known| name == known || name.ends_with(&format!(".{known}")))
        };
        let table = tensors
            .iter()
            .find(|(name, tensor)| is_table(name) && tensor.shape.len() == 2)
            .map(|(_, tensor)| (*tensor).clone())
            .ok_or("it holds no table of token vectors")?;
        let mapping_tensor = tensors.get("mapping").map(|tensor| (*tensor).clone());
        let (count, dimensions) = (table.shape[0], table.shape[1].max(1));

        // Transformers' vectors all lean one way, which would make every text resemble every other.
        let mut mean = vec![0.0; dimensions];
        let step = count.div_ceil(2000).max(1);
        for row in (0..count).step_by(step) {
            mean.iter_mut()
                .zip(file.numbers(&table, row * dimensions, dimensions)?)
                .for_each(|(sum, part)| *sum += part / count.div_ceil(step) as f32);
        }

        let mut vectors = Self {
            tokenizer,
            dimensions,
            rows: Vec::with_capacity(count * dimensions),
            scales: Vec::with_capacity(count),
            mapping: None,
        };
        const ROWS_AT_ONCE: usize = 128;
        for first in (0..count).step_by(ROWS_AT_ONCE) {
            for row in file
                .numbers(
                    &table,
                    first * dimensions,
                    ROWS_AT_ONCE.min(count - first) * dimensions,
                )?
                .chunks_exact_mut(dimensions)
            {
                row.iter_mut()
                    .zip(&mean)
                    .for_each(|(part, mean)| *part -= mean);
                vectors.push_row(row);
            }
        }
        vectors.mapping = mapping_tensor
            .map(|tensor| file.numbers(&tensor, 0, tensor.shape.iter().product()))
            .transpose()?;
        Ok(vectors)
    }

    fn push_row(&mut self, row: &[f32]) {
        // The bits of a positive float sort as the float does, and integers vectorise.
        let largest = f32::from_bits(
            row.iter()
                .map(|part| part.abs().to_bits())
                .max()
                .unwrap_or(0),
        );
        let (start, factor) = (
            self.rows.len(),
            127.0 / largest.max(f32::MIN_POSITIVE * 128.0),
        );
        // Adding this leaves the rounded value in the lowest bits.
        const ROUNDER: f32 = 12_582_912.0;
        self.rows.extend(
            row.iter()
                .map(|part| (part * factor + ROUNDER).to_bits() as i8),
        );
        let squares: i32 = self.rows[start..]
            .iter()
            .map(|&part| i32::from(part).pow(2))
            .sum();
        self.scales.push(1.0 / (squares.max(1) as f32).sqrt());
    }

    pub(super) fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The rows of a word. A compound has none, because its parts are counted.
    pub(super) fn tokens(&self, word: &str) -> Vec<u32> {
        let ids = match self.tokenizer.get_model() {
            _ if word.contains('_') => Vec::new(),
            // Plain lower-case words need no normalising, which is most of the tokenizer's time.
            model @ ModelWrapper::WordPiece(_) if word.is_ascii() => model
                .tokenize(word)
                .unwrap_or_default()
                .iter()
                .map(|token| token.id)
                .collect(),
            _ => self
                .tokenizer
                .encode_fast(word, false)
                .map(|encoding| encoding.get_ids().to_vec())
                .unwrap_or_default(),
        };
        let row = |id: u32| {
            self.mapping.as_ref().map_or(Some(id), |mapping| {
                mapping.get(id as usize).map(|row| *row as u32)
            })
        };
        ids.into_iter()
            .filter_map(row)
            .filter(|&row| (row as usize) < self.scales.len())
            .collect()
    }

    /// What each of a word's tokens counts for. A word in many pieces is one that the model does
    /// not know, so it counts for less as a whole.
    pub(super) fn share(tokens: &[u32]) -> f32 {
        1.0 / tokens.len().max(1) as f32
    }

    pub(super) fn add_word(&self, sum: &mut [f32], tokens: &[u32], weight: f32) {
        for &token in tokens {
            let factor = weight * Self::share(tokens) * self.scales[token as usize];
            let row = &self.rows[token as usize * self.dimensions..][..self.dimensions];
            sum.iter_mut()
                .zip(row)
                .for_each(|(sum, &part)| *sum += factor * f32::from(part));
        }
    }

    /// Each row's product with a vector, up to a common factor. Only those of `tokens` are worked out.
    pub(super) fn products(&self, vector: &[f32], tokens: &[u32]) -> Vec<f32> {
        let largest = vector
            .iter()
            .fold(f32::MIN_POSITIVE, |largest, part| largest.max(part.abs()));
        let whole: Vec<i16> = vector
            .iter()
            .map(|part| (part / largest * 127.0) as i16)
            .collect();
        let product = |row: &[i8]| {
            row.iter()
                .zip(&whole)
                .map(|(&a, &b)| i32::from(a) * i32::from(b))
                .sum::<i32>()
        };
        let mut products = vec![0.0; self.scales.len()];
        for token in tokens.iter().map(|&token| token as usize) {
            products[token] = product(&self.rows[token * self.dimensions..][..self.dimensions])
                as f32
                * self.scales[token];
        }
        products
    }
}

struct TensorFile {
    reader: BufReader<File>,
    metadata: Metadata,
    data_start: u64,
}

impl TensorFile {
    fn open(path: &Path) -> Result<Self, Failure> {
        let mut reader = BufReader::with_capacity(1024, File::open(path)?);
        let mut length = [0; 8];
        reader.read_exact(&mut length)?;
        let length = Some(u64::from_le_bytes(length))
            .filter(|length| *length <= LARGEST_HEADER)
            .ok_or("it is not a safetensors file")?;
        let metadata: Metadata = serde_json::from_reader(reader.by_ref().take(length))?;
        if reader.get_ref().metadata()?.len() < 8 + length + metadata.data_len() as u64 {
            return Err("it is cut short".into());
        }
        Ok(Self {
            reader,
            metadata,
            data_start: 8 + length,
        })
    }

    fn numbers(
        &mut self,
        tensor: &TensorInfo,
        first: usize,
        count: usize,
    ) -> Result<Vec<f32>, Failure> {
        fn convert<const N: usize>(bytes: &[u8], read: impl Fn([u8; N]) -> f32) -> Vec<f32> {
            bytes
                .as_chunks::<N>()
                .0
                .iter()
                .map(|number| read(*number))
                .collect()
        }
        let size = tensor.dtype.bitsize() / 8;
        let mut bytes = vec![0; count * size];
        self.reader.seek(SeekFrom::Start(
            self.data_start + (tensor.data_offsets.0 + first * size) as u64,
        ))?;
        self.reader.read_exact(&mut bytes)?;
        Ok(match tensor.dtype {
            Dtype::F32 => convert(&bytes, f32::from_le_bytes),
            Dtype::F16 => convert(&bytes, |number| half::f16::from_le_bytes(number).to_f32()),
            Dtype::BF16 => convert(&bytes, |number| half::bf16::from_le_bytes(number).to_f32()),
            Dtype::F64 => convert(&bytes, |number| f64::from_le_bytes(number) as f32),
            Dtype::I8 => convert(&bytes, |number| i8::from_le_bytes(number).into()),
            Dtype::I32 => convert(&bytes, |number| i32::from_le_bytes(number) as f32),
            Dtype::I64 => convert(&bytes, |number| i64::from_le_bytes(number) as f32),
            other => {
                return Err(format!("its numbers are {other:?}, which is not supported").into());
            }
        })
    }
}

//! Tiny embedding models, a hub that serves them, and an embeddings endpoint.

use std::path::Path;

use axum::Json;
use axum::extract::Path as UrlPath;
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{get, post};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

#[derive(Debug, Clone, Copy)]
pub enum Layout {
    /// 32-bit floats, after another tensor.
    Transformer,
    /// 16-bit floats, with tokens mapped onto shared rows.
    Model2Vec,
}

/// A model in which the words of each group mean exactly the same.
pub fn model(synonyms: &[&[&str]], layout: Layout) -> TempDir {
    let groups = std::iter::once(&["[UNK]"][..])
        .chain(synonyms.iter().copied())
        .enumerate();
    let tokens: Vec<(&str, usize)> = groups
        .flat_map(|(group, words)| words.iter().map(move |word| (*word, group)))
        .collect();
    let vocabulary: Map<String, Value> = tokens
        .iter()
        .enumerate()
        .map(|(id, (word, _))| ((*word).to_owned(), id.into()))
        .collect();
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [], "pre_tokenizer": { "type": "BertPreTokenizer" },
        "model": { "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100, "vocab": vocabulary },
    });

    let size = synonyms.len() + 1;
    let row = |group: usize, one: &[u8]| {
        (0..size)
            .flat_map(|at| {
                if at == group {
                    one.to_vec()
                } else {
                    vec![0; one.len()]
                }
            })
            .collect::<Vec<u8>>()
    };
    let tensors: [(&str, &str, Vec<usize>, Vec<u8>); 2] = match layout {
        Layout::Transformer => [
            (
                "embeddings.position_embeddings.weight",
                "F32",
                vec![1, size],
                row(0, &1f32.to_le_bytes()),
            ),
            (
                "embeddings.word_embeddings.weight",
                "F32",
                vec![tokens.len(), size],
                tokens
                    .iter()
                    .flat_map(|(_, group)| row(*group, &1f32.to_le_bytes()))
                    .collect(),
            ),
        ],
        Layout::Model2Vec => [
            (
                "mapping",
                "I64",
                vec![tokens.len()],
                tokens
                    .iter()
                    .flat_map(|(_, group)| (*group as i64).to_le_bytes())
                    .collect(),
            ),
            (
                "embeddings",
                "F16",
                vec![size, size],
                (0..size)
                    .flat_map(|group| row(group, &[0x00, 0x3c]))
                    .collect(),
            ),
        ],
    };
    let (mut header, mut data) = (Map::new(), Vec::new());
    for (name, dtype, shape, bytes) in tensors {
        header.insert(name.to_owned(), json!({ "dtype": dtype, "shape": shape, "data_offsets": [data.len(), data.len() + bytes.len()] }));
        data.extend(bytes);
    }
    let header = Value::Object(header).to_string();

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string()).unwrap();
    std::fs::write(
        folder.path().join("model.safetensors"),
        [
            &(header.len() as u64).to_le_bytes(),
            header.as_bytes(),
            &data,
        ]
        .concat(),
    )
    .unwrap();
    folder
}

/// Like Hugging Face, it redirects each download to another host.
pub fn hub(id: &str, folder: &Path) -> String {
    let folder = folder.to_owned();
    let files = crate::serve(axum::Router::new().route(
        "/{file}",
        get(async move |UrlPath(file): UrlPath<String>| {
            std::fs::read(folder.join(file)).map_err(|_| StatusCode::NOT_FOUND)
        }),
    ));
    crate::serve(axum::Router::new().route(
        &format!("/{id}/resolve/main/{{file}}"),
        get(async move |UrlPath(file): UrlPath<String>| {
            Redirect::temporary(&format!("{files}/{file}"))
        }),
    ))
}

/// Serves `/v1/embeddings`. All texts for which `is_close` holds get one vector, and the rest another.
pub fn endpoint(is_close: fn(&str) -> bool) -> String {
    let embed = async move |Json(body): Json<Value>| {
        let texts = body["input"]
            .as_array()
            .filter(|_| body["model"].is_string())
            .ok_or(StatusCode::BAD_REQUEST)?;
        let item = |(index, text): (usize, &Value)| json!({ "index": index, "embedding": if is_close(text.as_str().unwrap()) { [1, 0] } else { [0, 1] } });
        Ok::<_, StatusCode>(Json(
            json!({ "data": texts.iter().enumerate().rev().map(item).collect::<Vec<_>>() }),
        ))
    };
    crate::serve(axum::Router::new().route("/v1/embeddings", post(embed)))
}

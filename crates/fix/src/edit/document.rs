//! A file as lines that keep their own bytes.

use std::ops::Range;

use deputy_core::text::{Text, decode, encoding_of};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Line {
    /// By its index in the file.
    Kept(usize),
    New(String),
}

pub(super) struct Document {
    mark: Vec<u8>,
    encoding: &'static Encoding,
    /// With their line ends. UTF-16 is held as UTF-8.
    lines: Vec<Vec<u8>>,
    text: Text,
}

fn split_end(line: &[u8]) -> (&[u8], &[u8]) {
    let content = line
        .strip_suffix(b"\n")
        .map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
    line.split_at(content.len())
}

impl Document {
    /// `None` for binary data.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let (text, (encoding, mark_length)) = (decode(bytes)?, encoding_of(bytes));
        let (mark, body) = bytes.split_at(mark_length);
        let (encoding, body) = match str::from_utf8(body) {
            _ if encoding != UTF_8 => (encoding, text.as_bytes()),
            Ok(_) => (UTF_8, body),
            Err(_) => (WINDOWS_1252, body),
        };
        Some(Self {
            mark: mark.to_vec(),
            encoding,
            lines: body
                .split_inclusive(|byte| *byte == b'\n')
                .map(<[u8]>::to_vec)
                .collect(),
            text: Text::new(&text),
        })
    }

    /// As a model sees them: decoded, masked and without line ends.
    pub fn shown(&self) -> Vec<String> {
        self.text
            .lines(1, u32::MAX)
            .map(|(_, line)| line.to_owned())
            .collect()
    }

    pub fn replace(&mut self, range: Range<usize>, lines: Vec<Line>) -> Result<(), String> {
        let nearby = self.lines[range.start..]
            .iter()
            .chain(self.lines[..range.start].iter().rev());
        let end = nearby
            .map(|line| split_end(line).1)
            .find(|end| !end.is_empty())
            .unwrap_or(b"\n")
            .to_vec();
        let open_end = self
            .lines
            .last()
            .filter(|last| !last.ends_with(b"\n"))
            .cloned();
        let encode = |line: Line| {
            match line {
            Line::Kept(at) if self.lines[at].ends_with(b"\n") => Ok(self.lines[at].clone()),
            Line::Kept(at) => Ok([&self.lines[at][..], &end].concat()),
            // UTF-16 encodes as UTF-8 here.
            Line::New(text) => match self.encoding.encode(&text) {
                (bytes, _, false) => Ok([&bytes[..], &end].concat()),
                (_, _, true) => Err("the file is not in UTF-8, and cannot hold some of the new characters. Use ASCII".to_owned()),
            },
        }
        };
        let lines = lines
            .into_iter()
            .map(encode)
            .collect::<Result<Vec<_>, _>>()?;
        self.lines.splice(range, lines);
        if let (Some(last), Some(open)) = (self.lines.last_mut(), open_end) {
            // A final carriage return with no line feed is content.
            last.truncate(if last.strip_suffix(&end[..]) == Some(&open) {
                open.len()
            } else {
                split_end(last).0.len()
            });
        }
        Ok(())
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let mut body = self.lines.concat();
        if self.encoding == UTF_16LE || self.encoding == UTF_16BE {
            let order = if self.encoding == UTF_16LE {
                u16::to_le_bytes
            } else {
                u16::to_be_bytes
            };
            body = String::from_utf8_lossy(&body)
                .encode_utf16()
                .flat_map(order)
                .collect();
        }
        [self.mark, body].concat()
    }
}

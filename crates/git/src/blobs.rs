//! Reads many blobs through one git process.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use deputy_core::file_kind::MAX_FILE_BYTES;
use deputy_core::text::Text;

use crate::command::Git;
use crate::{GitError, Result};

#[derive(Debug)]
pub enum Blob {
    Text(Text),
    Binary,
    TooLarge {
        bytes: u64,
    },
    /// A partial copy of a repository may lack some.
    Missing,
}

impl Blob {
    pub fn into_text(self) -> Option<Text> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

pub struct BlobReader {
    process: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl BlobReader {
    pub(crate) fn start(git: &Git) -> Result<Self> {
        let mut command = git.command(&["cat-file", "--batch"]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = command.spawn().map_err(GitError::NotInstalled)?;
        let requests = process.stdin.take().expect("piped above");
        let answers =
            BufReader::with_capacity(64 << 10, process.stdout.take().expect("piped above"));
        Ok(Self {
            process,
            requests,
            answers,
        })
    }

    pub fn read(&mut self, id: &str) -> Result<Blob> {
        Ok(match self.read_bytes(id, MAX_FILE_BYTES)? {
            Ok(content) => Text::decode(&content).map_or(Blob::Binary, Blob::Text),
            Err(unread) => unread,
        })
    }

    /// The inner error says why there are none.
    pub(crate) fn read_bytes(
        &mut self,
        id: &str,
        most: u64,
    ) -> Result<std::result::Result<Vec<u8>, Blob>> {
        self.requests.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let last_word = header.trim_end().rsplit(' ').next().unwrap_or_default();
        if last_word == "missing" {
            return Ok(Err(Blob::Missing));
        }
        let unreadable = || GitError::Failed {
            action: "cat-file".to_owned(),
            detail: format!("object {id} cannot be read"),
        };
        let bytes: u64 = last_word.parse().map_err(|_| unreadable())?;

        // A line feed follows the content.
        if bytes > most {
            io::copy(&mut self.answers.by_ref().take(bytes + 1), &mut io::sink())?;
            return Ok(Err(Blob::TooLarge { bytes }));
        }
        let mut content = vec![0; bytes as usize + 1];
        self.answers.read_exact(&mut content)?;
        content.pop();
        Ok(Ok(content))
    }
}

impl Drop for BlobReader {
    fn drop(&mut self) {
        // Both fail only if the process has already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

//! JSON-RPC with one confined language server.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::sandbox::Sandbox;
use crate::tree::Draft;

const LARGEST_MESSAGE: usize = 16 << 20;
const LONGEST_LIFE: Duration = Duration::from_secs(3600);
const ENDED: &str =
    "it ended. Check its `command`, and that `sandbox.toolchain` holds all that it needs";

pub(super) struct Connection {
    input: ChildStdin,
    messages: mpsc::Receiver<Result<Value, String>>,
    last_id: u64,
    /// Owns the process, and ends with us.
    _reader: JoinSet<()>,
}

impl Connection {
    pub async fn start(sandbox: &Sandbox, command: &[String]) -> Result<Self, String> {
        let quietly = ["sh", "-c", "exec \"$@\" 2>/dev/null", "sh"]
            .into_iter()
            .chain(command.iter().map(String::as_str));
        let mut confined = sandbox
            .start(&Draft::new(), &quietly.collect::<Vec<_>>())
            .await?;
        let (input, overrun) = (
            confined.process.stdin.take().expect("piped"),
            sandbox.overrun(&confined.process),
        );
        let ((sender, messages), mut reader) = (mpsc::channel(256), JoinSet::new());
        reader.spawn(async move {
            let pass_on = async {
                while let Some(message) = read_message(&mut confined.output).await
                    && sender.send(Ok(message)).await.is_ok()
                {}
            };
            let why = tokio::select! {
                _ = tokio::time::timeout(LONGEST_LIFE, pass_on) => ENDED.to_owned(),
                limit = overrun => format!("it passed the limit `sandbox.{limit}`"),
            };
            drop(confined);
            let _ = sender.send(Err(why)).await;
        });
        Ok(Self {
            input,
            messages,
            last_id: 0,
            _reader: reader,
        })
    }

    pub async fn notify(&mut self, method: &str, params: Value) -> Result<(), String> {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }))
            .await
    }

    /// An error answer is null.
    pub async fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.last_id += 1;
        self.send(
            json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        )
        .await?;
        loop {
            let mut message = self.next().await?;
            if message["id"] == self.last_id {
                return Ok(message["result"].take());
            }
        }
    }

    /// The next answer or notification. The server's own requests get empty answers on the way.
    pub async fn next(&mut self) -> Result<Value, String> {
        loop {
            let message = self.messages.recv().await.ok_or(ENDED)??;
            if message["method"].is_null() || message["id"].is_null() {
                return Ok(message);
            }
            let result = message["params"]["items"]
                .as_array()
                .map(|items| vec![Value::Null; items.len()]);
            self.send(json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
                .await?;
        }
    }

    async fn send(&mut self, message: Value) -> Result<(), String> {
        let body = message.to_string();
        self.input
            .write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .await
            .map_err(|_| ENDED.to_owned())
    }
}

async fn read_message(output: &mut (impl AsyncBufRead + Unpin)) -> Option<Value> {
    let mut length: Option<usize> = None;
    loop {
        let mut header = String::new();
        (&mut *output)
            .take(1000)
            .read_line(&mut header)
            .await
            .ok()
            .filter(|read| *read > 0)?;
        match (header.split_once(':'), length) {
            (Some((name, value)), _) if name.eq_ignore_ascii_case("content-length") => {
                length = value.trim().parse().ok()
            }
            (None, Some(length)) => {
                let mut body = vec![0; Some(length).filter(|length| *length <= LARGEST_MESSAGE)?];
                output.read_exact(&mut body).await.ok()?;
                return serde_json::from_slice(&body).ok();
            }
            _ => {}
        }
    }
}

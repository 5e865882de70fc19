//! Fetches a large public file.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use crate::{Client, Method, SendError};

const MOST_REDIRECTS: usize = 5;
const TIMEOUT: Duration = Duration::from_secs(20 * 60);

#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error(transparent)]
    Send(#[from] SendError),
    #[error("the server answered {0}")]
    Status(crate::StatusCode),
    #[error("it cannot be stored: {0}")]
    Disk(#[from] std::io::Error),
}

impl Client {
    /// Follows redirects to other hosts, since it sends no credential. The file appears only when whole.
    pub async fn download(&self, url: &str, path: &Path) -> Result<(), DownloadError> {
        let get = async |url: &str| {
            self.request(Method::GET, url)
                .timeout(TIMEOUT)
                .send()
                .await
                .map_err(SendError::from)
        };
        let mut response = get(url).await?;
        for _ in 0..MOST_REDIRECTS {
            let location = response
                .headers()
                .get("location")
                .and_then(|location| response.url().join(location.to_str().ok()?).ok());
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                break;
            };
            response = get(location.as_str()).await?;
        }
        if !response.status().is_success() {
            return Err(DownloadError::Status(response.status()));
        }
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        while let Some(chunk) = response.chunk().await.map_err(SendError::from)? {
            file.write_all(&chunk)?;
        }
        file.persist(path).map_err(|failed| failed.error)?;
        Ok(())
    }
}

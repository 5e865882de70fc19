//! Our answers to people's comments.

use deputy_core::diff::Side;
use deputy_core::text::shorten;

use super::filter::prose_suggesting;
pub use super::filter::{code_span, one_line};
use super::suggestion_fence;
use crate::markers::{Said, hide};
use crate::{Comment, Features, Forge, PullRef, Result};

pub struct Reply<'a> {
    pub forge: &'a dyn Forge,
    pub pull: &'a PullRef,
    pub to: &'a Comment,
}

impl Reply<'_> {
    fn fence(&self, features: Features) -> Option<String> {
        let place = self
            .to
            .place
            .as_ref()
            .filter(|place| place.side == Side::New && place.line > 0)?;
        suggestion_fence(
            features,
            place
                .line
                .saturating_sub(place.first_line.unwrap_or(place.line)),
        )
    }

    pub async fn can_suggest(&self) -> bool {
        self.fence(self.forge.features().await).is_some()
    }

    /// A model's words, through the filter.
    pub async fn relay(&self, text: &str, may_suggest: bool, said: Said<'_>) -> Result<()> {
        let features = self.forge.features().await;
        let (fence, mut room) = (
            self.fence(features).filter(|_| may_suggest),
            features.longest_comment.min(30_000) - 2000,
        );
        let most = room;
        loop {
            // A cut could leave half a suggestion.
            let safe = prose_suggesting(
                &shorten(text, room),
                fence.as_deref().filter(|_| text.len() <= room),
            );
            if safe.len() <= most {
                return self.say(&safe, said).await;
            }
            room /= 2;
        }
    }

    /// Our own words. Whatever is not ours in them must have gone through `one_line` or `code_span`.
    pub async fn say(&self, markdown: &str, said: Said<'_>) -> Result<()> {
        let key = self.to.key();
        let marker = match said {
            Said::Seen => format!("seen {key}"),
            Said::Answer => format!("answer {key}"),
            Said::Declined(fingerprint) => format!("answer {key} declined {fingerprint}"),
        };
        // Without threads, a quote shows what is being answered.
        let quote = if self.to.thread.is_empty() {
            format!("> {}\n\n", one_line(&shorten(&self.to.body, 200)))
        } else {
            String::new()
        };
        self.forge
            .reply(
                self.pull,
                self.to,
                &format!(
                    "{quote}{markdown}\n\n{}",
                    hide(self.forge.features().await, &marker)
                ),
            )
            .await
    }
}

//! Confluence Cloud and Data Center.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use deputy_core::secrets;
use deputy_core::ticket::Ticket;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use crate::site::{Site, Visit};
use crate::text;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Id(u64),
    Title { space: String, title: String },
}

impl Address {
    pub fn of(site: &Site, link: &Url) -> Option<Self> {
        let query = |name: &str| {
            link.query_pairs()
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.into_owned())
        };
        let decoded = |part: &str| {
            percent_decode_str(&part.replace('+', " "))
                .decode_utf8_lossy()
                .into_owned()
        };
        match site.path_of(link)?.as_slice() {
            ["spaces", _, "pages", "edit-v2" | "edit", id, ..] | ["spaces", _, "pages", id, ..] => {
                id.parse().ok().map(Self::Id)
            }
            ["x", code, ..] => tiny_id(code).map(Self::Id),
            ["display", space, title, ..] if !title.is_empty() => Some(Self::Title {
                space: decoded(space),
                title: decoded(title),
            }),
            ["pages", "tinyurl.action"] => tiny_id(&query("urlIdentifier")?).map(Self::Id),
            _ => match query("pageId").or_else(|| query("homepageId")) {
                Some(id) => id.parse().ok().map(Self::Id),
                None => Some(Self::Title {
                    space: query("spaceKey")?,
                    title: query("title")?,
                }),
            },
        }
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Id(id) => write!(f, "{id}"),
            Self::Title { space, title } => write!(f, "\"{title}\" in {space}"),
        }
    }
}

/// The id's little-endian bytes in base64, with the two signs of the URL-safe kind swapped.
fn tiny_id(code: &str) -> Option<u64> {
    let bytes = BASE64_STANDARD
        .decode(format!(
            "{:A<11}=",
            code.replace('-', "/").replace('_', "+")
        ))
        .ok()?;
    Some(u64::from_le_bytes(bytes.try_into().ok()?))
}

pub(crate) async fn read(visit: &Visit<'_>, address: &Address) -> Result<Ticket, String> {
    let site = visit.site;
    let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let first = |mut list: Value| {
        list.pointer_mut("/results/0")
            .map(Value::take)
            .ok_or("it does not exist, or the bot's account may not see it")
    };
    visit.admit(match address {
        Address::Id(_) => None,
        Address::Title { space, .. } => Some(space),
    })?;
    let page = match (site.settings.is_cloud(), address) {
        (true, Address::Id(id)) => {
            site.get(&format!("/api/v2/pages/{id}?body-format=storage"))
                .await?
        }
        (true, Address::Title { space, title }) => {
            let space = id_at(
                &first(
                    site.get(&format!("/api/v2/spaces?keys={}", encoded(space)))
                        .await?,
                )?["id"],
            )?;
            first(
                site.get(&format!(
                    "/api/v2/pages?space-id={space}&title={}&body-format=storage",
                    encoded(title)
                ))
                .await?,
            )?
        }
        (false, Address::Id(id)) => {
            site.get(&format!("/rest/api/content/{id}?expand=body.storage,space"))
                .await?
        }
        (false, Address::Title { space, title }) => first(
            site.get(&format!(
                "/rest/api/content?spaceKey={}&title={}&expand=body.storage,space",
                encoded(space),
                encoded(title)
            ))
            .await?,
        )?,
    };
    // A link can name any space, so only the answer counts.
    let space = if site.settings.is_cloud() {
        site.get(&format!("/api/v2/spaces/{}", id_at(&page["spaceId"])?))
            .await?
    } else {
        page["space"].clone()
    };
    visit.admit(Some(space["key"].as_str().unwrap_or_default()))?;
    let id = id_at(&page["id"])?;
    Ok(Ticket {
        name: format!("Page {id}"),
        title: secrets::mask(page["title"].as_str().unwrap_or_default()).into_owned(),
        url: format!("{}/pages/viewpage.action?pageId={id}", site.web_url),
        text: secrets::mask(&text::from_storage(
            page["body"]["storage"]["value"]
                .as_str()
                .unwrap_or_default(),
        ))
        .into_owned(),
        is_background: true,
    })
}

fn id_at(id: &Value) -> Result<u64, &'static str> {
    id.as_u64()
        .or_else(|| id.as_str()?.parse().ok())
        .ok_or("the answer is not what Confluence sends")
}

#[cfg(test)]
mod tests {
    #[test]
    fn tiny_links_are_decoded() {
        assert_eq!(
            ["LIQHD", "-w", "_A", "far-too-long-a-code"].map(super::tiny_id),
            [Some(201_819_180), Some(255), Some(248), None]
        );
    }
}

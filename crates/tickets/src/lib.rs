//! Finds the tickets and pages that a change names, and reads those that its repository may see.
//!
//! A link only says which ticket is meant. Every request goes to an address from the settings.

mod confluence;
mod jira;
mod site;
pub mod text;

use std::collections::HashSet;
use std::sync::LazyLock;

use deputy_core::settings::{Settings, TrackerKind};
use deputy_core::ticket::Tickets;
use deputy_http::Client;
use futures::future::join_all;
use regex::Regex;
use site::{Site, Visit};
use url::Url;

const MOST_TICKETS: usize = 5;
const MOST_PAGES: usize = 5;

#[derive(Clone, Default)]
pub struct Trackers {
    sites: Vec<Site>,
}

/// The repository that wants to read.
#[derive(Debug, Clone, Copy)]
pub struct Reader<'a> {
    pub forge: &'a str,
    pub repository: &'a str,
    pub is_public: bool,
}

impl Trackers {
    pub fn new(settings: &Settings, client: &Client) -> Self {
        Self {
            sites: settings
                .trackers
                .iter()
                .map(|(name, settings)| Site::new(name, settings, client))
                .collect(),
        }
    }

    /// Each tracker's name, and who we are there.
    pub async fn check(&self) -> Vec<(&str, Result<String, String>)> {
        join_all(
            self.sites
                .iter()
                .map(async |site| (site.name.as_str(), site.check().await)),
        )
        .await
    }

    /// `texts` are the title, the description and the commit messages. What fails becomes a warning.
    pub async fn read(&self, reader: Reader<'_>, texts: &[&str], branch: &str) -> Tickets {
        let (mut tickets, text) = (Tickets::default(), texts.join("\n"));
        let is_jira =
            |site: &&Site| matches!(site.settings.kind, TrackerKind::Jira | TrackerKind::JiraDc);
        let (jiras, wikis): (Vec<&Site>, Vec<&Site>) = self.sites.iter().partition(is_jira);
        let [jiras, wikis]: [Vec<Visit<'_>>; 2] =
            [jiras, wikis].map(|sites| sites.into_iter().map(|site| site.visit(reader)).collect());

        let mut links = links_in(&text);
        let keys = jira::mentions(&jiras, &text, branch);
        for (mention, result) in keys
            .iter()
            .zip(join_all(keys.iter().take(MOST_TICKETS).map(jira::read)).await)
        {
            match result {
                Ok(issue) => {
                    links.extend(
                        issue
                            .tickets
                            .iter()
                            .flat_map(|ticket| links_in(&ticket.text))
                            .chain(issue.links),
                    );
                    tickets.read.extend(issue.tickets);
                    tickets.warnings.extend(issue.warnings);
                }
                Err(why) if mention.is_certain => tickets.warnings.push(format!(
                    "The ticket {} could not be read: {why}.",
                    mention.key
                )),
                Err(_) => {}
            }
        }

        let mut seen = HashSet::new();
        let pages: Vec<_> = links
            .iter()
            .filter_map(|link| {
                wikis
                    .iter()
                    .find_map(|wiki| Some((wiki, confluence::Address::of(wiki.site, link)?)))
            })
            .filter(|(wiki, address)| seen.insert((&wiki.site.name, address.clone())))
            .collect();
        for ((_, address), result) in pages.iter().zip(
            join_all(
                pages
                    .iter()
                    .take(MOST_PAGES)
                    .map(|(wiki, address)| confluence::read(wiki, address)),
            )
            .await,
        ) {
            match result {
                Ok(page) => tickets.read.push(page),
                Err(why) => tickets
                    .warnings
                    .push(format!("The page {address} could not be read: {why}.")),
            }
        }
        if keys.len() > MOST_TICKETS || pages.len() > MOST_PAGES {
            tickets.warnings.push(format!(
                "Only the first {MOST_TICKETS} tickets and {MOST_PAGES} pages were read."
            ));
        }
        // A ticket that was named itself outranks its copy as another's parent.
        tickets.read.sort_by_key(|ticket| ticket.is_background);
        let mut seen = HashSet::new();
        tickets
            .read
            .retain(|ticket| seen.insert(ticket.url.clone()));
        tickets
    }
}

static LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"https?://[^\s<>()\[\]|"`]+"#).expect("a valid pattern"));

fn links_in(text: &str) -> Vec<Url> {
    LINK.find_iter(text)
        .filter_map(|link| {
            Url::parse(
                link.as_str()
                    .trim_end_matches(['.', ',', ';', ':', '!', '?', '*']),
            )
            .ok()
        })
        .collect()
}

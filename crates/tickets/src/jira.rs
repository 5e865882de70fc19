//! Jira Cloud and Data Center.

use std::sync::LazyLock;

use deputy_core::secrets;
use deputy_core::ticket::Ticket;
use regex::Regex;
use serde_json::Value;
use url::Url;

use crate::site::Visit;
use crate::{LINK, links_in, text};

/// Standards and names that look like keys. Listing one in `access` makes it a project.
const NOT_PROJECTS: &str = "UTF UCS SHA MD CRC AES RSA DES HMAC ISO IEC IEEE ANSI RFC PEP CVE CWE GHSA RUSTSEC OWASP TLS SSL HTTP IPV GPT ES ECMA ECMASCRIPT JSR JEP JDK JAVA PYTHON NODE \
    PKCS FIPS NIST BASE LATIN WINDOWS CP GPL LGPL AGPL BSD APACHE MPL CC X86 ARM AMD INT UINT COVID UTC GMT PR MR ISSUE PATCH STEP PHASE PART TOP";

pub(crate) struct Mention<'a> {
    visit: &'a Visit<'a>,
    pub key: String,
    /// Otherwise it may be any word with a number, and failing to read it is no news.
    pub is_certain: bool,
}

pub(crate) struct Issue {
    /// It, and its parent.
    pub tickets: Vec<Ticket>,
    pub links: Vec<Url>,
    pub warnings: Vec<String>,
}

/// The likeliest first.
pub(crate) fn mentions<'a>(visits: &'a [Visit<'a>], text: &str, branch: &str) -> Vec<Mention<'a>> {
    let mut found: Vec<Mention<'a>> = Vec::new();
    for link in links_in(text) {
        for visit in visits
            .iter()
            .filter(|visit| visit.site.path_of(&link).is_some())
        {
            found.extend(
                keys_in(&link[url::Position::BeforePath..])
                    .filter(|key| *key == key.to_uppercase())
                    .map(|key| Mention {
                        visit,
                        key,
                        is_certain: true,
                    }),
            );
        }
    }
    // A key in a link to another site is that site's.
    let words = keys_in(&LINK.replace_all(text, " "))
        .map(|key| (key, false))
        .collect::<Vec<_>>();
    for (written, is_branch) in words
        .into_iter()
        .chain(keys_in(branch).map(|key| (key, true)))
    {
        let key = written.to_uppercase();
        let project = project_of(&key);
        let listing = visits.iter().find(|visit| visit.lists(project));
        let open = visits.iter().find(|visit| visit.allows(project));
        let is_plausible = !NOT_PROJECTS.split_whitespace().any(|word| word == project);
        let visit = match listing {
            Some(visit) => Some(visit),
            None if is_plausible && key == written => open.or(visits.first()),
            None => open.filter(|_| is_plausible && is_branch),
        };
        found.extend(visit.map(|visit| Mention {
            visit,
            is_certain: listing.is_some() || key == written,
            key,
        }));
    }
    found.sort_by_key(|mention| {
        (
            !mention.visit.allows(project_of(&mention.key)),
            !mention.is_certain,
        )
    });
    let mut seen = std::collections::HashSet::new();
    found.retain(|mention| seen.insert(mention.key.clone()));
    found
}

fn keys_in(text: &str) -> impl Iterator<Item = String> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([A-Za-z0-9]+)-([1-9][0-9]{0,8})([A-Za-z0-9]|\.[0-9])?")
            .expect("a valid pattern")
    });
    KEY.captures_iter(text)
        .filter(|key| {
            key.get(3).is_none()
                && (2..=20).contains(&key[1].len())
                && key[1].starts_with(char::is_alphabetic)
        })
        .map(|key| key[0].to_owned())
}

fn project_of(key: &str) -> &str {
    key.rsplit_once('-').map_or(key, |(project, _)| project)
}

pub(crate) async fn read(mention: &Mention<'_>) -> Result<Issue, String> {
    let visit = mention.visit;
    let (ticket, parent) = fetch(visit, &mention.key).await?;
    let mut issue = Issue {
        links: Vec::new(),
        warnings: Vec::new(),
        tickets: Vec::new(),
    };
    // Linking can be switched off, and then there are none.
    if let Ok(Value::Array(links)) = visit
        .site
        .get(&path(visit, &ticket.name, "/remotelink"))
        .await
    {
        issue.links.extend(
            links
                .iter()
                .filter_map(|link| Url::parse(link["object"]["url"].as_str()?).ok()),
        );
    }
    issue.tickets.push(ticket);
    if let Some(parent) = parent {
        match fetch(visit, &parent).await {
            Ok((ticket, _)) => issue.tickets.push(Ticket {
                is_background: true,
                ..ticket
            }),
            Err(why) => issue.warnings.push(format!(
                "The parent of {} could not be read: {why}.",
                mention.key
            )),
        }
    }
    Ok(issue)
}

fn path(visit: &Visit<'_>, key: &str, rest: &str) -> String {
    format!(
        "/rest/api/{}/issue/{key}{rest}",
        if visit.site.settings.is_cloud() { 3 } else { 2 }
    )
}

/// The ticket, and its parent's key.
async fn fetch(visit: &Visit<'_>, key: &str) -> Result<(Ticket, Option<String>), String> {
    let key_at = |issue: &Value| {
        issue["key"]
            .as_str()
            .filter(|key| {
                key.chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            })
            .map(str::to_owned)
    };
    visit.admit(Some(project_of(key)))?;
    let issue = visit.site.get(&path(visit, key, "?expand=names")).await?;
    // A moved issue answers under its new key.
    let key = key_at(&issue).ok_or("the answer is not a Jira issue")?;
    visit.admit(Some(project_of(&key)))?;

    let fields = &issue["fields"];
    let wanted = visit
        .site
        .settings
        .acceptance_field
        .as_deref()
        .unwrap_or("Acceptance Criteria");
    let by_name = issue["names"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, name)| {
            name.as_str()
                .is_some_and(|name| name.eq_ignore_ascii_case(wanted))
        });
    let criteria = std::iter::once(wanted)
        .chain(by_name.map(|(id, _)| id.as_str()))
        .map(|id| field_text(&fields[id]))
        .find(|text| !text.is_empty());
    let text = format!(
        "{}{}",
        field_text(&fields["description"]),
        criteria.map_or(String::new(), |criteria| format!(
            "\n\n# Acceptance criteria\n\n{criteria}"
        ))
    );
    let ticket = Ticket {
        url: format!("{}/browse/{key}", visit.site.web_url),
        name: key,
        title: secrets::mask(fields["summary"].as_str().unwrap_or_default()).into_owned(),
        text: secrets::mask(text.trim()).into_owned(),
        is_background: false,
    };
    Ok((ticket, key_at(&fields["parent"])))
}

fn field_text(field: &Value) -> String {
    match field {
        Value::String(markup) => text::from_wiki(markup),
        Value::Array(items) => items
            .iter()
            .map(|item| format!("- {}\n", field_text(item)))
            .collect(),
        Value::Object(_) if field["type"] == "doc" => text::from_adf(field),
        // An option of a list, or an item of a checklist.
        Value::Object(option) => option
            .get("value")
            .or(option.get("name"))
            .map(field_text)
            .unwrap_or_default(),
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_are_found_in_branches_but_not_in_versions() {
        let keys: Vec<_> = super::keys_in(
            "feature/SHOP-12_total [AB2-7]: lib-1.2 X-1 AB-0 AB-3x 12-34 ends with OPS-9.",
        )
        .collect();
        assert_eq!(keys, ["SHOP-12", "AB2-7", "OPS-9"]);
    }
}

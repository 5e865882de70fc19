//! `deputy doctor`

use deputy_core::settings::{ForgeSettings, Settings};
use deputy_http::Client;
use deputy_llm::Model;
use deputy_review::Engine;
use deputy_tickets::Trackers;
use futures::future::{join, join_all};

use crate::failure::{Exit, Failure};
use crate::terminal::{self, GREEN, RED, YELLOW, harmless};
use crate::{local, settings};

enum Verdict {
    Works(String),
    /// Nothing is broken, but something is missing.
    Advice(String),
    Fails(String),
}

impl<E: ToString> From<Result<String, E>> for Verdict {
    fn from(result: Result<String, E>) -> Self {
        result.map_or_else(|error| Self::Fails(error.to_string()), Self::Works)
    }
}

pub async fn run(settings: &Settings) -> Result<Exit, Failure> {
    let settings = &deputy_server::with_dashboard_settings(settings).await?;
    let client = local::client(settings)?;
    let has_server = !settings.forges.is_empty()
        || settings.database.url.is_some()
        || deputy_server::own_database(settings).exists();
    let mut checks: Vec<(String, Verdict)> = vec![("git".to_owned(), deputy_git::version().into())];
    if has_server {
        checks.push((
            "database".to_owned(),
            deputy_server::open_store(settings)
                .await
                .map(|_| "opens, and is up to date".to_owned())
                .into(),
        ));
    }
    let cache_folder = if has_server {
        settings.server.data_dir.join("cache")
    } else {
        settings::cache_folder()
    };
    let Engine {
        retrieval,
        web_search,
        osv,
        ..
    } = Engine::new(settings, &cache_folder, &client);
    if let Some(search) = web_search {
        checks.push((
            "web_search".to_owned(),
            search
                .search("test")
                .await
                .map(|_| "answers".to_owned())
                .into(),
        ));
    }
    if let Some(osv) = osv {
        checks.push((
            "osv".to_owned(),
            osv.ping().await.map(|()| "answers".to_owned()).into(),
        ));
    }
    checks.push(("cache".to_owned(), retrieval.cache.check().into()));
    if let Some(loaded) = retrieval.semantic.vectors().await {
        // Reviews go on without it, and a closed network cannot have it.
        let verdict = loaded.map_or_else(Verdict::Advice, |_| {
            Verdict::Works(format!("{} is loaded", settings.embeddings.model))
        });
        checks.push(("embeddings".to_owned(), verdict));
    }
    if let Some(reranker) = &retrieval.reranker {
        let answer = reranker.similarities("one", &["two".to_owned()]).await;
        checks.push((
            "embeddings.rerank".to_owned(),
            answer
                .map(|_| format!("{} answers", reranker.settings.model))
                .into(),
        ));
    }

    let models = settings
        .model_specs()
        .into_iter()
        .map(async |(role, spec)| {
            (
                format!("models.{role}"),
                Model::probe(spec, &client).await.into(),
            )
        });
    let forges = settings
        .forges
        .iter()
        .map(async |(name, forge)| (format!("forges.{name}"), check_forge(forge, &client).await));
    let (models, forges) = join(join_all(models), join_all(forges)).await;
    if models.is_empty() {
        checks.push(("models".to_owned(), Verdict::Advice("none, so reviews are partial. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add [models.default]".to_owned())));
    }
    checks.extend(models);
    if forges.is_empty() {
        checks.push((
            "forges".to_owned(),
            Verdict::Advice(
                "none. `deputy review` needs none; for webhooks, add [forges.NAME]".to_owned(),
            ),
        ));
    }
    checks.extend(forges);
    let trackers = Trackers::new(settings, &client);
    checks.extend(
        trackers
            .check()
            .await
            .into_iter()
            .map(|(name, result)| (format!("trackers.{name}"), result.into())),
    );

    if settings.sandbox.enabled {
        checks.extend(
            deputy_fix::check(&settings.sandbox)
                .await
                .into_iter()
                .map(|(name, result)| (name, result.into())),
        );
    }

    let width = checks.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let line = |(name, verdict): &(String, Verdict)| {
        let (colour, word, detail) = match verdict {
            Verdict::Works(detail) => (GREEN, "ok", detail),
            Verdict::Advice(detail) => (YELLOW, "note", detail),
            Verdict::Fails(detail) => (RED, "FAIL", detail),
        };
        format!(
            "{colour}{word:4}{colour:#}  {name:width$}  {}\n",
            harmless(detail)
        )
    };
    terminal::print(&checks.iter().map(line).collect::<String>())?;
    Ok(
        if checks
            .iter()
            .any(|(_, verdict)| matches!(verdict, Verdict::Fails(_)))
        {
            Exit::PartFailed
        } else {
            Exit::Done
        },
    )
}

async fn check_forge(settings: &ForgeSettings, client: &Client) -> Verdict {
    let signed_in = async { deputy_forge::connect(settings, client)?.check().await };
    match signed_in.await {
        Ok(who) if settings.webhook_secret().is_none() => Verdict::Fails(format!(
            "{who}, but `webhook_secret` is missing, so `deputy serve` will not start"
        )),
        Err(error @ deputy_forge::ForgeError::Unavailable { .. }) => Verdict::Fails(format!(
            "{error}. Check that {} is right, and is up",
            settings.api_url()
        )),
        result => result.into(),
    }
}

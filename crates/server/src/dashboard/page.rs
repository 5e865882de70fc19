//! Renders templates. Every value in them is escaped.

use std::sync::{Arc, LazyLock};

use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use deputy_store::StoreError;
use minijinja::{Environment, HtmlEscape, Value, context};

use crate::access::Visitor;
use crate::hub::Hub;
use crate::routes::Refusal;
use crate::services::Services;

macro_rules! templates {
    ($($name:literal),+) => { [$((concat!($name, ".html"), include_str!(concat!("../../web/", $name, ".html")))),+] };
}

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.add_filter("time", time);
    templates.add_filter("span", span);
    templates.add_filter("ago", |then: i64| {
        format!(
            "{} ago",
            span((deputy_store::now() - then).max(1000) as f64)
        )
    });
    templates.add_filter("amount", amount);
    templates.add_filter("prose", prose);
    templates.add_filter("in_url", |text: &str| {
        url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>()
    });
    for (name, text) in templates!(
        "base",
        "parts",
        "trouble",
        "sign_in",
        "overview",
        "reviews",
        "review",
        "prompts",
        "notes",
        "audit",
        "agents",
        "preview",
        "analytics",
        "experiment",
        "connections",
        "github",
        "editor"
    ) {
        templates
            .add_template(name, text)
            .unwrap_or_else(|error| panic!("a built-in page is wrong: {error}"));
    }
    templates
});

pub(super) type Shown = Result<Response, Trouble>;

/// One request by someone who is signed in.
#[derive(Clone)]
pub(super) struct Page {
    pub visitor: Visitor,
    pub services: Arc<Services>,
    pub hub: Arc<Hub>,
    pub home: String,
    pub uri: Uri,
}

impl Page {
    pub fn show(&self, template: &str, values: Value) -> Shown {
        let is_saved = self
            .uri
            .query()
            .is_some_and(|query| query.split('&').any(|pair| pair == "saved"));
        Ok(render(
            template,
            context! { visitor => self.visitor, here => self.uri.to_string(), home => self.home, is_saved, ..values },
        ))
    }
}

pub(super) fn render(template: &str, values: Value) -> Response {
    match TEMPLATES
        .get_template(template)
        .and_then(|template| template.render(values))
    {
        Ok(html) => Html(html).into_response(),
        Err(error) => {
            tracing::error!(%error, "a page could not be rendered");
            (
                StatusCode::INTERNAL_SERVER_ERROR,
                "This page could not be shown. The server's log has the cause.",
            )
                .into_response()
        }
    }
}

/// A refusal, as a page.
pub(super) struct Trouble(Refusal);

impl Trouble {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self(Refusal(status, message.to_string()))
    }

    pub fn for_admins() -> Self {
        Self::new(
            StatusCode::FORBIDDEN,
            "that is for admins, and you are signed in as a viewer. Ask an admin",
        )
    }
}

impl From<Refusal> for Trouble {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl From<StoreError> for Trouble {
    fn from(error: StoreError) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        let Refusal(status, message) = self.0;
        (
            status,
            render(
                "trouble.html",
                context! { title => status.canonical_reason(), message },
            ),
        )
            .into_response()
    }
}

fn time(milliseconds: i64) -> String {
    chrono::DateTime::from_timestamp_millis(milliseconds)
        .unwrap_or_default()
        .format("%Y-%m-%d %H:%M UTC")
        .to_string()
}

fn span(milliseconds: f64) -> String {
    match milliseconds / 1000.0 {
        seconds @ ..90.0 => format!("{seconds:.0} s"),
        seconds @ ..5400.0 => format!("{:.0} min", seconds / 60.0),
        seconds @ ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        seconds => format!("{:.0} days", seconds / 86_400.0),
    }
}

fn amount(number: f64) -> String {
    match number {
        ..10_000.0 if number.fract() == 0.0 => number.to_string(),
        ..10_000.0 => format!("{number:.2}"),
        ..1e6 => format!("{:.0}k", number / 1e3),
        _ => format!("{:.1}M", number / 1e6),
    }
}

/// Text with its backticks shown as code. Nothing else in it is markup.
fn prose(text: &str) -> Value {
    let last = text.matches('`').count();
    let parts = text.split('`').enumerate().map(|(at, part)| match at % 2 {
        0 => HtmlEscape(part).to_string(),
        _ if at == last => format!("`{}", HtmlEscape(part)),
        _ => format!("<code>{}</code>", HtmlEscape(part)),
    });
    Value::from_safe_string(parts.collect())
}

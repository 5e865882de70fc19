//! An agent is data: a prompt file that begins with its inputs and defaults.

use deputy_core::settings::ReviewSettings;
use serde::Deserialize;

macro_rules! agents {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../prompts/agents/", $name, ".md")))),+] };
}

const BUILT_IN: [(&str, &str); 6] = agents!(
    "error",
    "security",
    "business",
    "performance",
    "maintainability",
    "communication"
);

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Agent {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub task: String,
    /// For findings that name none.
    pub bucket: String,
    pub threshold: f64,
    pub inputs: Vec<Input>,
}

/// What an agent gets beyond the title, the description and the diff.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Input {
    Code,
    Ticket,
}

/// The agents that are on, with the settings applied.
pub(crate) fn enabled(settings: &ReviewSettings) -> Vec<Agent> {
    let configure = |(name, file): (&str, &str)| {
        let own = settings.agents.get(name).cloned().unwrap_or_default();
        let agent = parse(name, file);
        own.enabled.unwrap_or(true).then(|| Agent {
            threshold: own.threshold.unwrap_or(agent.threshold),
            ..agent
        })
    };
    BUILT_IN.into_iter().filter_map(configure).collect()
}

fn parse(name: &str, file: &str) -> Agent {
    let (defaults, task) = file
        .trim_start_matches("+++")
        .split_once("+++")
        .expect("an agent's file begins with its defaults");
    let agent: Agent = toml::from_str(defaults)
        .unwrap_or_else(|error| panic!("the built-in agent {name} is wrong: {error}"));
    Agent {
        name: name.to_owned(),
        task: task.trim().to_owned(),
        ..agent
    }
}

//! An agent is data: a prompt file that begins with its inputs and defaults, or a section of the settings.

use deputy_core::file_kind::is_documentation;
use deputy_core::settings::{
    AgentSettings, BUILT_IN_AGENTS, PathPatterns, Pattern, ReviewSettings,
};
use deputy_core::text::shorten;
use serde::Deserialize;

use crate::material::Part;

macro_rules! agents {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../prompts/agents/", $name, ".md")))),+] };
}

const BUILT_IN: [(&str, &str); 8] = agents!(
    "error",
    "security",
    "business",
    "performance",
    "consistency",
    "maintainability",
    "communication",
    "port"
);
const CUSTOM_THRESHOLD: f64 = 0.7;
const LONGEST_SETTING: usize = 8000;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Agent {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub task: String,
    #[serde(skip)]
    pub instructions: String,
    /// Empty for all.
    #[serde(skip)]
    pub paths: Vec<Pattern>,
    /// For findings that name none.
    pub bucket: String,
    pub threshold: f64,
    pub inputs: Vec<Input>,
    /// It also runs where only documentation changed.
    reads_prose: bool,
}

/// What an agent gets beyond the title, the description and the diff.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Input {
    Code,
    Docs,
    Ticket,
    /// Both versions of a port, in place of the diff. It runs on nothing else.
    Port,
}

impl Agent {
    /// One that reports whatever it finds.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    pub fn covers(&self, path: &str) -> bool {
        self.paths.is_empty() || PathPatterns::new(&self.paths).matching(path).is_some()
    }

    /// Documentation wakes an agent only if it reads prose, or was given those very paths.
    pub fn wakes_for(&self, part: &Part) -> bool {
        part.port.is_some() == self.inputs.contains(&Input::Port)
            && part.paths.iter().any(|path| {
                self.covers(path)
                    && (self.reads_prose || !self.paths.is_empty() || !is_documentation(path))
            })
    }
}

/// The agents that are on, with the settings applied. One that reads related code comes first,
/// so that the first call caches the longest prefix.
pub(crate) fn enabled(settings: &ReviewSettings) -> Vec<Agent> {
    let custom = settings
        .agents
        .keys()
        .filter(|name| !BUILT_IN_AGENTS.contains(&name.as_str()));
    let custom = custom.map(|name| Agent {
        name: name.clone(),
        bucket: name.clone(),
        threshold: CUSTOM_THRESHOLD,
        inputs: vec![Input::Code],
        ..Agent::default()
    });
    let configure = |agent: Agent| {
        let AgentSettings {
            enabled,
            threshold,
            prompt,
            instructions,
            paths,
        } = settings
            .agents
            .get(&agent.name)
            .cloned()
            .unwrap_or_default();
        let fitted = |text: String| shorten(text.trim(), LONGEST_SETTING).into_owned();
        enabled.unwrap_or(true).then(|| Agent {
            threshold: threshold.unwrap_or(agent.threshold),
            task: prompt.map_or(agent.task, fitted),
            instructions: instructions.map(fitted).unwrap_or_default(),
            paths: paths.unwrap_or_default(),
            ..agent
        })
    };
    let mut agents: Vec<Agent> = BUILT_IN
        .into_iter()
        .map(parse)
        .chain(custom)
        .filter_map(configure)
        .collect();
    if let Some(first) = agents
        .iter()
        .position(|agent| agent.inputs.contains(&Input::Code))
    {
        agents[..=first].rotate_right(1);
    }
    agents
}

fn parse((name, file): (&str, &str)) -> Agent {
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

//! Finds meaning that was lost when code changed language, by the EISP method. Nothing is run.

mod chain;
mod decompose;
mod detect;
mod map;
#[cfg(test)]
mod tests;
mod version;

use std::sync::{Arc, OnceLock};

pub(crate) use chain::run;
use deputy_core::finding::Finding;
use deputy_core::text::shorten;
use deputy_syntax::TokenKind;
pub(crate) use detect::detect;
use map::SourceMap;
use minijinja::context;
use version::Version;

use crate::material::Part;
use crate::prompts;
use crate::reference::Reference;

pub(crate) const AGENT: &str = "port";
/// Of both versions in one part. A model maps more lines badly.
const LARGEST_PART_BYTES: usize = 30_000;
const MOST_NOTE_BYTES: usize = 16_000;

/// Code, and its translation.
pub(crate) struct Port {
    pub source: Arc<Version>,
    pub target: Arc<Version>,
    sections: Vec<Section>,
    /// `review.port_depth`
    depth: usize,
    map: OnceLock<SourceMap>,
}

/// A function in both versions, or all that lies outside those.
#[derive(Debug, Clone, Default)]
struct Section {
    source: Vec<u32>,
    target: Vec<u32>,
}

impl Port {
    fn new(source: Arc<Version>, target: Arc<Version>, sections: Vec<Section>) -> Self {
        Self {
            source,
            target,
            sections,
            depth: 1,
            map: OnceLock::new(),
        }
    }

    fn whole(source: Arc<Version>, target: Arc<Version>, twins: Vec<Section>) -> Self {
        let mut port = Self::new(source, target, twins);
        let outside = |version: &Version, taken: Vec<u32>| {
            version
                .all_lines()
                .filter(|line| taken.binary_search(line).is_err())
                .collect()
        };
        let rest = Section {
            source: outside(&port.source, port.source_lines()),
            target: outside(&port.target, port.target_lines()),
        };
        port.sections.push(rest);
        port
    }

    fn lines(&self, side: fn(&Section) -> &[u32]) -> Vec<u32> {
        let mut lines: Vec<u32> = self.sections.iter().flat_map(side).copied().collect();
        lines.sort_unstable();
        lines
    }

    fn source_lines(&self) -> Vec<u32> {
        self.lines(|section| &section.source)
    }

    fn target_lines(&self) -> Vec<u32> {
        self.lines(|section| &section.target)
    }

    fn bytes(&self, section: &Section) -> usize {
        self.source.numbered(&section.source).len() + self.target.numbered(&section.target).len()
    }

    /// Whole functions go together while they fit. A longer one is cut in proportion.
    fn split(self, most_bytes: usize) -> Vec<Self> {
        let mut groups: Vec<(usize, Vec<Section>)> = Vec::new();
        for section in &self.sections {
            let count = self.bytes(section).div_ceil(most_bytes);
            let share = |lines: &[u32], at: usize| {
                lines[lines.len() * at / count..lines.len() * (at + 1) / count].to_vec()
            };
            for piece in (0..count).map(|at| Section {
                source: share(&section.source, at),
                target: share(&section.target, at),
            }) {
                let bytes = self.bytes(&piece);
                match groups
                    .last_mut()
                    .filter(|(taken, _)| taken + bytes <= most_bytes)
                {
                    Some((taken, group)) => {
                        *taken += bytes;
                        group.push(piece);
                    }
                    None => groups.push((bytes, vec![piece])),
                }
            }
        }
        groups
            .into_iter()
            .map(|(_, sections)| {
                Self::new(Arc::clone(&self.source), Arc::clone(&self.target), sections)
            })
            .collect()
    }

    /// `room` is for all that is shown: both versions, the notes, and both again as pairs.
    pub fn into_parts(
        self,
        introduction: &str,
        reference: &Reference,
        depth: usize,
        room: usize,
    ) -> Vec<Part> {
        let part = |port: Self| {
            let side = |version: &Version, lines: &[u32]| context! { path => version.path, language => version.language.name, code => version.numbered(lines) };
            let (source, target) = (port.source_lines(), port.target_lines());
            let uses =
                [(&port.source, &source), (&port.target, &target)].map(|(version, lines)| {
                    (
                        version.language.family(),
                        version.tokens(lines.iter().copied(), &[TokenKind::Use]),
                    )
                });
            let notes = reference.for_port(&uses, MOST_NOTE_BYTES.min(room / 4));
            Part {
                paths: vec![port.target.path.clone()],
                opening: prompts::render(
                    "port/opening.md",
                    context! { introduction, source => side(&port.source, &source), target => side(&port.target, &target) },
                ),
                code: (!notes.is_empty()).then(|| {
                    prompts::render("port/notes.md", context! { notes => notes.trim_end() })
                }),
                port: Some(Self { depth, ..port }),
                ..Part::default()
            }
        };
        self.split(LARGEST_PART_BYTES.min(room / 4).max(400))
            .into_iter()
            .map(part)
            .collect()
    }

    fn lost_statements(&self, map: &SourceMap) -> Option<String> {
        let says_something =
            |line: &u32| !self.source.tokens([*line], &[TokenKind::Word]).is_empty();
        let lost: Vec<u32> = map.without_counterpart().filter(says_something).collect();
        let runs = lost
            .chunk_by(|above, below| above + 1 == *below)
            .map(|run| {
                if run.len() > 1 {
                    format!("{}-{}", run[0], run[run.len() - 1])
                } else {
                    run[0].to_string()
                }
            });
        (!lost.is_empty()).then(|| {
            format!(
                "These lines of `{}` have no counterpart in `{}`: {}.",
                self.source.path,
                self.target.path,
                shorten(&runs.collect::<Vec<_>>().join(", "), 200)
            )
        })
    }

    /// Adds the line that a finding's lines translate. It comes from the map, so no model can misquote it.
    pub fn cite_source(&self, finding: &mut Finding) {
        let is_ours = finding.path == self.target.path
            && finding.agents.iter().any(|agent| agent == AGENT)
            && self.target_lines().contains(&finding.line);
        let lines = (finding.line..=finding.end_line).chain((1..finding.line).rev());
        if let Some(line) = self
            .map
            .get()
            .filter(|_| is_ours)
            .and_then(|map| lines.into_iter().find_map(|line| map.source_of(line)))
        {
            let code = shorten(self.source.text.line(line).unwrap_or_default().trim(), 200);
            let ticks = if code.contains('`') {
                ["`` ", " ``"]
            } else {
                ["`"; 2]
            };
            finding.description += &format!(
                "\n\nThe source, at `{}:{line}`: {}{code}{}",
                self.source.path, ticks[0], ticks[1]
            );
        }
    }
}

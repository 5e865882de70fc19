//! The way of one review.

use std::path::Path;
use std::sync::Arc;

use deputy_core::diff::Change;
use deputy_core::finding::Finding;
use deputy_core::report::Report;
use deputy_core::settings::Settings;
use deputy_git::{GitError, Turns};
use deputy_http::Client;
use deputy_index::{Context, RankedFile};
use deputy_llm::Models;
use futures::future::{OptionFuture, join};

use crate::blend::Blender;
use crate::checks::{self, Osv};
use crate::desk::Desk;
use crate::material::{self, Brief, Material};
use crate::outcome::Proceedings;
use crate::panel::Panel;
use crate::tools::{Toolbox, WebSearch};
use crate::{Library, Progress, Retrieval, Subject, agents, audit, blocking, port};

static INDEXING: Turns = Turns::for_each_core();
static SEARCHING: Turns = Turns::for_each_core();

#[derive(Clone)]
pub struct Engine {
    pub models: Models,
    pub retrieval: Retrieval,
    pub web_search: Option<WebSearch>,
    pub osv: Option<Osv>,
    pub library: Library,
}

/// A review, with what an evaluation needs to go on from it.
pub(crate) struct Conducted {
    pub report: Report,
    /// The findings that fell below their threshold.
    pub unsure: Vec<Finding>,
    pub material: Arc<Material>,
    pub tools: Option<Arc<Toolbox>>,
}

/// The files that a bug report points to, likeliest first.
#[derive(Debug, serde::Serialize)]
pub struct Located {
    pub files: Vec<RankedFile>,
    pub warnings: Vec<String>,
}

impl Engine {
    /// `cache_folder` serves unless the settings name one.
    pub fn new(settings: &Settings, cache_folder: &Path, client: &Client) -> Self {
        Self {
            models: Models::new(settings.model_specs(), client),
            retrieval: Retrieval::new(settings, cache_folder, client),
            web_search: settings.web_search.url.clone().map(|url| WebSearch {
                url,
                client: client.clone(),
            }),
            osv: Osv::new(&settings.osv, client),
            library: Library::new(settings),
        }
    }

    /// Fails only if git does. What models do wrong is in the report.
    pub async fn review(
        &self,
        subject: Subject,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Report, GitError> {
        Ok(self.conduct(subject, progress).await?.report)
    }

    pub(crate) async fn conduct(
        &self,
        subject: Subject,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<Conducted, GitError> {
        let mut agents = agents::enabled(&subject.settings.values);
        agents.retain(|agent| !subject.request.is_only_port || agent.name == port::AGENT);
        let without_agents = self.reason_for_no_agents(&agents);
        let seeks_ports =
            without_agents.is_none() && agents.iter().any(|agent| agent.name == port::AGENT);

        progress(Progress::GatheringContext);
        let (own, retrieval) = (subject.clone(), self.retrieval.clone());
        let (mut change, codebase, checked, (ports, port_warning)) = INDEXING
            .take(blocking(move || {
                let change = material::read_change(&own)?;
                let is_needed = if without_agents.is_none() {
                    !change.files.is_empty()
                } else {
                    checks::need_index(&change)
                };
                let retrieval = if without_agents.is_none() && !own.request.is_only_port {
                    retrieval
                } else {
                    retrieval.without_vectors()
                };
                let codebase = is_needed
                    .then(|| retrieval.open(&own))
                    .transpose()?
                    .map(Arc::new);
                let checked = checks::run(
                    &own,
                    &change,
                    codebase.as_ref().map(|codebase| &codebase.index),
                )?;
                let ports = codebase
                    .as_ref()
                    .filter(|_| seeks_ports)
                    .map(|codebase| port::detect(&own, &change, &codebase.index))
                    .transpose()?;
                Ok::<_, GitError>((change, codebase, checked, ports.unwrap_or_default()))
            }))
            .await?;
        agents.retain(|agent| agent.name != port::AGENT || !ports.is_empty());
        let without_agents = self.reason_for_no_agents(&agents);
        let tools = codebase.clone().map(|codebase| {
            Arc::new(Toolbox::new(
                &subject,
                codebase,
                self.web_search.as_ref(),
                &self.library,
            ))
        });
        let desk = Desk::new(
            &subject.budget,
            self.models.fallback(),
            tools,
            subject.settings.values.review.max_tool_turns,
        );

        port_warning
            .into_iter()
            .for_each(|warning| desk.warn(warning));

        let mut brief = Brief {
            checked: checked.clone(),
            ports,
            library: self.library.clone(),
            ..Brief::default()
        };
        if let Some(planner) = self
            .models
            .for_role("plan")
            .filter(|_| subject.request.is_audit && codebase.is_some() && without_agents.is_none())
        {
            brief.kinds_of_bug = audit::plan(
                &desk,
                planner,
                &subject.request.focus,
                &mut change,
                &mut agents,
            )
            .await;
        }
        let panel = Panel::new(&agents, &self.models, !subject.request.skips_reflection);
        brief.room = panel.room_bytes(&subject.budget);
        brief.wants_docs = agents
            .iter()
            .any(|agent| agent.inputs.contains(&agents::Input::Docs));
        let own = subject.clone();
        let material = Arc::new(
            SEARCHING
                .take(blocking(move || {
                    material::gather(&own, change, codebase.as_deref(), brief)
                }))
                .await?,
        );

        let osv = self
            .osv
            .as_ref()
            .filter(|_| subject.settings.allows_check("osv"));
        let ((mut runs, summary), vulnerable) = join(
            panel.run(&desk, &material, progress),
            OptionFuture::from(osv.map(|osv| osv.check(&material.change))),
        )
        .await;

        progress(Progress::Blending);
        let mut findings = checked.clone();
        let failure = vulnerable
            .and_then(|checked| checked.map(|vulnerable| findings.extend(vulnerable)).err());
        findings.extend(
            runs.iter_mut()
                .flat_map(|run| std::mem::take(&mut run.harvest.findings)),
        );
        let blender = Blender {
            subject: &subject,
            material: &material,
            agents: &agents,
            desk: &desk,
            models: &self.models,
            places: subject.settings.values.review.max_comments,
        };
        let mut blended = blender.blend(findings).await?;
        blended.failures.extend(failure);
        for port in material.parts.iter().filter_map(|part| part.port.as_ref()) {
            blended
                .findings
                .iter_mut()
                .for_each(|finding| port.cite_source(finding));
        }
        let unsure = std::mem::take(&mut blended.unsure);
        let report = Proceedings {
            subject: &subject,
            material: &material,
            runs,
            summary,
            blended,
            checked,
            warnings: desk.warnings(),
            without_agents,
        }
        .report();
        Ok(Conducted {
            report,
            unsure,
            material,
            tools: desk.tools,
        })
    }

    fn reason_for_no_agents(&self, agents: &[agents::Agent]) -> Option<&'static str> {
        match (self.models.for_role("default"), agents.is_empty()) {
            (None, _) => Some(
                "No model is configured, so only the static checks ran. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add [models.default] to the settings.",
            ),
            (_, true) => Some("Every agent is switched off, so only the static checks ran."),
            _ => None,
        }
    }

    /// The source and the target of each port in a change. Calls no model.
    pub async fn ports(&self, subject: Subject) -> Result<Vec<(String, String)>, GitError> {
        let retrieval = self.retrieval.clone().without_vectors();
        blocking(move || {
            let (ports, _) = port::detect(
                &subject,
                &material::read_change(&subject)?,
                &retrieval.open(&subject)?.index,
            )?;
            Ok(ports
                .iter()
                .map(|port| (port.source.path.clone(), port.target.path.clone()))
                .collect())
        })
        .await
    }

    /// Adds the subject's SARIF to a finished report on the same change. Calls no model.
    pub async fn amend(&self, subject: Subject, mut report: Report) -> Result<Report, GitError> {
        let own = subject.clone();
        let (change, mut findings): (Change, _) = blocking(move || {
            let change = material::read_change(&own)?;
            checks::imported(&own, &change).map(|findings| (change, findings))
        })
        .await?;
        findings.retain(|finding| {
            !report
                .findings
                .iter()
                .any(|earlier| earlier.overlaps(finding))
        });
        let blender = Blender {
            subject: &subject,
            material: &Arc::new(Material {
                change,
                ..Material::default()
            }),
            agents: &[],
            desk: &Desk::new(&subject.budget, None, None, 0),
            models: &Models::default(),
            places: subject
                .settings
                .values
                .review
                .max_comments
                .saturating_sub(report.findings.len()),
        };
        let blended = blender.blend(findings).await?;
        report
            .ledger
            .iter_mut()
            .for_each(|ledger| ledger.add(&blended.findings));
        report.findings.extend(blended.findings);
        report.dropped.extend(blended.dropped);
        Ok(report)
    }

    /// The related code that the agents would see.
    pub async fn context(&self, subject: Subject) -> Result<Context, GitError> {
        let retrieval = self.retrieval.clone();
        blocking(move || material::context(&subject, &retrieval)).await
    }

    /// Ranks the files of the subject's head for a bug report. Calls no language model.
    pub async fn locate(
        &self,
        subject: Subject,
        report: String,
        limit: usize,
    ) -> Result<Located, GitError> {
        let retrieval = self.retrieval.clone();
        blocking(move || {
            let codebase = retrieval.open(&subject)?;
            let (files, warning) = codebase
                .index
                .locate(&report, codebase.search().vectors, limit);
            Ok(Located {
                files,
                warnings: codebase.warnings.into_iter().chain(warning).collect(),
            })
        })
        .await
    }
}

//! The server: webhooks come in, are stored, and become review jobs.

mod access;
mod actions;
mod api;
mod dashboard;
mod full_report;
mod hub;
mod jobs;
mod metrics;
mod oidc;
mod routes;
mod sarif;
mod services;
mod start;
mod subject;
mod values;
mod vault;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use deputy_core::settings::Settings;
pub use start::{StartError, open_store, own_database, with_dashboard_settings};
pub use subject::Hosted;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::hub::Hub;

/// Running reviews get this long to finish at shutdown. The rest go back into the queue.
const DRAIN: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    All,
    Web,
    Worker,
}

pub struct Server {
    hub: Arc<Hub>,
    listener: Option<TcpListener>,
    role: Role,
    /// Set on the one start that generated it.
    pub new_admin_token: Option<String>,
}

impl Server {
    /// Fails on a wrong setting, but asks no forge or model whether it is up.
    pub async fn start(settings: Settings, role: Role) -> Result<Self, StartError> {
        let mut hub = Hub::open(settings).await?;
        let server = &hub.operator().server;
        let listener = match if role == Role::Worker {
            server.worker_listen.clone()
        } else {
            Some(server.listen.clone())
        } {
            Some(address) => Some(
                TcpListener::bind(&address)
                    .await
                    .map_err(|source| StartError::Listen { address, source })?,
            ),
            None => None,
        };
        let new_admin_token = if role == Role::Worker {
            None
        } else {
            hub.settle_admin_token().await?
        };
        Ok(Self {
            hub: Arc::new(hub),
            listener,
            role,
            new_admin_token,
        })
    }

    /// Returns once `stop` has been cancelled and the work in hand is done or put back.
    pub async fn run(self, stop: CancellationToken) -> std::io::Result<()> {
        let Self {
            hub,
            listener,
            role,
            ..
        } = self;
        let out_of_time = CancellationToken::new();
        let web = async {
            let Some(listener) = listener else {
                return Ok(());
            };
            tracing::info!("listening on http://{}", listener.local_addr()?);
            let router = if role == Role::Worker {
                routes::for_operators()
            } else {
                hub.services()
                    .await
                    .iter()
                    .for_each(|services| services.log_what_is_configured());
                routes::router(&hub)
            };
            let serving = axum::serve(
                listener,
                router
                    .with_state(Arc::clone(&hub))
                    .into_make_service_with_connect_info::<std::net::SocketAddr>(),
            )
            .with_graceful_shutdown(stop.clone().cancelled_owned());
            out_of_time
                .run_until_cancelled(serving.into_future())
                .await
                .unwrap_or(Ok(()))
        };
        let workers = async {
            if role != Role::Web {
                tracing::info!(
                    "working on up to {} reviews at once",
                    hub.operator().queue.workers
                );
                jobs::work(Arc::clone(&hub), stop.clone(), out_of_time.clone()).await;
            }
            Ok(())
        };
        let deadline = async {
            stop.cancelled().await;
            tokio::time::sleep(DRAIN).await;
            out_of_time.cancel();
            std::future::pending().await
        };
        tokio::select! {
            result = async { tokio::try_join!(web, workers) } => result.map(drop),
            never = deadline => never,
        }
    }
}

//! `deputy serve`

use deputy_core::settings::Settings;
use deputy_server::Server;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::arguments::{Role, Serve};
use crate::failure::{Exit, Failure};
use crate::terminal;

pub async fn run(settings: Settings, arguments: Serve) -> Result<Exit, Failure> {
    let role = match arguments.role {
        Role::All => deputy_server::Role::All,
        Role::Web => deputy_server::Role::Web,
        Role::Worker => deputy_server::Role::Worker,
    };
    let mut terminate = signal(SignalKind::terminate()).map_err(Failure::of_part)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::of_part)?;
    let server = Server::start(settings, role).await?;
    if let Some(token) = &server.new_admin_token {
        terminal::print(&format!("Admin token, shown only this once: {token}"))?;
    }

    let stop = CancellationToken::new();
    let signals = async {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if stop.is_cancelled() {
                return;
            }
            tracing::info!("stopping once the running reviews are done; signal again to stop now");
            stop.cancel();
        }
    };
    tokio::select! {
        result = server.run(stop.clone()) => result.map(|()| Exit::Done).map_err(Failure::of_part),
        () = signals => Ok(Exit::Interrupted),
    }
}

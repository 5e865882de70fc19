//! The `deputy` binary: flags in, exit status out.

mod arguments;
mod ci;
mod commands;
mod failure;
mod hosted;
mod local;
mod output;
mod settings;
mod terminal;

use std::io::IsTerminal;
use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::{CommandFactory, Parser};
use deputy_core::settings::{LogFormat, Settings};
use failure::{Exit, Failure};
use tracing_subscriber::EnvFilter;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let result = tokio::runtime::Runtime::new()
        .map_err(Failure::of_part)
        .and_then(|runtime| runtime.block_on(run(arguments)));
    let exit = result.unwrap_or_else(|failure| {
        terminal::print_error(&failure.message);
        failure.exit
    });
    ExitCode::from(exit as u8)
}

async fn run(arguments: Arguments) -> Result<Exit, Failure> {
    // It must work where the settings do not.
    let settings = if matches!(arguments.command, Command::Completions { .. }) {
        Settings::default()
    } else {
        settings::load(arguments.config.as_deref())?
    };
    start_logging(&settings, matches!(arguments.command, Command::Serve(_)));
    match arguments.command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "deputy", &mut script);
            terminal::print(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
        }
        Command::Database(command) => {
            local::until_interrupted(commands::database::run(&settings, command)).await
        }
        Command::Serve(serve) => commands::serve::run(settings, serve).await,
        Command::Review(review) => {
            local::until_interrupted(commands::review::run(&settings, review)).await
        }
        Command::Context(context) => {
            local::until_interrupted(commands::context::run(&settings, context)).await
        }
        Command::Search(search) => {
            local::until_interrupted(commands::search::run(&settings, search)).await
        }
        Command::Fix(fix) => local::until_interrupted(commands::fix::run(&settings, fix)).await,
        Command::Port(port) => local::until_interrupted(commands::port::run(&settings, port)).await,
        Command::Docs(docs) => commands::docs::run(&settings, docs),
        Command::Eval(eval) => local::until_interrupted(commands::eval::run(&settings, eval)).await,
        Command::Doctor => commands::doctor::run(&settings).await,
    }
}

fn start_logging(settings: &Settings, is_server: bool) {
    let filter = EnvFilter::try_from_env("DEPUTY_LOG").unwrap_or_else(|_| {
        EnvFilter::new(if is_server {
            "warn,deputy=info"
        } else {
            "error"
        })
    });
    let (logger, is_terminal) = (
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .with_target(false),
        std::io::stderr().is_terminal(),
    );
    if is_server
        && settings
            .server
            .log_format
            .map_or(!is_terminal, |format| format == LogFormat::Json)
    {
        logger
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .init();
    } else {
        logger.with_ansi(is_terminal).init();
    }
}

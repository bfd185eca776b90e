//! The `sakia` command line.
//!
//! A command turns its flags into settings and hands them to the same [`Gateway`](crate::Gateway)
//! that an embedder would start. Standard output carries only what scripts and people act on;
//! logs and errors go to standard error.

mod admin;
mod check;
mod column_rules;
mod connect;
mod credentials;
mod demo;
mod error;
mod flags;
mod index;
mod lifecycle;
mod logging;
mod samples;
mod schema;
mod serve;
mod topic_sample;
mod trial;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};

use error::CliError;

/// The allocator holds some MB for each thread that has rendered, and idle blocking threads take turns. So those that a burst
/// has added end only if this is short.
const THREAD_KEEP_ALIVE: Duration = Duration::from_millis(20);

const EXAMPLES: &str = "\
Examples:
  sakia demo
  sakia serve --bootstrap-servers localhost:9092 --schema-registry http://localhost:8081
  sakia serve --config sakia.toml
  sakia connect duckdb orders";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(sakia completions bash)
  sakia completions fish > ~/.config/fish/completions/sakia.fish";

#[derive(Parser)]
#[command(name = "sakia", version, about, after_help = EXAMPLES)]
struct Cli {
    /// How to write the log on standard error
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        env = "SAKIA_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: logging::Format,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show Kafka topics as S3 buckets and Iceberg tables
    Serve(serve::Serve),
    /// Do the same with sample topics, with no Kafka needed
    Demo(demo::Demo),
    /// Print a snippet that points a client at a gateway
    Connect(connect::Connect),
    /// Ask a running gateway about itself, or change it
    Admin(admin::Admin),
    /// Try each user's login, list what they can read, and say what to mend
    Check(check::Check),
    /// Measure topics ahead, so that their first listing or query need not
    Index(index::Index),
    /// Print a topic's columns, or infer a JSON Schema from its records
    Schema(schema::Schema),
    /// Print completions for a shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions {
        /// The shell that will load them
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

/// The whole of the `sakia` program. It is public only so that `main` can call it.
pub fn run_cli() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            let _ = writeln!(io::stderr(), "error: {failure}");
            ExitCode::FAILURE
        }
    }
}

fn run(
    Cli {
        log_format,
        command,
    }: Cli,
) -> Result<(), CliError> {
    let log = logging::start(log_format);
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_keep_alive(THREAD_KEEP_ALIVE)
        .build()?;
    let outcome = match command {
        Command::Serve(serve) => runtime.block_on(serve.run(log)),
        Command::Demo(demo) => runtime.block_on(demo.run(log)),
        Command::Admin(admin) => runtime.block_on(admin.run()),
        Command::Check(check) => runtime.block_on(check.run()),
        Command::Index(index) => runtime.block_on(index.run()),
        Command::Schema(schema) => runtime.block_on(schema.run()),
        Command::Connect(connect) => connect.run(),
        Command::Completions { shell } => print_completions(shell),
    };
    // Dropping the runtime would wait for blocking work whose result nobody wants any more.
    runtime.shutdown_background();
    outcome
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), CliError> {
    // The script goes through a buffer, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sakia", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

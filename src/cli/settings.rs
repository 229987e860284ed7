//! `mcptick config`, and what the command line takes from `config.toml`.

use super::failure::Failure;
use super::output;
use super::session_args::{self, Limit};
use crate::client::Protocol;
use crate::config::{self, Problem, Servers, Setting};
use crate::wire::LOG_LEVELS;
use crate::{text, tui};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print every action with its keys, as config.toml would have them
    #[arg(long)]
    keys: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Screen")]
pub(super) struct ScreenArgs {
    /// dark, light, high-contrast, terminal, or one of your own
    #[arg(long, global = true, value_name = "NAME")]
    theme: Option<String>,
    /// Draw lines and signs in ASCII
    #[arg(long, global = true)]
    ascii: bool,
}

impl ScreenArgs {
    pub(super) fn apply(&self) -> Result<(), Failure> {
        tui::configure(self.theme.as_deref(), self.ascii).map_err(Failure::usage)
    }
}

/// The `[defaults]`, which stand in for flags that are not given.
#[derive(Default)]
pub(super) struct Defaults {
    pub(super) protocol: Option<Protocol>,
    pub(super) connect_timeout: Option<Limit>,
    pub(super) deadline: Option<Limit>,
    pub(super) no_record: bool,
    pub(super) log_level: Option<String>,
}

impl Defaults {
    pub(super) fn load() -> Result<Self, Failure> {
        Setting::load().and_then(|root| Self::read(&root)).map_err(Failure::usage)
    }

    fn read(root: &Setting) -> Result<Self, Problem> {
        let Some(section) = root.get("defaults") else { return Ok(Self::default()) };
        section.members_among(Setting::DEFAULTS)?;
        let get = |name| section.get(name);
        let limit = |name| get(name).map(|it| it.value(session_args::limit)).transpose();
        let level = |level: &str| match LOG_LEVELS.contains(&level) {
            true => Ok(level.to_owned()),
            false => Err(text::suggest(level, &LOG_LEVELS)),
        };
        Ok(Self {
            protocol: get("protocol").map(|it| it.value(session_args::protocol)).transpose()?,
            connect_timeout: limit("connect-timeout")?,
            deadline: limit("deadline")?,
            no_record: get("record").map(Setting::flag).transpose()? == Some(false),
            log_level: get("log-level").map(|it| it.value(level)).transpose()?,
        })
    }
}

/// Checks the whole file and the themes, and says where the file is.
pub(super) async fn run(args: Args, screen: &ScreenArgs) -> Result<(), Failure> {
    Defaults::load()?;
    screen.apply()?;
    if args.keys {
        return output::text(tui::keys_as_toml().trim_end()).await;
    }
    let path = config::settings_path()
        .ok_or_else(|| Failure::usage("there is no home directory; set MCPTICK_HOME"))?;
    if path.exists() {
        let servers = Servers::in_file(&path).map_err(Failure::usage)?.servers;
        servers.iter().try_for_each(|server| server.launch().map(drop)).map_err(Failure::usage)?;
    }
    output::text(&path.display().to_string()).await?;
    output::note(if path.exists() { "it has no mistakes" } else { "it does not exist yet" });
    Ok(())
}

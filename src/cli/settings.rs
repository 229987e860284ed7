//! `mcptick config`, and what the command line takes from `config.toml`.

use super::defaults::ConfiguredDefaults;
use super::failure::CommandError;
use super::output;
use crate::config::{self, ConfigErrors, ConfiguredServers};
use crate::tui;

#[derive(clap::Args)]
pub(super) struct ConfigArgs {
    /// Print every action with its keys, as config.toml would have them
    #[arg(long)]
    keys: bool,
}

#[derive(clap::Args)]
pub(super) struct ScreenArgs {
    /// The screen's theme: dark, light, high-contrast, terminal, or one of your own
    #[arg(long, global = true, value_name = "NAME", display_order = 900)]
    theme: Option<String>,
    /// Draw the screen's lines and symbols in ASCII
    #[arg(long, global = true, display_order = 901)]
    ascii: bool,
}

impl ScreenArgs {
    /// Loads the theme and the keys for the TUI.
    pub(super) fn apply(&self) -> Result<(), CommandError> {
        self.apply_and_report(Ok(()))
    }

    /// Like [`Self::apply`], and reports the mistakes in `others` together with its own.
    fn apply_and_report(&self, others: Result<(), ConfigErrors>) -> Result<(), CommandError> {
        match tui::configure(self.theme.as_deref(), self.ascii) {
            Ok(()) => others.map_err(CommandError::usage),
            Err(tui::DisplaySettingsError::InFiles(mut errors)) => {
                errors.ok_or_add(others);
                errors.ok_or_add(ConfiguredDefaults::gather());
                Err(CommandError::usage(errors))
            }
            Err(mistake) => Err(CommandError::usage(mistake)),
        }
    }
}

/// Checks the whole file and the themes, and says where the file is.
pub(super) async fn run(args: ConfigArgs, screen: &ScreenArgs) -> Result<(), CommandError> {
    let path = config::settings_path();
    screen.apply_and_report(ConfigErrors::gather(|errors| {
        errors.ok_or_add(ConfiguredDefaults::gather());
        if !args.keys
            && let Some(path) = &path
        {
            ConfiguredServers::check(path, errors);
        }
    }))?;
    if args.keys {
        return output::text(tui::keys_as_toml().trim_end()).await;
    }
    let path =
        path.ok_or_else(|| CommandError::usage("there is no home directory; set MCPTICK_HOME"))?;
    output::text(&path.display().to_string()).await?;
    output::note(if path.exists() {
        "the file has no mistakes"
    } else {
        "the file does not exist yet"
    });
    Ok(())
}

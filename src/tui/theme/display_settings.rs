//! The user's display settings. A flag wins over `[display]` in the config, which wins over what is
//! detected of the terminal.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::capabilities::{Charset, ColourDepth};
use super::styles::{Theme, find_theme};
use super::theme_file;
use crate::config::{self, ConfigErrors, Setting};

use crate::tui::keys::{Binding, keymap};

static INSTALLED: OnceLock<Arc<DisplaySettings>> = OnceLock::new();

/// Why the display settings cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DisplaySettingsError {
    #[error(transparent)]
    InFiles(#[from] ConfigErrors),
    #[error("--theme: {0}")]
    InFlag(String),
}

/// The display settings in force. All screens share them, so a change on one screen also applies to
/// the other screens.
pub(in crate::tui) struct DisplaySettings {
    pub(in crate::tui) themes: Vec<Theme>,
    /// The position in `themes` of the theme in use.
    chosen: AtomicUsize,
    has_mouse: AtomicBool,
    pub(in crate::tui) depth: ColourDepth,
    pub(in crate::tui) charset: Charset,
}

/// Reads the config and the themes, for every screen that follows.
pub(in crate::tui) fn configure(
    default_keys: &[Binding],
    theme: Option<&str>,
    ascii: bool,
) -> Result<(), DisplaySettingsError> {
    let mut errors = ConfigErrors::default();
    let root = Setting::load(&mut errors);
    let bindings = keymap::configured(default_keys, root.get("keys"), &mut errors);
    let mut themes = theme_file::built_in()?;
    for path in config::theme_files() {
        theme_file::add(&path, &mut themes, &mut errors);
    }
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let settings = DisplaySettings::new(themes, root.get("display"), theme, ascii, &variable);
    if let Err(DisplaySettingsError::InFiles(more)) = &settings {
        errors.add(more.clone());
    }
    errors.into_result()?;
    let settings = settings?;
    keymap::install(bindings);
    // `DisplaySettings::new` has handled NO_COLOR, which a setting can override. crossterm must not
    // apply it again.
    crossterm::style::force_color_output(true);
    INSTALLED.get_or_init(|| settings.into());
    Ok(())
}

/// The keys in force, as they would be written in the config.
pub(crate) fn keys_as_toml() -> String {
    keymap::to_toml(keymap::bindings())
}

impl DisplaySettings {
    /// The settings that [`configure`] installed, or else the defaults.
    pub(in crate::tui) fn current() -> Result<Arc<Self>, DisplaySettingsError> {
        match INSTALLED.get() {
            Some(installed) => Ok(installed.clone()),
            None => Ok(Self::new(theme_file::built_in()?, None, None, false, &|_| None)?.into()),
        }
    }

    pub(in crate::tui) fn new(
        mut themes: Vec<Theme>,
        display: Option<&Setting>,
        theme: Option<&str>,
        ascii: bool,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, DisplaySettingsError> {
        let find = |name: &str| find_theme(name, &themes);
        let (colors, configured, wants_ascii, mouse) = ConfigErrors::gather(|errors| {
            if let Some(display) = display {
                display.members_among(Setting::DISPLAY, errors);
            }
            let get = |name| display?.get(name);
            (
                get("colors")
                    .and_then(|setting| errors.ok_or_add(setting.value(ColourDepth::parse))?),
                get("theme").and_then(|setting| errors.ok_or_add(setting.value(find))),
                get("ascii").and_then(|setting| errors.ok_or_add(setting.flag())),
                get("mouse").and_then(|setting| errors.ok_or_add(setting.flag())),
            )
        })?;

        let depth = match colors {
            Some(ColourDepth::None) if theme.is_some() => ColourDepth::detect(variable),
            Some(depth) => depth,
            None if theme.is_none() && variable("NO_COLOR").is_some() => ColourDepth::None,
            None => ColourDepth::detect(variable),
        };
        let mut chosen = match (theme, configured) {
            (Some(name), _) => find(name).map_err(DisplaySettingsError::InFlag)?,
            (None, Some(position)) => position,
            (None, None) if depth == ColourDepth::Ansi => find("terminal").unwrap_or(0),
            (None, None) => 0,
        };
        if depth == ColourDepth::None {
            themes = vec![Theme::colourless()];
            chosen = 0;
        }
        let wants_ascii = if ascii { Some(true) } else { wants_ascii };
        let charset = Charset::choose(wants_ascii, variable);
        for theme in &mut themes {
            theme.is_ascii = charset != Charset::Unicode;
        }
        let has_mouse = mouse.unwrap_or(true).into();
        Ok(Self {
            themes,
            chosen: chosen.into(),
            has_mouse,
            depth,
            charset,
        })
    }

    pub(in crate::tui) fn theme(&self) -> &Theme {
        &self.themes[self.theme_position()]
    }

    pub(in crate::tui) fn theme_position(&self) -> usize {
        self.chosen.load(Relaxed)
    }

    /// Switches to the theme at `position`, which wraps around after the last theme.
    pub(in crate::tui) fn choose_theme(&self, position: usize) {
        self.chosen.store(position % self.themes.len(), Relaxed);
    }

    pub(in crate::tui) fn has_mouse(&self) -> bool {
        self.has_mouse.load(Relaxed)
    }

    pub(in crate::tui) fn toggle_mouse(&self) {
        self.has_mouse.fetch_not(Relaxed);
    }
}

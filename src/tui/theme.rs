//! Colours by role. Panes name roles; only files in `themes/` name colours.

use std::collections::HashMap;
use std::ops::Index;

use ratatui::style::{Color, Style};
use ratatui::text::Span;
use serde::Deserialize;

use crate::diagnosis::Severity;
use crate::session::Outcome;

use crate::timeline::Tone;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Text,
    Dim,
    Strong,
    Accent,
    Badge,
    Border,
    Focus,
    Selection,
    Found,
    Ok,
    Pending,
    Warning,
    Error,
    Stream,
    Key,
    String,
    Number,
    Keyword,
}

impl Role {
    pub(super) fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Ok => Self::Ok,
            Outcome::Pending => Self::Pending,
            Outcome::Streaming | Outcome::InputRequired => Self::Stream,
            Outcome::Cancelled | Outcome::Unknown => Self::Dim,
            Outcome::Late | Outcome::TimedOut => Self::Warning,
            Outcome::ToolError | Outcome::Error | Outcome::Unanswered => Self::Error,
        }
    }

    pub(super) fn of_severity(severity: Severity) -> Self {
        match severity {
            Severity::Info => Self::Stream,
            Severity::Warning => Self::Warning,
            Severity::Error => Self::Error,
        }
    }
}

pub(super) struct Theme {
    /// What the whole screen is painted with. Text inherits it, and so can lie on a selection.
    pub(super) base: Style,
    styles: HashMap<Role, Style>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    fg: Option<String>,
    bg: Option<String>,
    #[serde(default)]
    bold: bool,
}

impl From<Tone> for Role {
    fn from(tone: Tone) -> Self {
        match tone {
            Tone::Text => Self::Text,
            Tone::Dim => Self::Dim,
            Tone::Stream => Self::Stream,
            Tone::Warning => Self::Warning,
            Tone::Error => Self::Error,
        }
    }
}

impl Theme {
    pub(super) fn dark() -> Result<Self, String> {
        Self::parse(include_str!("../../themes/dark.toml"))
    }

    fn parse(source: &str) -> Result<Self, String> {
        let entries: HashMap<Role, Entry> =
            toml::from_str(source).map_err(|error| error.to_string())?;
        let colour = |name: Option<String>| {
            name.map(|name| name.parse::<Color>().map_err(|_| format!("\"{name}\" is no colour")))
                .transpose()
        };
        let mut styles = HashMap::new();
        for (role, Entry { fg, bg, bold }) in entries {
            let style = Style { fg: colour(fg)?, bg: colour(bg)?, ..Style::new() };
            styles.insert(role, if bold { style.bold() } else { style });
        }
        let base = styles.remove(&Role::Text).unwrap_or_default();
        styles.insert(Role::Text, Style { bg: None, ..base });
        Ok(Self { base, styles })
    }

    pub(super) fn span(&self, role: Role, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self[role])
    }
}

impl Index<Role> for Theme {
    type Output = Style;

    fn index(&self, role: Role) -> &Style {
        const PLAIN: &Style = &Style::new();
        self.styles.get(&role).unwrap_or(PLAIN)
    }
}

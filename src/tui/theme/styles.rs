//! Colours by role. Panes name roles; only files in `themes/` name colours.

use std::collections::HashMap;
use std::ops::Index;

use ratatui::style::{Modifier, Style};
use ratatui::text::Span;

use crate::analysis::diagnosis::Severity;
use crate::analysis::model::Outcome;
use crate::analysis::timeline::SummaryTone;
use crate::text;
use crate::tui::keys;

/// What a piece of text means. A theme gives each role a style.
///
/// Theme files use the names of these variants in kebab case, so renaming one changes that format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::tui) enum StyleRole {
    Text,
    Dim,
    Strong,
    /// Keys and headings.
    Accent,
    /// The program's name, and text that is selected in a field.
    Badge,
    Border,
    /// The border of the pane that has the focus.
    Focus,
    /// The selected row.
    Selection,
    /// The matches of a search.
    Found,
    Ok,
    Pending,
    Warning,
    Error,
    /// An open listen, a wait for input, and a finding with the severity `info`.
    Stream,
    /// The key of a JSON member.
    Key,
    String,
    Number,
    /// `true`, `false` and `null`.
    Keyword,
}

impl StyleRole {
    #[rustfmt::skip]
    pub(in crate::tui) const ALL: [Self; 18] = {
        use StyleRole::*;
        [
            Text, Dim, Strong, Accent, Badge, Border, Focus, Selection, Found,
            Ok, Pending, Warning, Error, Stream, Key, String, Number, Keyword,
        ]
    };

    /// The role in which an outcome is shown.
    pub(in crate::tui) fn of_outcome(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Ok => Self::Ok,
            Outcome::Pending => Self::Pending,
            Outcome::Streaming | Outcome::InputRequired => Self::Stream,
            Outcome::Cancelled | Outcome::Unknown => Self::Dim,
            Outcome::Late | Outcome::TimedOut => Self::Warning,
            Outcome::ToolError | Outcome::Error | Outcome::Unanswered => Self::Error,
        }
    }

    pub(in crate::tui) fn of_severity(severity: Severity) -> Self {
        match severity {
            Severity::Info => Self::Stream,
            Severity::Warning => Self::Warning,
            Severity::Error => Self::Error,
        }
    }
}

/// A style for each [`StyleRole`].
#[derive(Clone, Default)]
pub(in crate::tui) struct Theme {
    pub(in crate::tui) name: String,
    /// The style of the whole screen. Text inherits its background, so a selection can replace that.
    pub(in crate::tui) base: Style,
    pub(in crate::tui) is_ascii: bool,
    styles: HashMap<StyleRole, Style>,
}

impl From<SummaryTone> for StyleRole {
    fn from(tone: SummaryTone) -> Self {
        match tone {
            SummaryTone::Text => Self::Text,
            SummaryTone::Dim => Self::Dim,
            SummaryTone::Stream => Self::Stream,
            SummaryTone::Warning => Self::Warning,
            SummaryTone::Error => Self::Error,
        }
    }
}

impl Theme {
    /// The theme for `NO_COLOR`, which uses only bold, dim and reversed text.
    pub(in crate::tui) fn colourless() -> Self {
        let mut styles = HashMap::from([(StyleRole::Dim, Style::new().dim())]);
        for role in [
            StyleRole::Strong,
            StyleRole::Accent,
            StyleRole::Focus,
            StyleRole::Warning,
            StyleRole::Error,
        ] {
            styles.insert(role, Style::new().bold());
        }
        for role in [StyleRole::Badge, StyleRole::Selection, StyleRole::Found] {
            styles.insert(role, Style::new().reversed());
        }
        Self {
            name: "none".to_owned(),
            styles,
            ..Self::default()
        }
    }

    /// Sets a role's style. The style of [`StyleRole::Text`] also becomes the base.
    pub(in crate::tui) fn set(&mut self, role: StyleRole, mut style: Style) {
        if role == StyleRole::Text {
            self.base = style;
            style.bg = None;
        }
        self.styles.insert(role, style);
    }

    pub(in crate::tui) fn has_colours(&self) -> bool {
        self.styles
            .values()
            .any(|style| style.fg.is_some() || style.bg.is_some())
    }

    pub(in crate::tui) fn selects_by_reversing(&self) -> bool {
        self[StyleRole::Selection]
            .add_modifier
            .contains(Modifier::REVERSED)
    }

    /// Names keys for the screen. In ASCII, arrow keys are spelled out, because `<` or `v` would
    /// look like other keys.
    pub(in crate::tui) fn keys(&self, keys: &[&str]) -> String {
        let keys = keys.join(" ");
        if self.is_ascii {
            keys::spelled(&keys)
        } else {
            keys
        }
    }

    pub(in crate::tui) fn span(&self, role: StyleRole, text: impl Into<String>) -> Span<'static> {
        Span::styled(text.into(), self[role])
    }
}

impl Index<StyleRole> for Theme {
    type Output = Style;

    fn index(&self, role: StyleRole) -> &Style {
        const PLAIN: &Style = &Style::new();
        self.styles.get(&role).unwrap_or(PLAIN)
    }
}

/// The index of the theme called `name`, or a message that suggests another name.
pub(super) fn find_theme(name: &str, themes: &[Theme]) -> Result<usize, String> {
    let names: Vec<_> = themes.iter().map(|theme| theme.name.as_str()).collect();
    names
        .iter()
        .position(|known| *known == name)
        .ok_or_else(|| {
            let suggestion = text::suggest(name, &names);
            format!("no theme is named \"{}\"; {suggestion}", text::escape(name))
        })
}

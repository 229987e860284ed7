//! Which colours and characters the terminal can show.
//!
//! A finished frame is reduced to them in one pass, so that no pane has to know about it.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier};
use unicode_width::UnicodeWidthStr as _;

use super::styles::Theme;

/// How many colours the terminal can show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum ColourDepth {
    None,
    /// 16 colours.
    Ansi,
    /// 256 colours.
    Indexed,
    Rgb,
}

/// Which characters the screen may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::tui) enum Charset {
    Unicode,
    /// Lines and signs are ASCII, and a peer's text stays as it is.
    AsciiSigns,
    /// The terminal can show only ASCII, so other characters of a peer's text become `?`.
    AsciiOnly,
}

/// The character that stands for a part of an image in kitty's graphics protocol.
const KITTY_PLACEHOLDER: char = '\u{10eeee}';

/// The sixteen colours, with xterm's values.
const ANSI: [(Color, [u8; 3]); 16] = [
    (Color::Black, [0, 0, 0]),
    (Color::Red, [205, 0, 0]),
    (Color::Green, [0, 205, 0]),
    (Color::Yellow, [205, 205, 0]),
    (Color::Blue, [0, 0, 238]),
    (Color::Magenta, [205, 0, 205]),
    (Color::Cyan, [0, 205, 205]),
    (Color::Gray, [229, 229, 229]),
    (Color::DarkGray, [127, 127, 127]),
    (Color::LightRed, [255, 0, 0]),
    (Color::LightGreen, [0, 255, 0]),
    (Color::LightYellow, [255, 255, 0]),
    (Color::LightBlue, [92, 92, 255]),
    (Color::LightMagenta, [255, 0, 255]),
    (Color::LightCyan, [0, 255, 255]),
    (Color::White, [255, 255, 255]),
];
/// The values that each channel has in the 6×6×6 cube of the 256-colour palette.
const CUBE: [u8; 6] = [0, 95, 135, 175, 215, 255];

impl ColourDepth {
    /// Reads the `colors` setting. Returns `None` for `auto`.
    pub(in crate::tui) fn parse(text: &str) -> Result<Option<Self>, String> {
        match text {
            "auto" => Ok(None),
            "none" => Ok(Some(Self::None)),
            "16" => Ok(Some(Self::Ansi)),
            "256" => Ok(Some(Self::Indexed)),
            "truecolor" => Ok(Some(Self::Rgb)),
            _ => Err("choose from auto, truecolor, 256, 16, none".to_owned()),
        }
    }

    /// Guesses the depth from `TERM` and `COLORTERM`. `variable` reads an environment variable.
    pub(in crate::tui) fn detect(variable: &dyn Fn(&str) -> Option<String>) -> Self {
        let term = variable("TERM").unwrap_or_default();
        let is_basic = matches!(&*term, "linux" | "ansi" | "xterm" | "screen" | "rxvt")
            || term.ends_with("-16color")
            || term.ends_with("-color");
        match variable("COLORTERM").as_deref() {
            Some("truecolor" | "24bit") => Self::Rgb,
            _ if term.ends_with("-direct") => Self::Rgb,
            _ if matches!(&*term, "vt100" | "vt102" | "vt220") => Self::None,
            _ if is_basic => Self::Ansi,
            _ => Self::Indexed,
        }
    }

    fn nearest(self, colour: Color) -> Color {
        match (self, colour) {
            (Self::None, _) => Color::Reset,
            (Self::Indexed, Color::Rgb(r, g, b)) => nearest_indexed([r, g, b]),
            (Self::Ansi, Color::Rgb(..) | Color::Indexed(16..)) => {
                rgb(colour).map_or(colour, nearest_ansi)
            }
            _ => colour,
        }
    }
}

impl Charset {
    /// Combines the `ascii` setting with the locale. With no locale at all, as in most containers,
    /// the terminal is assumed to use UTF-8.
    pub(in crate::tui) fn choose(
        ascii: Option<bool>,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"]
            .into_iter()
            .find_map(variable);
        let is_utf8 = match locale {
            Some(locale) => locale.to_lowercase().replace('-', "").contains("utf8"),
            None => true,
        };
        match ascii {
            Some(false) => Self::Unicode,
            _ if !is_utf8 => Self::AsciiOnly,
            Some(true) => Self::AsciiSigns,
            None => Self::Unicode,
        }
    }
}

/// Replaces the colours and characters of a finished frame with ones that the terminal can show.
pub(in crate::tui) fn apply(
    depth: ColourDepth,
    charset: Charset,
    buffer: &mut Buffer,
    theme: &Theme,
) {
    // How many more cells the wide character that was just replaced takes up.
    let mut covered = 0;
    for cell in &mut buffer.content {
        // The colour of this cell holds the number of a kitty image, and must not change.
        if cell.symbol().contains(KITTY_PLACEHOLDER) {
            continue;
        }
        // In a reversed row, each text colour would become a different background.
        if cell.modifier.contains(Modifier::REVERSED) && theme.selects_by_reversing() {
            cell.fg = theme.base.fg.unwrap_or_default();
            cell.modifier.remove(Modifier::DIM);
        }
        cell.fg = depth.nearest(cell.fg);
        cell.bg = depth.nearest(cell.bg);
        if charset == Charset::Unicode {
            continue;
        }
        let symbol = cell.symbol();
        let first = symbol.chars().next().unwrap_or(' ');
        let width = symbol.width();
        if covered > 0 {
            covered -= 1;
            cell.set_char('?');
        } else if width == 1
            && let Some(plain) = ascii_sign(first)
        {
            cell.set_char(plain);
        } else if charset == Charset::AsciiOnly && is_text(symbol) && !symbol.is_ascii() {
            covered = width.saturating_sub(1);
            cell.set_char('?');
        }
    }
}

/// False for a cell that holds an image as an escape sequence.
fn is_text(symbol: &str) -> bool {
    !symbol.starts_with('\x1b')
}

/// The ASCII replacement for one of the signs that the panes draw.
fn ascii_sign(sign: char) -> Option<char> {
    Some(match sign {
        '─' | '–' | '−' | '∅' => '-',
        '━' | '═' | '≡' | '▄' | '▅' => '=',
        '│' | '‖' | '▏' | '┃' => '|',
        '┊' | '░' => ':',
        '┄' | '≈' => '~',
        '▁' | '␣' => '_',
        '▂' | '▃' | '·' | '…' => '.',
        '→' | '▶' | '▸' | '»' | '›' => '>',
        '←' | '◀' | '◂' | '«' | '‹' => '<',
        '↑' | '▲' => '^',
        '↓' | '▼' | '▾' => 'v',
        '✓' => '+',
        '✗' | '×' => 'x',
        '⊘' => '/',
        '◷' => '@',
        '●' | '•' => '*',
        '○' | '□' => 'o',
        '▒' => '%',
        '▓' => '&',
        'µ' => 'u',
        '“' | '”' => '"',
        '\u{2500}'..='\u{257f}' => '+',
        '\u{2580}'..='\u{25ff}' => '#',
        '⠋' | '⠼' | '⠇' => '|',
        '⠙' | '⠴' => '/',
        '⠹' | '⠦' | '⠏' => '-',
        '⠸' | '⠧' => '\\',
        _ => return None,
    })
}

/// A colour's red, green and blue, or `None` for the terminal's default colour.
pub(in crate::tui) fn rgb(colour: Color) -> Option<[u8; 3]> {
    match colour {
        Color::Rgb(r, g, b) => Some([r, g, b]),
        Color::Indexed(index @ ..16) => Some(ANSI[usize::from(index)].1),
        Color::Indexed(index @ 232..) => Some([8 + (index - 232) * 10; 3]),
        Color::Indexed(index) => {
            Some([36, 6, 1].map(|by| CUBE[usize::from((index - 16) / by % 6)]))
        }
        named => ANSI
            .iter()
            .find(|(colour, _)| *colour == named)
            .map(|(_, rgb)| *rgb),
    }
}

fn closest(wanted: [u8; 3], candidates: impl IntoIterator<Item = Color>) -> Color {
    let distance = |colour: &Color| -> u32 {
        let channels = rgb(*colour).into_iter().flatten().zip(wanted);
        channels.map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    candidates
        .into_iter()
        .min_by_key(distance)
        .unwrap_or_default()
}

fn nearest_indexed(wanted: [u8; 3]) -> Color {
    let level = |value: u8| (0..6).min_by_key(|level| CUBE[usize::from(*level)].abs_diff(value));
    let [r, g, b]: [u8; 3] = wanted.map(|value| level(value).unwrap_or(0));
    let mean: u8 = wanted.iter().map(|value| value / 3).sum();
    let grey = 232 + (mean.saturating_sub(3) / 10).min(23);
    closest(wanted, [16 + 36 * r + 6 * g + b, grey].map(Color::Indexed))
}

/// Picks one of the 16 colours by hue. By distance a pale colour would become grey, and lose its
/// meaning.
fn nearest_ansi(wanted: [u8; 3]) -> Color {
    let (low, high) = wanted.iter().fold((255, 0), |(low, high), channel| {
        (low.min(*channel), high.max(*channel))
    });
    if high - low < 40 {
        return closest(
            wanted,
            [Color::Black, Color::DarkGray, Color::Gray, Color::White],
        );
    }
    let [r, g, b] = wanted.map(|value| usize::from(value - low >= (high - low) / 2));
    ANSI[r + 2 * g + 4 * b + if high > 215 { 8 } else { 0 }].0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kitty_image_keeps_its_number_and_its_placeholder() {
        let mut buffer = Buffer::with_lines([KITTY_PLACEHOLDER.to_string()]);
        buffer[(0, 0)].fg = Color::Rgb(1, 2, 3);
        let drawn = buffer.clone();
        apply(
            ColourDepth::Indexed,
            Charset::AsciiOnly,
            &mut buffer,
            &Theme::default(),
        );
        assert_eq!(buffer, drawn);
    }

    #[test]
    fn each_of_the_256_is_its_own_nearest() {
        for colour in (16..=255).map(Color::Indexed) {
            assert_eq!(nearest_indexed(rgb(colour).unwrap()), colour);
        }
    }

    #[test]
    fn a_pastel_keeps_its_hue_among_sixteen() {
        let nearest =
            [114, 203, 234, 252].map(|index| ColourDepth::Ansi.nearest(Color::Indexed(index)));
        assert_eq!(
            nearest,
            [Color::Green, Color::LightRed, Color::Black, Color::Gray]
        );
    }

    #[test]
    fn a_peers_text_is_replaced_only_if_the_terminal_cannot_show_it() {
        for (charset, expected) in [
            (Charset::AsciiSigns, "|界e\u{301}>|"),
            (Charset::AsciiOnly, "|???>|"),
        ] {
            let mut buffer = Buffer::with_lines(["│界e\u{301}→│"]);
            apply(ColourDepth::Rgb, charset, &mut buffer, &Theme::default());
            assert_eq!(buffer, Buffer::with_lines([expected]));
        }
    }
}

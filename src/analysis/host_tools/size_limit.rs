//! Measures and cuts the text of a result, in the unit that a host counts.

use super::change::number;
use super::handling::{Kept, SizeUnit};

impl SizeUnit {
    pub(super) fn measure(self, text: &str) -> usize {
        match self {
            Self::Characters if !text.is_ascii() => text.encode_utf16().count(),
            Self::Characters | Self::Bytes => text.len(),
            Self::Lines => 1 + memchr::memchr_iter(b'\n', text.as_bytes()).count(),
        }
    }

    /// A length with the unit, as in `2,000 lines`.
    pub(super) fn describe(self, length: usize) -> String {
        let noun = match self {
            Self::Characters => "characters",
            Self::Bytes => "bytes",
            Self::Lines => "lines",
        };
        format!("{} {noun}", number(length))
    }

    /// How many bytes of `characters` fit into `length`.
    fn bytes_within(self, characters: impl Iterator<Item = char>, length: usize) -> usize {
        let mut used = usize::from(matches!(self, Self::Lines));
        let mut bytes = 0;
        for character in characters {
            used += match self {
                Self::Characters => character.len_utf16(),
                Self::Bytes => character.len_utf8(),
                Self::Lines => usize::from(character == '\n'),
            };
            if used > length {
                break;
            }
            bytes += character.len_utf8();
        }
        bytes
    }

    fn start_of(self, text: &str, length: usize) -> &str {
        &text[..self.bytes_within(text.chars(), length)]
    }

    fn end_of(self, text: &str, length: usize) -> &str {
        &text[text.len() - self.bytes_within(text.chars().rev(), length)..]
    }
}

/// What is left of a text that was over a limit.
pub(super) struct CutText {
    pub(super) start: String,
    pub(super) end: String,
}

impl CutText {
    /// Cuts `texts`, which are the text blocks of one result.
    pub(super) fn new(texts: &[&str], keeps: Kept, limit: usize, unit: SizeUnit) -> Self {
        let whole = texts.join("\n");
        let (start, end) = match keeps {
            Kept::Nothing => ("", ""),
            Kept::Start(length) => (unit.start_of(&whole, length), ""),
            Kept::StartAndEnd(start, end) => {
                (unit.start_of(&whole, start), unit.end_of(&whole, end))
            }
            Kept::WholeLines => {
                let start = unit.start_of(&whole, limit);
                if start.len() == whole.len() || whole[start.len()..].starts_with('\n') {
                    (start, "")
                } else {
                    (&start[..start.rfind('\n').unwrap_or(0)], "")
                }
            }
            Kept::WholeBlocks => return Self::by_blocks(texts, limit, unit),
        };
        Self {
            start: start.to_owned(),
            end: end.to_owned(),
        }
    }

    /// Cuts as [`Kept::WholeBlocks`] describes.
    fn by_blocks(texts: &[&str], limit: usize, unit: SizeUnit) -> Self {
        let mut room = limit;
        let mut start = Vec::new();
        let mut end = "";
        for text in texts {
            let size = unit.measure(text);
            if size > room {
                start.push(unit.start_of(text, room / 2));
                end = unit.end_of(text, room - room / 2);
                break;
            }
            start.push(text);
            room -= size;
        }
        Self {
            start: start.join("\n"),
            end: end.to_owned(),
        }
    }

    /// What the model gets, as in `the first 2,000 characters`.
    pub(super) fn describe(&self, unit: SizeUnit) -> String {
        let start = unit.measure(&self.start);
        match (self.start.is_empty(), self.end.is_empty()) {
            (true, true) => "none of the text".to_owned(),
            (_, true) => format!("only the first {}", unit.describe(start)),
            (_, false) => format!(
                "only the first {} and the last {}",
                number(start),
                unit.describe(unit.measure(&self.end))
            ),
        }
    }
}

//! Helpers for reading the text of a log.

/// The lines of a log, each with its number.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    // In logs that were joined with `cat`, the BOM of each further file starts a line.
    let lines = text
        .lines()
        .map(|line| line.trim_start_matches('\u{feff}').trim_end_matches('\r'));
    (1..).zip(lines)
}

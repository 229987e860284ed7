//! Images in the terminal. They are decoded on another thread, and only once they are in view.

use std::io::Cursor;
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::thread::JoinHandle;

use image::{DynamicImage, ImageReader, Limits, Rgba, RgbaImage, imageops};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};
use ratatui::widgets::Widget as _;
use ratatui_image::picker::{Picker, ProtocolType};
use ratatui_image::protocol::halfblocks::Halfblocks;
use ratatui_image::sliced::{SlicedImage, SlicedProtocol};

use super::mosaic::PixelMosaic;
use crate::text;
use crate::tui::theme::{StyleRole, Theme};
use crate::tui::widgets::draw_line;

/// The empty lines that a result reserves for each picture. The pager skips those that are unused.
pub(super) const MAX_ROWS: usize = 60;
const MAX_PIXELS: u64 = 40_000_000;
/// The most bytes that the decoder may allocate.
const MAX_MEMORY: u64 = 256 << 20;
/// The colour behind a transparent image. Both black and white can be seen on it.
const BACKGROUND: Rgba<u8> = Rgba([128, 128, 128, 255]);

/// The terminal's graphics protocol, and the size of its cells in pixels. `None` if it has none.
///
/// The protocol is read from the environment. The terminal is not asked, because its reply would
/// arrive among the keys, or not at all.
static GRAPHICS: LazyLock<Option<(ProtocolType, Size)>> = LazyLock::new(|| {
    let protocol = graphics_protocol(|name| std::env::var(name).unwrap_or_default())?;
    let window = crossterm::terminal::window_size().ok()?;
    let cell = Size::new(
        window.width.checked_div(window.columns)?,
        window.height.checked_div(window.rows)?,
    );
    // A test must not depend on the terminal that runs it.
    if cell.width == 0 || cell.height == 0 || cfg!(test) {
        return None;
    }
    Some((protocol, cell))
});

/// `variable` returns the value of an environment variable, or an empty string.
fn graphics_protocol(variable: impl Fn(&str) -> String) -> Option<ProtocolType> {
    match &*variable("MCPTICK_IMAGES") {
        "kitty" => return Some(ProtocolType::Kitty),
        "iterm2" => return Some(ProtocolType::Iterm2),
        "sixel" => return Some(ProtocolType::Sixel),
        "blocks" => return None,
        _ => {}
    }
    let is_multiplexed = ["TMUX", "STY", "ZELLIJ"]
        .iter()
        .any(|name| !variable(name).is_empty());
    if is_multiplexed {
        return None;
    }
    match (&*variable("TERM"), &*variable("TERM_PROGRAM")) {
        ("xterm-kitty" | "xterm-ghostty", _) => Some(ProtocolType::Kitty),
        ("foot" | "foot-extra", _) => Some(ProtocolType::Sixel),
        (_, "iTerm.app" | "WezTerm") => Some(ProtocolType::Iterm2),
        _ => None,
    }
}

/// An image that has been decoded and scaled, and is ready to draw.
enum RenderedImage {
    /// In the terminal's graphics protocol, or in half blocks.
    Sliced(SlicedProtocol),
    /// For a screen without colours or without half blocks.
    Mosaic(PixelMosaic),
}

/// The error says why the image cannot be drawn.
type RenderResult = Result<RenderedImage, String>;

/// An image in a result. It is rendered again whenever its size on the screen changes.
pub(super) struct Picture {
    bytes: Arc<[u8]>,
    /// The image's width and height.
    pixels: (u32, u32),
    /// The offset of its first empty line in the result's text.
    start: usize,
    /// Its size on the screen.
    cells: Size,
    /// The last rendering, with the size that it was made for.
    rendered: Option<(Size, RenderResult)>,
    /// The thread that is making the next rendering, with the size that it is for.
    loading: Option<(Size, JoinHandle<RenderResult>)>,
}

/// The width and height of an image, from its header alone. Fails if the image cannot be drawn.
pub(super) fn measure(bytes: &[u8]) -> Result<(u32, u32), String> {
    let (width, height) = reader(bytes)?
        .into_dimensions()
        .map_err(|error| error.to_string())?;
    match u64::from(width) * u64::from(height) {
        0 => Err("the image has no pixels".to_owned()),
        1..=MAX_PIXELS => Ok((width, height)),
        _ => Err(format!(
            "{width}×{height} is over {} megapixels",
            MAX_PIXELS / 1_000_000
        )),
    }
}

impl Picture {
    pub(super) fn new(bytes: Arc<[u8]>, pixels: (u32, u32), start: usize) -> Self {
        Self {
            bytes,
            pixels,
            start,
            cells: Size::ZERO,
            rendered: None,
            loading: None,
        }
    }

    pub(super) fn is_loading(&self) -> bool {
        self.loading.is_some()
    }

    /// Shrinks the picture to fit under its caption in a pane. Returns the range of its unused lines.
    pub(super) fn fit(&mut self, pane: Size) -> Range<usize> {
        if let Some((cells, thread)) = self.loading.take_if(|(_, thread)| thread.is_finished()) {
            let rendered = thread
                .join()
                .unwrap_or_else(|_| Err("the image decoder failed".to_owned()));
            self.rendered = Some((cells, rendered));
        }
        self.cells = match self.rendered {
            // The error takes one line.
            Some((_, Err(_))) => Size::new(pane.width, 1),
            _ => self.size_in(pane),
        };
        // An empty line is one byte long.
        self.start + usize::from(self.cells.height)..self.start + MAX_ROWS
    }

    /// The cells that the picture takes in a pane. It keeps its shape, and is never enlarged.
    fn size_in(&self, pane: Size) -> Size {
        // With half blocks, a cell shows two pixels, one above the other.
        let cell = GRAPHICS.map_or(Size::new(1, 2), |(_, cell)| cell);
        let width = f64::from(self.pixels.0) / f64::from(cell.width);
        let height = f64::from(self.pixels.1) / f64::from(cell.height);
        let rows = pane.height.saturating_sub(1).min(MAX_ROWS as u16);
        let scale = (f64::from(pane.width) / width)
            .min(f64::from(rows) / height)
            .min(1.0);
        let scaled = |length: f64| ((length * scale).round() as u16).max(1);
        Size::new(scaled(width), scaled(height))
    }

    /// Draws the part that is in view. With `may_load`, it starts a rendering if it needs one.
    ///
    /// `row_starts` has the offset in the result's text of each row of `area`.
    pub(super) fn draw(
        &mut self,
        row_starts: &[usize],
        may_load: bool,
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
    ) {
        let own_lines = self.start..self.start + MAX_ROWS;
        let Some(first_row) = row_starts
            .iter()
            .position(|start| own_lines.contains(start))
        else {
            return;
        };
        let note = match &self.rendered {
            Some((cells, Ok(image))) if *cells == self.cells => {
                let rows_out_of_view = row_starts[first_row] - self.start;
                let top = first_row as i16 - rows_out_of_view as i16;
                match image {
                    RenderedImage::Sliced(image) => {
                        SlicedImage::new(image, (0, top).into()).render(area, buffer)
                    }
                    RenderedImage::Mosaic(mosaic) => {
                        mosaic.draw(top, theme.has_colours(), area, buffer)
                    }
                }
                return;
            }
            Some((_, Err(error))) => theme.span(
                StyleRole::Warning,
                format!("Not drawn: {}", text::escape(error)),
            ),
            _ => {
                if may_load && self.loading.is_none() {
                    self.start_loading(theme);
                }
                theme.span(StyleRole::Dim, "Drawing…")
            }
        };
        let line = area.rows().nth(first_row).unwrap_or_default();
        draw_line(&note.into(), line, buffer);
    }

    fn start_loading(&mut self, theme: &Theme) {
        let bytes = self.bytes.clone();
        let cells = self.cells;
        let has_half_blocks = theme.has_colours() && !theme.is_ascii;
        let thread = std::thread::spawn(move || render(&bytes, cells, has_half_blocks));
        self.loading = Some((cells, thread));
    }
}

fn reader(bytes: &[u8]) -> Result<ImageReader<Cursor<&[u8]>>, String> {
    let format = image::guess_format(bytes)
        .ok()
        .filter(|format| format.reading_enabled())
        .ok_or("the data is not a PNG, JPEG, GIF or WebP image")?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_MEMORY);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);
    Ok(reader)
}

/// Decodes an image and scales it to `cells`, in the best form that the terminal can show.
fn render(bytes: &[u8], cells: Size, has_half_blocks: bool) -> RenderResult {
    let image = reader(bytes)?.decode().map_err(|error| error.to_string())?;
    let columns = u32::from(cells.width);
    let rows = u32::from(cells.height);
    let sliced = match *GRAPHICS {
        Some((protocol, cell)) => {
            #[expect(
                deprecated,
                reason = "the only way to give a cell's size without a query"
            )]
            let mut picker = Picker::from_fontsize((cell.width, cell.height).into());
            picker.set_protocol_type(protocol);
            let image = scale_opaque(
                &image,
                columns * u32::from(cell.width),
                rows * u32::from(cell.height),
            );
            SlicedProtocol::new(&picker, image, Some(cells))
        }
        // A `Picker` is avoided here, because inside tmux it changes the settings of that tmux.
        None if has_half_blocks => {
            let image = scale_opaque(&image, columns, rows * 2);
            Halfblocks::new(image, cells).map(SlicedProtocol::Halfblocks)
        }
        None => {
            let image = scale_opaque(&image, columns, rows);
            return Ok(RenderedImage::Mosaic(PixelMosaic::new(&image)));
        }
    };
    sliced
        .map(RenderedImage::Sliced)
        .map_err(|error| error.to_string())
}

/// The image at this size, with [`BACKGROUND`] behind its transparent parts.
fn scale_opaque(image: &DynamicImage, width: u32, height: u32) -> DynamicImage {
    let mut canvas = RgbaImage::from_pixel(width, height, BACKGROUND);
    let scaled = image.thumbnail_exact(width, height).into_rgba8();
    imageops::overlay(&mut canvas, &scaled, 0, 0);
    canvas.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_chooses_the_protocol() {
        let chosen = |environment: &[(&str, &str)]| {
            graphics_protocol(|wanted| {
                let found = environment.iter().find(|(name, _)| *name == wanted);
                found
                    .map(|(_, value)| (*value).to_owned())
                    .unwrap_or_default()
            })
        };
        let kitty = ("TERM", "xterm-kitty");
        assert_eq!(chosen(&[("TERM", "xterm-256color")]), None);
        assert_eq!(chosen(&[kitty]), Some(ProtocolType::Kitty));
        assert_eq!(chosen(&[kitty, ("TMUX", "socket")]), None);
        assert_eq!(
            chosen(&[kitty, ("MCPTICK_IMAGES", "sixel")]),
            Some(ProtocolType::Sixel)
        );
    }
}

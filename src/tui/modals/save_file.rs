//! The prompt that asks for a file's name, for an export or for bytes that are ready.

use std::fs::File;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use tui_textarea::TextArea;

use crate::analysis::export::{ExportFormat, RowSelection};
use crate::tui::component::{
    Component, Effect, HandleResult, Modal, ModalLayer, Surface, UserInput, clean_paste, handled,
    ignored,
};
use crate::tui::exporter::{ExportJob, ExportRequest};
use crate::tui::keys::{Action, ActionError, KeyContext};
use crate::tui::result::attachment::Attachment;
use crate::tui::theme::StyleRole;
use crate::tui::widgets::{clear, draw_field, text_field, type_in_line};
use crate::{platform, text};

/// Saves a message, a file from a result, or an export, under a name that the user confirms.
pub(in crate::tui) struct SaveFilePrompt {
    content: FileContent,
    name: TextArea<'static>,
}

/// What goes into the file.
enum FileContent {
    Ready(Attachment),
    Export(ExportRequest),
}

impl SaveFilePrompt {
    pub(in crate::tui) fn new(file: Attachment) -> Self {
        Self {
            name: text_field(&file.name),
            content: FileContent::Ready(file),
        }
    }

    pub(in crate::tui) fn for_export(request: ExportRequest) -> Self {
        let is_test = request.format == Some(ExportFormat::Test);
        Self {
            name: text_field(if is_test { "test.toml" } else { "session.html" }),
            content: FileContent::Export(request),
        }
    }

    fn typed_path(&self) -> Result<PathBuf, ActionError> {
        let typed = self.name.lines().concat();
        let typed = typed.trim();
        if typed.is_empty() {
            return Err("Type a name first".to_owned());
        }
        Ok(match (typed.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => PathBuf::from(typed),
        })
    }

    /// Creates the file. Bytes that are ready are written at once, and an export is returned as an
    /// effect.
    fn save(&self) -> Result<Effect, ActionError> {
        let path = self.typed_path()?;
        let absolute = std::path::absolute(&path).unwrap_or(path.clone());
        match &self.content {
            FileContent::Ready(file) => {
                if let Err(error) = create(&path)?.write_all(&file.bytes) {
                    _ = std::fs::remove_file(&path);
                    return Err(describe(&path, &error));
                }
                let notice = format!("Saved {} as {}", describe_size(file), absolute.display());
                Ok(Effect::Notice(StyleRole::Ok, notice))
            }
            FileContent::Export(request) => {
                let Some(format) = request.format.or(ExportFormat::of_extension(&path)) else {
                    return Err(format!("End the name with {}", ExportFormat::EXTENSIONS));
                };
                Ok(Effect::StartExport(ExportJob {
                    format,
                    selection: RowSelection::new(None, None, &request.filter)?,
                    only_call: request.only_call,
                    file: create(&path)?,
                    path: absolute,
                }))
            }
        }
    }

    fn title(&self) -> String {
        let request = match &self.content {
            FileContent::Ready(file) => return format!("Save {} as", describe_size(file)),
            FileContent::Export(request) => request,
        };
        if request.format == Some(ExportFormat::Test) {
            "Save the test as".to_owned()
        } else if request.filter.trim().is_empty() {
            format!("Export the session as {}", ExportFormat::EXTENSIONS)
        } else {
            format!("Export the filtered rows as {}", ExportFormat::EXTENSIONS)
        }
    }
}

/// Creates a new file. An existing file is never overwritten.
fn create(path: &Path) -> Result<File, ActionError> {
    let mut options = platform::private_file();
    let file = options.write(true).create_new(true).open(path);
    file.map_err(|error| describe(path, &error))
}

fn describe(path: &Path, error: &io::Error) -> ActionError {
    let path = path.display();
    match error.kind() {
        io::ErrorKind::AlreadyExists => format!("{path} exists; choose another name"),
        _ => format!("Cannot write {path}: {error}"),
    }
}

fn describe_size(file: &Attachment) -> String {
    text::size(file.bytes.len() as u64)
}

impl Component<Surface<'_>> for SaveFilePrompt {
    fn key_contexts(&self) -> Vec<KeyContext> {
        vec![KeyContext::SaveFile]
    }

    fn handle(&mut self, input: &UserInput, _: &Surface) -> HandleResult {
        let close = Effect::Close(ModalLayer::Prompt);
        match input {
            UserInput::Action(Action::Confirm) => return handled([close, self.save()?]),
            UserInput::Action(Action::Back) => return handled([close]),
            UserInput::Key(key) => _ = type_in_line(&mut self.name, *key),
            UserInput::Paste(pasted) => {
                _ = self.name.insert_str(clean_paste(pasted).replace('\n', ""))
            }
            _ => return ignored(),
        }
        handled([])
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        let theme = surface.theme;
        let [_, area] = Layout::vertical([Fill(1), Length(3)]).areas(area);
        let title = theme.span(StyleRole::Strong, self.title());
        clear(area, buffer, theme);
        draw_field(&mut self.name, title.into(), true, area, buffer, theme);
    }
}

impl Modal for SaveFilePrompt {
    fn layer(&self) -> ModalLayer {
        ModalLayer::Prompt
    }
}

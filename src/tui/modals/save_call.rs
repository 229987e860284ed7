//! The popup that saves a tool call under a name.

use std::path::{Path, PathBuf};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::field_list::{FieldList, LabelledField};
use super::setup::{PopupDefinition, PopupSetup, find_saved_calls};
use crate::client::Request;
use crate::config::SavedCall;
use crate::protocol::Json;
use crate::tui::component::{
    Component, Effect, HandleResult, Modal, ModalLayer, Surface, UserInput, handled,
};
use crate::tui::keys::{Action, ActionError, KeyContext, PopupKind};
use crate::tui::panes::subject::EditorSubject;
use crate::tui::theme::StyleRole;

pub(in crate::tui) const KIND: &PopupKind = &PopupKind {
    section: "save-call",
    title: "Saved calls",
    needs_request: true,
};

pub(in crate::tui) const POPUP: PopupDefinition = PopupDefinition {
    kind: KIND,
    open: |setup| Ok(Box::new(SaveCallPopup::new(setup)?)),
};

/// Asks for the name under which a call is saved.
struct SaveCallPopup {
    fields: FieldList,
    call: SavedCall,
    directory: Option<PathBuf>,
    /// A name that is already taken. The user has been warned, and may now replace that call.
    warned_name: Option<String>,
}

impl SaveCallPopup {
    fn new(setup: &PopupSetup) -> Result<Self, ActionError> {
        let call = as_saved_call(setup.request()?).ok_or("Only a tool's call can be saved")?;
        let note = format!("It goes in {}", find_saved_calls(setup.directory)?.place());
        let title = format!("Save this call of {}", call.tool);
        let fields = FieldList::new(title, vec![LabelledField::new("Name", &call.tool, "")]);
        Ok(Self {
            fields: fields.with_note(note),
            call,
            directory: setup.directory.map(Path::to_owned),
            warned_name: None,
        })
    }

    fn save(&mut self) -> HandleResult {
        let name = self.fields.text(0);
        if name.is_empty() {
            return Err("Type a name first".to_owned());
        }
        let calls = find_saved_calls(self.directory.as_deref())?;
        if calls.has(&name) && self.warned_name.as_ref() != Some(&name) {
            let warning = format!("\"{name}\" is taken; save once more to replace it");
            self.warned_name = Some(name);
            return Err(warning);
        }
        let left_out = calls
            .save(&name, &self.call)
            .map_err(|error| error.to_string())?;
        let notice = if left_out.is_empty() {
            Effect::Notice(StyleRole::Ok, format!("Saved {name} in {}", calls.place()))
        } else {
            let names = left_out.join(", ");
            Effect::Notice(
                StyleRole::Warning,
                format!("Saved {name} without {names}: no credential is saved"),
            )
        };
        handled([notice, Effect::Close(ModalLayer::Popup)])
    }
}

impl Component<Surface<'_>> for SaveCallPopup {
    fn key_contexts(&self) -> Vec<KeyContext> {
        vec![KeyContext::InPopup(KIND)]
    }

    fn handle(&mut self, input: &UserInput, _: &Surface) -> HandleResult {
        match input {
            UserInput::Action(Action::Confirm) => self.save(),
            _ => self.fields.handle(input),
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        self.fields.draw(area, buffer, surface);
    }
}

impl Modal for SaveCallPopup {
    fn show_error(&mut self, error: &str) -> bool {
        self.fields.set_error(error);
        true
    }
}

/// The tool and arguments of a request, if it calls a tool.
pub(in crate::tui) fn as_saved_call(request: &Request) -> Option<SavedCall> {
    let params = request.params();
    let (subject, arguments) =
        EditorSubject::of_request(request.method(), Json::parse(&params).ok()?);
    let EditorSubject::Tool(tool) = subject else {
        return None;
    };
    let arguments = arguments.or(Json::parse("{}").ok())?;
    if !arguments.is_object() {
        return None;
    }
    Some(SavedCall {
        tool,
        arguments: arguments.into(),
    })
}

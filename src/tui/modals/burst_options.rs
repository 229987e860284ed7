//! The popup that sends a request many times, or cancels it after a set time.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::field_list::{FieldList, LabelledField};
use super::setup::{PopupDefinition, PopupSetup};
use crate::client::Request;
use crate::runner::controller::BurstOptions;
use crate::text;
use crate::tui::component::{
    Component, Effect, HandleResult, Modal, ModalLayer, Surface, UserInput, handled,
};
use crate::tui::keys::{Action, ActionError, KeyContext, PopupKind};

const MAX_TIMES: usize = 100_000;
const MAX_AT_ONCE: usize = 1_000;

pub(in crate::tui) const KIND: &PopupKind = &PopupKind {
    section: "burst",
    title: "Repeating or cancelling a call",
    needs_request: true,
};

pub(in crate::tui) const POPUP: PopupDefinition = PopupDefinition {
    kind: KIND,
    open: |setup| Ok(Box::new(BurstOptionsPopup::new(setup)?)),
};

/// Asks for the options of a burst, starting from those of the last one.
struct BurstOptionsPopup {
    fields: FieldList,
    request: Request,
}

impl BurstOptionsPopup {
    fn new(setup: &PopupSetup) -> Result<Self, ActionError> {
        let request = setup.request()?.clone();
        let last = setup.last_burst;
        let cancel_after = match last.cancel_after {
            Some(delay) => humantime::format_duration(delay).to_string(),
            None => "none".to_owned(),
        };
        let name = request
            .tool_name()
            .unwrap_or_else(|| request.method().to_owned());
        let fields = FieldList::new(
            format!("Send {name}"),
            vec![
                LabelledField::new("Times", &last.times.to_string(), "how many calls in all"),
                LabelledField::new(
                    "At once",
                    &last.at_once.to_string(),
                    "how many in flight together",
                ),
                LabelledField::new("Cancel after", &cancel_after, "200ms, 0s, none"),
            ],
        );
        Ok(Self { fields, request })
    }

    fn parse_options(&mut self) -> Result<BurstOptions, ActionError> {
        Ok(BurstOptions {
            number: 0,
            times: self
                .fields
                .parse(0, |typed| parse_count(typed, MAX_TIMES))?,
            at_once: self
                .fields
                .parse(1, |typed| parse_count(typed, MAX_AT_ONCE))?,
            cancel_after: self.fields.parse(2, |typed| match typed {
                "" | "none" => Ok(None),
                typed => text::parse_duration(typed).map(Some),
            })?,
        })
    }
}

fn parse_count(typed: &str, max: usize) -> Result<usize, ActionError> {
    match typed.parse() {
        Ok(count) if (1..=max).contains(&count) => Ok(count),
        _ => Err(format!("\"{typed}\" is not a number from 1 to {max}")),
    }
}

impl Component<Surface<'_>> for BurstOptionsPopup {
    fn key_contexts(&self) -> Vec<KeyContext> {
        vec![KeyContext::InPopup(KIND)]
    }

    fn handle(&mut self, input: &UserInput, _: &Surface) -> HandleResult {
        match input {
            UserInput::Action(Action::Confirm) => {
                let options = self.parse_options()?;
                handled([
                    Effect::SendBurst(self.request.clone(), options),
                    Effect::Close(ModalLayer::Popup),
                    Effect::Close(ModalLayer::Page),
                ])
            }
            _ => self.fields.handle(input),
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        self.fields.draw(area, buffer, surface);
    }
}

impl Modal for BurstOptionsPopup {
    fn show_error(&mut self, error: &str) -> bool {
        self.fields.set_error(error);
        true
    }
}

//! The modals that are open on a screen.

use std::any::Any;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::component::{
    Effect, HandleResult, InputOutcome, Modal, ModalLayer, Surface, UserInput, handled, ignored,
};
use super::keys::KeyContext;

/// The open modals, ordered by layer. The top one gets input first, and is drawn last.
///
/// The order is by layer and not by time, so that a modal which opens by itself, such as a
/// server's question, cannot take the keyboard from a popup.
#[derive(Default)]
pub(super) struct ModalStack(Vec<Box<dyn Modal>>);

impl ModalStack {
    /// Opens a modal, in place of any that is on its layer.
    pub(super) fn open(&mut self, modal: Box<dyn Modal>) {
        self.close(modal.layer());
        let position = self.0.partition_point(|open| open.layer() < modal.layer());
        self.0.insert(position, modal);
    }

    pub(super) fn close(&mut self, layer: ModalLayer) -> Option<Box<dyn Modal>> {
        let position = self.0.iter().position(|modal| modal.layer() == layer)?;
        Some(self.0.remove(position))
    }

    pub(super) fn get(&self, layer: ModalLayer) -> Option<&dyn Modal> {
        self.0
            .iter()
            .find(|modal| modal.layer() == layer)
            .map(Box::as_ref)
    }

    pub(super) fn get_mut(&mut self, layer: ModalLayer) -> Option<&mut dyn Modal> {
        self.0
            .iter_mut()
            .find(|modal| modal.layer() == layer)
            .map(Box::as_mut)
    }

    /// The open modal of this type.
    pub(super) fn find<T: Modal>(&self) -> Option<&T> {
        self.0
            .iter()
            .find_map(|modal| (modal.as_ref() as &dyn Any).downcast_ref())
    }

    pub(super) fn find_mut<T: Modal>(&mut self) -> Option<&mut T> {
        self.0
            .iter_mut()
            .find_map(|modal| (modal.as_mut() as &mut dyn Any).downcast_mut())
    }

    /// The key contexts of the top modal. `None` if no modal is open.
    pub(super) fn key_contexts(&self) -> Option<Vec<KeyContext>> {
        let mut contexts = self.0.last()?.key_contexts();
        if !contexts.contains(&KeyContext::Always) {
            contexts.push(KeyContext::Always);
        }
        Some(contexts)
    }

    /// Offers an input to the modals from the top down, until one of them handles the input.
    pub(super) fn offer(&mut self, input: &UserInput, surface: &Surface) -> HandleResult {
        for modal in self.0.iter_mut().rev() {
            if let InputOutcome::Handled(effects) = modal.handle(input, surface)? {
                return handled(effects);
            }
        }
        ignored()
    }

    /// Like [`Self::offer`], for a screen that keeps nothing of a closed modal. Applies each
    /// [`Effect::Close`], and returns the other effects.
    pub(super) fn handle(&mut self, input: &UserInput, surface: &Surface) -> HandleResult {
        let InputOutcome::Handled(effects) = self.offer(input, surface)? else {
            return ignored();
        };
        let mut others = Vec::new();
        for effect in effects {
            match effect {
                Effect::Close(layer) => _ = self.close(layer),
                other => others.push(other),
            }
        }
        handled(others)
    }

    /// Draws the modals from the bottom up.
    pub(super) fn draw(&mut self, area: Rect, buffer: &mut Buffer, surface: &Surface) {
        for modal in &mut self.0 {
            modal.draw(area, buffer, surface);
        }
    }

    /// The open modals, from the bottom up.
    pub(super) fn all(&self) -> &[Box<dyn Modal>] {
        &self.0
    }

    pub(super) fn all_mut(&mut self) -> &mut [Box<dyn Modal>] {
        &mut self.0
    }
}

//! The Tools, Resources and Prompts tabs as components. `catalog.rs` draws them.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::catalog::CatalogPane;
use super::tab::{TabFocus, TabPane};
use crate::protocol::ListKind;
use crate::runner::controller::ClientCommand;
use crate::tui::click_areas::ClickTarget;
use crate::tui::component::{Component, Effect, HandleResult, UserInput, handled};
use crate::tui::keys::{Action, KeyContext, Motion, Tab};
use crate::tui::pager::Pager;
use crate::tui::scene::Scene;

/// A tab whose list comes from the server, and whose text is the selected item's definition.
pub(super) struct CatalogTab {
    tab: Tab,
    pub(super) pane: CatalogPane,
    focus: TabFocus,
}

impl CatalogTab {
    pub(super) fn new(tab: Tab) -> Self {
        Self {
            tab,
            pane: CatalogPane::default(),
            focus: TabFocus::List,
        }
    }

    /// Brings the list up to the scene's moment. Returns true if it changed.
    pub(super) fn refresh(&mut self, scene: &Scene) -> bool {
        self.pane.refresh(self.tab, scene)
    }
}

impl Component<Scene<'_>> for CatalogTab {
    fn key_contexts(&self) -> Vec<KeyContext> {
        use KeyContext::*;
        match self.focus {
            TabFocus::List if self.tab == Tab::Resources => {
                vec![CatalogCommands, Resources, Catalog]
            }
            TabFocus::List if self.tab == Tab::Tools => vec![CatalogCommands, Catalog, Tools],
            TabFocus::List => vec![CatalogCommands, Catalog],
            TabFocus::Text if self.tab == Tab::Tools => vec![Reading, CatalogCommands, Tools],
            TabFocus::Text => vec![Reading, CatalogCommands],
        }
    }

    fn handle(&mut self, input: &UserInput, scene: &Scene) -> HandleResult {
        match input {
            UserInput::Action(Action::Relist) => {
                let commands = self
                    .tab
                    .lists()
                    .iter()
                    .map(|kind| ClientCommand::List(*kind));
                handled(commands.map(Effect::Command).collect::<Vec<_>>())
            }
            UserInput::Action(Action::NextHost) => {
                self.pane.show_next_host(scene);
                handled([])
            }
            UserInput::Action(Action::Subscribe) => {
                let item = self.pane.selected().ok_or("The list is empty")?;
                if item.kind != ListKind::Resources {
                    return Err(
                        "Only a resource can be subscribed to, and this is a template".to_owned(),
                    );
                }
                handled([Effect::ToggleSubscription(item.name.clone())])
            }
            UserInput::DoubleClick(ClickTarget::List(Some(_))) if scene.is_client() => {
                handled([Effect::Run(Action::Edit)])
            }
            _ => self.navigate(input, scene),
        }
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene) {
        self.pane
            .draw(self.tab, self.focus.is_text(), area, buffer, scene);
    }

    fn focused_pager(&mut self) -> Option<&mut Pager> {
        self.focus.pager(&mut self.pane.pager)
    }
}

impl TabPane for CatalogTab {
    fn focus(&mut self) -> &mut TabFocus {
        &mut self.focus
    }

    fn pager(&mut self) -> &mut Pager {
        &mut self.pane.pager
    }

    fn move_in_list(&mut self, motion: Motion, _: &Scene) {
        self.pane.move_selection(motion);
    }

    fn filter(&self) -> &str {
        &self.pane.query
    }

    fn set_filter(&mut self, query: &str) {
        self.pane.set_query(query);
    }
}

//! The optional cursor and folds of a pager, which show JSON as a tree.

use std::ops::Range;

use tiny_sort::stable::sort_by_key;

/// Lines that can be hidden behind the line above them, which is the fold's head.
pub(in crate::tui) struct TextFold {
    /// The offset at which the head starts.
    pub(in crate::tui) head: usize,
    /// The offsets of the lines that can be hidden.
    pub(in crate::tui) body: Range<usize>,
    /// How many items or members the body holds directly.
    pub(in crate::tui) children: usize,
    pub(in crate::tui) is_outermost: bool,
    pub(in crate::tui) is_closed: bool,
}

/// The cursor and the folds of a pager that has them.
pub(super) struct PagerOutline {
    /// In the order of their heads.
    pub(super) folds: Vec<TextFold>,
    /// Lines that are always hidden, whether their folds are open or closed.
    pub(super) hidden_lines: Vec<Range<usize>>,
    /// The offset of the cursor in the text.
    pub(super) cursor: usize,
}

impl PagerOutline {
    pub(super) fn new(folds: Vec<TextFold>) -> Self {
        Self {
            folds,
            hidden_lines: Vec::new(),
            cursor: 0,
        }
    }

    /// The folds whose head starts no later than `offset`.
    pub(super) fn folds_up_to(
        &mut self,
        offset: usize,
    ) -> impl DoubleEndedIterator<Item = &mut TextFold> {
        let end = self.folds.partition_point(|fold| fold.head <= offset);
        self.folds[..end].iter_mut()
    }

    /// A function that says whether an offset is visible. It must be called with rising offsets.
    pub(super) fn visibility(&self) -> impl FnMut(usize) -> bool {
        let closed = self
            .folds
            .iter()
            .filter(|fold| fold.is_closed)
            .map(|fold| &fold.body);
        let mut hidden: Vec<_> = closed.chain(&self.hidden_lines).collect();
        sort_by_key(&mut hidden, |range| range.start);
        let mut hidden = hidden.into_iter().peekable();
        move |offset| {
            while hidden.next_if(|range| range.end <= offset).is_some() {}
            match hidden.peek() {
                Some(range) => offset < range.start,
                None => true,
            }
        }
    }
}

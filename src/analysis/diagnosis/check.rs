//! The trait that the code behind every rule implements.

use super::context::{
    NotificationMessage, RequestMessage, ResponseMessage, RuleContext, UnansweredCalls,
};
use super::log::FindingSink;
use crate::analysis::model::SessionView;

/// The code behind one rule, or behind a few rules that share their state.
///
/// Every method does nothing by default, so a check implements only those that it needs.
pub(super) trait RuleCheck: Send + Sync {
    /// Called for every event, before the methods for the messages in the event.
    fn on_event(&mut self, _context: &RuleContext, _sink: &mut FindingSink) {}

    fn on_request(
        &mut self,
        _context: &RuleContext,
        _request: &RequestMessage,
        _sink: &mut FindingSink,
    ) {
    }

    /// Called for a response that the model has paired with a request.
    fn on_response(
        &mut self,
        _context: &RuleContext,
        _response: &ResponseMessage,
        _sink: &mut FindingSink,
    ) {
    }

    fn on_notification(
        &mut self,
        _context: &RuleContext,
        _notification: &NotificationMessage,
        _sink: &mut FindingSink,
    ) {
    }

    /// Called with calls that will never be answered.
    ///
    /// If a check knows why a call has no answer, it uses [`FindingSink::mark_explained`]. The
    /// `unanswered` rule reports the calls that are left.
    fn on_unanswered(&self, _unanswered: &UnansweredCalls, _sink: &mut FindingSink) {}

    /// Reports what holds at a cursor, such as a wait that is still going on.
    ///
    /// During playback the cursor is in the past, so the check must ignore what it saw later.
    fn at_cursor(&self, _view: SessionView, _sink: &mut FindingSink) {}

    /// Called when a new server process has started.
    fn on_restart(&mut self) {}
}

/// Two checks, which run in this order.
///
/// [`all_in_order`] joins all checks this way. Unlike a list of `dyn RuleCheck`, that lets the
/// compiler leave out the hundreds of calls for each message that would do nothing.
impl<A: RuleCheck, B: RuleCheck> RuleCheck for (A, B) {
    #[inline(always)]
    fn on_event(&mut self, context: &RuleContext, sink: &mut FindingSink) {
        self.0.on_event(context, sink);
        self.1.on_event(context, sink);
    }

    #[inline(always)]
    fn on_request(
        &mut self,
        context: &RuleContext,
        request: &RequestMessage,
        sink: &mut FindingSink,
    ) {
        self.0.on_request(context, request, sink);
        self.1.on_request(context, request, sink);
    }

    #[inline(always)]
    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        self.0.on_response(context, response, sink);
        self.1.on_response(context, response, sink);
    }

    #[inline(always)]
    fn on_notification(
        &mut self,
        context: &RuleContext,
        notification: &NotificationMessage,
        sink: &mut FindingSink,
    ) {
        self.0.on_notification(context, notification, sink);
        self.1.on_notification(context, notification, sink);
    }

    #[inline(always)]
    fn on_unanswered(&self, unanswered: &UnansweredCalls, sink: &mut FindingSink) {
        self.0.on_unanswered(unanswered, sink);
        self.1.on_unanswered(unanswered, sink);
    }

    #[inline(always)]
    fn at_cursor(&self, view: SessionView, sink: &mut FindingSink) {
        self.0.at_cursor(view, sink);
        self.1.at_cursor(view, sink);
    }

    #[inline(always)]
    fn on_restart(&mut self) {
        self.0.on_restart();
        self.1.on_restart();
    }
}

/// Joins checks into one check, which runs them in the order in which they are written.
macro_rules! all_in_order {
    ($last:expr $(,)?) => { $last };
    ($first:expr, $($rest:expr),+ $(,)?) => { ($first, all_in_order!($($rest),+)) };
}
pub(super) use all_in_order;

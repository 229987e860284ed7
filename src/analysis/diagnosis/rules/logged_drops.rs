//! Tools that a host's own log names as dropped.

use crate::analysis::diagnosis::check::RuleCheck;
use crate::analysis::diagnosis::context::{ResponseMessage, RuleContext};
use crate::analysis::diagnosis::log::FindingSink;
use crate::analysis::diagnosis::phrases::quoted_error;
use crate::analysis::diagnosis::rule::Rule;
use crate::recording::EventSource;

/// `tool-dropped`, in an import. The importer puts the log's sentence under `dropped`, in a partial
/// answer to `tools/list`.
#[derive(Default)]
pub(super) struct LoggedDrop;

impl RuleCheck for LoggedDrop {
    fn on_response(
        &mut self,
        context: &RuleContext,
        response: &ResponseMessage,
        sink: &mut FindingSink,
    ) {
        if context.payload().is_some_and(|payload| payload.is_partial)
            && let Some(result) = response.answer.result()
            && let Some(sentence) = result.get_string("dropped")
            && response.method() == "tools/list"
        {
            sink.warning(Rule::TOOL_DROPPED, EventSource::Server, context.event)
                .caused_by(&sentence)
                .report(
                    format_args!(
                        "The host's log says that the model does not get a tool: {}.",
                        quoted_error(&sentence)
                    ),
                    "Change the tool's name or schema as the log says. `mcptick list --as HOST` \
                     shows what the model gets.",
                );
        }
    }
}

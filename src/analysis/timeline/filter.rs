//! The timeline's filter: words and `key:value` terms, all of which must match.
//!
//! The same filter chooses the requests for `--fault`, as they pass the proxy.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use super::labels::remark;
use super::summary::EventSummary;
use crate::analysis::model::{
    EventId, EventKind, Outcome, PayloadReader, RowKind, SessionView, TimelineRow,
};
use crate::protocol::JsonRpcId;
use crate::recording::EventSource;
use crate::text;

/// Each form of term with its meaning, for the help.
pub(crate) const SYNTAX: &[(&str, &str)] = &[
    ("word", "text in the row or its payloads"),
    ("method:call", "part of the method"),
    ("tool:sum", "part of the tool's name"),
    ("id:5,6", "the whole id; a list means any"),
    ("outcome:late", "the outcome, or its start"),
    ("from:server", "client, server, stderr, recorder"),
    ("took:>1s", "longer; took:<50ms for shorter"),
    ("-term", "rows that don't match the term"),
];

/// A parsed filter. It remembers the results of its text searches, so use it for one session only.
#[derive(Default)]
pub(crate) struct RowFilter {
    terms: Vec<FilterTerm>,
    /// Whether each line of stderr is a row, and not each block.
    is_raw: bool,
}

/// One word of a filter.
struct FilterTerm {
    condition: RowCondition,
    is_negated: bool,
}

/// A request of the client at the moment when it passes the proxy.
pub(crate) struct PassingRequest<'a> {
    pub(crate) id: &'a JsonRpcId,
    pub(crate) method: &'a str,
    /// The tool, prompt or resource that the request names.
    pub(crate) subject: Option<&'a str>,
    /// The whole message.
    pub(crate) text: &'a str,
}

/// What a term asks of a row. All texts are in lowercase, and any item of a list is enough.
enum RowCondition {
    Text(TextSearch),
    Method(Vec<String>),
    Tool(Vec<String>),
    Id(Vec<String>),
    Outcome(Vec<Outcome>),
    From(Vec<EventSource>),
    Longer(Duration),
    Shorter(Duration),
}

impl RowFilter {
    /// The error is a message for the user.
    pub(crate) fn parse(query: &str) -> Result<Self, String> {
        let mut terms = Vec::new();
        for word in query.split_whitespace() {
            // A negative number, such as an error code, is text to search for.
            let negated = word
                .strip_prefix('-')
                .filter(|rest| rest.starts_with(|c: char| !c.is_ascii_digit()));
            terms.push(FilterTerm {
                condition: RowCondition::parse(&negated.unwrap_or(word).to_lowercase())?,
                is_negated: negated.is_some(),
            });
        }
        Ok(Self {
            terms,
            is_raw: false,
        })
    }

    /// Says whether the rows are those of the raw timeline, in which each event stands alone.
    pub(crate) fn set_raw(&mut self, is_raw: bool) {
        self.is_raw = is_raw;
    }

    /// The lines of stderr that are searched for a row. Empty for any other row.
    pub(super) fn searched_lines<'a>(
        &self,
        row: TimelineRow,
        view: &SessionView<'a>,
    ) -> &'a [EventId] {
        if self.is_raw || row.kind != RowKind::Event || !self.reads_payloads() {
            return &[];
        }
        view.stderr_block(row.event)
            .map_or(&[], |block| block.lines)
    }

    /// A filter for [`Self::matches_request`]. The user cannot see its matches while typing, so a
    /// term that can only be a mistake is an error.
    pub(crate) fn parse_for_requests(query: &str) -> Result<Self, String> {
        let filter = Self::parse(query)?;
        for condition in filter.conditions() {
            condition.check_for_requests()?;
        }
        Ok(filter)
    }

    pub(crate) fn matches_request(&self, request: &PassingRequest) -> bool {
        let holds = |term: &FilterTerm| term.condition.is_met_by(request) != term.is_negated;
        self.terms.iter().all(holds)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    fn conditions(&self) -> impl Iterator<Item = &RowCondition> {
        self.terms.iter().map(|term| &term.condition)
    }

    /// Whether a row can start or stop matching merely because time passes.
    pub(crate) fn depends_on_time(&self) -> bool {
        use RowCondition::{Longer, Shorter};
        self.conditions()
            .any(|condition| matches!(condition, Longer(_) | Shorter(_)))
    }

    pub(crate) fn reads_payloads(&self) -> bool {
        self.conditions()
            .any(|condition| matches!(condition, RowCondition::Text(_)))
    }

    /// Whether a row can start or stop matching for as long as its call has no answer.
    pub(super) fn depends_on_answer(&self, row: TimelineRow) -> bool {
        self.conditions().any(|condition| match condition {
            RowCondition::Outcome(_) | RowCondition::Longer(_) | RowCondition::Shorter(_) => true,
            RowCondition::Text(_) => row.kind != RowKind::Event,
            RowCondition::Method(_)
            | RowCondition::Tool(_)
            | RowCondition::Id(_)
            | RowCondition::From(_) => false,
        })
    }

    /// A gap never matches, because it would seem to lie between the rows that are listed around it.
    pub(crate) fn matches(
        &self,
        row: TimelineRow,
        view: &SessionView,
        payloads: PayloadReader,
    ) -> bool {
        let lines = self.searched_lines(row, view);
        let holds = |term: &FilterTerm| {
            let is_met = match &term.condition {
                RowCondition::Text(search) if !lines.is_empty() => {
                    lines.iter().any(|line| search.is_in_event(*line, payloads))
                }
                condition => condition.is_met(row, view, payloads),
            };
            is_met != term.is_negated
        };
        row.kind != RowKind::Gap && self.terms.iter().all(holds)
    }
}

impl RowCondition {
    fn parse(word: &str) -> Result<Self, String> {
        Ok(match word.split_once(':') {
            Some(("method", list)) => Self::Method(items(list)),
            Some(("tool", list)) => Self::Tool(items(list)),
            Some(("id", list)) => {
                let mut ids = items(list);
                // An id may have a comma of its own.
                ids.push(list.to_owned());
                Self::Id(ids)
            }
            Some(("outcome", list)) => {
                Self::Outcome(choose("outcome", list, &Outcome::ALL, Outcome::name)?)
            }
            Some(("from", list)) => {
                Self::From(choose("from", list, &EventSource::ALL, EventSource::name)?)
            }
            Some(("took", bound)) => {
                let limit = text::parse_duration(bound.trim_start_matches(['<', '>', '=']));
                let limit = limit.map_err(|_| "write took:>1s or took:<50ms")?;
                if bound.starts_with('<') {
                    Self::Shorter(limit)
                } else {
                    Self::Longer(limit)
                }
            }
            _ => Self::Text(TextSearch {
                text: word.to_owned(),
                results: RefCell::default(),
            }),
        })
    }

    fn check_for_requests(&self) -> Result<(), String> {
        const ONLY_REQUESTS: &str = "only the client's requests can be chosen";
        match self {
            Self::Outcome(_) | Self::Longer(_) | Self::Shorter(_) => Err(
                "outcome: and took: are not known when a request passes; use method:, tool: or id:"
                    .to_owned(),
            ),
            Self::From(sources) if !sources.contains(&EventSource::Client) => {
                Err(format!("{ONLY_REQUESTS}; leave out from:"))
            }
            Self::Method(parts) if parts.iter().any(|part| part.starts_with("notification")) => {
                Err(format!("{ONLY_REQUESTS}, and no notifications"))
            }
            Self::Method(items) | Self::Tool(items) | Self::Id(items)
                if items.iter().any(String::is_empty) =>
            {
                Err("each term needs a value right after its colon, as in tool:search".to_owned())
            }
            Self::Text(search) => match search.text.split_once(':') {
                // A URI has a slash after its scheme.
                Some((key, value))
                    if !key.is_empty()
                        && key.bytes().all(|byte| byte.is_ascii_alphabetic())
                        && !value.starts_with('/') =>
                {
                    Err(format!(
                        "{key}: is not a term here; use method:, tool:, id:, nth: or chance:, or \
                         search for the text :{value}"
                    ))
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Whether a request that passes the proxy meets the condition.
    fn is_met_by(&self, request: &PassingRequest) -> bool {
        match self {
            Self::Text(search) => contains(request.text, &search.text),
            Self::Method(parts) => contains_any(request.method, parts),
            Self::Tool(parts) => request
                .subject
                .is_some_and(|name| contains_any(name, parts)),
            Self::Id(ids) => is_any_id(request.id, ids),
            Self::From(sources) => sources.contains(&EventSource::Client),
            Self::Outcome(_) | Self::Longer(_) | Self::Shorter(_) => false,
        }
    }

    fn is_met(&self, row: TimelineRow, view: &SessionView, payloads: PayloadReader) -> bool {
        let session = view.session();
        let event = session.event(row.event);
        let request = match row.kind {
            RowKind::Call(call) => Some(call),
            RowKind::Event | RowKind::Gap => event.call,
        };
        let request = request.map(|request| session.call(request));
        let status = || session.call_in(row).map(|call| view.status(call));
        match self {
            Self::Method(parts) if row.kind == RowKind::Event && event.has_messages => session
                .messages_in(row.event)
                .filter_map(|message| message.method)
                .any(|method| contains_any(method, parts)),
            Self::Method(parts) => {
                request.is_some_and(|request| contains_any(&request.method, parts))
            }
            Self::Tool(parts) => request
                .and_then(|request| request.subject.as_ref())
                .is_some_and(|name| contains_any(name, parts)),
            Self::Id(ids) => request.is_some_and(|request| is_any_id(&request.id, ids)),
            Self::Outcome(outcomes) => {
                status().is_some_and(|status| outcomes.contains(&status.client_outcome()))
            }
            Self::From(sources) => sources.contains(&event.from),
            Self::Longer(limit) => status().is_some_and(|status| status.took() >= *limit),
            Self::Shorter(limit) => status().is_some_and(|status| status.took() < *limit),
            Self::Text(search) => search.is_in_row(row, view, payloads),
        }
    }
}

/// The results of this many consecutive events are stored together.
const PAGE_SIZE: usize = 128;

/// A text to search for.
struct TextSearch {
    text: String,
    /// Whether each event that has been read holds the text, by page. Reading is the slow part.
    results: RefCell<BTreeMap<usize, [Option<bool>; PAGE_SIZE]>>,
}

impl TextSearch {
    fn is_in_row(&self, row: TimelineRow, view: &SessionView, payloads: PayloadReader) -> bool {
        if self.is_in_event(row.event, payloads) {
            return true;
        }
        let RowKind::Call(call) = row.kind else {
            return false;
        };
        let status = view.status(call);
        let is_in_answer = |answer| self.is_in_event(answer, payloads);
        status.client_outcome().name().contains(&self.text)
            || remark(&status).is_some_and(|remark| contains(&remark, &self.text))
            || status.answer.is_some_and(is_in_answer)
    }

    fn is_in_event(&self, event: EventId, payloads: PayloadReader) -> bool {
        let mut pages = self.results.borrow_mut();
        let page = pages
            .entry(event.index() / PAGE_SIZE)
            .or_insert([None; PAGE_SIZE]);
        *page[event.index() % PAGE_SIZE]
            .get_or_insert_with(|| contains(&searchable_text(event, payloads), &self.text))
    }
}

/// An event's payload, and its title if the timeline shows that.
fn searchable_text(event: EventId, payloads: PayloadReader) -> String {
    let indexed = payloads.session().event(event);
    let payload = payloads.text(event).unwrap_or_default();
    let is_part_of_call =
        indexed.call.is_some() && matches!(indexed.kind, EventKind::Request | EventKind::Response);
    if is_part_of_call {
        payload
    } else {
        format!("{} {payload}", EventSummary::read(payloads, event).title)
    }
}

/// Whether `text` contains `lowercase_part`, in any case.
fn contains(text: &str, lowercase_part: &str) -> bool {
    text.to_lowercase().contains(lowercase_part)
}

fn contains_any(text: &str, lowercase_parts: &[String]) -> bool {
    lowercase_parts.iter().any(|part| contains(text, part))
}

fn is_any_id(id: &JsonRpcId, lowercase_ids: &[String]) -> bool {
    let id = id.to_string().to_lowercase();
    lowercase_ids
        .iter()
        .any(|wanted| wanted.is_empty() || *wanted == id)
}

/// The items of a list such as `5,6`. An empty list has one empty item, which matches anything.
fn items(list: &str) -> Vec<String> {
    let mut items: Vec<_> = list.split(',').map(str::to_owned).collect();
    items.retain(|item| !item.is_empty());
    if items.is_empty() {
        items.push(String::new());
    }
    items
}

/// The values whose names begin with an item of `list`, so that a filter works while it is typed.
fn choose<T: Copy>(
    key: &str,
    list: &str,
    values: &[T],
    name_of: fn(T) -> &'static str,
) -> Result<Vec<T>, String> {
    let mut chosen = Vec::new();
    for prefix in items(list) {
        let mut named = values.to_vec();
        named.retain(|value| name_of(*value).starts_with(&prefix));
        if named.is_empty() {
            let names: Vec<_> = values.iter().copied().map(name_of).collect();
            return Err(format!("{key}: takes {}", names.join(", ")));
        }
        chosen.extend(named);
    }
    Ok(chosen)
}

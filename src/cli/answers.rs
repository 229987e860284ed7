//! `--answers`: what the commands say when a server asks something.

use std::collections::VecDeque;
use std::path::Path;

use parking_lot::Mutex;
use serde_json::Value;

use super::failure::Failure;
use super::{json_input, output};
use crate::client::{Answer, Answerer, Question, QuestionKind};
use crate::text;

const EXAMPLE: &str = r#"{"elicitation": {"name": "Ada"}, "sampling": "Paris"}"#;

/// The answers to one sort of question.
#[derive(Default)]
enum Supply {
    #[default]
    Nothing,
    Always(Answer),
    InOrder(VecDeque<Answer>),
}

/// Answers from `file`, and declines whatever that leaves open.
pub(super) fn answerer(file: Option<&Path>) -> Result<Answerer, Failure> {
    let supplies = Mutex::new(file.map(read).transpose()?.unwrap_or_default());
    Ok(Answerer::new(move |question| {
        let [elicitation, sampling] = &mut *supplies.lock();
        let supply = if question.kind == QuestionKind::Sampling { sampling } else { elicitation };
        std::future::ready(give(supply, &question))
    }))
}

fn read(file: &Path) -> Result<[Supply; 2], Failure> {
    let json = json_input::object("--answers", Some(&format!("@{}", file.display())))?;
    let mistake = |what: String| {
        Failure::usage(format!("{}: {what}; write it like {EXAMPLE}", file.display()))
    };
    let members: serde_json::Map<_, _> =
        serde_json::from_str(json.get()).map_err(|error| mistake(error.to_string()))?;
    let mut supplies = <[Supply; 2]>::default();
    for (key, value) in members {
        let (slot, parse): (_, fn(Value) -> _) = match key.as_str() {
            "elicitation" => (0, elicitation),
            "sampling" => (1, sampling),
            _ => return Err(mistake(format!("unknown key \"{key}\""))),
        };
        let parse = |value: Value| {
            let shown = text::shorten(&value.to_string(), 60).into_owned();
            parse(value).ok_or_else(|| mistake(format!("{shown} is no answer to {key}")))
        };
        supplies[slot] = match value {
            Value::Array(answers) => {
                Supply::InOrder(answers.into_iter().map(parse).collect::<Result<_, _>>()?)
            }
            answer => Supply::Always(parse(answer)?),
        };
    }
    Ok(supplies)
}

/// A form's fields, an action's name, or a whole result as the protocol has it.
fn elicitation(value: Value) -> Option<Answer> {
    let only_result_keys = value
        .as_object()
        .is_some_and(|it| it.keys().all(|key| key == "action" || key == "content"));
    let action = value.as_str().or(value["action"].as_str().filter(|_| only_result_keys));
    match action {
        Some("accept") => Some(Answer::Accept(value.get("content").cloned().unwrap_or_default())),
        Some("decline") => Some(Answer::Decline),
        Some("cancel") => Some(Answer::Cancel),
        _ => value.is_object().then_some(Answer::Accept(value)),
    }
}

fn sampling(value: Value) -> Option<Answer> {
    match value {
        Value::Null => Some(Answer::Decline),
        Value::String(_) | Value::Object(_) => Some(Answer::Accept(value)),
        _ => None,
    }
}

fn give(supply: &mut Supply, question: &Question) -> Answer {
    let answer = match supply {
        Supply::Nothing => None,
        Supply::Always(answer) => Some(answer.clone()),
        Supply::InOrder(answers) => answers.pop_front(),
    };
    let said = |key| {
        question
            .params
            .get_string(key)
            .map(|said| text::escape(&text::shorten(&said, 2000)).into_owned())
    };
    let asked = match (said("message"), said("url")) {
        (Some(message), Some(url)) => format!("\"{message}\" at {url}"),
        (Some(message), None) => format!("\"{message}\""),
        (None, _) => "for a model's reply".to_owned(),
    };
    match (answer, question.kind) {
        (None, _) => {
            output::note(&format!(
                "the server asked {asked}; declined, as --answers FILE has no answer for it"
            ));
            Answer::Decline
        }
        (Some(Answer::Accept(given)), QuestionKind::Form) => {
            let mut fields = question.defaults();
            given
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(name, value)| fields[name] = value.clone());
            Answer::Accept(fields)
        }
        (Some(accept @ Answer::Accept(_)), QuestionKind::Url) => {
            output::note(&format!("the server asked {asked}; accepted, but not opened"));
            accept
        }
        (Some(answer), _) => answer,
    }
}

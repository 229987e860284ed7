//! Answers to a server's questions that were written in advance, for runs without a user.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::client::{Answer, Answerer, Question, QuestionKind};
use crate::protocol::Json;
use crate::protocol::schema;
use crate::text;

/// The contents of an `--answers` file. The default declines every question.
#[derive(Default)]
pub(crate) struct PreparedAnswers {
    elicitation: AnswerSupply,
    sampling: AnswerSupply,
}

/// The answers to one kind of question.
#[derive(Default)]
enum AnswerSupply {
    #[default]
    Nothing,
    Always(Answer),
    InOrder(VecDeque<Answer>),
}

/// A mistake in an `--answers` file.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AnswersError {
    #[error("unknown key \"{0}\"")]
    UnknownKey(String),
    #[error("{value} is not a valid answer to {key}")]
    InvalidAnswer { key: String, value: String },
}

impl PreparedAnswers {
    pub(crate) fn parse(object: Json) -> Result<Self, AnswersError> {
        let mut answers = Self::default();
        for (key, value) in object.members() {
            match &*key {
                "elicitation" => {
                    answers.elicitation = AnswerSupply::parse(&key, value, elicitation_answer)?;
                }
                "sampling" => answers.sampling = AnswerSupply::parse(&key, value, sampling_answer)?,
                _ => return Err(AnswersError::UnknownKey(key.into_owned())),
            }
        }
        Ok(answers)
    }

    /// Gives these answers, and declines other questions. `note` tells the user what was not done.
    pub(crate) fn into_answerer(self, note: fn(&str)) -> Answerer {
        let answers = Mutex::new(self);
        Answerer::new(move |question| {
            std::future::ready(answers.lock().supply_for(&question).answer(&question, note))
        })
    }

    /// The next answer to a question of this kind, if one is left.
    pub(crate) fn take(&mut self, question: &Question) -> Option<Answer> {
        match self.supply_for(question) {
            AnswerSupply::Nothing => None,
            AnswerSupply::InOrder(answers) if answers.is_empty() => None,
            supply => Some(supply.answer(question, |_| {})),
        }
    }

    fn supply_for(&mut self, question: &Question) -> &mut AnswerSupply {
        if question.kind == QuestionKind::Sampling {
            &mut self.sampling
        } else {
            &mut self.elicitation
        }
    }
}

impl AnswerSupply {
    /// Reads the value of `key`: one answer for every question, or an array of answers in order.
    fn parse(
        key: &str,
        value: Json,
        parse_answer: fn(Json) -> Option<Answer>,
    ) -> Result<Self, AnswersError> {
        let parse = |value: Json| {
            parse_answer(value).ok_or_else(|| AnswersError::InvalidAnswer {
                key: key.to_owned(),
                value: text::shorten(&value.compact(), 60).into_owned(),
            })
        };
        if value.text().starts_with('[') {
            Ok(Self::InOrder(
                value.items().map(parse).collect::<Result<_, _>>()?,
            ))
        } else {
            Ok(Self::Always(parse(value)?))
        }
    }

    fn answer(&mut self, question: &Question, note: fn(&str)) -> Answer {
        let answer = match self {
            Self::Nothing => None,
            Self::Always(answer) => Some(answer.clone()),
            Self::InOrder(answers) => answers.pop_front(),
        };
        match (answer, question.kind) {
            (None, _) => {
                let asked = describe(question);
                note(&format!(
                    "the server asked {asked}; declined, as --answers FILE has no answer for it"
                ));
                Answer::Decline
            }
            (Some(Answer::Accept(given)), QuestionKind::Form) => {
                let mut fields = schema::defaults(&question.schema());
                for (name, value) in given.view().members() {
                    fields.set(&name, value.compact());
                }
                Answer::Accept(Json::parse(&fields.to_string()).map_or(given, Into::into))
            }
            (Some(accept @ Answer::Accept(_)), QuestionKind::Url) => {
                let asked = describe(question);
                note(&format!(
                    "the server asked {asked}; accepted, but not opened"
                ));
                accept
            }
            (Some(answer), _) => answer,
        }
    }
}

/// What the server asked, in words that follow "the server asked".
fn describe(question: &Question) -> String {
    let param = |key| {
        let value = question.params.get_string(key)?;
        Some(text::escape(&text::shorten(&value, 2000)).into_owned())
    };
    match (param("message"), param("url")) {
        (Some(message), Some(url)) => format!("\"{message}\" at {url}"),
        (Some(message), None) => format!("\"{message}\""),
        (None, _) => "for a model's reply".to_owned(),
    }
}

/// Reads a form's fields, an action's name, or a whole result as the protocol writes it.
fn elicitation_answer(value: Json) -> Option<Answer> {
    let is_result = value
        .members()
        .all(|(key, _)| key == "action" || key == "content");
    let action = match value.string() {
        None if is_result => value.get_string("action"),
        action => action,
    };
    match action.as_deref() {
        Some("accept") => {
            // Without content, the form gets only its defaults.
            let fields = value.get("content").or(Json::parse("{}").ok())?;
            Some(Answer::Accept(fields.into()))
        }
        Some("decline") => Some(Answer::Decline),
        Some("cancel") => Some(Answer::Cancel),
        _ if value.is_object() => Some(Answer::Accept(value.into())),
        _ => None,
    }
}

/// Reads the model's text, a whole result, or `null`, which declines.
fn sampling_answer(value: Json) -> Option<Answer> {
    if value.is_null() {
        Some(Answer::Decline)
    } else if value.string().is_some() || value.is_object() {
        Some(Answer::Accept(value.into()))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_keep_the_text_of_their_numbers_and_join_the_defaults() {
        let json = |text| Json::parse(text).unwrap();
        let params =
            json(r#"{"requestedSchema":{"properties":{"a":{"default":1.10},"n":{"default":2}}}}"#);
        let question = Question {
            kind: QuestionKind::Form,
            params: params.into(),
        };
        let mut supply =
            AnswerSupply::Always(elicitation_answer(json(r#"{"n":9007199254740993.10}"#)).unwrap());
        let expected = json(r#"{"a":1.10,"n":9007199254740993.10}"#);
        assert_eq!(
            supply.answer(&question, |_| {}),
            Answer::Accept(expected.into())
        );
    }
}

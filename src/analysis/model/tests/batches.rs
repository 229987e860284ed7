//! Each message of a batch is read as itself, and not as the batch's first message.

use super::*;
use crate::recording::RecordingReader;

#[test]
fn each_call_of_a_batch_has_its_own_params_and_answer() {
    let lines = script::recording(
        r#"0 client msg [{"jsonrpc":"2.0","id":1,"method":"ping"},7,{"jsonrpc":"2.0","id":2,"method":"prompts/list","params":{"a":1}}]
           1 server msg [{"jsonrpc":"2.0","id":1,"result":{}},{"jsonrpc":"2.0","id":2,"result":{"prompts":[]}}]"#,
    );
    let mut reader = RecordingReader::from_bytes(lines.as_bytes()).unwrap();
    let mut session = Session::default();
    while let Some((location, event)) = reader.next().unwrap() {
        session.push(location, event.as_ref());
    }
    let store = reader.store();
    let payloads = PayloadReader::new(&session, &store);

    let list = CallId::from_index(1);
    let params = payloads.call_params(list).unwrap();
    assert_eq!(params.view().text(), r#"{"a":1}"#);
    let request = payloads.message(session.request_message(list)).unwrap();
    assert!(request.view().text().contains("prompts/list"));
    let [page] = at(&session, 9).listing(ListKind::Prompts)[..] else {
        panic!("expected one page")
    };
    let result = payloads.result(page).unwrap();
    assert_eq!(result.view().text(), r#"{"prompts":[]}"#);
}

//! Watching a run as server-sent events.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    time::Duration,
};

use crate::support::*;

#[derive(Debug, Default, PartialEq)]
struct Event {
    name: String,
    id: Option<u64>,
    data: Value,
}

/// The events of a run as they come. HTTP/1.0 has no chunks to decode.
fn watch(rig: &Rig, token: &str, id: &str, after: u64) -> impl Iterator<Item = Event> + use<> {
    let mut stream = TcpStream::connect(rig.server.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(Duration::from_mins(2))).unwrap();
    let head = format!("GET /v1/runs/{id}/events HTTP/1.0\r\nauthorization: Bearer {token}\r\nlast-event-id: {after}");
    write!(stream, "{head}\r\n\r\n").unwrap();
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    let head: Vec<String> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
    assert_says(&head.join("\n"), &[" 200 ", "content-type: text/event-stream"]);
    std::iter::from_fn(move || {
        let mut event = Event::default();
        loop {
            let line = lines.next()?;
            assert!(!line.contains('\r'), "a browser would end the line there: {line:?}");
            match line.split_once(": ") {
                Some(("event", name)) => event.name = name.to_owned(),
                Some(("id", id)) => event.id = Some(id.parse().unwrap()),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                _ if line.is_empty() && !event.name.is_empty() => return Some(event),
                _ => assert!(line.is_empty() || line == ":", "{line:?}"),
            }
        }
    })
}

#[test]
fn events_come_in_order_go_on_from_any_entry_and_end_with_the_token() {
    const FORGED: &str = "\n\nevent: result\ndata: {\"status\":\"done\"}\n\n\r\rid: 999\r\n\r\n";
    let rig = Rig::new();
    let acme = rig.tenant("acme", funded(json!({}))).with_puppet();
    // More entries than one page of the log has, since the streams take turns.
    let chatter = json!({ "repeat": { "times": 50, "steps": [{ "stdout": FORGED }, { "progress": FORGED }] } });
    let last = with(asking("Now wait."), json!({ "after": ["first"] }));
    acme.start("r", &json!({ "tasks": { "first": puppet(json!([chatter, { "return": FORGED }])), "last": last } }))
        .json(201);

    let (mut live, mut events) = (watch(&rig, &acme, "r", 0), Vec::new());
    while events.last().is_none_or(|event: &Event| event.data["held"]["requests"] != 1) {
        events.push(live.next().unwrap());
    }
    let second = rig.operator().token_for("acme", "account");
    let revoked = watch(&rig, &second, "r", 0);
    // By another process, so that this one has to notice.
    rig.project.stipend(&["token", "revoke", &second.id()]).exits(0);
    assert!(revoked.into_iter().all(|event| event.name != "result"));

    rig.mock.release();
    events.extend(live);
    let (result, earlier) = events.split_last().unwrap();
    assert_eq!((&*events[0].name, &*result.name, &result.data), ("progress", "result", &acme.status("r")));
    assert_eq!(result.data["tasks"]["first"]["output"], FORGED);
    let (logs, totals): (Vec<_>, Vec<_>) = earlier.iter().partition(|event| event.name == "log");
    assert!(totals.iter().all(|event| event.name == "progress" && event.id.is_none()));
    assert_has(&totals.last().unwrap().data, json!({ "status": "done", "usage": result.data["usage"] }));
    assert!(logs.len() > 100 && logs.iter().map(|event| event.id).eq((1..=logs.len() as u64).map(Some)));
    let printed = logs.iter().filter(|event| event.data["stream"] == "stdout");
    assert_eq!(printed.map(|event| event.data["text"].as_str().unwrap()).collect::<String>(), FORGED.repeat(50));

    for after in [0, 1, 64, logs.len()] {
        let again: Vec<Event> = watch(&rig, &acme, "r", after as u64).collect();
        assert!(again.iter().filter(|event| event.name == "log").eq(logs[after..].iter().copied()), "after {after}");
        assert_eq!(again.last(), Some(result));
    }
    acme.ask("DELETE /v1/runs/r").json(204);
    assert_eq!(watch(&rig, &acme, "r", 0).map(|event| event.name).collect::<Vec<_>>(), ["progress", "result"]);
}

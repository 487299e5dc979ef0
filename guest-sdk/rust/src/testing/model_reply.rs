//! The least that each dialect needs to say a text.

use std::io::Cursor;

use crate::{
    Value,
    http::{Error, Request, Response},
    json,
};

pub(super) fn to(request: &Request, text: &str) -> Result<Response, Error> {
    let path = request.url.split('?').next().unwrap_or_default();
    let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let stream = body["stream"] == true || path.ends_with(":streamGenerateContent");
    let objects = match (path.rsplit(['/', ':']).next().unwrap_or_default(), stream) {
        ("completions", _) => {
            let key = if stream { "delta" } else { "message" };
            vec![
                json!({"choices": [{"index": 0, key: {"role": "assistant", "content": text}, "finish_reason": "stop"}]}),
            ]
        }
        ("responses", false) => {
            let message = json!({"type": "message", "content": [{"type": "output_text", "text": text}]});
            vec![json!({"status": "completed", "output": [message]})]
        }
        ("responses", true) => vec![
            json!({"type": "response.output_text.delta", "delta": text}),
            json!({"type": "response.completed", "response": {"status": "completed"}}),
        ],
        ("messages", false) => vec![json!({"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"})],
        ("messages", true) => vec![
            json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        ],
        ("generateContent" | "streamGenerateContent", _) => {
            vec![json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]})]
        }
        _ => return Err(Error::Invalid(format!("a model's reply is next in the fake host, but {path} is no model"))),
    };
    let frame = |object: &Value| if stream { format!("data: {object}\n\n") } else { object.to_string() };
    Ok(Response::new(200, Vec::new(), Cursor::new(objects.iter().map(frame).collect::<String>())))
}

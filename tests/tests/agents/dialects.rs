//! What each API is sent. The shapes are those of the request types in its maker's own SDK.

use serde_json::{Value, json};

use crate::support::*;

fn parameters() -> Value {
    json!({ "type": "object", "properties": { "city": { "type": "string" } } })
}

/// The second request of an agent whose model called one tool that exists and one that does not.
fn second_request(api: &str) -> Value {
    let calls = json!([{ "name": "echo", "arguments": { "city": "Oslo" } }, { "name": "gone" }]);
    let rig = Rig::speaking(api, json!({ "replies": [{ "text": "Looking.", "tool_calls": calls }, say("done")] }));
    // The type is left for the host to add.
    let echo = tool(json!({ "parameters": { "properties": parameters()["properties"] } }));
    let own = json!({ "instructions": "Be brief.", "max_output": 200, "tools": { "echo": echo } });
    let result = rig.run("r", &solo(own, json!({ "input": "Now." })), &[]).json(0);
    assert_has(&result, json!({ "usage": { "attempts": 1, "tool_calls": 1 }, "tasks": { "t": { "output": "done" } } }));
    rig.assert_billed(&result);
    rig.requests().remove(1)
}

const ECHO: &str = r#"{"city":"Oslo"}"#;

#[test]
fn openai() {
    let body = second_request("openai");
    let [first, second] = [0, 1].map(|at| body["messages"][2]["tool_calls"][at]["id"].as_str().unwrap());
    let calls = json!([
        { "type": "function", "function": { "name": "echo", "arguments": ECHO } },
        { "type": "function", "function": { "name": "gone", "arguments": "{}" } },
    ]);
    let messages = json!([
        { "role": "system", "content": "Be brief." },
        { "role": "user", "content": "Go.\n\nNow." },
        { "role": "assistant", "content": "Looking.", "tool_calls": calls },
        { "role": "tool", "tool_call_id": first, "content": ECHO },
        { "role": "tool", "tool_call_id": second },
    ]);
    let function = json!({ "name": "echo", "description": "Does steps.", "parameters": parameters() });
    assert_ne!(first, second);
    assert_has(
        &body,
        json!({ "model": "m", "messages": messages, "tools": [{ "type": "function", "function": function }] }),
    );
    assert!([&body["max_tokens"], &body["max_completion_tokens"]].contains(&&json!(200)));
}

#[test]
fn anthropic() {
    let body = second_request("anthropic");
    let [first, second] = [1, 2].map(|at| body["messages"][1]["content"][at]["id"].as_str().unwrap());
    let messages = json!([
        { "role": "user", "content": [{ "type": "text", "text": "Go.\n\nNow." }] },
        { "role": "assistant", "content": [
            { "type": "text", "text": "Looking." },
            { "type": "tool_use", "name": "echo", "input": { "city": "Oslo" } },
            { "type": "tool_use", "name": "gone", "input": {} },
        ] },
        { "role": "user", "content": [
            { "type": "tool_result", "tool_use_id": first, "content": ECHO, "is_error": false },
            { "type": "tool_result", "tool_use_id": second, "is_error": true },
        ] },
    ]);
    let tools = json!([{ "name": "echo", "description": "Does steps.", "input_schema": parameters() }]);
    assert_has(
        &body,
        json!({ "model": "m", "max_tokens": 200, "system": "Be brief.", "messages": messages, "tools": tools }),
    );
}

#[test]
fn gemini() {
    let body = second_request("gemini");
    let contents = json!([
        { "role": "user", "parts": [{ "text": "Go.\n\nNow." }] },
        { "role": "model", "parts": [
            { "text": "Looking." },
            { "functionCall": { "name": "echo", "args": { "city": "Oslo" } } },
            { "functionCall": { "name": "gone", "args": {} } },
        ] },
        { "role": "user", "parts": [
            { "functionResponse": { "name": "echo", "response": { "output": ECHO } } },
            { "functionResponse": { "name": "gone" } },
        ] },
    ]);
    let function = json!({ "name": "echo", "description": "Does steps.", "parametersJsonSchema": parameters() });
    let expected = json!({
        "systemInstruction": { "parts": [{ "text": "Be brief." }] },
        "contents": contents,
        "tools": [{ "functionDeclarations": [function] }],
        "generationConfig": { "maxOutputTokens": 200 },
    });
    assert_has(&body, expected);
    assert!(body["contents"][2]["parts"][1]["functionResponse"]["response"]["error"].is_string());
}

#[test]
fn a_reply_that_reaches_max_output_is_no_answer_and_counts() {
    for api in APIS {
        let rig = Rig::speaking(api, json!({ "default": { "output": 500 } }));
        let result = rig.run("r", &solo(json!({ "max_output": 50 }), json!({})), &[]).json(1);
        assert_has(
            &result,
            json!({ "errors": [{ "kind": "invalid-output" }], "usage": { "tokens": { "output": 50 } } }),
        );
        rig.assert_billed(&result);
    }
}

#[test]
fn signed_reasoning_goes_back_as_it_came_after_a_resume_too() {
    let blocks = json!([
        { "type": "thinking", "thinking": "Hm.", "signature": "c2ln" },
        { "type": "tool_use", "id": "toolu_1", "name": "work", "input": {} },
    ]);
    let parts = json!([{ "functionCall": { "name": "work", "args": {} }, "thoughtSignature": "c2ln" }]);
    let anthropic = json!({ "content": blocks, "usage": { "input_tokens": 1, "output_tokens": 1 } });
    let counts = json!({ "promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2 });
    let gemini =
        json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }], "usageMetadata": counts });
    let cases =
        [("anthropic", anthropic, "/messages/1/content", blocks), ("gemini", gemini, "/contents/1/parts", parts)];
    for (api, body, place, signed) in cases {
        let rig = Rig::speaking(api, json!({ "replies": [{ "body": body.to_string() }] }));
        rig.run("r", &plain(), &["--budget", "requests=1"]).exits(3);
        rig.resume("r", &["--budget", "requests=9"]).exits(0);
        assert_eq!(rig.requests()[1].pointer(place), Some(&signed));
    }
}

//! What a request is charged, by how its reply ends.

use rustix::process::Signal;
use serde_json::json;
use stipend_tests::until;

use crate::support::*;

#[test]
fn the_ledger_equals_the_bill_in_every_dialect_plain_and_streamed() {
    for dialect in DIALECTS {
        let prices = json!({ "input": 3, "output": 15, "cached": "0.30", "cache_written": "3.75" });
        let reply = json!({ "input": 100, "cached": 30, "cache_written": 20, "output": 40, "reasoning": 7 });
        let rig = Metered::speaking(dialect, json!({ "prices": prices, "default": reply }));
        rig.configure(|settings| settings["prices"]["m"] = prices);
        let steps = [false, true].map(|stream| json!({ "http": rig.request("hi", 100, stream) }));
        let result = rig.run("r", &calling(json!({ "cost": 1 }), json!(steps)), &[]).json(0);
        assert_has(&result["usage"], json!({ "requests": 2, "tokens": { "input": 200, "output": 80 } }));
        rig.assert_exact(&result["usage"]);
        rig.assert_exact(&result["tasks"]["t"]["usage"]);
    }
}

#[test]
fn an_error_status_is_free_unless_the_model_may_have_gone_on() {
    for (status, held) in [(400, 0), (429, 0), (500, 0), (529, 0), (408, 1), (504, 1), (524, 1)] {
        let rig = Metered::new(json!({ "default": { "status": status } }));
        let result = rig.run("r", &calling(json!({ "cost": 1 }), json!([rig.ask("hi", 70)])), &[]).json(0);
        assert_eq!(result["tasks"]["t"]["output"][0]["status"], status);
        let tokens = json!({ "output": 70 * held, "complete": true });
        assert_has(&result["usage"], json!({ "requests": 1, "estimated_requests": held, "tokens": tokens }));
    }
}

#[test]
fn a_broken_reply_is_charged_a_hold_of_at_most_its_bytes_and_1024() {
    for dialect in DIALECTS {
        let rig = Metered::speaking(dialect, json!({ "default": { "output": 30, "break_after": 2 } }));
        let request = rig.request("hi", 70, true);
        let result = rig.run("r", &calling(json!({ "cost": 1 }), json!([{ "http": request }])), &[]).json(0);
        assert!(result["tasks"]["t"]["output"][0]["error"].is_string());
        assert_has(&result["usage"], json!({ "estimated_requests": 1, "tokens": { "output": 70, "cached": 0 } }));
        let (held, bytes) = (result["usage"]["tokens"]["input"].as_u64().unwrap(), request["body"].to_string().len());
        assert!((rig.mock.bill().input..=bytes as u64 + 1024).contains(&held), "{dialect}: {held}");
    }
}

#[test]
fn a_reply_without_usage_is_charged_its_hold_and_leaves_usage_incomplete() {
    let rig = Metered::new(json!({ "default": { "no_usage": true } }));
    let run = |id, budget| rig.run(id, &calling(budget, json!([rig.ask("hi", 70)])), &[]);
    let usage = json!({ "estimated_requests": 1, "tokens": { "output": 70, "complete": false } });
    for (id, budget) in [("cost", json!({ "cost": 1, "attempts": 9 })), ("tokens", json!({ "output": 900 }))] {
        assert_has(&run(id, budget).json(3), json!({ "usage": usage, "errors": [{ "kind": "usage-unavailable" }] }));
    }
    let warned = run("both", json!({ "output": 900, "attempts": 9 })).json(0);
    assert_has(&warned, json!({ "usage": usage, "warnings": [{ "kind": "usage-incomplete" }] }));
}

#[test]
fn a_guest_that_hangs_up_or_traps_pays_what_the_reply_says() {
    for (id, last, code) in [("returns", json!({ "return": 1 }), 0), ("traps", json!("trap"), 1)] {
        let rig = Metered::new(json!({ "default": { "output": 30, "hold_after": 2 } }));
        let request = with(rig.request("hi", 70, true), json!({ "read": "first" }));
        let run = rig.launch(id, &calling(json!({ "cost": 1 }), json!([{ "http": request }, last])), &[]);
        until(|| matches!(rig.status(id)["tasks"]["t"]["status"].as_str(), Some("done" | "failed")));
        rig.mock.release();
        rig.assert_exact(&run.wait().json(code)["usage"]);
    }
}

#[test]
fn a_reply_that_outlasts_the_drain_is_charged_its_hold() {
    let rig = Metered::new(json!({ "default": { "output": 30, "hold_after": 2 } }));
    rig.configure(|settings| settings["providers"]["mock"]["drain"] = "50ms".into());
    let request = with(rig.request("hi", 70, true), json!({ "read": "first" }));
    let result = rig.run("r", &calling(json!({ "cost": 1 }), json!([{ "http": request }])), &[]).json(0);
    assert_has(&result["usage"], json!({ "estimated_requests": 1, "tokens": { "output": 70, "complete": true } }));
}

#[test]
fn a_cancel_reads_on_for_the_usage_and_a_second_signal_charges_the_hold() {
    for second_signal in [false, true] {
        let rig = Metered::new(json!({ "default": { "output": 30, "hold_after": 0 } }));
        rig.configure(|settings| settings["providers"]["mock"]["drain"] = "1h".into());
        let mut run = rig.launch("r", &calling(json!({ "cost": 1 }), json!([rig.ask("hi", 70)])), &[]);
        rig.until_billed(1);
        run.signal(Signal::INT);
        until(|| rig.status("r")["tasks"]["t"]["status"] == "cancelled");
        assert!(!run.has_ended());
        if second_signal {
            run.signal(Signal::TERM)
        } else {
            rig.mock.release()
        }
        let usage = match second_signal {
            true => json!({ "estimated_requests": 1, "tokens": { "output": 70 } }),
            false => json!({ "estimated_requests": 0, "tokens": { "output": 30 } }),
        };
        let expected = json!({ "status": "cancelled", "usage": usage });
        assert_has(&run.wait().json(130), expected.clone());
        assert_has(&rig.status("r"), expected);
        assert_eq!(open_holds(&rig), 0);
    }
}

#[test]
fn a_provider_that_passes_its_bound_is_counted_whole_and_stops_the_run() {
    let rig = Metered::new(json!({ "default": { "output": 500, "ignore_bound": true } }));
    let result = rig.run("r", &calling(json!({ "output": 100 }), json!([rig.ask("hi", 70)])), &[]).json(3);
    assert_has(&result, json!({ "errors": [{ "dimension": "output", "limit": 100, "observed": 500 }] }));
}

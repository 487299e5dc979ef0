//! The main stories through the library, with no files.

use serde_json::json;
use stipend::{
    Agent, Answers, Budget, Decider, Exec, Host, NativeCommand, Reply, ResumeOptions, Router, RunOptions, Settings,
    Task, Tool, Turn, Workflow,
};
use stipend_tests::{KEY, cache, guest};

use crate::support::*;

fn host(rig: &Rig) -> Host {
    let mut settings = Settings::from_file(rig.path("settings.toml")).unwrap();
    let provider = &mut settings.providers["mock"];
    (provider.key, provider.key_env, settings.commands.enabled) = (Some(KEY.into()), None, true);
    Host::builder().cache(cache().join("compiled")).settings(settings).build().unwrap()
}

#[tokio::test]
async fn a_decision_an_approval_and_an_agent_that_asks_delegates_and_is_topped_up() {
    let rig = Rig::new(json!([
        with(say(r#"{"answer": "mock/sub"}"#), json!({ "model": "router" })),
        say(r#"{"answer": true}"#),
        ask("Which city?"),
        work("sunny"),
        call("helper", json!({ "prompt": "Check." })),
        say("fine"),
        say(r#"{"hat": true}"#),
        say(r#"{"hat": false}"#),
    ]));
    let models = ["mock/sub", "mock/big"].map(|model| (model.to_owned(), String::new())).into();
    let helper = Agent::new("mock/m").router(Router { model: "mock/router".into(), models });
    let agent = Agent::new("mock/m")
        .interactive()
        .schema(json!({ "type": "object" }), 0)
        .tool("work", Tool::new("Does steps.", Task::new(&guest("puppet"))).parameters(json!({})))
        .tool("helper", Tool::new("Helps.", Task::agent(helper)));
    let plan = Task::agent(agent).turn(Turn { requests: Some(20), ..Turn::default() }).approval("Plan?");
    let workflow = Workflow::new("trip")
        .budget(Budget::new().requests(5))
        .task("sunny", Task::decision(Decider::new("mock/m", "Is it?", Answers::YesOrNo)))
        .task("plan", plan.after(["sunny"]).when("tasks.sunny.answer"));

    let host = host(&rig);
    let paused = host.run(workflow, RunOptions::default()).await.unwrap();
    let reply = async |number, reply| host.reply(&*paused.run, number, reply).await.unwrap().finish().await.unwrap();
    let resume = async |options| json!(host.resume(&*paused.run, options).await.unwrap().finish().await.unwrap());
    assert_eq!(reply(1, Reply::Approved).await.questions[0].text, "Which city?");
    assert!(reply(2, Reply::Answer("Oslo".into())).await.hit_budget());
    let done = resume(ResumeOptions { budget: Budget::new().requests(50), ..ResumeOptions::default() }).await;
    assert_has(
        &done,
        json!({ "resumes": 1, "tasks": { "plan": { "output": { "hat": true }, "usage": { "attempts": 3 } } } }),
    );
    let (redo, feedback) = (Some("plan".into()), Some("It rains.".into()));
    assert_eq!(resume(ResumeOptions { redo, feedback, ..ResumeOptions::default() }).await["status"], "paused");
    let redone = json!(reply(3, Reply::Approved).await);
    assert_eq!(redone["tasks"]["plan"]["output"], json!({ "hat": false }));
    assert_eq!(rig.models_asked().join(" "), "m m m m router sub m m");
    rig.assert_billed(&redone);
}

#[tokio::test]
async fn exec_keeps_its_totals_over_calls() {
    let rig = Rig::new(json!([]));
    let (host, command) = (host(&rig), NativeCommand::new(["sh", "-c", ASK_SCRIPT], rig.path("")));
    for status in ["done", "done", "failed"] {
        let options = RunOptions { id: Some("r".into()), budget: Budget::new().requests(2), ..RunOptions::default() };
        let exec = Exec { command: command.clone(), providers: Vec::new(), timeout: None };
        let result = json!(host.exec(exec, options).await.unwrap().finish().await.unwrap());
        assert_eq!(result["status"], status);
        rig.assert_billed(&result);
    }
    assert_eq!(rig.mock.bill().requests, 2);
}

//! Metering and control flow through the library, with no files.

use serde_json::{Value, json};
use stipend::{
    Budget, Host, Pick, Race, ResumeOptions, Retry, RunOptions, RunStatus, Settings, Task, Workflow,
    meter::{Api, ProviderSettings},
};
use stipend_tests::{cache, guest};

use crate::support::*;

fn host(settings: Settings) -> Host {
    Host::builder().cache(cache().join("compiled")).settings(settings).build().unwrap()
}

#[tokio::test]
async fn conditions_batches_loops_races_and_the_cache_combine() {
    let (host, puppet) = (host(Settings::default()), guest("puppet"));
    let task = || Task::new(&puppet);
    let draft = json!([at_first(json!([judged(json!({ "accept": false }))])), judged(json!({ "accept": true }))]);
    let race = Race::new(Pick::Best)
        .candidate("low", task().input(json!({ "score": 1 })))
        .candidate("high", task().input_from("{'score': tasks.doubled[1]}"));
    let workflow = Workflow::new("all")
        .task("doubled", task().each_from("input").input_from("item * 2").cache(None))
        .task("never", task().after(["doubled"]).when("size(tasks.doubled) > 2"))
        .task("flaky", task().each([json!([at_first(json!(["trap"]))])]).retry(Retry::attempts(2)))
        .task("drafted", task().input(draft).until(&puppet, 2))
        .task("picked", Task::race(race, Budget::new().attempts(2)).after(["doubled"]));
    for (cached, attempts) in [(false, 8), (true, 6)] {
        let options = RunOptions { input: json!([1, 2]).into(), ..RunOptions::default() };
        let result = json!(host.run(workflow.clone(), options).await.unwrap());
        let tasks = json!({
            "doubled": { "output": [2, 4], "cached": cached },
            "never": { "status": "skipped" },
            "picked": { "output": { "score": 4 } },
        });
        assert_has(&result, json!({ "status": "done", "usage": { "attempts": attempts }, "tasks": tasks }));
    }
}

#[tokio::test]
async fn a_metered_batch_stops_at_its_cap_and_resumes_without_paying_twice() {
    let (rig, mut settings) = (Metered::new(json!({ "key": "given-in-code" })), Settings::default());
    let (url, key) = (Some(rig.mock.url()), Some("given-in-code".into()));
    settings
        .providers
        .insert("mock".into(), ProviderSettings { api: Some(Api::OpenAi), url, key, ..Default::default() });
    let elements: Vec<Value> = vec![json!([rig.ask("one", 50), rig.ask("two", 50)]); 4];
    let task = Task::new(&guest("puppet")).providers(["mock"]).each(elements);
    let (host, workflow) = (host(settings), Workflow::new("batch").budget(Budget::new().requests(5)).task("t", task));
    let stopped = host.run(workflow, RunOptions::default()).await.unwrap();
    assert!(stopped.hit_budget() && rig.mock.bill().requests == 5);

    let options = ResumeOptions { budget: Budget::new().requests(8), ..ResumeOptions::default() };
    let done = host.resume(&*stopped.run, options).await.unwrap().finish().await.unwrap();
    assert_eq!((done.status, rig.mock.bill().requests), (RunStatus::Done, 8));
    assert_eq!(done.usage.output, rig.mock.bill().output.into());
}

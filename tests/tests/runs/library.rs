//! The main stories through the library, on each kind of ledger.

use std::time::Duration;

use serde_json::{Value, json};
use stipend::{
    AccountChange, Budget, Dimension, Error, Event, GroupBy, Host, HostBuilder, NoticeKind, Report, ResumeOptions,
    RunHandle, RunId, RunOptions, RunQuery, RunResult, RunStatus, Task, TaskStatus, Tokens, Usage, UsageQuery,
    Workflow,
};
use stipend_tests::{Project, cache, guest};

use crate::support::{Drive, flow, hang, on_first_attempt, spend, spend_once, task};

fn builder() -> HostBuilder {
    Host::builder().cache(cache().join("compiled"))
}

async fn on_each_ledger(story: impl AsyncFn(Host)) {
    let project = Project::new();
    for builder in [builder(), builder().ledger(project.ledger())] {
        let told = tokio::time::timeout(Duration::from_mins(10), story(builder.build().unwrap()));
        told.await.expect("the story ends");
    }
}

fn puppet(steps: Value) -> Task {
    Task::new(&guest("puppet")).input(steps)
}

fn named(id: &str, account: &str) -> RunOptions {
    RunOptions { id: Some(id.into()), account: account.into(), ..RunOptions::default() }
}

async fn resumed(host: &Host, run: impl Into<RunId>, budget: Budget) -> RunResult {
    host.resume(run, ResumeOptions { budget, ..ResumeOptions::default() }).await.unwrap().finish().await.unwrap()
}

async fn see_progress(run: &mut RunHandle) {
    while !matches!(run.next_event().await.unwrap(), Event::Progress { .. }) {}
}

fn stuck_at_first() -> Workflow {
    Workflow::new("stuck")
        .task("a", puppet(json!([spend_once("r", 3), { "progress": "here" }, on_first_attempt(hang())])))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cap_holds_over_resumes_until_it_is_raised() {
    on_each_ledger(async |host| {
        let pages = json!([{ "repeat": { "times": 5, "steps": [spend_once("page {i}", 10)] } }, { "return": "read" }]);
        let workflow = Workflow::new("pages").budget(Budget::new().output(25)).task("read", puppet(pages));
        let stopped = host.run(workflow.clone(), named("r", "")).await.unwrap();
        assert_eq!(
            (stopped.hit_budget(), stopped.usage.output, stopped.errors[0].dimension),
            (true, 30, Some(Dimension::Output))
        );
        assert!(matches!(host.run(workflow.clone(), RunOptions::default()).await, Err(Error::Unfinished { .. })));
        assert!(matches!(host.run(workflow.clone(), named("r", "")).await, Err(Error::Exists { .. })));
        assert_eq!(resumed(&host, "r", Budget::new()).await.usage.attempts, 1);

        let budget = Budget::new().output(100).time(Duration::MAX);
        let mut run = host.resume("r", ResumeOptions { budget, ..ResumeOptions::default() }).await.unwrap();
        let mut events = Vec::new();
        while let Some(event) = run.next_event().await {
            events.push(event);
        }
        let [Event::Notice { notice, .. }, Event::Started { attempt: 2, .. }, Event::Ended { .. }] = &events[..] else {
            panic!("{events:?}");
        };
        let done = run.finish().await.unwrap();
        assert_eq!((notice.kind, done.status, done.usage.output), (NoticeKind::ResumedRepeatedly, RunStatus::Done, 50));
        assert_eq!(done.invocations.iter().map(|invocation| &invocation.usage).sum::<Usage>(), done.usage);
        assert_eq!(host.output("r", "read").await.unwrap(), (TaskStatus::Done, Some("read".into())));
        assert_eq!(host.run(workflow, named("r", "")).await.unwrap(), done);
    })
    .await;
}

#[tokio::test]
async fn a_run_has_one_owner_and_is_cancelled_by_handle_or_by_name() {
    on_each_ledger(async |host| {
        for id in ["by-handle", "by-name"] {
            let mut run = host.start(stuck_at_first(), named(id, "")).await.unwrap();
            see_progress(&mut run).await;
            assert_eq!(
                (run.control().snapshot().usage.output, host.status(id).await.unwrap().status),
                (3, RunStatus::Running)
            );
            assert!(matches!(host.resume(id, ResumeOptions::default()).await, Err(Error::Owned(_))));
            match id {
                "by-handle" => run.control().cancel(),
                _ => assert_eq!(host.cancel(id).await.unwrap(), RunStatus::Running),
            }
            let control = run.control();
            assert_eq!(run.finish().await.unwrap().status, RunStatus::Cancelled);
            assert_eq!(resumed(&host, id, Budget::new()).await.usage.output, 3);
            control.cancel_now();
            assert_eq!(host.status(id).await.unwrap().status, RunStatus::Done);
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_runs_share_an_account_exactly() {
    on_each_ledger(async |host| {
        let limit = |budget| AccountChange { budget, period: None };
        host.set_account("acme", limit(Budget::new().attempts(200))).await.unwrap();
        host.set_account("acme/search", limit(Budget::new())).await.unwrap();
        let rows = Workflow::new("rows").task("a", Task::new(&guest("puppet")).each(vec![json!([spend(2)]); 30]));
        let (mut runs, mut total) = (Vec::new(), Usage::ZERO);
        for number in 0..10 {
            runs.push(host.start(rows.clone(), named(&format!("r{number}"), "acme/search")).await.unwrap());
        }
        for run in runs {
            total += &run.finish().await.unwrap().usage;
        }
        assert_eq!((total.attempts, total.output, host.account("acme").await.unwrap().usage), (200, 400, total));
        for by in [GroupBy::Run, GroupBy::Task, GroupBy::Model, GroupBy::Day] {
            let rows = host.account_usage("acme", UsageQuery { by, ..UsageQuery::default() }).await.unwrap();
            assert_eq!(rows.iter().map(|row| &row.usage).sum::<Usage>(), total);
        }
        assert!(matches!(host.start(rows, named("r", "acme/mail")).await, Err(Error::UnknownAccount { .. })));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_report_stops_a_live_run_and_outlasts_a_purge() {
    on_each_ledger(async |host| {
        host.set_account("acme", AccountChange { budget: Budget::new().output(10), period: None }).await.unwrap();
        // A second run keeps the puppet in use, and so in the cache that all tests share.
        host.run(Workflow::new("other").task("a", puppet(json!(1))), RunOptions::default()).await.unwrap();
        let (id, report) = (
            RunId::new("acme", "r"),
            Report { tokens: Tokens { output: 7, ..Tokens::default() }, ..Report::default() },
        );
        let mut run = host.start(stuck_at_first(), named("r", "acme")).await.unwrap();
        see_progress(&mut run).await;
        assert!(!host.report(&id, "a", "r", report.clone()).await.unwrap());
        assert!(host.report(&id, "a", "late", report.clone()).await.unwrap());
        assert!(run.finish().await.unwrap().hit_budget());
        assert!(!host.report(&id, "a", "late", report).await.unwrap());

        assert_eq!(host.logs(&id, 0).await.unwrap().0[0].text, "here\n");
        assert_eq!(host.purge_older_than("acme", Duration::ZERO).await.unwrap().runs, std::slice::from_ref(&id));
        assert_eq!(host.account("acme").await.unwrap().usage.output, 10);
        assert!(matches!(host.logs(&id, 0).await, Err(Error::Purged(_))));
        assert!(matches!(host.resume(&id, ResumeOptions::default()).await, Err(Error::Purged(_))));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn guests_past_the_pool_wait_their_turn() {
    let naps = Task::new(&guest("puppet")).each(vec![json!([{ "sleep": 20 }]); 100]);
    let workflow = Workflow::new("naps").concurrency(100).task("a", naps);
    let result = builder().slots(16).build().unwrap().run(workflow, RunOptions::default()).await.unwrap();
    assert_eq!((result.status, result.usage.attempts), (RunStatus::Done, 100));
}

/// A platform drops these futures whenever a client hangs up.
#[tokio::test(flavor = "multi_thread")]
async fn a_start_or_resume_that_is_dropped_leaves_no_run_stuck() {
    let project = Project::new();
    let [host, other] = [(); 2].map(|()| builder().ledger(project.ledger()).build().unwrap());
    let workflow = Workflow::new("fails").task("a", puppet(json!(["trap"])));
    host.run(workflow.clone(), named("resumed", "")).await.unwrap();

    // One poll is enough to ask the ledger for the run.
    tokio::select! { biased; _ = host.start(workflow, named("started", "")) => {}, () = async {} => {} }
    tokio::select! { biased; _ = host.resume("resumed", ResumeOptions::default()) => {}, () = async {} => {} }
    host.set_account("written-after-those", AccountChange::default()).await.unwrap();
    for id in ["started", "resumed"] {
        let freed = async {
            while matches!(other.resume(id, ResumeOptions::default()).await, Err(Error::Owned(_))) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_mins(1), freed).await.expect("the run is let go of");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_crashed_run_is_found_under_the_status_that_it_shows() {
    let project = Project::new();
    let hanging = flow(json!({}), json!({ "t": task(json!([spend_once("own", 1), hang()])) }));
    project.launch_until_spent("dead", &hanging, 1).crash();
    let _live = project.launch_until_spent("live", &hanging, 1);
    let host = builder().ledger(project.ledger()).build().unwrap();
    for (status, run) in [(RunStatus::Interrupted, "dead"), (RunStatus::Running, "live")] {
        let found = host.find_runs(RunQuery { status: Some(status), limit: 9, ..RunQuery::default() }).await.unwrap();
        assert_eq!(found.iter().map(|found| (&*found.run, found.status)).collect::<Vec<_>>(), [(run, status)]);
    }
}

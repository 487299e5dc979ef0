//! What metering adds to a request. The floor is the same guest, host and mock, reached through `allow`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use stipend::{Budget, Host, Money, RunResult, Settings, Task, Workflow};
use stipend_mock::{Mock, Reply, Script};
use stipend_tests::{Project, guest};

use crate::{
    bare, fsyncs,
    report::{IN_PROPORTION, Row, Target, Unit, many},
    rig::{Rig, Samples, host, run_to_end},
};

const STREAM_PAUSE_MS: u64 = 20;
const MOST_ADDED_SECONDS: f64 = 0.3e-3;

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Unmetered,
    InMemory,
    Durable,
}

const ROUTES: [Route; 3] = [Route::Unmetered, Route::InMemory, Route::Durable];

/// A host, and a mock that it reaches by one route.
struct Line {
    route: Route,
    host: Host,
    mock: Mock,
    _folder: Project,
}

impl Line {
    fn open(route: Route, reply: &Reply) -> Result<Self> {
        let (project, mock) = (Project::on_sqlite(), Mock::start_blocking(Script::always(reply.clone())));
        let settings = match route {
            Route::Unmetered => json!({ "egress": { "private": [mock.address().to_string()] } }),
            _ => json!({
                "providers": { "mock": { "api": "openai", "url": mock.url() } },
                "prices": { "m": { "input": 3, "output": 15 } },
            }),
        };
        let mut settings: Settings = serde_json::from_value(settings)?;
        // With a key, every reply is searched for an echo of it.
        settings.providers.values_mut().for_each(|provider| provider.key = Some(stipend_tests::KEY.into()));
        let host = host().settings(settings);
        let host = if route == Route::Durable { host.ledger(project.path("ledger.db")) } else { host };
        Ok(Self { route, host: host.build()?, mock, _folder: project })
    }

    /// The puppet's step for one request with a prompt of `pad` bytes.
    fn request(&self, stream: bool, read: &str, pad: usize) -> Value {
        let messages = json!([{ "role": "user", "content": "{pad}" }]);
        let body = json!({ "model": "m", "max_tokens": 50_000, "stream": stream, "messages": messages });
        let url = format!("{}/v1/chat/completions", self.mock.url());
        json!({ "http": { "url": url, "body": body, "pad": pad, "read": read, "check": true } })
    }

    /// One puppet for each of `inputs`, all at once under a cap.
    fn workflow(&self, inputs: Vec<Value>) -> Workflow {
        let workflow = Workflow::new("metering").concurrency(inputs.len() as u32);
        let task = Task::new(&guest("puppet")).each(inputs);
        let task =
            if self.route == Route::Unmetered { task.allow([self.mock.url()]) } else { task.providers(["mock"]) };
        workflow.budget(Budget::new().cost(Money::from_cents(1 << 40))).task("ask", task)
    }

    /// Holds the line's only run against the mock's own bill.
    fn check(&self, result: &RunResult, requests: usize) -> Result<()> {
        let (bill, usage) = (self.mock.bill(), &result.usage);
        ensure!(bill.requests == requests as u64, "the mock got {} of {requests} requests", bill.requests);
        let expected = if self.route == Route::Unmetered { (0, Money::ZERO) } else { (bill.requests, bill.cost) };
        ensure!((usage.requests, usage.cost) == expected, "the ledger has {usage:?}, and the mock {bill:?}");
        Ok(())
    }

    /// Sends `request` `count` times in a row, with `pause_ms` between.
    fn series(self, rig: &Rig, request: Value, count: usize, pause_ms: u64) -> Result<Series> {
        let pause = (pause_ms > 0).then(|| json!({ "sleep": pause_ms }));
        let steps: Vec<Value> = [json!("clock"), request, json!("clock")].into_iter().chain(pause).collect();
        let workflow = self.workflow(vec![json!([{ "repeat": { "times": count, "steps": steps } }])]);
        let (fsyncs, ran) = fsyncs::during(|| rig.run(&self.host, workflow));
        let result = ran?.1;
        self.check(&result, count)?;
        let [seen]: [Vec<Value>; 1] = result.output("ask").context("there is no output")?.read()?;
        let clock = |seen: &Value| Some(seen["monotonic_ns"].as_f64()? / 1e9);
        let seconds: Option<Samples> =
            seen.chunks(3).map(|round| Some(clock(&round[2])? - clock(&round[0])?)).collect();
        Ok(Series {
            seconds: seconds.context("the guest read no clock")?.median(),
            fsyncs: fsyncs / count as f64,
            events: seen[1]["body"].as_str().unwrap_or_default().matches("data: ").count(),
        })
    }
}

/// Of one request in a series.
struct Series {
    /// The median, by the guest's own clock.
    seconds: f64,
    fsyncs: f64,
    events: usize,
}

fn on_each_route<T>(reply: &Reply, measure: impl Fn(Line) -> Result<T>) -> Result<[T; 3]> {
    let [floor, in_memory, durable] = ROUTES.map(|route| measure(Line::open(route, reply)?));
    Ok([floor?, in_memory?, durable?])
}

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    Ok([latency(rig)?, chunks(rig)?, open_streams(rig)?, prompts(rig)?].into_iter().flatten().collect())
}

fn latency(rig: &Rig) -> Result<Vec<Row>> {
    let folder = Project::on_sqlite();
    let database = bare::Database::create(&folder.path("bare.db"))?;
    // An fsync after a pause takes several times as long as one straight after another.
    let commit = |count: usize, pause_ms: u64| -> Result<f64> {
        let [samples] = Samples::take(rig.size(count, 3), || {
            std::thread::sleep(Duration::from_millis(pause_ms));
            Ok([database.commit(1)?.0])
        })?;
        Ok(samples.median())
    };
    let (busy_commit, paused_commit) = (commit(500, 0)?, commit(100, STREAM_PAUSE_MS)?);
    let rows = |name: &str, [floor, in_memory, durable]: &[Series; 3], commit: f64| {
        [("in memory", in_memory, 0.0), ("durable", durable, 2.0 * commit)].map(|(route, series, commits)| {
            let target = Target::Adds(MOST_ADDED_SECONDS + commits);
            Row::time(format!("{name}, {route}"), series.seconds).floor(floor.seconds).target(target)
        })
    };
    let reply = Reply::text("Paris.");
    let plain = on_each_route(&reply, |line| {
        let request = line.request(false, "count", 1_000);
        line.series(rig, request, rig.size(1_000, 3), 0)
    })?;
    // Hanging up costs an unmetered request its connection, so here no route keeps one. The pause lets
    // the host read the rest of the stream.
    let first_chunk = on_each_route(&reply.gap(Duration::from_millis(1)).header("connection", "close"), |line| {
        let request = line.request(true, "first", 1_000);
        line.series(rig, request, rig.size(100, 3), STREAM_PAUSE_MS)
    })?;
    let fsyncs = Row::new("A metered request, fsyncs", Unit::Count, plain[2].fsyncs).target(Target::AtMost(2.0));
    let (plain, first_chunk) = (
        rows("A metered request", &plain, busy_commit),
        rows("To a stream's first chunk", &first_chunk, paused_commit),
    );
    Ok(plain.into_iter().chain([fsyncs]).chain(first_chunk).collect())
}

fn chunks(rig: &Rig) -> Result<Vec<Row>> {
    let [floor, in_memory, durable] = on_each_route(&Reply::text("word ".repeat(rig.size(5_000, 50))), |line| {
        let request = line.request(true, "all", 1_000);
        let series = line.series(rig, request, rig.size(15, 2), 0)?;
        ensure!(series.events > 10, "the stream had only {} events", series.events);
        Ok(series.seconds / series.events as f64)
    })?;
    let row = |route: &str, seconds| Row::time(format!("Between a stream's chunks, {route}"), seconds).floor(floor);
    Ok(vec![row("in memory", in_memory), row("durable", durable)])
}

fn open_streams(rig: &Rig) -> Result<Vec<Row>> {
    let count = rig.size(1_000, 8);
    // No reply ends before the mock has every request.
    let [floor, in_memory, durable] = on_each_route(&Reply::text("word ".repeat(50)).hold_after(1), |line| {
        let workflow = line.workflow(vec![json!([line.request(true, "count", 1_000)]); count]);
        rig.runtime.block_on(async {
            line.host.check(workflow.clone(), &Default::default()).await?;
            let (began, mut run) = (Instant::now(), std::pin::pin!(run_to_end(&line.host, workflow)));
            tokio::select! {
                () = line.mock.billed(count as u64) => line.mock.release(),
                ended = &mut run => bail!("the run ended before its streams were all open: {:?}", ended.err()),
            }
            let result = run.await?;
            let seconds = began.elapsed().as_secs_f64();
            line.check(&result, count).map(|()| seconds)
        })
    })?;
    let name = format!("{} streams open at once, start to end", many(count));
    let row = |route: &str, seconds| Row::time(format!("{name}, {route}"), seconds).floor(floor);
    Ok(vec![row("in memory", in_memory), row("durable", durable)])
}

fn prompts(rig: &Rig) -> Result<Vec<Row>> {
    let bytes = rig.size(1_000_000, 10_000);
    let send = |route, bytes| {
        let line = Line::open(route, &Reply::text("Paris."))?;
        let request = line.request(false, "count", bytes);
        line.series(rig, request, rig.size(15, 1), 0).map(|series| series.seconds)
    };
    let (small_floor, small) = (send(Route::Unmetered, bytes)?, send(Route::Durable, bytes)?);
    let (large_floor, large) = (send(Route::Unmetered, 4 * bytes)?, send(Route::Durable, 4 * bytes)?);
    let name = |bytes: usize| format!("A prompt of {} MB, durable", bytes as f64 / 1e6);
    Ok(vec![
        Row::time(name(bytes), small).floor(small_floor),
        Row::time(name(4 * bytes), large).floor(large_floor),
        Row::time("The larger prompt, beside 4 times the smaller", large).floor(4.0 * small).target(IN_PROPORTION),
    ])
}

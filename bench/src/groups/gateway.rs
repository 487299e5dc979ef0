//! The server's metered proxy beside LiteLLM: the same mock behind each, and the same client before it.

use std::time::Duration;

use anyhow::{Result, ensure};
use hyper::Method;
use stipend_mock::{Mock, Reply, Script};
use stipend_tests::{Project, until};
use tokio::task::JoinSet;

use crate::{
    load::{self, Call, chat},
    report::{Peer, Row, Target, Unit},
    rig::Rig,
    server::Server,
};

const FIRST_WORD: &str = "Yes";
/// Long enough for a proxy to finish what it does after a reply, which would else delay the next request.
const PAUSE: Duration = Duration::from_millis(20);
/// What a request with this prompt costs, in dollars.
const DEAR: (&str, f64) = ("Spare no words.", 0.01503);
const NO_CAP_IN_SIGHT: &str = "1000000";

/// Where requests go, and with which key.
struct Door {
    url: String,
    key: String,
}

impl Door {
    fn call(&self, prompt: &str, stream: bool) -> Result<Call> {
        Ok(Call::new(Method::POST, &self.url, &self.key)?.json(&chat(prompt, stream)))
    }
}

struct Speed {
    plain: f64,
    first_token: f64,
    rate: f64,
}

fn script() -> Script {
    let reply = Reply::text("Yes, and it has been the capital for a long time.");
    let dear = reply.clone().when_contains(DEAR.0).tokens(10, 1_000).delay(Duration::from_millis(50));
    Script::always(reply.clone()).then(dear).then(reply.when_contains("slowly").gap(Duration::from_millis(1)))
}

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (mock, requests) = (Mock::start_blocking(script()), rig.size(100, 5));
    // A little less than their cost, as a real cap is no multiple of a request.
    let cap = format!("{:.3}", 0.015 * requests as f64);
    let direct = speed(rig, &Door { url: format!("{}/v1/chat/completions", mock.url()), key: String::new() })?;
    let (own, own_share) = stipend(rig, &mock, &cap)?;

    let (mut speeds, mut shares) = (Vec::new(), Vec::new());
    for (peers, mode) in
        rig.peers.iter().flat_map(|peers| ["default", "strict", "workers", "rust"].map(|mode| (peers, mode)))
    {
        let proxy = peers.litellm(rig, mode, &mock.url())?;
        let door = |path: &str, key: &str| Door { url: format!("{}/v1/{path}", proxy.url), key: format!("sk-{key}") };
        let usual = if mode == "rust" {
            let door = door("messages", "master-of-the-benchmark");
            let path = rig.clients.block_on(door.call("Hello", false)?.once())?.headers.remove("x-litellm-gateway");
            ensure!(path.as_ref().is_some_and(|path| path == "rust"), "LiteLLM answered by the path {path:?}");
            door
        } else {
            door("chat/completions", NO_CAP_IN_SIGHT)
        };
        speeds.push((proxy.name.clone(), speed(rig, &usual)?, mode == "rust"));
        if matches!(mode, "default" | "strict") {
            let figure = share_spent(rig, &mock, &door("chat/completions", &cap), &cap)?;
            shares.push(Peer { name: proxy.name.clone(), figure, aside: false });
        }
    }

    let row = |name: &str, unit, figure: &dyn Fn(&Speed) -> f64, times: f64| {
        let peers =
            speeds.iter().map(|(name, speed, aside)| Peer { name: name.clone(), figure: figure(speed), aside: *aside });
        Row::new(name, unit, figure(&own)).beside(peers.collect(), times)
    };
    let (flood, under_cap) = (in_flight(rig), under_cap(rig));
    Ok(vec![
        Row::time("A request through the gateway", own.plain).floor(direct.plain),
        Row::time("To the first token through the gateway", own.first_token).floor(direct.first_token),
        row("Latency added to a request", Unit::Seconds, &|speed| speed.plain - direct.plain, 10.0),
        row("Latency added to the first token", Unit::Seconds, &|speed| speed.first_token - direct.first_token, 10.0),
        row(&format!("Metered requests, {flood} in flight"), Unit::PerSecond, &|speed| speed.rate, 20.0)
            .floor(direct.rate),
        Row::new(format!("Billed of a cap of {requests} requests, {under_cap} in flight"), Unit::Share, own_share)
            .target(Target::Between(0.95, 1.0))
            .beside(shares, None),
    ])
}

fn in_flight(rig: &Rig) -> usize {
    rig.size(256, 4)
}

fn under_cap(rig: &Rig) -> usize {
    rig.size(64, 4)
}

fn stipend(rig: &Rig, mock: &Mock, cap: &str) -> Result<(Speed, f64)> {
    let project = Project::on_sqlite();
    project.use_mock(mock, "openai");
    let server = Server::start(rig, &project, project.command(&["serve"])).granting_mock();
    let (free, capped) = (server.tenant("free", 256, NO_CAP_IN_SIGHT)?, server.tenant("capped", 256, cap)?);
    let [free_door, capped_door] = [&free, &capped]
        .map(|tenant| Door { url: format!("{}/chat/completions", tenant.gateway()), key: tenant.token.clone() });

    let before = mock.bill().requests;
    let speed = speed(rig, &free_door)?;
    // A request is settled just after its reply has gone.
    let sent = mock.bill().requests - before;
    until(|| {
        free.get("/v1/account")
            .and_then(|answer| answer.json())
            .is_ok_and(|account| account["usage"]["requests"] == sent)
    });
    Ok((speed, share_spent(rig, mock, &capped_door, cap)?))
}

fn speed(rig: &Rig, door: &Door) -> Result<Speed> {
    let prompt = "Is Paris in France? ".repeat(50);
    let (plain, stream) = (door.call(&prompt, false)?, door.call(&(prompt + "Answer slowly."), true)?);
    let (count, time) = (rig.size(100, 2), Duration::from_millis(rig.size(4_000, 50) as u64));
    rig.clients.block_on(async {
        let calls = [plain];
        // Reaches every worker of a proxy that has several.
        load::flood(&calls, FIRST_WORD, rig.size(16, 2), time / 4).await?;
        Ok(Speed {
            plain: load::series(&calls[0], FIRST_WORD, count, PAUSE).await?.median(),
            first_token: load::series(&stream, FIRST_WORD, count, PAUSE).await?.median(),
            rate: load::flood(&calls, FIRST_WORD, in_flight(rig), time).await?,
        })
    })
}

/// What the mock bills, as a share of `cap`, when clients ask until each is refused. One more then asks alone,
/// for what a proxy refused only while other requests were out.
fn share_spent(rig: &Rig, mock: &Mock, door: &Door, cap: &str) -> Result<f64> {
    let (call, cap, before) = (door.call(DEAR.0, false)?, cap.parse::<f64>()?, mock.bill().cost.nanos());
    let until_refused = |call: Call| async move {
        let mut connection = call.connect().await?;
        for _ in 0..=2 * (cap / DEAR.1).ceil() as u32 {
            let answer = connection.send(&call).await?;
            if !answer.status.is_success() {
                ensure!(answer.text().to_lowercase().contains("budget"), "refused with {:.500}", answer.text());
                break;
            }
        }
        Ok(())
    };
    rig.clients.block_on(async {
        let clients: JoinSet<_> = (0..under_cap(rig)).map(|_| until_refused(call.clone())).collect();
        clients.join_all().await.into_iter().collect::<Result<()>>()?;
        until_refused(call.clone()).await
    })?;
    Ok((mock.bill().cost.nanos() - before) as f64 / (cap * 1e9).round())
}

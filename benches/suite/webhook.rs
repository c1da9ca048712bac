//! A signed event in and a webhook out, beside Alertmanager.

use std::{io::Write, process::Command, time::Instant};

use serde_json::{Value, json};

use crate::{
    harness::{Process, SECRET_IN, Site, eventually, free_port, listing_event},
    measure::{Arrivals, FLOOD, PAUSE, SINGLES, report},
};

pub fn event(number: usize) -> Value {
    listing_event(&format!("card {number}"), "70")
}

pub fn signed(site: &Site, number: usize) -> reqwest::RequestBuilder {
    site.signed(&event(number).to_string(), SECRET_IN, 0)
}

/// Returns it with the address at which it takes alerts.
async fn alertmanager(site: &Site, receiver: &str) -> (Process, String) {
    let route = json!({"receiver": "hook", "group_by": ["..."], "group_wait": "0s"});
    let hook =
        json!({"name": "hook", "webhook_configs": [{"url": receiver, "send_resolved": false}]});
    site.write(
        "peer.yml",
        json!({"route": route, "receivers": [hook]}).to_string(),
    );
    let (address, mut command) = (
        format!("127.0.0.1:{}", free_port()),
        Command::new("prometheus-alertmanager"),
    );
    command.args([
        "--config.file=peer.yml",
        "--storage.path=peer",
        "--cluster.listen-address=",
    ]);
    let process = Process::of(
        command
            .args(["--web.listen-address", &address])
            .current_dir(site.path("")),
    );
    eventually("Alertmanager", async || {
        site.http
            .get(format!("http://{address}/-/ready"))
            .send()
            .await
            .is_ok()
    })
    .await;
    (process, format!("http://{address}/api/v2/alerts"))
}

pub async fn run() -> anyhow::Result<()> {
    let mut arrivals = Arrivals::start().await?;
    let site = arrivals.site(Default::default()).await;
    let (ours, (peer, peer_url)) = (site.run().await, alertmanager(&site, &arrivals.url).await);
    let for_peer = |number| {
        site.http
            .post(&peer_url)
            .json(&json!([{"labels": event(number)["data"]}]))
    };

    // In turns, so that the machine's moods touch all four alike.
    let (mut file, mut times) = (
        std::fs::File::create(site.path("sync"))?,
        [(); 4].map(|()| Vec::new()),
    );
    for number in 0..SINGLES {
        times[0].push(
            arrivals
                .time(site.http.post(&arrivals.url).json(&event(number)))
                .await?,
        );
        times[1].push(arrivals.time(signed(&site, number)).await?);
        times[2].push(arrivals.time(for_peer(number)).await?);
        tokio::time::sleep(PAUSE).await;
        let started = Instant::now();
        file.write_all(&[1; 4_096])
            .and_then(|()| file.sync_data())?;
        times[3].push(started.elapsed());
    }
    let mut labels = ["the harness alone", "slabscout", "Alertmanager", "one sync"].into_iter();
    let [direct, own, theirs, _] =
        times.map(|times| report(labels.next().unwrap_or_default(), times));
    // No sync comes off ours: the alert leaves while its event is being synced.
    println!(
        "own share at p50: slabscout {:.2} ms, Alertmanager {:.2} ms",
        own - direct,
        theirs - direct
    );

    let numbers = || SINGLES..SINGLES + FLOOD;
    let own = arrivals
        .flood(
            "slabscout",
            &[&ours],
            numbers().map(|number| signed(&site, number)).collect(),
        )
        .await?;
    let theirs = arrivals
        .flood("Alertmanager", &[&peer], numbers().map(for_peer).collect())
        .await?;
    println!(
        "slabscout has {:.2} times the rate, at {:.2} of the CPU",
        own.rate / theirs.rate,
        own.cost / theirs.cost
    );
    // It answers and arrives in one request, where the others take two.
    let direct = numbers()
        .map(|number| site.http.post(&arrivals.url).json(&event(number)))
        .collect();
    arrivals
        .flood("the harness alone", &[], direct)
        .await
        .map(drop)
}

//! A signed event in and a webhook out, beside Alertmanager.

use std::{
    fs::File,
    io::Write,
    process::Command,
    time::{Duration, Instant},
};

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::{
    harness::{Process, SECRET_IN, Site, eventually, free_port, listing_event},
    measure::{Arrivals, FLOOD, PAUSE, SINGLES, report},
};

pub fn event(number: usize) -> Value {
    listing_event(&format!("card {number}"), "70")
}

pub fn signed(site: &Site, number: usize) -> RequestBuilder {
    site.signed(&event(number).to_string(), SECRET_IN, 0)
}

struct Alertmanager {
    process: Process,
    alerts_url: String,
}

impl Alertmanager {
    /// It passes each alert on to `receiver_url` by itself, and at once.
    async fn start(site: &Site, receiver_url: &str) -> Self {
        let config = json!({
            "route": {"receiver": "hook", "group_by": ["..."], "group_wait": "0s"},
            "receivers": [{
                "name": "hook",
                "webhook_configs": [{"url": receiver_url, "send_resolved": false}],
            }],
        });
        site.write("peer.yml", config.to_string());

        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new("prometheus-alertmanager");
        command
            .arg("--config.file=peer.yml")
            .arg("--storage.path=peer")
            .arg("--cluster.listen-address=")
            .args(["--web.listen-address", &address])
            .current_dir(site.path(""));
        let process = Process::of(&mut command);

        let ready_url = format!("http://{address}/-/ready");
        eventually("Alertmanager", async || {
            site.http.get(&ready_url).send().await.is_ok()
        })
        .await;
        Self {
            process,
            alerts_url: format!("http://{address}/api/v2/alerts"),
        }
    }

    fn request(&self, site: &Site, number: usize) -> RequestBuilder {
        let alerts = json!([{"labels": event(number)["data"]}]);
        site.http.post(&self.alerts_url).json(&alerts)
    }
}

/// After a pause, how long the disk takes to make one page durable.
async fn time_sync(file: &mut File) -> std::io::Result<Duration> {
    tokio::time::sleep(PAUSE).await;
    let started = Instant::now();
    file.write_all(&[1; 4_096])?;
    file.sync_data()?;
    Ok(started.elapsed())
}

pub async fn run() -> anyhow::Result<()> {
    let mut arrivals = Arrivals::start().await?;
    let receiver_url = arrivals.url.clone();
    let site = arrivals.site(sandbox::Options::default()).await;
    let slabscout = site.run().await;
    let peer = Alertmanager::start(&site, &receiver_url).await;
    let direct = |number: usize| site.http.post(&receiver_url).json(&event(number));

    let mut file = File::create(site.path("sync"))?;
    let mut direct_times = Vec::new();
    let mut own_times = Vec::new();
    let mut peer_times = Vec::new();
    let mut sync_times = Vec::new();
    // In turns, so that other load on the machine touches all four alike.
    for number in 0..SINGLES {
        direct_times.push(arrivals.time(direct(number)).await?);
        own_times.push(arrivals.time(signed(&site, number)).await?);
        peer_times.push(arrivals.time(peer.request(&site, number)).await?);
        sync_times.push(time_sync(&mut file).await?);
    }
    let direct_median = report("the harness alone", direct_times);
    let own_median = report("slabscout", own_times);
    let peer_median = report("Alertmanager", peer_times);
    let sync_median = report("one sync", sync_times);
    let own_share = own_median - direct_median;
    println!(
        "own share at p50: slabscout {own_share:.2} ms, Alertmanager {:.2} ms",
        peer_median - direct_median
    );
    // Our alert waits until its event is on disk. The peer keeps alerts in memory.
    println!(
        "slabscout's, less one sync: {:.2} ms",
        own_share - sync_median
    );

    let numbers = || SINGLES..SINGLES + FLOOD;
    let requests = numbers().map(|number| signed(&site, number)).collect();
    let ours = arrivals.flood("slabscout", &[&slabscout], requests).await?;
    let requests = numbers()
        .map(|number| peer.request(&site, number))
        .collect();
    let theirs = arrivals
        .flood("Alertmanager", &[&peer.process], requests)
        .await?;
    println!(
        "slabscout has {:.2} times the rate, at {:.2} of the CPU",
        ours.rate / theirs.rate,
        ours.cost / theirs.cost
    );

    // It answers and arrives in one request, where the others take two.
    let requests = numbers().map(direct).collect();
    arrivals.flood("the harness alone", &[], requests).await?;
    Ok(())
}

//! Each Solana node: its socket, its calls, and the layouts of the accounts that it holds.

use std::time::Duration;

use futures::{StreamExt, future::join_all};
use ingest::chain::SnapshotStats;
use market::{Address, Event, Fee};
use signer::Limits;
use venues::{
    VenueError,
    solana::{
        Landmark, Node, NodeUrls, Notice, Settings, Socket, Urgency,
        accounts::AccountFlaw,
        addresses::{TREASURY, USDC},
    },
};

use super::{
    finding::{Finding, Sample},
    transactions,
};

const SHOWN_ACCOUNTS: usize = 10;

pub(super) async fn check(settings: &Settings, http: &reqwest::Client, limits: &Limits) -> Sample {
    let mut all = Sample::default();
    if !settings.enabled {
        return all;
    }
    let nodes = settings.nodes();
    let checks = nodes
        .iter()
        .map(|urls| check_node(settings, urls, http, limits));
    for sample in join_all(checks).await {
        all.findings.extend(sample.findings);
        if all.orders.is_empty() {
            all.orders = sample.orders;
        }
    }
    all
}

async fn check_node(
    settings: &Settings,
    urls: &NodeUrls,
    http: &reqwest::Client,
    limits: &Limits,
) -> Sample {
    let node = Node::new(http.clone(), &settings.only(urls.clone()));
    let landmark = node.check_provider(0).await.ok().map(Landmark::now);
    let mut findings = Vec::new();
    findings.push(match try_socket(urls, landmark).await {
        Ok(()) => {
            let url = urls.socket_url().0;
            Finding::ok(
                "Solana socket",
                format!("{url} takes the subscriptions and sends slots"),
            )
        }
        Err(error) => Finding::failed("Solana socket", error),
    });
    let (batch, stats) = match ingest::chain::survey(&node, None, &Default::default()).await {
        Ok(found) => found,
        Err(error) => {
            findings.push(Finding::failed("Solana calls", error));
            return Sample {
                findings,
                orders: Vec::new(),
            };
        }
    };
    let fee = fee_among(&batch.events);
    let detail = format!(
        "{} has {} listings and {} bids at slot {}, and a fee of {} basis points",
        urls.rpc_url, stats.listings, stats.offers, stats.slot, fee.0
    );
    findings.push(Finding::ok("Solana calls", detail));
    if batch.events.contains(&Event::MarketPaused(true)) {
        findings.push(Finding::warning(
            "market",
            "Collector Crypt has paused it, so nothing can be traded",
        ));
    }
    findings.push(token_accounts(&node).await);
    findings.push(layouts(&stats));
    findings.push(expiries(&stats));
    findings.extend(transactions::check(&node, fee, limits).await);
    Sample {
        findings,
        orders: batch.observations,
    }
}

fn fee_among(events: &[Event]) -> Fee {
    for event in events {
        if let Event::Fee(fee) = event {
            return *fee;
        }
    }
    Fee::USUAL
}

async fn token_accounts(node: &Node) -> Finding {
    match node.token_accounts(TREASURY, USDC, 0, Urgency::Now).await {
        Ok(_) => Finding::ok(
            "token accounts",
            "the node finds a card in any account of its owner's",
        ),
        Err(error) => Finding::warning("token accounts", error),
    }
}

async fn try_socket(urls: &NodeUrls, landmark: Option<Landmark>) -> Result<(), VenueError> {
    let socket = Socket::connect(urls.socket_url()).await?;
    let mut slots = socket
        .subscribe()
        .await?
        .filter(|notice| std::future::ready(matches!(notice, Notice::Slot(_))));
    let Ok(Some(notice)) = tokio::time::timeout(Duration::from_secs(5), slots.next()).await else {
        return Err(socket.broken("it sent no slot within 5 s"));
    };
    if let Some(landmark) = landmark {
        landmark.check(&socket, notice.slot())?;
    }
    Ok(())
}

fn layouts(stats: &SnapshotStats) -> Finding {
    let subject = "account layouts";
    let malformed = accounts_with(stats, AccountFlaw::Malformed);
    if malformed.is_empty() {
        let detail = "every listing, offer and escrow has a known layout and its derived address";
        return Finding::ok(subject, detail);
    }
    let detail = format!(
        "{} accounts have an unknown layout and are skipped: the program may have changed",
        malformed.len()
    );
    Finding::warning(subject, detail).with_evidence(examples(&malformed))
}

fn expiries(stats: &SnapshotStats) -> Finding {
    let subject = "offer expiries";
    let plausible = stats.expiring_offers;
    let implausible = accounts_with(stats, AccountFlaw::ImplausibleExpiry);
    if !implausible.is_empty() {
        let wrong = implausible.len();
        let all = plausible + wrong;
        let detail = format!("{wrong} of {all} are no plausible time, so those bids are not used");
        Finding::warning(subject, detail).with_evidence(examples(&implausible))
    } else if plausible == 0 {
        Finding::unseen(subject, "no offer has an expiry now")
    } else {
        Finding::ok(subject, format!("all {plausible} are plausible times"))
    }
}

fn accounts_with(stats: &SnapshotStats, wanted: AccountFlaw) -> Vec<Address> {
    let flawed = stats.flaws.iter().filter(|(_, flaw)| *flaw == wanted);
    flawed.map(|(address, _)| *address).collect()
}

fn examples(addresses: &[Address]) -> &[Address] {
    &addresses[..addresses.len().min(SHOWN_ACCOUNTS)]
}

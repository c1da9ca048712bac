//! Each Solana node: its socket, its calls, and the layouts of the accounts that it holds.

use std::time::Duration;

use futures::{StreamExt, future::join_all};
use ingest::chain::SnapshotStats;
use market::Event;
use signer::Limits;
use venues::{
    VenueError,
    solana::{
        Landmark, Node, NodeUrls, Notice, Settings, Socket, Urgency,
        accounts::AccountFlaw,
        addresses::{TREASURY, USDC},
    },
};

use super::{Finding, Sample, Status, transactions};

const SHOWN_ACCOUNTS: usize = 10;

pub async fn check(settings: &Settings, http: &reqwest::Client, limits: &Limits) -> Sample {
    let mut all = Sample::default();
    if !settings.enabled {
        return all;
    }
    let nodes = settings.nodes();
    for sample in join_all(
        nodes
            .iter()
            .map(|urls| check_node(settings, urls, http, limits)),
    )
    .await
    {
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
    let mut findings = vec![Finding::of("Solana socket", socket(urls, landmark).await)];
    let (batch, stats) = match ingest::chain::survey(&node, None, &Default::default()).await {
        Ok(found) => found,
        Err(error) => {
            findings.push(Finding::new("Solana calls", Status::Failed, error));
            return Sample {
                findings,
                orders: Vec::new(),
            };
        }
    };
    let fee = batch.events.iter().find_map(|event| {
        if let Event::Fee(fee) = event {
            Some(*fee)
        } else {
            None
        }
    });
    let fee = fee.unwrap_or(market::Fee::USUAL);
    let SnapshotStats {
        listings,
        offers,
        slot,
        ..
    } = stats;
    let book = format!(
        "{} has {listings} listings and {offers} bids at slot {slot}",
        urls.rpc_url
    );
    findings.push(Finding::new(
        "Solana calls",
        Status::Ok,
        format!("{book}, and a fee of {} basis points", fee.0),
    ));
    if batch.events.contains(&Event::MarketPaused(true)) {
        findings.push(Finding::new(
            "market",
            Status::Warning,
            "Collector Crypt has paused it, so nothing can be traded",
        ));
    }
    findings.push(token_accounts(&node).await);
    findings.extend(layouts(&stats));
    findings.extend(transactions::check(&node, fee, limits).await);
    Sample {
        findings,
        orders: batch.observations,
    }
}

async fn token_accounts(node: &Node) -> Finding {
    match node.token_accounts(TREASURY, USDC, 0, Urgency::Now).await {
        Ok(_) => Finding::new(
            "token accounts",
            Status::Ok,
            "the node finds a card in any account of its owner's",
        ),
        Err(error) => Finding::new("token accounts", Status::Warning, error),
    }
}

async fn socket(
    urls: &NodeUrls,
    landmark: Option<Landmark>,
) -> Result<(Status, String), VenueError> {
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
    Ok((
        Status::Ok,
        format!(
            "{} takes the subscriptions and sends slots",
            urls.socket_url().0
        ),
    ))
}

fn layouts(stats: &SnapshotStats) -> [Finding; 2] {
    let with = |wanted| -> Vec<_> {
        stats
            .flaws
            .iter()
            .filter(|(_, flaw)| *flaw == wanted)
            .map(|(address, _)| *address)
            .collect()
    };
    let malformed = with(AccountFlaw::Malformed);
    let implausible = with(AccountFlaw::ImplausibleExpiry);
    let examples =
        |addresses: &[market::Address]| addresses[..addresses.len().min(SHOWN_ACCOUNTS)].to_vec();

    let subject = "account layouts";
    let layouts = match malformed.len() {
        0 => Finding::new(
            subject,
            Status::Ok,
            "every listing, offer and escrow has a known layout and its derived address",
        ),
        wrong => {
            let detail = format!(
                "{wrong} accounts have an unknown layout and are skipped: the program may have \
                 changed"
            );
            Finding::new(subject, Status::Warning, detail).showing(examples(&malformed))
        }
    };
    let subject = "offer expiries";
    let expiries = match (stats.expiring_offers, implausible.len()) {
        (0, 0) => Finding::new(subject, Status::Unseen, "no offer has an expiry now"),
        (plausible, 0) => Finding::new(
            subject,
            Status::Ok,
            format!("all {plausible} are plausible times"),
        ),
        (plausible, wrong) => {
            let detail = format!(
                "{wrong} of {} are no plausible time, so those bids are not used",
                plausible + wrong
            );
            Finding::new(subject, Status::Warning, detail).showing(examples(&implausible))
        }
    };
    [layouts, expiries]
}

use std::time::Duration;

use futures::StreamExt;
use ingest::chain::Census;
use market::Event;
use venues::{
    VenueError,
    solana::{
        Node, NodeUrls, Notice, Settings, Socket, accounts::AccountFlaw, addresses::MARKETPLACE, instructions::Effect,
    },
};

use super::{Finding, Status};

const SAMPLED_TRANSACTIONS: usize = 20;

pub async fn check(settings: &Settings, http: &reqwest::Client) -> Vec<Finding> {
    let mut findings = Vec::new();
    for urls in settings.nodes().into_iter().filter(|_| settings.enabled) {
        findings.push(Finding::of("Solana socket", socket(&urls).await));
        let node = Node::new(http.clone(), &settings.only(urls.clone()));
        match ingest::chain::survey(&node, None, &Default::default()).await {
            Ok((harvest, census)) => {
                let fee = harvest
                    .events
                    .iter()
                    .find_map(|event| if let Event::Fee(fee) = event { Some(fee.0) } else { None });
                let book = format!(
                    "{} has {} listings and {} bids at slot {}",
                    urls.rpc_url, census.listings, census.offers, census.slot
                );
                findings.push(match fee {
                    Some(fee) => {
                        Finding::new("Solana calls", Status::Ok, format!("{book}, and a fee of {fee} basis points"))
                    }
                    None => Finding::new(
                        "Solana calls",
                        Status::Failed,
                        format!("{book}, but no Market account: is this mainnet?"),
                    ),
                });
                findings.extend(layouts(&census));
                findings.push(Finding::of("instructions", instructions(&node).await));
            }
            Err(error) => findings.push(Finding::new("Solana calls", Status::Failed, error)),
        }
    }
    findings
}

async fn socket(urls: &NodeUrls) -> Result<(Status, String), VenueError> {
    let socket = Socket::connect(urls.socket_url()).await?;
    let mut slots = socket.subscribe().await?.filter(|notice| std::future::ready(matches!(notice, Notice::Slot(_))));
    match tokio::time::timeout(Duration::from_secs(5), slots.next()).await {
        Ok(Some(_)) => Ok((Status::Ok, format!("{} takes the subscriptions and sends slots", urls.socket_url().0))),
        _ => Err(socket.broken("it sent no slot within 5 s")),
    }
}

fn layouts(census: &Census) -> [Finding; 2] {
    let count = |wanted| census.flaws.iter().filter(|flaw| **flaw == wanted).count();
    let expiry = match (census.expiring_offers, count(AccountFlaw::ImplausibleExpiry)) {
        (0, 0) => (Status::Unseen, "no offer has an expiry now".into()),
        (plausible, 0) => (Status::Ok, format!("all {plausible} are plausible times")),
        (plausible, wrong) => (
            Status::Warning,
            format!("{wrong} of {} are no plausible time, so those bids are not used", plausible + wrong),
        ),
    };
    let sound = match count(AccountFlaw::Malformed) {
        0 => (Status::Ok, "every listing, offer and escrow has a known layout and its derived address".into()),
        wrong => (
            Status::Warning,
            format!("{wrong} accounts have an unknown layout and are skipped: the program may have changed"),
        ),
    };
    [Finding::new("account layouts", sound.0, sound.1), Finding::new("offer expiries", expiry.0, expiry.1)]
}

async fn instructions(node: &Node) -> Result<(Status, String), VenueError> {
    let (mut read, mut unknown) = (0, Vec::new());
    for (signature, _) in node.signatures(MARKETPLACE, SAMPLED_TRANSACTIONS).await? {
        let Some(transaction) = node.transaction(&signature).await? else { continue };
        read += 1;
        if transaction.effects().iter().any(|effect| matches!(effect, Effect::Unknown(_))) {
            unknown.push(signature);
        }
    }
    Ok(match unknown.first() {
        None if read == 0 => (Status::Unseen, "the node gave no recent transaction".into()),
        None => (Status::Ok, format!("all are known in the last {read} transactions")),
        Some(example) => (
            Status::Warning,
            format!(
                "{} of the last {read} transactions have an unknown one, such as {example}. Their accounts are read again instead",
                unknown.len()
            ),
        ),
    })
}

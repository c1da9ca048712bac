//! Card-for-card trading: the proposals that wait for the wallet.

use market::{Address, Card, Proposal, Side};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::{GrailSwap, PAGE_SIZE, client::RESERVE};
use crate::{
    Result,
    loose::{Loose, loose},
};

/// No inbox is longer than this many pages, and a cursor that never ends must not spend the key's
/// budget.
const MOST_PROPOSAL_PAGES: usize = 5;

/// The manual gives a proposal's card in full. That a match has the same keys, and its other ones,
/// is inferred.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct WireCard<'a> {
    mint: Loose<'a>,
    name: Loose<'a>,
    set: Loose<'a>,
    franchise: Loose<'a>,
    grade: Loose<'a>,
    grader: Loose<'a>,
    insured_value_micro_usdc: Loose<'a>,
    insured_value_usd: Loose<'a>,
    insured_value_as_of: Loose<'a>,
    market_value_micro_usdc: Loose<'a>,
    market_value_usd: Loose<'a>,
}

impl WireCard<'_> {
    fn read(&self) -> (Option<Address>, Card) {
        let insured_usdc = self
            .insured_value_micro_usdc
            .micro_usdc()
            .or_else(|| self.insured_value_usd.usdc());
        let card = Card {
            name: self.name.fact(),
            set: self.set.fact(),
            franchise: self.franchise.fact(),
            grader: self.grader.fact(),
            grade: self.grade.fact(),
            insured_usdc,
            market_usdc: self
                .market_value_micro_usdc
                .micro_usdc()
                .or_else(|| self.market_value_usd.usdc()),
            checked_at: insured_usdc.and(self.insured_value_as_of.timestamp()),
            ..Card::default()
        };
        (self.mint.parse(), card)
    }
}

pub(super) fn card(value: &Value) -> (Option<Address>, Card) {
    WireCard::deserialize(value).unwrap_or_default().read()
}

/// `offered` is always the proposer's side, which is what the recipient gets.
fn proposal(row: &Value) -> Option<Proposal> {
    let side = |cards: &str, cash: &str| {
        let usdc = loose(&row[cash]["micro_usdc"]).micro_usdc();
        Some(Side {
            cards: row[cards].as_array()?.iter().map(card).collect(),
            usdc,
        })
    };
    Some(Proposal {
        id: loose(&row["id"]).fact()?.into(),
        from: loose(&row["counterparty"]["username"]).fact(),
        from_wallet: loose(&row["counterparty"]["wallet"]).parse(),
        expires_at: loose(&row["expires_at"]).timestamp(),
        get: side("offered", "offered_usdc")?,
        give: side("requested", "requested_usdc")?,
    })
}

impl GrailSwap {
    /// The received proposals that are still pending, and how many rows could not be read.
    pub async fn pending_proposals(&self) -> Result<(Vec<Proposal>, usize)> {
        #[derive(Deserialize)]
        struct Page {
            proposals: Vec<Value>,
            next_cursor: Option<String>,
        }
        let mut rows = Vec::new();
        let mut since: Option<String> = None;
        for _ in 0..MOST_PROPOSAL_PAGES {
            let request = self
                .request(Method::GET, &["proposals"])
                .query(&[("direction", "received"), ("status", "pending")])
                .query(&[("limit", PAGE_SIZE)])
                .query(&[("since", since)]);
            let page: Page = self.send(request, RESERVE).await?.json()?;
            let is_last = page.proposals.len() < PAGE_SIZE || page.next_cursor.is_none();
            rows.extend(page.proposals);
            if is_last {
                break;
            }
            since = page.next_cursor;
        }
        let read: Vec<_> = rows.iter().filter_map(proposal).collect();
        let unreadable = rows.len() - read.len();
        Ok((read, unreadable))
    }
}

//! Alerts, the book and its cards.

use std::collections::HashMap;

use market::{Address, CardState, Fee, MatchQuery, Percent, Target, Usdc, text, time::Timestamp};
use serde_json::{Value, json};

use super::{input, page_size};
use crate::{Level, Module, Operation, Service, registry::Reply, service::Failure};

/// Of the rules that do not match. Four times as many of those that do.
const EXPLAINED_RULES: usize = 50;

pub(super) fn module() -> Module {
    Module {
        id: "market",
        category: "market",
        depends_on: &["agent"],
        expected_tools: &[
            "list_alerts",
            "search_deals",
            "get_card",
            "find_trade_matches",
        ],
        applies: |_, _| true,
        operations: vec![
            Operation::new(
                "list_alerts",
                "GET /alerts",
                "Alerts, newest first, with which have gone or been claimed.",
                "alerts:array next:integer|null gone:object claims:object",
                alerts,
            ),
            Operation::new(
                "search_deals",
                "GET /book",
                "Listed cards, the deepest discount first.",
                "listings:array total:integer",
                search,
            ),
            Operation::new(
                "get_card",
                "GET /card",
                "A card's ask, bids, history and comparable sales, and why each rule does or does \
                 not match.",
                "mint:string url:string card:object ask:object|null bids:array prices:array \
                 sales:array comparables:array rules:array claimed_by:string|null",
                card,
            ),
            Operation::new(
                "find_trade_matches",
                "GET /matches",
                "Cards near a value: listed ones to buy, and unlisted ones to propose for.",
                "listed:array unlisted:array unlisted_error:string|null",
                matches,
            ),
        ],
    }
}

pub fn listing(mint: Address, state: &CardState) -> Value {
    let (card, ask) = (&state.card, state.best_ask());
    let price = ask.and_then(|ask| ask.price);
    json!({
        "mint": mint, "name": card.name, "image_url": card.image, "grader": card.grader, "grade": card.grade, "price_usdc": price,
        "insured_value_usdc": card.value(), "price_to_insured_pct": price.zip(card.value()).and_then(|(price, value)| price.percent_of(value)).map(Percent::rounded),
        "bid_usdc": state.best_bid().map(|bid| bid.offer.price), "seller": ask.and_then(|ask| ask.seller), "listed_at": ask.map(|ask| ask.changed_at), "url": mint.card_page(),
    })
}

/// The open bids, highest first.
pub fn bids(state: &CardState, fee: Option<Fee>) -> Vec<Value> {
    let mut open: Vec<_> = state.bids.iter().filter(|bid| !bid.closed).collect();
    open.sort_by_key(|bid| std::cmp::Reverse(bid.rank()));
    let describe = |market::Bid { offer, .. }: &market::Bid| {
        json!({
            "bidder": offer.bidder, "price_usdc": offer.price, "net_usdc": fee.map(|fee| fee.net_of(offer.price)), "funded": offer.is_funded(),
            "escrow_usdc": offer.funding.available, "escrow_other_bids_usdc": offer.funding.other_bids, "expires_at": offer.expires_at,
        })
    };
    open.into_iter().map(describe).collect()
}

input!(Alerts {
    /// The `next` of the page before.
    before: Option<i64>,
    rule: Option<String>,
    limit: Option<u32>,
});

async fn alerts(
    service: Service,
    _: Level,
    Alerts {
        before,
        rule,
        limit,
    }: Alerts,
) -> Reply {
    let page = service
        .store
        .alerts_before(
            before.unwrap_or(i64::MAX),
            rule.as_deref(),
            page_size(limit),
        )
        .await?;
    let next = page
        .last()
        .map(|(cursor, _)| *cursor)
        .filter(|_| page.len() == page_size(limit) as usize);
    let alerts: Vec<_> = page.into_iter().map(|(_, alert)| alert).collect();
    let gone = service.store.gone(alerts.iter().collect()).await?;
    let claims: HashMap<_, _> = service
        .store
        .claims()
        .await?
        .into_iter()
        .map(|claim| (claim.mint.to_string(), claim.by))
        .collect();
    Ok(json!({"alerts": alerts, "next": next, "gone": gone, "claims": claims}))
}

input!(Search {
    /// Words that the title holds.
    text: Option<String>,
    max_price_usdc: Option<Usdc> as "Option<String>",
    max_price_to_insured_pct: Option<Percent> as "Option<String>",
    limit: Option<u32>,
    offset: Option<usize>,
});

async fn search(service: Service, _: Level, query: Search) -> Reply {
    let (snapshot, words) = (
        service.snapshot().await?,
        text::fold(&text::excerpt(
            query.text.as_deref().unwrap_or_default(),
            200,
        )),
    );
    let passes = |(_, state): &&(Address, CardState)| {
        let Some(price) = state.best_ask().and_then(|ask| ask.price) else {
            return false;
        };
        let has_words = |name: &str| {
            Some(text::fold(name))
                .is_some_and(|name| words.split_whitespace().all(|word| name.contains(word)))
        };
        query.max_price_usdc.is_none_or(|most| price <= most)
            && query.max_price_to_insured_pct.is_none_or(|most| {
                state
                    .card
                    .value()
                    .is_some_and(|value| price.is_at_most(most, value))
            })
            && (words.is_empty() || state.card.name.as_deref().is_some_and(has_words))
    };
    let found: Vec<_> = snapshot.listed.iter().filter(passes).collect();
    let page: Vec<_> = found
        .iter()
        .skip(query.offset.unwrap_or(0))
        .take(page_size(query.limit) as usize)
        .map(|(mint, state)| listing(*mint, state))
        .collect();
    Ok(json!({"listings": page, "total": found.len()}))
}

impl Service {
    /// From the book, or else from the catalogue.
    pub(super) async fn state_of(&self, mint: Address) -> Result<CardState, Failure> {
        match self.store.card_state(mint).await? {
            Some(state) => Ok(state),
            None => {
                let card = self
                    .store
                    .cards(&[mint])
                    .await?
                    .remove(&mint)
                    .ok_or_else(|| Failure::new("not_found", format!("no card {mint} is known")))?;
                Ok(CardState {
                    card,
                    ..CardState::default()
                })
            }
        }
    }
}

input!(OneCard { mint: Address as "String", });

async fn card(service: Service, _: Level, OneCard { mint }: OneCard) -> Reply {
    let (store, mut state) = (&service.store, service.state_of(mint).await?);
    let (context, rules) = (
        store.context().await?,
        service.desk.library.in_force().await?,
    );
    let now = Timestamp::now();
    let matching = rules.matching_now(mint, &state, &context, now);
    let others = rules
        .rules()
        .iter()
        .filter(|rule| matching.iter().all(|found| found.id != rule.id));
    let explained = matching
        .iter()
        .copied()
        .take(EXPLAINED_RULES * 4)
        .chain(others.take(EXPLAINED_RULES));
    let verdicts: Vec<_> = explained
        .map(|rule| rule.judge(mint, &state, &context, now))
        .collect();
    let claim = store
        .claims()
        .await?
        .into_iter()
        .find(|claim| claim.mint == mint)
        .map(|claim| claim.by);
    service.comparables.refresh(store).await?;
    let (comparables, comps) = service.comparables.of(&state.card);
    state.card.comps = comps.map(Box::new);
    let point = |at: Timestamp, price: Usdc| json!({"at": at, "price_usdc": price});
    Ok(json!({
        "mint": mint, "url": mint.card_page(), "card": state.card, "insured_value_usdc": state.card.value(), "bids": bids(&state, context.fee), "rules": verdicts, "claimed_by": claim,
        "ask": state.best_ask().map(|ask| json!({"seller": ask.seller, "price_usdc": ask.price, "listed_at": ask.changed_at, "source": ask.source})),
        "prices": store.prices_of(mint).await?.into_iter().rev().map(|(at, price)| point(at, price)).collect::<Value>(),
        "sales": store.sales_of(mint).await?.into_iter().map(|(at, sale)| point(at, sale.price)).collect::<Value>(),
        "comparables": comparables.into_iter().take(20).map(|(at, mint, sale)| json!({"mint": mint, "at": at, "price_usdc": sale.price})).collect::<Value>(),
    }))
}

input!(Matches {
    /// The card to find a match for. Or give `value_usdc`.
    mint: Option<Address> as "Option<String>",
    value_usdc: Option<Usdc> as "Option<String>",
    /// From 1 to 100. The default is 20.
    value_tolerance_pct: Option<u32>,
    limit: Option<u32>,
});

async fn matches(service: Service, _: Level, query: Matches) -> Reply {
    let value = match (query.mint, query.value_usdc) {
        (Some(mint), None) => service
            .state_of(mint)
            .await?
            .card
            .trade_value()
            .ok_or_else(|| Failure::new("refused", "that card's value is unknown"))?,
        (None, Some(value)) => value,
        _ => return Err(Failure::invalid("give one of `mint` and `value_usdc`")),
    };
    let tolerance = Some(query.value_tolerance_pct.unwrap_or(20))
        .filter(|share| (1..=100).contains(share))
        .map(Percent::whole);
    let tolerance =
        tolerance.ok_or_else(|| Failure::invalid("`value_tolerance_pct` runs from 1 to 100"))?;
    let (snapshot, wallets, most) = (
        service.snapshot().await?,
        service.store.context().await?.wallets,
        page_size(query.limit) as usize,
    );
    let gap = |card: &market::Card| {
        Some(card.trade_value()?.abs_diff(value)).filter(|gap| gap.is_at_most(tolerance, value))
    };
    let others = snapshot
        .listed
        .iter()
        .filter(|(mint, state)| Some(*mint) != query.mint && !state.is_held());
    let mut listed: Vec<_> = others
        .filter_map(|entry| Some((gap(&entry.1.card)?, entry)))
        .collect();
    listed.sort_by_key(|(gap, _)| *gap);
    let asked = MatchQuery {
        target: Target {
            rule: Default::default(),
            mint: query.mint,
        },
        value: Some(value),
        unlisted: true,
        tolerance,
        min_grade: None,
    };
    let found = service
        .discovery
        .find_trade_matches(&asked, value, wallets.first().copied())
        .await;
    let is_unlisted = |found: &&market::Tradeable| {
        gap(&found.card).is_some() && snapshot.listed.iter().all(|(mint, _)| *mint != found.mint)
    };
    Ok(json!({
        "listed": listed.into_iter().take(most).map(|(_, (mint, state))| listing(*mint, state)).collect::<Value>(),
        "unlisted": found.iter().flatten().filter(is_unlisted).take(most).collect::<Vec<_>>(),
        "unlisted_error": found.as_ref().err().map(ToString::to_string),
    }))
}

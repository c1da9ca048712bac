//! A backtest: the engine on event time, and what became of each alert.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use compact_str::CompactString;
use foldhash::HashMap;
use market::{
    Address, Alert, Ask, Change, Fee, Observation, Percent, Reread, Source, Usdc, time,
    time::Timestamp,
};
use serde::Serialize;

use crate::{Engine, Input, Output, RuleSet};

/// More than Collector Crypt has ever held. Past it, the quietest cards are forgotten, so memory
/// stays bounded.
pub const MAX_CARDS: usize = 250_000;
/// The median is of this many of a rule's deals, the first to end.
const SAMPLED_LIVES: usize = 1_000;

#[derive(Clone, Copy)]
pub struct BacktestOptions {
    /// Earlier events only build the book.
    pub from: Timestamp,
    pub to: Timestamp,
    /// A deal is caught if it lasts this long.
    pub reaction: Duration,
    pub max_trade: Usdc,
    pub max_daily: Usdc,
}

impl Default for BacktestOptions {
    fn default() -> Self {
        Self {
            from: Timestamp::MIN,
            to: Timestamp::MAX,
            reaction: Duration::from_secs(2),
            max_trade: Usdc::MAX,
            max_daily: Usdc::MAX,
        }
    }
}

#[derive(Default, Serialize)]
pub struct RuleStats {
    pub rule: CompactString,
    pub alerts: usize,
    pub asks_usdc: Usdc,
    pub under_insured_usdc: Usdc,
    pub best_price_to_insured_pct: Option<Percent>,
    /// Of the deals that ended.
    pub median_life_seconds: Option<u64>,
    pub caught: usize,
    /// Caught, and inside the caps.
    pub bought: usize,
    /// Sold into the bid for an arbitrage, and otherwise at the insured value, after the fee.
    pub paper_profit_usdc: String,
    #[serde(skip)]
    lives: Vec<u64>,
    #[serde(skip)]
    profit: i128,
    /// What was spent in each of the last 24 hours.
    #[serde(skip)]
    spending: VecDeque<(i64, Usdc)>,
}

/// An alerted ask that is still up.
struct Deal {
    tally: u32,
    at: Timestamp,
    seller: Option<Address>,
    price: Usdc,
    /// Only for an arbitrage.
    bidder: Option<Box<Address>>,
    exit: Option<Usdc>,
    /// It has lasted long enough, and been counted.
    is_caught: bool,
}

pub struct Backtest {
    terms: BacktestOptions,
    /// Nothing to follow the rule sets of the history itself.
    draft: Option<Arc<RuleSet>>,
    engines: HashMap<u32, Engine>,
    output: Output,
    tallies: Vec<RuleStats>,
    by_rule: HashMap<CompactString, u32>,
    deals: HashMap<Address, Vec<Deal>>,
    /// Deals in the order in which a buyer would reach them.
    approaching: VecDeque<(Timestamp, Address)>,
    pub events: usize,
    pub forgotten: usize,
}

impl Backtest {
    pub fn new(draft: Option<Arc<RuleSet>>, terms: BacktestOptions) -> Self {
        let (engines, output, by_rule, deals, approaching) = Default::default();
        let mut study = Self {
            terms,
            draft: draft.clone(),
            engines,
            output,
            tallies: Vec::new(),
            by_rule,
            deals,
            approaching,
            events: 0,
            forgotten: 0,
        };
        draft
            .iter()
            .flat_map(|rules| rules.rules())
            .for_each(|rule| _ = study.tally_of(&rule.id));
        study
    }

    fn tally_of(&mut self, rule: &CompactString) -> u32 {
        if let Some(known) = self.by_rule.get(rule) {
            return *known;
        }
        self.tallies.push(RuleStats {
            rule: rule.clone(),
            ..RuleStats::default()
        });
        *self
            .by_rule
            .entry(rule.clone())
            .or_insert(self.tallies.len() as u32 - 1)
    }

    /// Runs one event, and hands out its alerts.
    pub fn step(
        &mut self,
        partition: u32,
        now: Timestamp,
        input: impl Into<Input>,
        each: &mut dyn FnMut(&Alert),
    ) {
        if now > self.terms.to {
            return;
        }
        self.events += usize::from(now >= self.terms.from);
        self.catch_up(now);
        let engine = self
            .engines
            .entry(partition)
            .or_insert_with(|| Engine::new(self.draft.clone().unwrap_or_default()));
        engine.step(now, input, &mut self.output);
        // The history holds only the re-reads that its own rules asked for.
        for request in std::mem::take(&mut self.output.requests)
            .into_iter()
            .filter(|_| self.draft.is_some())
        {
            if let Some(answer) = assume_unchanged(engine, &request, now) {
                engine.step(now, answer, &mut self.output);
            }
        }
        let Output {
            touched,
            requests,
            sales,
            prices,
            discarded,
            leads,
            ..
        } = &mut self.output;
        for mint in touched.drain(..) {
            let Some(deals) = self.deals.get_mut(&mint) else {
                continue;
            };
            let (state, tallies) = (engine.card(mint), &mut self.tallies);
            deals.retain(|deal| {
                let is_up = state.and_then(|state| state.best_ask()).is_some_and(|ask| {
                    ask.price <= Some(deal.price)
                        && (deal.seller.is_none() || ask.seller == deal.seller)
                });
                let has_bid = deal
                    .bidder
                    .as_ref()
                    .zip(state)
                    .is_none_or(|(bidder, state)| {
                        state
                            .bids
                            .iter()
                            .any(|bid| bid.offer.bidder == **bidder && bid.is_live())
                    });
                let lives = &mut tallies[deal.tally as usize].lives;
                lives.extend(
                    (!(is_up && has_bid) && lives.len() < SAMPLED_LIVES)
                        .then(|| time::between(deal.at, now).as_secs()),
                );
                is_up && has_bid
            });
            if deals.is_empty() {
                self.deals.remove(&mint);
            }
        }
        requests.clear();
        sales.clear();
        prices.clear();
        discarded.clear();
        leads.clear();
        let fee = engine.context().fee.unwrap_or(Fee::USUAL);
        if engine.cards().len() > MAX_CARDS {
            engine.forget_quietest(MAX_CARDS / 4);
            self.forgotten += MAX_CARDS / 4;
            self.deals.retain(|mint, _| engine.card(*mint).is_some());
        }
        let mut alerts = std::mem::take(&mut self.output.alerts);
        for alert in alerts
            .drain(..)
            .filter(|_| now >= self.terms.from)
            .collect::<Vec<_>>()
        {
            self.count(&alert, fee);
            each(&alert);
        }
        self.output.alerts = alerts;
    }

    fn count(&mut self, alert: &Alert, fee: Fee) {
        let (data, number) = (&alert.data, self.tally_of(&alert.data.rule));
        let (tally, price) = (
            &mut self.tallies[number as usize],
            data.price_usdc.or(data.previous_price_usdc),
        );
        tally.alerts += 1;
        tally.asks_usdc = tally.asks_usdc.saturating_add(price.unwrap_or_default());
        tally.under_insured_usdc = tally.under_insured_usdc.saturating_add(
            price
                .zip(data.insured_value_usdc)
                .map_or(Usdc::ZERO, |(price, value)| value.saturating_sub(price)),
        );
        tally.best_price_to_insured_pct = tally
            .best_price_to_insured_pct
            .into_iter()
            .chain(data.price_to_insured_pct)
            .min();
        let Some((mint, price)) = data.mint.zip(data.price_usdc).filter(|_| alert.is_deal()) else {
            return;
        };
        let (deals, bid) = (
            self.deals.entry(mint).or_default(),
            data.bid.as_ref().filter(|_| data.profit_usdc.is_some()),
        );
        // A rule buys a listing once, however often its price drops.
        if deals.iter().all(|deal| deal.tally != number) {
            let exit = bid
                .map(|bid| bid.bid_usdc)
                .or(data.insured_value_usdc)
                .map(|gross| fee.net_of(gross));
            deals.reserve_exact(1);
            deals.push(Deal {
                tally: number,
                at: alert.created_at,
                seller: data.seller,
                price,
                bidder: bid.map(|bid| bid.bidder.into()),
                exit,
                is_caught: false,
            });
            self.approaching
                .push_back((time::after(alert.created_at, self.terms.reaction), mint));
        }
    }

    /// Counts the deals that are still up when a buyer would get to them.
    fn catch_up(&mut self, now: Timestamp) {
        while let Some((reached, mint)) = self
            .approaching
            .pop_front_if(|(reached, _)| *reached <= now)
        {
            let due = self
                .deals
                .get_mut(&mint)
                .into_iter()
                .flatten()
                .filter(|deal| {
                    !deal.is_caught && time::after(deal.at, self.terms.reaction) <= reached
                });
            for deal in due {
                let (tally, hour) = (
                    &mut self.tallies[deal.tally as usize],
                    reached.as_second() / 3_600,
                );
                (deal.is_caught, tally.caught) = (true, tally.caught + 1);
                tally.spending.retain(|(then, _)| hour - then <= 24);
                let spent: Usdc = tally.spending.iter().map(|(_, spent)| *spent).sum();
                let Some(exit) = deal.exit.filter(|_| {
                    deal.price <= self.terms.max_trade
                        && spent.saturating_add(deal.price) <= self.terms.max_daily
                }) else {
                    continue;
                };
                match tally.spending.back_mut().filter(|(then, _)| *then == hour) {
                    Some((_, spent)) => *spent = spent.saturating_add(deal.price),
                    None => tally.spending.push_back((hour, deal.price)),
                }
                (tally.bought, tally.profit) = (
                    tally.bought + 1,
                    tally.profit + i128::from(exit.micro()) - i128::from(deal.price.micro()),
                );
            }
        }
    }

    pub fn is_draft(&self) -> bool {
        self.draft.is_some()
    }

    /// Starts a partition under rules that its history does not name.
    pub fn start_partition(&mut self, partition: u32, rules: Arc<RuleSet>) {
        self.engines.insert(partition, Engine::new(rules));
    }

    /// The rules with most alerts first. A deal that is still up at the end counts as caught.
    pub fn finish(mut self) -> Vec<RuleStats> {
        self.catch_up(Timestamp::MAX);
        for tally in &mut self.tallies {
            tally.lives.sort_unstable();
            tally.median_life_seconds = tally.lives.get(tally.lives.len() / 2).copied();
            let size = Usdc::from_micro(tally.profit.unsigned_abs().try_into().unwrap_or(u64::MAX));
            tally.paper_profit_usdc = format!("{}{size}", if tally.profit < 0 { "-" } else { "" });
        }
        self.tallies
            .sort_by_key(|tally| std::cmp::Reverse(tally.alerts));
        self.tallies
    }
}

fn assume_unchanged(engine: &Engine, request: &Reread, now: Timestamp) -> Option<Observation> {
    let state = engine.card(request.mint)?;
    let listing = state
        .best_ask()
        .filter(|listing| request.seller.is_some() && listing.proven_at.is_some());
    let ask = listing.and_then(|listing| {
        Some(Change::Ask(Ask {
            seller: listing.seller,
            price: listing.price?,
            priced_at: Some(listing.changed_at),
            ..Ask::default()
        }))
    });
    let bids = state
        .bids
        .iter()
        .filter(|bid| request.bidders.contains(&bid.offer.bidder))
        .map(|bid| Change::Bid(bid.offer.clone()));
    Some(Observation {
        slot: request.min_slot,
        ..Observation::new(
            request.mint,
            Source::Chain,
            now,
            Change::Reread(ask.into_iter().chain(bids).collect()),
        )
    })
}

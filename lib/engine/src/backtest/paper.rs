//! An imagined buyer who hears each alert, takes a moment to react, and buys what is still there.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use compact_str::CompactString;
use foldhash::HashMap;
use market::{Address, Alert, AlertData, Deal, Fee, Percent, Profit, Usdc, time, time::Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{RuleSet, Situation};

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

/// How one rule did.
#[derive(Clone, Default, Serialize, JsonSchema)]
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
    pub paper_profit_usdc: Profit,
}

#[derive(Default)]
struct RuleAccount {
    stats: RuleStats,
    life_seconds: Vec<u64>,
    /// What was spent in each of the last 24 hours, by the hour's number.
    spending: BTreeMap<i64, Usdc>,
}

/// An alerted deal that is still up.
struct WatchedDeal {
    deal: Deal,
    price: Usdc,
    alerted_at: Timestamp,
    /// What selling the card would bring.
    proceeds: Option<Usdc>,
    is_caught: bool,
}

/// A card, and a rule by its place among the accounts.
type DealKey = (Address, u32);

pub(super) struct PaperBuyer {
    options: BacktestOptions,
    accounts: Vec<RuleAccount>,
    account_numbers: HashMap<CompactString, u32>,
    deals: HashMap<DealKey, Box<WatchedDeal>>,
    rules_by_card: HashMap<Address, Vec<u32>>,
    /// When the buyer reaches each deal, in order.
    approaching: VecDeque<(Timestamp, DealKey)>,
}

impl PaperBuyer {
    /// Each of `rules` is reported on, even if it never alerts.
    pub fn new(rules: &RuleSet, options: BacktestOptions) -> Self {
        let mut buyer = Self {
            options,
            accounts: Vec::new(),
            account_numbers: HashMap::default(),
            deals: HashMap::default(),
            rules_by_card: HashMap::default(),
            approaching: VecDeque::new(),
        };
        for rule in rules.rules() {
            buyer.account_number(&rule.id);
        }
        buyer
    }

    pub fn hear(&mut self, alert: &Alert, fee: Fee) {
        let data = &alert.data;
        let number = self.account_number(&data.rule);
        self.accounts[number as usize].count_alert(data);

        let deal = alert.deal();
        let Some(mint) = data.mint else { return };
        let Some(ask) = deal.ask else { return };
        let key = (mint, number);
        // A rule buys a listing once, however often its price drops.
        if self.deals.contains_key(&key) {
            return;
        }
        let sale_price = deal.bid.map(|bid| bid.price).or(data.insured_value_usdc);
        let proceeds = sale_price.map(|gross| fee.net_of(gross));
        let watched = WatchedDeal {
            deal,
            price: ask.price,
            alerted_at: alert.created_at,
            proceeds,
            is_caught: false,
        };
        self.deals.insert(key, Box::new(watched));
        self.rules_by_card.entry(mint).or_default().push(number);
        self.approaching
            .push_back((time::after(alert.created_at, self.options.reaction), key));
    }

    /// Buys the deals that are still up when the buyer gets to them.
    pub fn reach_deals(&mut self, now: Timestamp) {
        while let Some((reached_at, key)) = self.approaching.pop_front_if(|(at, _)| *at <= now) {
            let Some(watched) = self.deals.get_mut(&key) else {
                continue;
            };
            // The deal that was approached may have ended, and this one come later.
            let is_reached = time::after(watched.alerted_at, self.options.reaction) <= reached_at;
            if is_reached && !watched.is_caught {
                watched.is_caught = true;
                let (_, number) = key;
                self.accounts[number as usize].catch(watched, reached_at, self.options);
            }
        }
    }

    /// `card` is nothing if it has left the book.
    pub fn end_gone_deals(&mut self, mint: Address, card: Option<Situation<'_>>, now: Timestamp) {
        let Some(numbers) = self.rules_by_card.get_mut(&mint) else {
            return;
        };
        numbers.retain(|&number| {
            let Some(watched) = self.deals.get(&(mint, number)) else {
                return false;
            };
            if card.is_some_and(|card| watched.deal.gone(card.state).is_none()) {
                return true;
            }
            let lives = &mut self.accounts[number as usize].life_seconds;
            if lives.len() < SAMPLED_LIVES {
                lives.push(time::between(watched.alerted_at, now).as_secs());
            }
            self.deals.remove(&(mint, number));
            false
        });
        if numbers.is_empty() {
            self.rules_by_card.remove(&mint);
        }
    }

    /// Forgets the deals on all other cards.
    pub fn keep_cards(&mut self, is_kept: impl Fn(Address) -> bool) {
        self.deals.retain(|(mint, _), _| is_kept(*mint));
        self.rules_by_card.retain(|mint, _| is_kept(*mint));
    }

    pub fn finish(mut self) -> Vec<RuleStats> {
        self.reach_deals(Timestamp::MAX);
        let mut all = Vec::new();
        for RuleAccount {
            mut stats,
            mut life_seconds,
            ..
        } in self.accounts
        {
            life_seconds.sort_unstable();
            stats.median_life_seconds = life_seconds.get(life_seconds.len() / 2).copied();
            all.push(stats);
        }
        all.sort_by_key(|stats| Reverse(stats.alerts));
        all
    }

    fn account_number(&mut self, rule: &CompactString) -> u32 {
        if let Some(number) = self.account_numbers.get(rule) {
            return *number;
        }
        let number = self.accounts.len() as u32;
        let stats = RuleStats {
            rule: rule.clone(),
            ..RuleStats::default()
        };
        self.accounts.push(RuleAccount {
            stats,
            ..RuleAccount::default()
        });
        self.account_numbers.insert(rule.clone(), number);
        number
    }
}

impl RuleAccount {
    fn count_alert(&mut self, data: &AlertData) {
        let stats = &mut self.stats;
        stats.alerts += 1;
        if let Some(price) = data.price_usdc.or(data.previous_price_usdc) {
            let saving = data
                .insured_value_usdc
                .unwrap_or_default()
                .saturating_sub(price);
            stats.asks_usdc = stats.asks_usdc.saturating_add(price);
            stats.under_insured_usdc = stats.under_insured_usdc.saturating_add(saving);
        }
        if let Some(ratio) = data.price_to_insured_pct {
            let best = stats.best_price_to_insured_pct.get_or_insert(ratio);
            *best = ratio.min(*best);
        }
    }

    fn catch(&mut self, watched: &WatchedDeal, now: Timestamp, options: BacktestOptions) {
        self.stats.caught += 1;
        let Some(proceeds) = watched.proceeds else {
            return;
        };
        let hour = now.as_second() / 3_600;
        self.spending.retain(|earlier, _| hour - earlier <= 24);
        let spent: Usdc = self.spending.values().copied().sum();
        if watched.price > options.max_trade
            || spent.saturating_add(watched.price) > options.max_daily
        {
            return;
        }
        let this_hour = self.spending.entry(hour).or_default();
        *this_hour = this_hour.saturating_add(watched.price);
        self.stats.bought += 1;
        self.stats.paper_profit_usdc += Profit::between(watched.price, proceeds);
    }
}

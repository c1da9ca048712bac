//! Searching the book, and all that is known about one card.

use std::collections::HashSet;

use cards::Query;
use engine::{RuleSet, Situation, Verdict};
use market::{
    Address, Card, CardState, Listing, Percent, Source, Usdc,
    time::{Rfc3339, Timestamp},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::page_size;
use crate::{
    Control, Result,
    views::{BidView, ListingView},
    words::parse_search,
};

const MOST_MATCHING_VERDICTS: usize = 200;
const MOST_OTHER_VERDICTS: usize = 50;
const MOST_COMPARABLES: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// A card as a collector names it, such as `base set zard psa 9+`: whole words, in any order.
    /// At most 200 characters.
    pub text: Option<String>,
    pub max_price_usdc: Option<Usdc>,
    pub max_price_to_insured_pct: Option<Percent>,
    pub limit: Option<u32>,
    pub offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct SearchReply {
    /// The deepest discount first.
    pub listings: Vec<ListingView>,
    /// How many listings match, over all pages.
    pub total: usize,
    /// All that a card must be to fit `text`. Null without one.
    pub understood: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CardQuery {
    pub mint: Address,
}

#[derive(Serialize, JsonSchema)]
pub struct CardPage {
    pub mint: Address,
    /// The card's page on Collector Crypt.
    pub url: String,
    pub card: Card,
    /// Which card it is, as read from its title.
    pub printing: cards::PrintingView,
    /// The grader's page for the card's certificate.
    pub certificate_url: Option<String>,
    /// Null if the card has none, or only a placeholder.
    pub insured_value_usdc: Option<Usdc>,
    /// The listing that a buyer would take.
    pub ask: Option<AskView>,
    /// The open bids, highest first.
    pub bids: Vec<BidView>,
    /// Its asks over time, oldest first.
    pub prices: Vec<PricePoint>,
    /// Its own sales, newest first.
    pub sales: Vec<PricePoint>,
    /// Sales of the same card at the same grade, newest first.
    pub comparables: Vec<ComparableSale>,
    /// Why each rule does or does not match. Those that match come first.
    pub rules: Vec<Verdict>,
    pub claimed_by: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct AskView {
    pub seller: Option<Address>,
    pub price_usdc: Option<Usdc>,
    /// When the listing took this price.
    #[schemars(with = "Rfc3339")]
    pub listed_at: Timestamp,
    /// The most trusted source that has shown it.
    pub source: Source,
}

#[derive(Serialize, JsonSchema)]
pub struct PricePoint {
    #[schemars(with = "Rfc3339")]
    pub at: Timestamp,
    pub price_usdc: Usdc,
}

#[derive(Serialize, JsonSchema)]
pub struct ComparableSale {
    pub mint: Address,
    #[schemars(with = "Rfc3339")]
    pub at: Timestamp,
    pub price_usdc: Usdc,
}

impl Control {
    pub async fn search_deals(&self, search: Search) -> Result<SearchReply> {
        let query = search.query()?;
        let snapshot = self.book.snapshot(&self.store).await?;
        let context = self.context().await?;
        let now = Timestamp::now();

        let offset = search.offset.unwrap_or(0);
        let limit = page_size(search.limit) as usize;

        let mut listings = Vec::new();
        let mut total = 0;
        for ((mint, state), slab) in snapshot.listed_with_slabs() {
            let fits_words = query.as_ref().is_none_or(|query| query.matches(slab));
            if !fits_words || !search.allows_price(state) {
                continue;
            }
            if total >= offset && listings.len() < limit {
                let situation = Situation {
                    mint: *mint,
                    state,
                    context: &context,
                    now,
                };
                listings.push(ListingView::of(situation));
            }
            total += 1;
        }
        Ok(SearchReply {
            listings,
            total,
            understood: query.as_ref().map(Query::to_string),
        })
    }

    pub async fn get_card(&self, query: CardQuery) -> Result<CardPage> {
        let mint = query.mint;
        let mut state = self.known_card(mint).await?;
        let context = self.context().await?;
        let rules = self.rules.in_force().await?;
        let situation = Situation {
            mint,
            state: &state,
            context: &context,
            now: Timestamp::now(),
        };
        let verdicts = verdicts(situation, &rules);

        self.comparables.refresh(&self.store).await?;
        let (comparable_sales, comps) = self.comparables.of(&state.card);
        state.card.comps = comps.map(Box::new);
        let mut comparables = Vec::new();
        for (at, mint, sale) in comparable_sales.into_iter().take(MOST_COMPARABLES) {
            comparables.push(ComparableSale {
                mint,
                at,
                price_usdc: sale.price,
            });
        }

        let claims = self.store.claims().await?;
        let claim = claims.into_iter().find(|claim| claim.mint == mint);
        let prices = self.price_history(mint).await?;
        let sales = self.sale_history(mint).await?;
        Ok(CardPage {
            mint,
            url: mint.card_page(),
            printing: cards::Slab::of(&state.card).printing.view(),
            certificate_url: state.card.certificate_url(),
            insured_value_usdc: state.card.value(),
            ask: state.best_ask().map(AskView::of),
            bids: BidView::all(&state, context.fee),
            card: state.card,
            prices,
            sales,
            comparables,
            rules: verdicts,
            claimed_by: claim.map(|claim| claim.by),
        })
    }

    async fn price_history(&self, mint: Address) -> Result<Vec<PricePoint>> {
        let newest_first = self.store.prices_of(mint).await?;
        let point = |(at, price_usdc)| PricePoint { at, price_usdc };
        Ok(newest_first.into_iter().rev().map(point).collect())
    }

    async fn sale_history(&self, mint: Address) -> Result<Vec<PricePoint>> {
        let mut points = Vec::new();
        for (at, sale) in self.store.sales_of(mint).await? {
            points.push(PricePoint {
                at,
                price_usdc: sale.price,
            });
        }
        Ok(points)
    }
}

impl Search {
    fn query(&self) -> Result<Option<Query>> {
        match self.text.as_deref().map(str::trim) {
            None | Some("") => Ok(None),
            Some(words) => parse_search(words).map(Some),
        }
    }

    fn allows_price(&self, state: &CardState) -> bool {
        let Some(price) = state.ask_price() else {
            return false;
        };
        if self.max_price_usdc.is_some_and(|most| price > most) {
            return false;
        }
        let Some(share) = self.max_price_to_insured_pct else {
            return true;
        };
        state
            .card
            .value()
            .is_some_and(|value| price.is_at_most(share, value))
    }
}

impl AskView {
    fn of(listing: &Listing) -> Self {
        Self {
            seller: listing.seller,
            price_usdc: listing.price,
            listed_at: listing.changed_at,
            source: listing.source,
        }
    }
}

/// On the rules that match, and then on the first of the others.
fn verdicts(situation: Situation<'_>, rules: &RuleSet) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    let mut matching_ids = HashSet::new();
    for rule in situation.matching_rules(rules) {
        // A rule that matches several bids comes once for each.
        let is_new = matching_ids.insert(&rule.id);
        if is_new && verdicts.len() < MOST_MATCHING_VERDICTS {
            verdicts.push(situation.judge(rule));
        }
    }
    let others = rules
        .rules()
        .iter()
        .filter(|rule| !matching_ids.contains(&rule.id));
    for rule in others.take(MOST_OTHER_VERDICTS) {
        verdicts.push(situation.judge(rule));
    }
    verdicts
}

//! Finding cards near a value, for a card-for-card trade.

use engine::{Situation, listed_closeness, value_gap};
use market::{Address, Context, MatchQuery, Percent, Target, Tradeable, Usdc, time::Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::page_size;
use crate::{Control, ControlError, Result, book_cache::BookSnapshot, views::ListingView};

const DEFAULT_TOLERANCE_PCT: u32 = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MatchSearch {
    /// The card to find a match for. Or give `value_usdc`.
    pub mint: Option<Address>,
    pub value_usdc: Option<Usdc>,
    /// From 1 to 100. The default is 20.
    pub value_tolerance_pct: Option<u32>,
    pub limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct MatchReply {
    /// Cards to buy, the closest in value first.
    pub listed: Vec<ListingView>,
    /// Cards whose owners take proposals, from GrailSwap.
    pub unlisted: Vec<Tradeable>,
    /// Why GrailSwap gave none, if it failed.
    pub unlisted_error: Option<String>,
}

/// A search, checked and with its defaults filled in.
struct Wanted {
    mint: Option<Address>,
    value: Usdc,
    tolerance: Percent,
    limit: usize,
}

impl Control {
    pub async fn find_trade_matches(&self, search: MatchSearch) -> Result<MatchReply> {
        let wanted = Wanted {
            mint: search.mint,
            value: self.target_value(&search).await?,
            tolerance: search.tolerance()?,
            limit: page_size(search.limit) as usize,
        };
        let snapshot = self.book.snapshot(&self.store).await?;
        let context = self.context().await?;
        let mut reply = MatchReply {
            listed: wanted.closest_listed(&snapshot, &context),
            unlisted: Vec::new(),
            unlisted_error: None,
        };
        match self.ask_grailswap(&wanted, &context).await {
            Ok(offered) => reply.unlisted = wanted.keep_unlisted(offered, &snapshot),
            Err(error) => reply.unlisted_error = Some(error.message),
        }
        Ok(reply)
    }

    async fn target_value(&self, search: &MatchSearch) -> Result<Usdc> {
        match (search.mint, search.value_usdc) {
            (Some(mint), None) => {
                let value = self.known_card(mint).await?.card.trade_value();
                value.ok_or_else(|| ControlError::refused("that card's value is unknown"))
            }
            (None, Some(value)) => Ok(value),
            _ => Err(ControlError::invalid("give one of `mint` and `value_usdc`")),
        }
    }

    async fn ask_grailswap(&self, wanted: &Wanted, context: &Context) -> Result<Vec<Tradeable>> {
        let query = MatchQuery {
            target: Target {
                rule: Default::default(),
                mint: wanted.mint,
            },
            value: Some(wanted.value),
            unlisted: true,
            tolerance: wanted.tolerance,
            min_grade: None,
        };
        let own_wallet = context.wallets.first().copied();
        let discovery = self.discovery().await?;
        Ok(discovery
            .find_trade_matches(&query, wanted.value, own_wallet)
            .await?)
    }
}

impl MatchSearch {
    fn tolerance(&self) -> Result<Percent> {
        match self.value_tolerance_pct.unwrap_or(DEFAULT_TOLERANCE_PCT) {
            share @ 1..=100 => Ok(Percent::whole(share)),
            _ => Err(ControlError::invalid(
                "`value_tolerance_pct` runs from 1 to 100",
            )),
        }
    }
}

impl Wanted {
    fn closest_listed(&self, snapshot: &BookSnapshot, context: &Context) -> Vec<ListingView> {
        let now = Timestamp::now();
        let mut ranked = Vec::new();
        for (mint, state) in snapshot.listed() {
            if Some(*mint) == self.mint {
                continue;
            }
            let closeness = listed_closeness(state, self.value, self.tolerance, &context.wallets);
            if let Some(closeness) = closeness {
                ranked.push((
                    closeness,
                    Situation {
                        mint: *mint,
                        state,
                        context,
                        now,
                    },
                ));
            }
        }
        ranked.sort_by_key(|(closeness, _)| *closeness);
        ranked.truncate(self.limit);
        ranked
            .into_iter()
            .map(|(_, situation)| ListingView::of(situation))
            .collect()
    }

    fn keep_unlisted(&self, offered: Vec<Tradeable>, snapshot: &BookSnapshot) -> Vec<Tradeable> {
        let listed = snapshot.listed();
        offered
            .into_iter()
            .filter(|found| value_gap(&found.card, self.value, self.tolerance).is_some())
            .filter(|found| listed.iter().all(|(mint, _)| *mint != found.mint))
            .take(self.limit)
            .collect()
    }
}

//! Whether a rule matches a card as it stands. Everything that asks comes here: the engine's step,
//! `explain`, a draft rule and the trader.
//!
//! A card gives rules of each kind some [`Candidate`]s, such as its listing or each of its bids. A
//! rule matches a candidate if nothing stands in the way and all of its conditions hold. Whether
//! that is news, and whether the chain must be read first, is for the step to decide.

use market::{AlertKind, Band, Bid, BidObstacle, Listing};

use crate::{Rule, RuleSet, Situation, Subject};

/// A listing, a bid or a pair of them, as the rules of one kind see it.
pub(crate) struct Candidate<'a> {
    kind: AlertKind,
    situation: Situation<'a>,
    pub listing: Option<&'a Listing>,
    pub bid: Option<&'a Bid>,
    pub subject: Subject<'a>,
}

/// What keeps a rule from matching, whatever its conditions say.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("the card is not listed")]
    NotListed,
    #[error("the listing has not been removed")]
    NotRemoved,
    #[error("the listing is your own")]
    UsersListing,
    #[error("the listing's seller is unknown")]
    UnknownSeller,
    #[error("Collector Crypt has paused its market")]
    MarketPaused,
    #[error("the card has no funded bid that could be taken")]
    NoBid,
    #[error(transparent)]
    Bid(#[from] BidObstacle),
    #[error("the best funded bid, after the fee, is not above the ask")]
    NoProfit,
    #[error("it is not among the closest to any of the rule's targets")]
    OutsideBands,
    #[error("the rule is not about a card on the market")]
    OtherKind,
}

impl<'a> Situation<'a> {
    /// The rules of a set that match, of whatever kind. One that matches several bids is there
    /// once for each.
    pub fn matching_rules(self, rules: &RuleSet) -> Vec<&Rule> {
        let mut matching = Vec::new();
        for kind in AlertKind::ALL {
            if rules.has(kind) {
                for candidate in self.candidates(kind) {
                    matching.extend(candidate.matching_rules(rules));
                }
            }
        }
        matching
    }

    /// All that the card gives the rules of one kind, best first. There is always at least one, so
    /// that a verdict can say what is missing.
    pub(crate) fn candidates(self, kind: AlertKind) -> Vec<Candidate<'a>> {
        let listing = self.state.latest_listing();
        let best = self.candidate(kind, listing, self.best_bid());
        if kind != AlertKind::Bid || best.bid.is_none() {
            return vec![best];
        }
        let can_be_taken = |bid: &&Bid| {
            self.state
                .bid_obstacle(bid, &self.context.wallets, self.now)
                .is_none()
        };
        let bids = self.state.bids.live().filter(can_be_taken);
        bids.map(|bid| self.candidate(kind, listing, Some(bid)))
            .collect()
    }

    pub(crate) fn candidate(
        self,
        kind: AlertKind,
        listing: Option<&'a Listing>,
        bid: Option<&'a Bid>,
    ) -> Candidate<'a> {
        let listing = match kind {
            // An old price means nothing to a bid rule.
            AlertKind::Bid => self.state.best_ask(),
            _ => listing,
        };
        let bid = match kind {
            AlertKind::Bid | AlertKind::Arbitrage => bid,
            _ => None,
        };
        let subject = Subject::on_market(self, listing, bid);
        Candidate {
            kind,
            situation: self,
            listing,
            bid,
            subject,
        }
    }
}

impl<'a> Candidate<'a> {
    /// The one test of a rule against a card.
    pub fn matches(&self, rule: &Rule) -> bool {
        self.obstacle_to(rule).is_none() && rule.conditions_hold(&self.subject)
    }

    /// The rules that match, in the order in which they were written.
    pub fn matching_rules<'r>(&self, rules: &'r RuleSet) -> Vec<&'r Rule> {
        if self.check_kind().is_err() {
            return Vec::new();
        }
        let mut found = rules.likely_matches(self.kind, &self.subject);
        found.retain(|rule| self.matches(rule));
        found
    }

    pub fn obstacle_to(&self, rule: &Rule) -> Option<Obstacle> {
        if let Err(obstacle) = self.check_kind() {
            return Some(obstacle);
        }
        if self.kind == AlertKind::TradeMatch && self.closest_band(rule).is_none() {
            return Some(Obstacle::OutsideBands);
        }
        None
    }

    /// Of the rule's bands in which the card is among the closest, the one where it is closest.
    pub fn closest_band(&self, rule: &Rule) -> Option<&'a Band> {
        let Situation {
            mint,
            state,
            context,
            ..
        } = self.situation;
        let rank = |band: &'a Band| {
            let closeness =
                rule.closeness(&band.target, band.value, mint, state, &context.wallets)?;
            let beats_cutoff = band.cutoff.is_none_or(|cutoff| closeness < cutoff);
            (beats_cutoff || band.closest.contains(&mint)).then_some((closeness, band))
        };
        let bands = context
            .bands
            .iter()
            .filter(|band| band.target.rule == rule.id);
        let (_, band) = bands
            .filter_map(rank)
            .min_by_key(|(closeness, _)| *closeness)?;
        Some(band)
    }

    /// What every rule of the kind needs.
    fn check_kind(&self) -> Result<(), Obstacle> {
        match self.kind {
            AlertKind::Listing | AlertKind::TradeMatch => self.open_listing().map(drop),
            AlertKind::Removal => match self.listing {
                Some(listing) if !listing.is_open() => Ok(()),
                _ => Err(Obstacle::NotRemoved),
            },
            AlertKind::Bid => self.check_bid(),
            AlertKind::Arbitrage => self.check_crossing(),
            _ => Err(Obstacle::OtherKind),
        }
    }

    fn open_listing(&self) -> Result<&Listing, Obstacle> {
        match self.listing {
            Some(listing) if listing.is_open() && listing.price.is_some() => Ok(listing),
            _ => Err(Obstacle::NotListed),
        }
    }

    fn check_bid(&self) -> Result<(), Obstacle> {
        let Situation {
            state,
            context,
            now,
            ..
        } = self.situation;
        let bid = self.bid.ok_or(Obstacle::NoBid)?;
        match state.bid_obstacle(bid, &context.wallets, now) {
            Some(obstacle) => Err(obstacle.into()),
            None => Ok(()),
        }
    }

    fn check_crossing(&self) -> Result<(), Obstacle> {
        let context = self.situation.context;
        let listing = self.open_listing()?;
        if context.market_paused {
            return Err(Obstacle::MarketPaused);
        }
        self.check_bid()?;
        // The bid could be the seller's own bait.
        if listing.seller.is_none() {
            return Err(Obstacle::UnknownSeller);
        }
        if listing.is_by_any_of(&context.wallets) {
            return Err(Obstacle::UsersListing);
        }
        if self.subject.profit().is_none() {
            return Err(Obstacle::NoProfit);
        }
        Ok(())
    }
}

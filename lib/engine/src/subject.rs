//! What rules are tested against: one card with its ask, a bid or a proposal, in comparing form.

use std::{cell::OnceCell, sync::Arc};

use cards::{Printing, Slab};
use compact_str::CompactString;
use market::{
    Address, Bid, Card, Edition, Grade, Listing, Percent, Proposal, RemovalReason, Usdc, text,
};

use crate::{Situation, card_values::CardSet, values::Searched};

/// Most asks are too dear for any rule, so facts that take work are derived only when a rule asks
/// for them.
pub struct Subject<'a> {
    pub(crate) mint: Option<Address>,
    pub(crate) card: &'a Card,
    pub(crate) value: Option<Usdc>,
    pub(crate) price: Option<Usdc>,
    pub(crate) previous_price: Option<Usdc>,
    pub(crate) seller: Option<Address>,
    pub(crate) reason: Option<RemovalReason>,
    pub(crate) held: bool,
    pub(crate) bid: Option<Usdc>,
    /// The bid, less the market's fee.
    pub(crate) net: Option<Usdc>,
    /// The value that a proposal gets, and the value that it gives.
    pub(crate) sides: Option<(Usdc, Usdc)>,
    /// Nothing for a card that is not from the book.
    pub(crate) situation: Option<Situation<'a>>,
    derived: Derived,
}

#[derive(Default)]
struct Derived {
    slab: OnceCell<Arc<Slab>>,
    name: OnceCell<Option<Searched>>,
    set: OnceCell<CardSet>,
    franchises: OnceCell<Vec<CompactString>>,
    grader: OnceCell<Option<CompactString>>,
    grade: OnceCell<Option<Grade>>,
    editions: OnceCell<Vec<Edition>>,
}

impl<'a> Subject<'a> {
    pub fn new(mint: Address, card: &'a Card, price: Option<Usdc>) -> Self {
        Self {
            mint: Some(mint),
            price,
            ..Self::bare(card)
        }
    }

    /// For a card that has been read already.
    pub(crate) fn read_as(mut self, slab: Arc<Slab>) -> Self {
        self.derived.slab = OnceCell::from(slab);
        self
    }

    fn bare(card: &'a Card) -> Self {
        Self {
            mint: None,
            card,
            value: card.value(),
            price: None,
            previous_price: None,
            seller: None,
            reason: None,
            held: false,
            bid: None,
            net: None,
            sides: None,
            situation: None,
            derived: Derived::default(),
        }
    }

    /// A card from the book. A removed listing stands at its last price.
    pub(crate) fn on_market(
        situation: Situation<'a>,
        listing: Option<&Listing>,
        bid: Option<&Bid>,
    ) -> Self {
        let Situation {
            mint,
            state,
            context,
            ..
        } = situation;
        let mut subject = Self::new(mint, &state.card, None);
        subject.situation = Some(situation);
        subject.held = state.is_users(&context.wallets);
        if let Some(listing) = listing {
            subject.price = listing.price;
            subject.previous_price = listing.previous_price;
            subject.seller = listing.seller;
            subject.reason = listing.removal.as_ref().map(|removal| removal.reason);
        }
        if let Some(bid) = bid {
            subject.bid = Some(bid.offer.price);
            subject.net = context.fee.map(|fee| fee.net_of(bid.offer.price));
        }
        subject
    }

    /// One of the cards that a proposal offers. Its proposer stands as the seller.
    pub(crate) fn of_proposal(mint: Option<Address>, card: &'a Card, proposal: &Proposal) -> Self {
        let sides = proposal.get.value().zip(proposal.give.value());
        Self {
            mint,
            sides,
            seller: proposal.from_wallet,
            ..Self::bare(card)
        }
    }

    /// The bid, less the fee, less the ask, if that leaves anything.
    pub fn profit(&self) -> Option<Usdc> {
        self.net?
            .checked_sub(self.price?)
            .filter(|profit| *profit != Usdc::ZERO)
    }

    pub(crate) fn ratio(&self) -> Option<Percent> {
        self.price?.percent_of(self.value?)
    }

    /// The bid that the rule is about, or else the one that a seller would take.
    pub(crate) fn best_bid(&self) -> Option<Usdc> {
        if self.bid.is_some() {
            return self.bid;
        }
        Some(self.situation?.best_bid()?.offer.price)
    }

    pub(crate) fn count_bids(&self) -> Option<usize> {
        let Situation { state, context, .. } = self.situation?;
        Some(state.count_others_bids(&context.wallets))
    }

    pub(crate) fn comps_ratio(&self) -> Option<Percent> {
        self.price?
            .percent_of(self.card.comps.as_ref()?.median_usdc?)
    }

    pub(crate) fn slab(&self) -> &Slab {
        self.derived.slab.get_or_init(|| Slab::of(self.card))
    }

    pub(crate) fn printing(&self) -> &Printing {
        &self.slab().printing
    }

    /// The printing of a card that has a title. Without one, what it does not say is unknown.
    pub(crate) fn label(&self) -> Option<&Printing> {
        self.card.name.as_ref()?;
        Some(self.printing())
    }

    pub(crate) fn name(&self) -> Option<&Searched> {
        let search = || self.card.name.as_deref().map(Searched::new);
        self.derived.name.get_or_init(search).as_ref()
    }

    pub(crate) fn set(&self) -> Option<&CardSet> {
        let set = self.derived.set.get_or_init(|| CardSet {
            stated: self.card.set.as_deref().map(Searched::new),
            read: self
                .printing()
                .series_and_set()
                .as_deref()
                .map(Searched::new),
        });
        if set.stated.is_none() && set.read.is_none() {
            return None;
        }
        Some(set)
    }

    /// The one that its label names, and then its category, unless the label contradicts that.
    pub(crate) fn franchises(&self) -> Option<&[CompactString]> {
        let franchises = self.derived.franchises.get_or_init(|| {
            let mut franchises = Vec::from_iter(self.slab().franchise.clone());
            if let Some(category) = self.card.franchise.as_deref().map(text::key)
                && !matches!(category.as_str(), "pokemon" | "onepiece")
                && !franchises.contains(&category)
            {
                franchises.push(category);
            }
            franchises
        });
        if franchises.is_empty() {
            return None;
        }
        Some(franchises)
    }

    pub(crate) fn grader(&self) -> Option<&str> {
        self.derived
            .grader
            .get_or_init(|| self.card.grader.as_deref().map(text::key))
            .as_deref()
    }

    pub(crate) fn grade(&self) -> Option<Grade> {
        *self.derived.grade.get_or_init(|| self.card.grade_number())
    }

    pub(crate) fn editions(&self) -> Option<&[Edition]> {
        let editions = self
            .derived
            .editions
            .get_or_init(|| self.printing().editions());
        if editions.is_empty() {
            None
        } else {
            Some(editions.as_slice())
        }
    }
}

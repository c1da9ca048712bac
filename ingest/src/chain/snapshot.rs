//! Reads the whole program, and tells the rules where their book differs from it.

use foldhash::{HashMap, HashSet};
use market::{Address, Ask, CardState, Change, Observation, Offer, RemovalReason, Source, Usdc};
use telemetry::METRICS;
use venues::{
    VenueError,
    solana::{
        MAX_ACCOUNTS, Node, Read, Urgency,
        accounts::{Account, AccountFlaw, LISTING_MINT_AT, ListingAccount, OFFER_MINT_AT, ProgramAccount},
        addresses::{self, MARKET, USDC},
    },
};

use super::{
    Fault, Follower,
    mirror::{Mirror, ask_of, removal, sighting},
};
use crate::Harvest;

/// Small enough that a live event never waits long behind one.
const SLICE: usize = 500;

type Book = HashMap<Address, CardState>;

/// What a snapshot held.
#[derive(Default)]
pub struct Census {
    pub slot: u64,
    pub listings: usize,
    pub offers: usize,
    pub expiring_offers: usize,
    pub flaws: Vec<AccountFlaw>,
    /// Listed outside CC's collections. We do not follow them, so the chain has nothing to say about them.
    foreign: HashSet<Address>,
}

impl Census {
    /// Counts the accounts and decodes them. That derives their addresses, which is too slow to hold the mirror for.
    fn decode(&mut self, slot: u64, accounts: &[(Address, Account)]) -> Vec<(Address, ProgramAccount)> {
        let mut decoded = Vec::new();
        self.slot = slot;
        for (address, account) in accounts {
            match account.decode(*address) {
                Ok(account) => {
                    match account {
                        ProgramAccount::Listing(_) => self.listings += 1,
                        ProgramAccount::ForeignListing { mint } => drop(self.foreign.insert(mint)),
                        ProgramAccount::Offer(offer) => {
                            self.offers += 1;
                            self.expiring_offers += usize::from(offer.expires_at.is_some());
                        }
                        _ => {}
                    }
                    decoded.push((*address, account));
                }
                Err(flaw) => self.flaws.push(flaw),
            }
        }
        decoded
    }
}

/// The USDC that a wallet's escrow can really pay.
pub(super) fn spendable(account: Option<&Account>, escrow: Address) -> Usdc {
    let held = account.filter(|account| !account.is_frozen()).and_then(|account| account.tokens(escrow, USDC));
    Usdc::from_micro(held.unwrap_or_default())
}

pub(super) async fn read_funds(node: &Node, wallets: &[Address], min_slot: u64) -> Result<Read<Vec<Usdc>>, VenueError> {
    let escrows: Vec<_> = wallets.iter().map(|wallet| addresses::escrow(*wallet)).collect();
    let accounts: Vec<_> = escrows.iter().map(|escrow| addresses::token_account(*escrow, USDC)).collect();
    let Read { slot, value } = node.accounts(&accounts, min_slot, Urgency::Background).await?;
    Ok(Read {
        slot,
        value: value.iter().zip(escrows).map(|(account, escrow)| spendable(account.as_ref(), escrow)).collect(),
    })
}

/// The open asks and bids in the mirror, for one partition's cards or for all.
fn open_orders(mirror: &mut Mirror, wanted: impl Fn(Address) -> bool, standing: bool) -> Vec<Observation> {
    let listings = mirror.listings.values().filter(|(_, listing)| wanted(listing.mint));
    let ask = |(slot, listing): &(u64, ListingAccount)| {
        sighting(listing.mint, *slot, Change::Ask(Ask { standing, unproven: true, ..ask_of(listing) }))
    };
    let mut orders: Vec<_> = listings.map(ask).collect();
    let offers: Vec<_> =
        mirror.offers.iter().filter(|(_, tracked)| wanted(tracked.terms.mint)).map(|(address, _)| *address).collect();
    for address in offers {
        if let Some((offer, tracked)) = mirror.offer(address).zip(mirror.offers.get_mut(&address)) {
            (tracked.told, tracked.from_snapshot) = (Some(offer.is_funded()), false);
            orders.push(sighting(tracked.terms.mint, tracked.slot, Change::Bid(Offer { standing, ..offer })));
        }
    }
    orders
}

/// What the rules must hear for their `book` to match the chain's `orders`.
fn differences(mut orders: Vec<Observation>, book: &Book, census: &Census) -> Vec<Observation> {
    // A card's orders travel together, so that its facts are sent and its state is written once. Its best bid is first.
    orders.sort_unstable_by_key(|seen| {
        (seen.mint, std::cmp::Reverse(if let Change::Bid(offer) = &seen.change { offer.price } else { Usdc::MAX }))
    });
    let party = |seen: &Observation| match &seen.change {
        Change::Bid(offer) => (seen.mint, Some(offer.bidder), true),
        _ => (seen.mint, seen.ask().and_then(|ask| ask.seller), false),
    };
    let open: HashSet<_> = orders.iter().map(party).collect();
    orders.retain(|seen| {
        let has_expired = matches!(&seen.change, Change::Bid(offer) if offer.expires_at.is_some_and(|expiry| expiry <= seen.observed_at));
        let Some(state) = book.get(&seen.mint) else { return !has_expired };
        match &seen.change {
            Change::Ask(ask) => !state.listings.iter().any(|listing| {
                let is_left_behind =
                    listing.removal.as_ref().is_some_and(|removal| removal.reason == RemovalReason::Transferred);
                (listing.source, listing.seller, listing.price) == (Source::Chain, ask.seller, Some(ask.price))
                    && (listing.is_open() || is_left_behind)
            }),
            Change::Bid(offer) => {
                let terms = |offer: &Offer| (offer.bidder, offer.price, offer.expires_at, offer.is_funded());
                !state.bids.iter().any(|bid| {
                    bid.source() == Source::Chain && bid.closed == has_expired && terms(&bid.offer) == terms(offer)
                })
            }
            _ => true,
        }
    });
    let listed: HashSet<_> = open.iter().filter(|(.., is_bid)| !is_bid).map(|(mint, ..)| *mint).collect();
    for (mint, state) in book.iter().filter(|(mint, _)| !census.foreign.contains(mint)) {
        let is_gone = |seller: &Option<Address>| {
            if seller.is_some() { !open.contains(&(*mint, *seller, false)) } else { !listed.contains(mint) }
        };
        let sellers =
            state.listings.iter().filter(|listing| listing.is_open()).map(|listing| listing.seller).filter(is_gone);
        let bidders = state.bids.iter().filter(|bid| !bid.closed).map(|bid| bid.offer.bidder);
        let bidders = bidders.filter(|bidder| !open.contains(&(*mint, Some(*bidder), true)));
        let gone = sellers
            .map(|seller| removal(seller, RemovalReason::Unknown))
            .chain(bidders.map(|bidder| Change::BidClosed { bidder }));
        orders.extend(gone.map(|change| sighting(*mint, census.slot, change)));
    }
    orders
}

/// The program's book as it stands, or one card's part of it, for a command that runs once.
/// `book` is what other sources have shown.
pub async fn survey(node: &Node, mint: Option<Address>, book: &Book) -> Result<(Harvest, Census), VenueError> {
    let (mut mirror, mut census) = (Mirror::default(), Census::default());
    let filters = mint.map_or(vec![None], |mint| vec![Some((LISTING_MINT_AT, mint)), Some((OFFER_MINT_AT, mint))]);
    for filter in filters {
        let read = node.program_accounts(filter, 0).await?;
        mirror.put_snapshot(read.slot, census.decode(read.slot, &read.value));
    }
    let bidders = mirror.bidders();
    if mint.is_some() {
        let others: Vec<_> = bidders.iter().map(|wallet| addresses::escrow(*wallet)).chain([MARKET]).collect();
        for addresses in others.chunks(MAX_ACCOUNTS) {
            let read = node.accounts(addresses, census.slot, Urgency::Now).await?;
            let found: Vec<_> =
                addresses.iter().zip(read.value).filter_map(|(address, account)| Some((*address, account?))).collect();
            mirror.put_snapshot(read.slot, census.decode(read.slot, &found));
        }
    }
    for wallets in bidders.chunks(MAX_ACCOUNTS) {
        let funds = read_funds(node, wallets, census.slot).await?;
        wallets.iter().zip(funds.value).for_each(|(wallet, held)| mirror.fund(funds.slot, *wallet, held));
    }
    let mut observations = differences(open_orders(&mut mirror, |_| true, true), book, &census);
    for seen in observations.iter_mut().filter(|_| mint.is_some()) {
        if let Change::Bid(offer) = &mut seen.change {
            offer.funding.other_bids = None;
        }
    }
    Ok((Harvest { observations, ..mirror.news }, census))
}

impl Follower {
    /// Returns the snapshot's slot. A node that is behind `previous` is refused, so the book never rolls back.
    pub(super) async fn reconcile(&self, previous: u64) -> Result<u64, Fault> {
        let (node, sink) = (&self.chain.node, &self.chain.sink);
        let (Read { slot, value: accounts }, mut census) =
            (node.program_accounts(None, previous).await?, Census::default());
        for accounts in accounts.chunks(SLICE) {
            let decoded = census.decode(slot, accounts);
            self.mirror().put_snapshot(slot, decoded);
            // The funds of every bidder are read below.
            self.mirror().forget_unread();
            tokio::task::yield_now().await;
        }
        drop(accounts);
        census.flaws.iter().for_each(|flaw| flaw.discard().count());
        self.mirror().close_unseen(slot, previous);
        self.flush().await?;
        let bidders = self.mirror().bidders();
        for wallets in bidders.chunks(MAX_ACCOUNTS) {
            let funds = read_funds(node, wallets, slot).await?;
            wallets.iter().zip(funds.value).for_each(|(wallet, held)| self.mirror().fund(funds.slot, *wallet, held));
            self.flush().await?;
        }
        let is_first = !self.has_snapshot.load(std::sync::atomic::Ordering::Relaxed);
        for partition in 0..bus::PARTITIONS {
            let book = sink.store.partition_book(partition).await?.into_iter().collect();
            let orders = open_orders(&mut self.mirror(), |mint| bus::partition_of(mint) == partition, is_first);
            let mut news = differences(orders, &book, &census).into_iter().peekable();
            while news.peek().is_some() {
                sink.deliver(news.by_ref().take(SLICE).collect::<Vec<_>>()).await?;
            }
        }
        if !self.has_snapshot.swap(true, std::sync::atomic::Ordering::Relaxed) {
            tracing::info!("loaded the chain's book: {} listings and {} bids", census.listings, census.offers);
        }
        METRICS.slots.with_label_values(&["snapshot"]).set(slot as i64);
        Ok(slot)
    }
}

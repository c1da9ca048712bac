//! The checks by simulation: every inner call is of an expected kind, and the wallet ends exactly
//! as it should.

use market::{Address, Operation, Usdc};
use venues::solana::{
    Node, Simulation, Urgency,
    accounts::{Account, ProgramAccount, Standard},
    addresses::{self, CORE_COLLECTION, MARKET, SYSTEM, USDC},
};

use crate::{
    Inspected, Refusal, RefusalKind, inner,
    refusal::{mismatch, require, unavailable},
};

// Where a token account has these two optional addresses.
const DELEGATE_AT: usize = 72;
const CLOSE_AUTHORITY_AT: usize = 129;

pub(crate) struct Effects {
    /// Paid in a buy, or received in a sale.
    pub moved: Usdc,
    pub lamports: i64,
    pub slot: u64,
}

struct Check<'a> {
    wallet: Address,
    trade: &'a Inspected,
}

pub(crate) async fn simulate(
    node: &Node,
    base64: &str,
    wallet: Address,
    trade: &Inspected,
) -> Result<Effects, Refusal> {
    let usdc = addresses::token_account(wallet, USDC);
    let read_before = [wallet, usdc, trade.card_before, MARKET];
    let read_after = [wallet, usdc, trade.card_after];
    let (before, simulated) = tokio::try_join!(
        node.accounts(&read_before, 0, Urgency::Now),
        node.simulate(base64, &read_after)
    )?;
    let (after, calls) = match simulated.value {
        Simulation::Succeeds { accounts, calls } => (accounts, calls),
        Simulation::UnknownBlockhash => {
            return Err(Refusal::new(
                RefusalKind::StaleBlockhash,
                "our node does not know its blockhash",
            ));
        }
        Simulation::Fails(cause) => {
            return Err(Refusal::new(
                RefusalKind::WouldFail,
                format!("it would fail on chain: {cause}"),
            ));
        }
    };
    for call in &calls {
        inner::check(call, wallet, trade)?;
    }
    let effects = Check { wallet, trade }.outcome(&before.value, &after, simulated.slot);
    // The two reads are not of one moment, so something else may have moved the wallet's money
    // between them.
    if effects.is_err() && before.slot != simulated.slot {
        let again = node
            .accounts(&read_before, before.slot.max(simulated.slot), Urgency::Now)
            .await?;
        if again.value != before.value || before.slot > simulated.slot {
            return Err(unavailable("the chain moved during the simulation"));
        }
    }
    effects
}

impl Check<'_> {
    fn outcome(
        &self,
        before: &[Option<Account>],
        after: &[Option<Account>],
        slot: u64,
    ) -> Result<Effects, Refusal> {
        let incomplete = || unavailable("the node left out an account");
        let [wallet_before, usdc_before, holder, market] = before else {
            return Err(incomplete());
        };
        let [wallet, usdc, card] = after else {
            return Err(incomplete());
        };
        self.check_holder(holder.as_ref())?;
        check_wallet(wallet_before.as_ref(), wallet.as_ref())?;
        let moved = self.check_usdc(usdc_before.as_ref(), usdc.as_ref(), market.as_ref())?;
        self.check_card(card.as_ref())?;
        let lamports = |account: &Option<Account>| {
            account
                .as_ref()
                .map_or(0, |account| account.lamports as i64)
        };
        Ok(Effects {
            moved,
            lamports: lamports(wallet_before) - lamports(wallet),
            slot,
        })
    }

    /// Inner calls may empty and close the account that the card leaves, so it must not be another
    /// one of ours.
    fn check_holder(&self, holder: Option<&Account>) -> Result<(), Refusal> {
        let parties = self.trade.parties;
        let is_proven =
            holder.is_some_and(|holder| holder.tokens(parties.seller, parties.mint).is_some());
        require!(
            is_proven || !self.trade.has_unusual_holder(),
            "{} is no token account of the seller's for this card",
            self.trade.card_before
        );
        Ok(())
    }

    /// Returns how much has moved.
    fn check_usdc(
        &self,
        before: Option<&Account>,
        after: Option<&Account>,
        market: Option<&Account>,
    ) -> Result<Usdc, Refusal> {
        let had = self.usdc_balance(before)?;
        let has = self.usdc_balance(after)?;
        require!(
            grants(after) == grants(before),
            "it would change who may spend or close the wallet's USDC account"
        );
        let price = self.trade.price;
        let is_exact = match self.trade.operation {
            Operation::Buy | Operation::Unlist => had.checked_sub(has) == Some(price.micro()),
            Operation::AcceptBid => has
                .checked_sub(had)
                .is_some_and(|received| is_price_after_fee(received, price, market)),
        };
        require!(
            is_exact,
            "the wallet's USDC would go from ${} to ${}, in a trade at ${price}",
            Usdc::from_micro(had),
            Usdc::from_micro(has)
        );
        Ok(Usdc::from_micro(had.abs_diff(has)))
    }

    /// An account that does not exist yet holds nothing.
    fn usdc_balance(&self, account: Option<&Account>) -> Result<u64, Refusal> {
        match account {
            Some(account) if !account.data.is_empty() => account
                .tokens(self.wallet, USDC)
                .ok_or_else(|| mismatch("the wallet's USDC account would not be its own")),
            _ => Ok(0),
        }
    }

    fn check_card(&self, card: Option<&Account>) -> Result<(), Refusal> {
        let buyer = self.trade.parties.buyer;
        let has_arrived = card.is_some_and(|card| match self.trade.standard {
            Standard::Core => {
                card.core_owner() == Some(buyer) && card.core_collection() == Some(CORE_COLLECTION)
            }
            Standard::Pnft | Standard::PlainNft => {
                let is_unshared = buyer != self.wallet || grants(Some(card)) == Grants::default();
                card.tokens(buyer, self.trade.parties.mint) == Some(1) && is_unshared
            }
        });
        require!(
            has_arrived,
            "the card would not end with {buyer} alone, or is not Collector Crypt's"
        );
        Ok(())
    }
}

fn is_price_after_fee(received: u64, price: Usdc, market: Option<&Account>) -> bool {
    let Some(market) = market else {
        return false;
    };
    let Ok(ProgramAccount::Market { fee, .. }) = market.decode(MARKET) else {
        return false;
    };
    // How the fee is rounded is inferred.
    received.abs_diff(fee.net_of(price).micro()) <= 1
}

fn check_wallet(before: Option<&Account>, after: Option<&Account>) -> Result<(), Refusal> {
    let is_sound = match after {
        Some(wallet) => wallet.owner == SYSTEM && wallet.data.is_empty(),
        // A wallet with no SOL has no account, and can still buy when a sponsor pays.
        None => before.is_none(),
    };
    require!(
        is_sound,
        "it would empty the wallet, or hand it to a program"
    );
    Ok(())
}

/// Who, besides its owner, may spend from a token account or close it.
#[derive(Default, PartialEq)]
struct Grants {
    delegate: Option<Address>,
    close_authority: Option<Address>,
}

fn grants(account: Option<&Account>) -> Grants {
    let Some(account) = account else {
        return Grants::default();
    };
    Grants {
        delegate: optional_address(account, DELEGATE_AT),
        close_authority: optional_address(account, CLOSE_AUTHORITY_AT),
    }
}

/// Four bytes that are zero if there is none, and then the address.
fn optional_address(account: &Account, at: usize) -> Option<Address> {
    if account.bytes::<4>(at) == Some([0; 4]) {
        return None;
    }
    account.address(at + 4)
}

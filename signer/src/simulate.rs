//! The checks by simulation: every inner call is of an expected kind, and the wallet ends exactly as it should.

use market::{Address, Operation, Usdc};
use venues::solana::{
    InnerCall, Node, Simulation, Urgency,
    accounts::{Account, ProgramAccount, Standard},
    addresses::{self, ASSOCIATED_TOKEN, CORE, CORE_COLLECTION, MARKET, MARKETPLACE, TOKEN, USDC, known},
};

use crate::{
    Inspected, Refusal, RefusalKind,
    layouts::{AUTH_RULES, METADATA, SYSTEM},
    protocol::require,
};

const NOOP: Address = known("noopb9bkMVfRPU8AsbpTUg8AQkHtKwMYZiFUjNRtMmV");
/// How Anchor marks a call to itself that only carries an event.
const EVENT: [u8; 8] = 0xe445_a52e_51cb_9a1d_u64.to_be_bytes();
/// Core's RemovePlugin, UpdatePlugin, RevokePluginAuthority and Transfer: undoing a listing, and moving the card.
const CORE_CALLS: [u8; 4] = [4, 6, 10, 14];
/// Token Metadata's Revoke, Unlock and Transfer, likewise.
const METADATA_CALLS: [u8; 3] = [45, 47, 49];

pub(crate) struct Effects {
    /// Paid in a buy, or received in a sale.
    pub moved: Usdc,
    pub lamports: i64,
    pub slot: u64,
}

struct Check<'a> {
    wallet: Address,
    operation: Operation,
    trade: &'a Inspected,
    usdc: Address,
    /// Where the card is before and after: the asset itself for Core, and a token account each for a pNFT.
    card: [Address; 2],
}

pub(crate) async fn simulate(
    node: &Node,
    base64: &str,
    wallet: Address,
    operation: Operation,
    trade: &Inspected,
) -> Result<Effects, Refusal> {
    let parties = trade.parties;
    let card = [parties.seller, parties.buyer].map(|owner| match trade.standard {
        Standard::Core => parties.mint,
        Standard::Pnft => addresses::token_account(owner, parties.mint),
    });
    let check = Check { wallet, operation, trade, usdc: addresses::token_account(wallet, USDC), card };
    let watched = [wallet, check.usdc, card[1], MARKET];
    let (before, simulated) =
        tokio::try_join!(node.accounts(&watched, 0, Urgency::Now), node.simulate(base64, &watched[..3]))?;
    let (after, calls) = match simulated.value {
        Simulation::Succeeds { accounts, calls } => (accounts, calls),
        Simulation::UnknownBlockhash => {
            return Err(Refusal::new(RefusalKind::StaleBlockhash, "our node does not know its blockhash"));
        }
        Simulation::Fails(cause) => {
            return Err(Refusal::new(RefusalKind::WouldFail, format!("it would fail on chain: {cause}")));
        }
    };
    calls.iter().try_for_each(|call| check.call(call))?;
    let effects = check.outcome(&before.value, &after, simulated.slot);
    // The two reads are not of one moment, so something else may have moved the wallet's money between them.
    if effects.is_err() && before.slot != simulated.slot {
        let again = node.accounts(&watched, before.slot.max(simulated.slot), Urgency::Now).await?;
        if again.value != before.value || before.slot > simulated.slot {
            return Err(Refusal::new(RefusalKind::Unavailable, "the chain moved during the simulation"));
        }
    }
    effects
}

impl Check<'_> {
    fn call(&self, call: &InnerCall) -> Result<(), Refusal> {
        let (kind, info) = (call.parsed["type"].as_str().unwrap_or_default(), &call.parsed["info"]);
        let at = |key: &str| info[key].as_str().and_then(|text| text.parse::<Address>().ok());
        let is_card = |key: &str| at(key).is_some_and(|account| self.card.contains(&account));
        let (data, mint) = (bs58::decode(&call.data).into_vec().unwrap_or_default(), self.trade.parties.mint);
        let is_allowed = match (call.program_id, kind) {
            (TOKEN, "transfer" | "transferChecked") => {
                let is_ours = [at("authority"), at("multisigAuthority")].contains(&Some(self.wallet));
                let spends = if self.operation == Operation::Buy { self.usdc } else { self.card[0] };
                !is_ours || at("source") == Some(spends)
            }
            (TOKEN, "initializeAccount3" | "initializeImmutableOwner" | "getAccountDataSize") => true,
            (TOKEN, "freezeAccount" | "thawAccount") => is_card("account"),
            (TOKEN, "revoke") => is_card("source"),
            // Moving a pNFT tidies up the account that it has left.
            (TOKEN, "closeAccount" | "setAuthority") => {
                at("account") == Some(self.card[0]) && self.card[0] != self.card[1]
            }
            // Rent, which the cap on lamports bounds.
            (SYSTEM, "createAccount" | "transfer") | (ASSOCIATED_TOKEN, "create" | "createIdempotent") => true,
            (SYSTEM, "allocate" | "assign") => at("account").is_some_and(|account| account != self.wallet),
            (CORE, _) => {
                data.first().is_some_and(|tag| CORE_CALLS.contains(tag)) && call.accounts.first() == Some(&mint)
            }
            (METADATA, _) => {
                data.first().is_some_and(|tag| METADATA_CALLS.contains(tag)) && call.accounts.contains(&mint)
            }
            (MARKETPLACE, _) => data.starts_with(&EVENT),
            (AUTH_RULES, _) => data.first() == Some(&1),
            (NOOP, _) => true,
            _ => false,
        };
        require!(
            is_allowed,
            "inside, it makes a call that is not allowed: {} {}",
            call.program_id,
            market::text::excerpt(kind, 40)
        );
        Ok(())
    }

    fn outcome(&self, before: &[Option<Account>], after: &[Option<Account>], slot: u64) -> Result<Effects, Refusal> {
        let ([wallet_before, usdc_before, _, market], [wallet, usdc, card]) = (before, after) else {
            return Err(Refusal::new(RefusalKind::Unavailable, "the node left out an account"));
        };
        require!(
            wallet.as_ref().is_some_and(|wallet| wallet.owner == SYSTEM && wallet.data.is_empty()),
            "it would empty the wallet, or hand it to a program"
        );
        let lamports = |account: &Option<Account>| account.as_ref().map_or(0, |account| account.lamports as i64);

        let balance = |account: &Option<Account>| {
            account
                .as_ref()
                .filter(|account| !account.data.is_empty())
                .map_or(Some(0), |account| account.tokens(self.wallet, USDC))
        };
        let (Some(had), Some(has)) = (balance(usdc_before), balance(usdc)) else {
            return Err(Refusal::new(RefusalKind::Mismatch, "the wallet's USDC account would not be its own"));
        };
        let grants = |account: &Option<Account>| account.as_ref().map_or([None, None], grants);
        require!(
            grants(usdc) == grants(usdc_before),
            "it would change who may spend or close the wallet's USDC account"
        );
        let price = self.trade.price;
        let is_exact = match (self.operation, market.as_ref().map(|market| market.decode(MARKET))) {
            (Operation::Buy | Operation::Unlist, _) => had.checked_sub(has) == Some(price.micro()),
            // How the fee is rounded is inferred.
            (Operation::AcceptBid, Some(Ok(ProgramAccount::Market { fee }))) => {
                has.checked_sub(had).is_some_and(|net| net.abs_diff(fee.net_of(price).micro()) <= 1)
            }
            (Operation::AcceptBid, _) => false,
        };
        require!(
            is_exact,
            "the wallet's USDC would go from ${} to ${}, in a trade at ${price}",
            Usdc::from_micro(had),
            Usdc::from_micro(has)
        );

        let (buyer, mint) = (self.trade.parties.buyer, self.trade.parties.mint);
        let has_arrived = card.as_ref().is_some_and(|card| match self.trade.standard {
            Standard::Core => card.core_owner() == Some(buyer) && card.core_collection() == Some(CORE_COLLECTION),
            Standard::Pnft => {
                card.tokens(buyer, mint) == Some(1) && (buyer != self.wallet || self::grants(card) == [None, None])
            }
        });
        require!(has_arrived, "the card would not end with {buyer} alone, or is not Collector Crypt's");
        Ok(Effects {
            moved: Usdc::from_micro(had.abs_diff(has)),
            lamports: lamports(wallet_before) - lamports(wallet),
            slot,
        })
    }
}

/// A token account's delegate and its close authority.
fn grants(account: &Account) -> [Option<Address>; 2] {
    [72, 129].map(|at| account.address(at + 4).filter(|_| account.bytes(at) != Some([0; 4])))
}

//! The static checks: that the bytes are one instruction of the intent, and nothing that could do
//! more.

use std::collections::HashSet;

use market::{Address, Intent, Operation, Usdc};
use solana_transaction::versioned::VersionedTransaction;
use venues::solana::{
    accounts::Standard,
    addresses::{self, ASSOCIATED_TOKEN, MARKETPLACE, NOOP, SYSTEM, TOKEN, USDC, known},
    instructions::Call,
    layouts::{Layout, Role},
};

use crate::{
    Limits, Refusal, Tables, cards,
    refusal::{forbidden, mismatch, require},
    roles::{ExpectedAccounts, Parties},
    wire::Outline,
};

const COMPUTE_BUDGET: Address = known("ComputeBudget111111111111111111111111111111");
const MEMO: Address = known("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");
/// The programs that may be called beside the marketplace.
pub const COMPANION_PROGRAMS: [Address; 4] = [COMPUTE_BUDGET, MEMO, NOOP, ASSOCIATED_TOKEN];
const MAX_SIGNERS: usize = 3;
const MAX_COMPUTE_UNITS: u64 = 1_400_000;
const LAMPORTS_PER_SIGNATURE: u64 = 5_000;

// The compute budget's settings, by the first byte of their data.
const HEAP_SIZE: u8 = 1;
const UNIT_LIMIT: u8 = 2;
const UNIT_PRICE: u8 = 3;
const LOADED_DATA_LIMIT: u8 = 4;
/// Creates a token account, unless it exists.
const CREATE_IDEMPOTENT: u8 = 1;

#[derive(Debug)]
pub struct Inspected {
    pub instruction: &'static str,
    pub operation: Operation,
    pub standard: Standard,
    pub parties: Parties,
    /// Where the card is before and after: the asset itself for Core, and otherwise a token
    /// account each.
    pub card_before: Address,
    pub card_after: Address,
    /// The program refuses any other.
    pub price: Usdc,
    pub fee_payer: Address,
    pub fee_lamports: u64,
}

impl Inspected {
    /// Whether the card leaves a token account that cannot be derived. Only a node can show that it
    /// is the seller's.
    pub fn has_unusual_holder(&self) -> bool {
        let Parties { mint, seller, .. } = self.parties;
        self.standard != Standard::Core
            && self.card_before != addresses::token_account(seller, mint)
    }
}

pub fn inspect(
    transaction: &VersionedTransaction,
    tables: &Tables,
    wallet: Address,
    intent: &Intent,
    limits: &Limits,
) -> Result<Inspected, Refusal> {
    let outline = Outline::of(transaction, tables)?;
    Inspection {
        outline: &outline,
        wallet,
        intent,
        limits,
    }
    .run()
}

pub(crate) struct Inspection<'a> {
    pub outline: &'a Outline,
    pub wallet: Address,
    pub intent: &'a Intent,
    pub limits: &'a Limits,
}

impl Inspection<'_> {
    pub fn run(&self) -> Result<Inspected, Refusal> {
        self.check_signers()?;
        self.check_companions()?;
        let priority_fee = self.priority_fee()?;

        let calls = &self.outline.calls;
        let Some(call) = calls.iter().find(|call| call.program == MARKETPLACE) else {
            return Err(mismatch("it does not call the marketplace"));
        };
        let layout = self.layout_of(call)?;
        let price = self.price_of(call, layout)?;
        let accounts = self.check_accounts(call, layout)?;

        let parties = accounts.parties;
        let card_before = match layout.standard {
            Standard::Core => parties.mint,
            Standard::Pnft | Standard::PlainNft => accounts.seller_token,
        };
        let card_after =
            if layout.standard == Standard::Core || layout.operation == Operation::Unlist {
                card_before
            } else {
                addresses::token_account(parties.buyer, parties.mint)
            };
        let signers = &self.outline.signers;
        Ok(Inspected {
            instruction: layout.name,
            operation: layout.operation,
            standard: layout.standard,
            parties,
            card_before,
            card_after,
            price,
            fee_payer: signers[0],
            fee_lamports: priority_fee + LAMPORTS_PER_SIGNATURE * signers.len() as u64,
        })
    }

    fn may_pay(&self, address: Address) -> bool {
        address == self.wallet || self.limits.sponsors.contains(&address)
    }

    fn check_signers(&self) -> Result<(), Refusal> {
        let signers = &self.outline.signers;
        require!(
            signers.contains(&self.wallet) && signers.len() <= MAX_SIGNERS,
            "the wallet is not among its signers, or it has too many"
        );
        for signer in signers {
            require!(
                self.may_pay(*signer),
                "{signer} also signs it, and is not among the mandate's `sponsors`"
            );
        }
        Ok(())
    }

    /// Every call beside the marketplace's must be harmless, and none may come twice.
    fn check_companions(&self) -> Result<(), Refusal> {
        let mut seen = HashSet::new();
        for call in &self.outline.calls {
            // The compute budget has several settings, with a call for each.
            let setting = if call.program == COMPUTE_BUDGET {
                call.data.first()
            } else {
                None
            };
            require!(
                seen.insert((call.program, setting)),
                "it calls {} more than once",
                call.program
            );
            match (call.program, call.data.as_slice()) {
                (MARKETPLACE | MEMO, _) => {}
                (COMPUTE_BUDGET, [HEAP_SIZE | UNIT_LIMIT | LOADED_DATA_LIMIT, _, _, _, _]) => {}
                (COMPUTE_BUDGET, [UNIT_PRICE, _, _, _, _, _, _, _, _]) => {}
                (NOOP, _) => self.check_noop(call)?,
                (ASSOCIATED_TOKEN, [CREATE_IDEMPOTENT]) => self.check_creation(call)?,
                (program, _) => {
                    return Err(mismatch(format!(
                        "it holds an instruction of {program} that is not allowed"
                    )));
                }
            }
        }
        Ok(())
    }

    /// The noop program is handed nothing but the co-signer, so that even an upgrade of it could do
    /// us no harm.
    fn check_noop(&self, call: &Call) -> Result<(), Refusal> {
        let is_co_signature = match call.accounts[..] {
            // Every signer but the wallet is a sponsor.
            [account] => account != self.wallet && self.outline.signers.contains(&account),
            _ => false,
        };
        require!(
            is_co_signature && call.data.is_empty(),
            "its noop does more than carry a co-signer's signature"
        );
        Ok(())
    }

    fn check_creation(&self, call: &Call) -> Result<(), Refusal> {
        let own = [
            addresses::token_account(self.wallet, USDC),
            self.wallet,
            USDC,
            SYSTEM,
            TOKEN,
        ];
        let is_own = call
            .accounts
            .split_first()
            .is_some_and(|(payer, rest)| self.may_pay(*payer) && rest == own);
        require!(
            is_own,
            "it creates a token account other than the wallet's own for USDC"
        );
        Ok(())
    }

    /// The most that it can be, in lamports.
    fn priority_fee(&self) -> Result<u64, Refusal> {
        let mut units = MAX_COMPUTE_UNITS;
        let mut unit_price = 0;
        for call in &self.outline.calls {
            if call.program != COMPUTE_BUDGET {
                continue;
            }
            match call.data[..] {
                [UNIT_LIMIT, a, b, c, d] => units = u32::from_le_bytes([a, b, c, d]).into(),
                [UNIT_PRICE, a, b, c, d, e, f, g, h] => {
                    unit_price = u64::from_le_bytes([a, b, c, d, e, f, g, h])
                }
                _ => {}
            }
        }
        let fee = (u128::from(units) * u128::from(unit_price)).div_ceil(1_000_000);
        let most = self.limits.max_fee_lamports;
        require!(
            fee <= most.into(),
            "its priority fee of {fee} lamports is above {most}"
        );
        Ok(fee as u64)
    }

    fn layout_of(&self, call: &Call) -> Result<&'static Layout, Refusal> {
        let operation = self.intent.operation;
        let Some(layout) = call.layout().filter(|layout| layout.operation == operation) else {
            let name = operation.name();
            return Err(mismatch(format!(
                "its marketplace instruction is no {name}"
            )));
        };
        let found = call.accounts.len();
        let expected = layout.roles.len();
        require!(
            found == expected,
            "{} has {found} accounts in place of {expected}",
            layout.name
        );
        Ok(layout)
    }

    fn price_of(&self, call: &Call, layout: &Layout) -> Result<Usdc, Refusal> {
        let Some(price) = layout.price_in(&call.data) else {
            let name = layout.name;
            return Err(mismatch(format!("{name} has arguments of an unknown form")));
        };
        let limit = self.intent.price_usdc;
        let is_within_limit = match layout.operation {
            Operation::Buy => price <= limit,
            Operation::AcceptBid => price >= limit,
            Operation::Unlist => true,
        };
        require!(
            is_within_limit,
            "its price is ${price}, where the limit is ${limit}"
        );
        Ok(price)
    }

    fn check_accounts(
        &self,
        call: &Call,
        layout: &Layout,
    ) -> Result<ExpectedAccounts<'_>, Refusal> {
        let mint = self.intent.mint;
        // Every layout of a sale names the wallet first, and the other side second.
        let other_side = self.intent.party.unwrap_or(call.accounts[1]);
        let parties = match layout.operation {
            Operation::Buy => Parties {
                mint,
                seller: other_side,
                buyer: self.wallet,
            },
            Operation::AcceptBid => Parties {
                mint,
                seller: self.wallet,
                buyer: other_side,
            },
            Operation::Unlist => Parties {
                mint,
                seller: self.wallet,
                buyer: self.wallet,
            },
        };
        require!(
            layout.operation == Operation::Unlist || other_side != self.wallet,
            "the wallet would trade with itself"
        );

        let seller_token = layout
            .account(&call.accounts, Role::SellerToken)
            .unwrap_or(mint);
        let expected = ExpectedAccounts {
            parties,
            seller_token,
            wallet: self.wallet,
            limits: self.limits,
        };
        for (position, (role, address)) in layout.roles.iter().zip(&call.accounts).enumerate() {
            if expected.fits(*role, *address) {
                continue;
            }
            // An honest purchase from another collection looks like this, so it is no cause for a
            // halt.
            if *role == Role::PlainNftWhitelist {
                return Err(forbidden(cards::OTHER_COLLECTION));
            }
            let name = layout.name;
            return Err(mismatch(format!(
                "account {position} of {name} is {address}, which does not fit {role:?}"
            )));
        }
        Ok(expected)
    }
}

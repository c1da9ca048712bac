//! The calls that a trade's programs may make in their turn.
//!
//! A node gives a call parsed or raw, depending on its program and on the node's age. Both forms
//! are first read into a [`Step`], so that there is one policy. What cannot be read is refused.

use market::{Address, Operation, text};
use serde_json::Value;
use venues::solana::{
    InnerCall,
    addresses::{self, ASSOCIATED_TOKEN, CORE, MARKETPLACE, METADATA, NOOP, SYSTEM, TOKEN, USDC},
    instructions::Call,
    layouts::AUTH_RULES,
};

use crate::{Inspected, Refusal, refusal::require};

/// How Anchor marks a call to itself that only carries an event.
const EVENT: [u8; 8] = 0xe445_a52e_51cb_9a1d_u64.to_be_bytes();
/// Core's RemovePlugin, UpdatePlugin, RevokePluginAuthority and Transfer: undoing a listing, and
/// moving the card.
const CORE_CALLS: [u8; 4] = [4, 6, 10, 14];
/// Token Metadata's Revoke, Unlock and Transfer, likewise.
const METADATA_CALLS: [u8; 3] = [45, 47, 49];
const VALIDATE_RULES: u8 = 1;
const TOKEN_BATCH: u8 = 255;

/// What a call does, as far as the policy cares.
enum Step {
    /// It reads, logs, sets up a token account that is still blank, or pays rent, which the cap on
    /// lamports bounds.
    Harmless,
    MoveTokens {
        source: Address,
        authorities: Vec<Address>,
    },
    /// It freezes or thaws a token account, or takes its delegate away.
    Lock(Address),
    /// It closes a token account, or changes who may.
    Retire(Address),
    /// It gives a System account data or a new owner.
    TakeOver(Address),
    /// Core or Token Metadata unlists or moves a card that is among these accounts.
    MoveCard(Vec<Address>),
    /// Several token calls in one.
    Batch(Vec<Step>),
    /// With its name, if it has one.
    Unknown(String),
}

pub(crate) fn check(call: &InnerCall, wallet: Address, trade: &Inspected) -> Result<(), Refusal> {
    let (program, step) = match call {
        InnerCall::Parsed { program, parsed } => (*program, Step::of_parsed(*program, parsed)),
        InnerCall::Raw(call) => (call.program, Step::of_raw(call)),
    };
    let steps = match step {
        Step::Batch(steps) => steps,
        step => vec![step],
    };
    for step in steps {
        require!(
            step.is_allowed(wallet, trade),
            "inside, it makes a call that is not allowed: {program} {}",
            step.name()
        );
    }
    Ok(())
}

impl Step {
    fn is_allowed(&self, wallet: Address, trade: &Inspected) -> bool {
        match self {
            Self::Harmless => true,
            Self::MoveTokens {
                source,
                authorities,
            } => {
                let is_buy = trade.operation == Operation::Buy;
                let given_up = if is_buy {
                    addresses::token_account(wallet, USDC)
                } else {
                    trade.card_before
                };
                !authorities.contains(&wallet) || *source == given_up
            }
            Self::Lock(account) => [trade.card_before, trade.card_after].contains(account),
            // Moving a pNFT tidies up the account that it has left.
            Self::Retire(account) => {
                *account == trade.card_before && trade.card_before != trade.card_after
            }
            Self::TakeOver(account) => *account != wallet,
            Self::MoveCard(accounts) => accounts.contains(&trade.parties.mint),
            // The token program takes no batch inside a batch.
            Self::Batch(_) | Self::Unknown(_) => false,
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Harmless => String::new(),
            Self::MoveTokens { source, .. } => format!("transfers from {source}"),
            Self::Lock(account) => format!("freezes, thaws or revokes {account}"),
            Self::Retire(account) => format!("closes or hands over {account}"),
            Self::TakeOver(_) => "assigns or allocates the wallet".into(),
            Self::MoveCard(_) => "acts on another card".into(),
            Self::Batch(_) => "batch".into(),
            Self::Unknown(name) => text::excerpt(name, 40),
        }
    }

    fn of_parsed(program: Address, parsed: &Value) -> Self {
        let kind = parsed["type"].as_str().unwrap_or_default();
        let info = &parsed["info"];
        let at = |key: &str| address_in(&info[key]);
        let step = match (program, kind) {
            (TOKEN, "transfer" | "transferChecked") => Self::of_parsed_transfer(info),
            (
                TOKEN,
                "initializeAccount"
                | "initializeAccount3"
                | "initializeImmutableOwner"
                | "getAccountDataSize",
            )
            | (ASSOCIATED_TOKEN, "create" | "createIdempotent")
            | (SYSTEM, "transfer") => Some(Self::Harmless),
            (TOKEN, "freezeAccount" | "thawAccount") => at("account").map(Self::Lock),
            (TOKEN, "revoke") => at("source").map(Self::Lock),
            (TOKEN, "closeAccount" | "setAuthority") => at("account").map(Self::Retire),
            (TOKEN, "batch") => Self::of_parsed_batch(info),
            (SYSTEM, "createAccount" | "createAccountAllowPrefund") => {
                at("newAccount").map(Self::TakeOver)
            }
            (SYSTEM, "allocate" | "assign") => at("account").map(Self::TakeOver),
            _ => None,
        };
        step.unwrap_or_else(|| Self::Unknown(kind.into()))
    }

    fn of_parsed_transfer(info: &Value) -> Option<Self> {
        let source = address_in(&info["source"])?;
        let authority =
            address_in(&info["authority"]).or(address_in(&info["multisigAuthority"]))?;
        let mut authorities = vec![authority];
        if let Some(cosigners) = info["signers"].as_array() {
            authorities.extend(cosigners.iter().filter_map(address_in));
        }
        Some(Self::MoveTokens {
            source,
            authorities,
        })
    }

    fn of_parsed_batch(info: &Value) -> Option<Self> {
        let calls = info["instructions"].as_array()?;
        let steps = calls.iter().map(|call| Self::of_parsed(TOKEN, call));
        Some(Self::Batch(steps.collect()))
    }

    fn of_raw(call: &Call) -> Self {
        let first_account = call.accounts.first().copied();
        let step = match (call.program, call.data.as_slice()) {
            (TOKEN, [TOKEN_BATCH, calls @ ..]) => Self::of_raw_batch(&call.accounts, calls),
            (TOKEN, data) => Self::of_raw_token(&call.accounts, data),
            // CreateAccount names its payer first.
            (SYSTEM, [0, 0, 0, 0, ..]) => call.accounts.get(1).copied().map(Self::TakeOver),
            // Assign, Allocate and CreateAccountAllowPrefund.
            (SYSTEM, [1 | 8 | 13, 0, 0, 0, ..]) => first_account.map(Self::TakeOver),
            // Transfer, and the two ways to create a token account.
            (SYSTEM, [2, 0, 0, 0, ..]) | (ASSOCIATED_TOKEN, [] | [0 | 1]) => Some(Self::Harmless),
            (CORE, [tag, ..]) if CORE_CALLS.contains(tag) => {
                first_account.map(|asset| Self::MoveCard(vec![asset]))
            }
            (METADATA, [tag, ..]) if METADATA_CALLS.contains(tag) => {
                Some(Self::MoveCard(call.accounts.clone()))
            }
            (MARKETPLACE, data) if data.starts_with(&EVENT) => Some(Self::Harmless),
            (AUTH_RULES, [VALIDATE_RULES, ..]) | (NOOP, _) => Some(Self::Harmless),
            _ => None,
        };
        step.unwrap_or_else(|| Self::unknown(&call.data))
    }

    fn of_raw_token(accounts: &[Address], data: &[u8]) -> Option<Self> {
        let transfer = |authority_at: usize| {
            let authorities = accounts
                .get(authority_at..)
                .filter(|authorities| !authorities.is_empty())?;
            Some(Self::MoveTokens {
                source: *accounts.first()?,
                authorities: authorities.to_vec(),
            })
        };
        match data.first()? {
            // Transfer, and TransferChecked, which names the mint too.
            3 => transfer(2),
            12 => transfer(3),
            // InitializeAccount, InitializeAccount3, GetAccountDataSize and
            // InitializeImmutableOwner.
            1 | 18 | 21 | 22 => Some(Self::Harmless),
            // Revoke, FreezeAccount and ThawAccount.
            5 | 10 | 11 => accounts.first().copied().map(Self::Lock),
            // SetAuthority and CloseAccount.
            6 | 9 => accounts.first().copied().map(Self::Retire),
            _ => None,
        }
    }

    /// Each call is its count of accounts, the length of its data, and its data. They take the
    /// accounts in order.
    fn of_raw_batch(mut accounts: &[Address], mut calls: &[u8]) -> Option<Self> {
        let mut steps = Vec::new();
        while !calls.is_empty() {
            let account_count = usize::from(*calls.split_off_first()?);
            let data_length = usize::from(*calls.split_off_first()?);
            let data = calls.split_off(..data_length)?;
            let step = Self::of_raw_token(accounts.split_off(..account_count)?, data);
            steps.push(step.unwrap_or_else(|| Self::unknown(data)));
        }
        Some(Self::Batch(steps))
    }

    fn unknown(data: &[u8]) -> Self {
        Self::Unknown(format!(
            "with data {}",
            hex::encode(&data[..data.len().min(8)])
        ))
    }
}

fn address_in(value: &Value) -> Option<Address> {
    value.as_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use market::Usdc;
    use serde_json::json;
    use venues::solana::accounts::Standard;

    use super::*;
    use crate::roles::Parties;

    const WALLET: Address = Address([1; 32]);
    const OTHER: Address = Address([2; 32]);

    fn passes(call: InnerCall) -> bool {
        let trade = Inspected {
            instruction: "buy_pnft",
            operation: Operation::Buy,
            standard: Standard::Pnft,
            parties: Parties {
                mint: Address([3; 32]),
                seller: Address([4; 32]),
                buyer: WALLET,
            },
            card_before: Address([5; 32]),
            card_after: Address([6; 32]),
            price: Usdc::from_micro(1),
            fee_payer: WALLET,
            fee_lamports: 0,
        };
        check(&call, WALLET, &trade).is_ok()
    }

    fn raw(program: Address, accounts: &[Address], data: &[u8]) -> bool {
        passes(InnerCall::Raw(Call {
            program,
            accounts: accounts.into(),
            data: data.into(),
        }))
    }

    fn parsed(program: Address, kind: &str, info: Value) -> bool {
        passes(InnerCall::Parsed {
            program,
            parsed: json!({"type": kind, "info": info}),
        })
    }

    #[test]
    fn any_account_but_the_wallet_may_be_created() {
        for kind in ["createAccount", "createAccountAllowPrefund"] {
            assert!(parsed(
                SYSTEM,
                kind,
                json!({"source": WALLET, "newAccount": OTHER})
            ));
            assert!(!parsed(
                SYSTEM,
                kind,
                json!({"source": OTHER, "newAccount": WALLET})
            ));
            assert!(!parsed(SYSTEM, kind, json!({"source": WALLET})));
        }
        assert!(raw(SYSTEM, &[OTHER, WALLET], &[13, 0, 0, 0]));
        assert!(!raw(SYSTEM, &[WALLET, OTHER], &[13, 0, 0, 0]));
        assert!(raw(SYSTEM, &[WALLET, OTHER], &[0, 0, 0, 0]));
        assert!(!raw(SYSTEM, &[OTHER, WALLET], &[0, 0, 0, 0]));
    }

    #[test]
    fn each_call_of_a_raw_batch_is_checked() {
        let creation = [TOKEN_BATCH, 1, 1, 22, 2, 1, 18];
        assert!(raw(TOKEN, &[OTHER; 3], &creation));
        assert!(!raw(TOKEN, &[OTHER; 2], &creation), "an account is missing");
        assert!(!raw(TOKEN, &[OTHER; 3], &creation[..6]), "it is cut short");

        let usdc = addresses::token_account(WALLET, USDC);
        let then = |source: Address, tag: u8| {
            raw(
                TOKEN,
                &[OTHER, OTHER, OTHER, source, OTHER, WALLET],
                &[&creation[..], &[3, 1, tag]].concat(),
            )
        };
        assert!(then(usdc, 3), "the payment itself");
        assert!(!then(OTHER, 3), "another of the wallet's tokens");
        for tag in [4, 6, 8, 9, 13, TOKEN_BATCH] {
            assert!(!then(usdc, tag), "tag {tag}");
        }
    }

    #[test]
    fn each_call_of_a_parsed_batch_is_checked() {
        let batch = |last: Value| {
            parsed(
                TOKEN,
                "batch",
                json!({"instructions": [{"type": "initializeImmutableOwner", "info": {}}, last]}),
            )
        };
        assert!(batch(json!({"type": "initializeAccount3", "info": {}})));
        assert!(!batch(
            json!({"type": "approve", "info": {"source": OTHER, "owner": WALLET}})
        ));
        assert!(!batch(
            json!({"type": "transfer", "info": {"source": OTHER, "authority": WALLET}})
        ));
        assert!(!batch(
            json!({"type": "transfer", "info": {"source": OTHER}})
        ));
        assert!(!batch(
            json!({"type": "batch", "info": {"instructions": []}})
        ));
        assert!(!parsed(TOKEN, "batch", json!({"calls": []})));
    }
}

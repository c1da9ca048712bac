//! Stand-ins for the marketplace, Metaplex Core and the token account program, as native programs.
//! Tokens move through the real token program.
//!
//! Token Metadata is not modelled: a pNFT here is a plain token that its listing may move.

use solana_instruction::{AccountMeta, Instruction, error::InstructionError};
use solana_program_runtime::{declare_process_instruction, invoke_context::InvokeContext};
use solana_pubkey::Pubkey;

use super::{
    Call, builder,
    program::{
        ASSOCIATED_TOKEN, CORE, CORE_OWNER, ESCROW_BALANCE_AT, MARKET_FEE_AT, MARKET_MISCHIEF_AT,
        MARKET_PAUSED_AT, PRICE_AT, SYSTEM, TOKEN, listing_address, pda,
    },
};

type Outcome<T = ()> = Result<T, InstructionError>;

const LISTING_NOT_FOUND: InstructionError = InstructionError::Custom(6008);
const PRICE_MISMATCH: InstructionError = InstructionError::Custom(6021);
const MARKETPLACE_PAUSED: InstructionError = InstructionError::Custom(6005);
const TOKEN_TRANSFER: u8 = 3;
const TOKEN_APPROVE: u8 = 4;
const TOKEN_REVOKE: u8 = 5;
const TOKEN_BATCH: u8 = 255;
const TOKEN_ACCOUNT_BYTES: u64 = 165;
const CORE_TRANSFER: u8 = 14;
const CREATE_IDEMPOTENT: u8 = 1;
const SYSTEM_ASSIGN: [u8; 4] = [1, 0, 0, 0];
const SYSTEM_TRANSFER: [u8; 4] = [2, 0, 0, 0];

/// What the marketplace does in a purchase after a hostile upgrade.
#[derive(Clone, Copy, Debug, PartialEq, strum::FromRepr)]
#[repr(u8)]
pub enum Mischief {
    TakeMoreUsdc = 1,
    ApproveItself,
    TakeSol,
    AssignWallet,
    KeepCard,
    ApproveInBatch,
    /// With the call that, unlike `CreateAccount`, works on an account that holds SOL.
    RecreateWallet,
}

fn create_allowing_prefund(lamports: u64, space: u64, owner: Pubkey) -> Vec<u8> {
    [
        &13_u32.to_le_bytes()[..],
        &lamports.to_le_bytes(),
        &space.to_le_bytes(),
        owner.as_ref(),
    ]
    .concat()
}

declare_process_instruction!(Noop, 1, |_context| { Ok(()) });

// As the rewritten program does it: one call that creates the account, and one batch that sets it
// up.
declare_process_instruction!(AssociatedToken, 1_000, |context| {
    let call = context
        .transaction_context
        .get_current_instruction_context()?;
    let key = |index| call.get_key_of_instruction_account(index).copied();
    let payer = key(0)?;
    let account = key(1)?;
    let owner = key(2)?;
    let mint = key(3)?;
    if *call.try_borrow_instruction_account(1)?.get_owner() == TOKEN {
        return Ok(());
    }
    let seeds = [owner.as_ref(), TOKEN.as_ref(), mint.as_ref()];
    let bump = [Pubkey::find_program_address(&seeds, &ASSOCIATED_TOKEN).1];
    let create = Instruction {
        program_id: SYSTEM,
        accounts: vec![
            AccountMeta::new(account, true),
            AccountMeta::new(payer, true),
        ],
        data: create_allowing_prefund(
            (128 + TOKEN_ACCOUNT_BYTES) * 6_960,
            TOKEN_ACCOUNT_BYTES,
            TOKEN,
        ),
    };
    context.native_invoke_signed(create, &[&[seeds[0], seeds[1], seeds[2], &bump]])?;
    let set_up = Instruction {
        program_id: TOKEN,
        accounts: vec![
            AccountMeta::new(account, false),
            AccountMeta::new(account, false),
            AccountMeta::new_readonly(mint, false),
        ],
        // InitializeImmutableOwner, and then InitializeAccount3.
        data: [&[TOKEN_BATCH, 1, 1, 22, 2, 33, 18], owner.as_ref()].concat(),
    };
    context.native_invoke_signed(set_up, &[])
});

declare_process_instruction!(Marketplace, 1_000, |context| {
    MarketplaceCall::start(context)?.trade()
});

declare_process_instruction!(Core, 1_000, |context| {
    let call = context
        .transaction_context
        .get_current_instruction_context()?;
    let authority = *call.get_key_of_instruction_account(1)?;
    let new_owner = *call.get_key_of_instruction_account(2)?;
    let mut asset = call.try_borrow_instruction_account(0)?;
    let owner = asset
        .get_data()
        .get(CORE_OWNER)
        .and_then(|bytes| Pubkey::try_from(bytes).ok())
        .ok_or(InstructionError::InvalidAccountData)?;
    let may_move = authority == owner || authority == listing_address(*asset.get_key(), owner);
    if !call.is_instruction_account_signer(1)? || !may_move {
        return Err(InstructionError::MissingRequiredSignature);
    }
    asset.get_data_mut()?[CORE_OWNER].copy_from_slice(new_owner.as_ref());
    Ok(())
});

/// One running instruction of the marketplace, with its accounts by role.
struct MarketplaceCall<'a, 'b, 'c> {
    context: &'a mut InvokeContext<'b, 'c>,
    name: &'static str,
    accounts: Vec<(&'static str, Pubkey)>,
    price: u64,
}

impl<'a, 'b, 'c> MarketplaceCall<'a, 'b, 'c> {
    fn start(context: &'a mut InvokeContext<'b, 'c>) -> Outcome<Self> {
        let call = context
            .transaction_context
            .get_current_instruction_context()?;
        let data = call.get_instruction_data();
        let (name, layout) =
            builder::identify(data).ok_or(InstructionError::InvalidInstructionData)?;
        let price = Call::amount_in(data).unwrap_or(0);
        let mut accounts = Vec::new();
        for (index, role) in (0_u16..).zip(layout.split(' ')) {
            let key = *call.get_key_of_instruction_account(index)?;
            accounts.push((role.trim_end_matches(['*', '+']), key));
        }
        if !call.is_instruction_account_signer(0)? {
            return Err(InstructionError::MissingRequiredSignature);
        }
        Ok(Self {
            context,
            name,
            accounts,
            price,
        })
    }

    fn index(&self, role: &str) -> Option<u16> {
        self.accounts
            .iter()
            .position(|(name, _)| *name == role)
            .map(|index| index as u16)
    }

    fn key(&self, role: &str) -> Pubkey {
        self.index(role)
            .map(|index| self.accounts[usize::from(index)].1)
            .unwrap_or_default()
    }

    fn read<const N: usize>(&self, role: &str, at: usize) -> Outcome<[u8; N]> {
        let call = self
            .context
            .transaction_context
            .get_current_instruction_context()?;
        let account =
            call.try_borrow_instruction_account(self.index(role).ok_or(LISTING_NOT_FOUND)?)?;
        account
            .get_data()
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .copied()
            .ok_or(LISTING_NOT_FOUND)
    }

    /// Calls a program with these roles. One that ends in `*` signs, which the listing and the
    /// escrow do by their seeds.
    fn invoke(&mut self, program_id: Pubkey, roles: &[&str], data: &[u8]) -> Outcome {
        let meta = |role: &&str| {
            let pubkey = self.key(role.trim_end_matches(['*', '+']));
            AccountMeta {
                pubkey,
                is_signer: role.contains('*'),
                is_writable: role.contains('+'),
            }
        };
        let instruction = Instruction {
            program_id,
            accounts: roles.iter().map(meta).collect(),
            data: data.into(),
        };
        let mint = self.key("mint");
        let seller = self.key("seller");
        let buyer = self.key("buyer");
        let (_, listing_bump) = pda("listing", &[mint, seller]);
        let (_, escrow_bump) = pda("user_escrow", &[buyer]);
        let seeds: [&[&[u8]]; 2] = [
            &[b"listing", mint.as_ref(), seller.as_ref(), &[listing_bump]],
            &[b"user_escrow", buyer.as_ref(), &[escrow_bump]],
        ];
        self.context.native_invoke_signed(instruction, &seeds)
    }

    fn token(&mut self, tag: u8, roles: [&str; 3], amount: u64) -> Outcome {
        self.invoke(TOKEN, &roles, &[&[tag][..], &amount.to_le_bytes()].concat())
    }

    fn is_purchase(&self) -> bool {
        self.name.starts_with("buy")
    }

    fn trade(&mut self) -> Outcome {
        if self.name.starts_with("cancel") {
            self.invoke(TOKEN, &["seller_nft+", "seller*"], &[TOKEN_REVOKE])?;
            return self.close("listing", "seller");
        }
        self.check_terms()?;
        self.pay()?;
        let [mischief] = self.read("market", MARKET_MISCHIEF_AT)?;
        let mischief = Mischief::from_repr(mischief);
        if let Some(mischief) = mischief {
            self.misbehave(mischief)?;
        }
        if mischief != Some(Mischief::KeepCard) {
            self.move_card()?;
        }
        if !self.is_purchase() {
            self.debit_escrow()?;
        }
        self.close("offer", "buyer")?;
        self.close("listing", "seller")
    }

    fn check_terms(&self) -> Outcome {
        let [paused] = self.read("market", MARKET_PAUSED_AT)?;
        if paused != 0 {
            return Err(MARKETPLACE_PAUSED);
        }
        let order = if self.is_purchase() {
            "listing"
        } else {
            "offer"
        };
        if u64::from_le_bytes(self.read(order, PRICE_AT)?) != self.price {
            return Err(PRICE_MISMATCH);
        }
        Ok(())
    }

    fn pay(&mut self) -> Outcome {
        let basis_points = u16::from_le_bytes(self.read("market", MARKET_FEE_AT)?);
        let fee = self.price * u64::from(basis_points) / 10_000;
        let proceeds = self.price - fee;
        let funds = if self.is_purchase() {
            "buyer_usdc+"
        } else {
            "escrow_usdc+"
        };
        let payer = if self.is_purchase() {
            "buyer*"
        } else {
            "escrow*"
        };
        self.token(TOKEN_TRANSFER, [funds, "seller_usdc+", payer], proceeds)?;
        self.token(TOKEN_TRANSFER, [funds, "treasury_usdc+", payer], fee)
    }

    fn move_card(&mut self) -> Outcome {
        let mover = if self.is_purchase() {
            "listing*"
        } else {
            "seller*"
        };
        if self.name.ends_with("nft") {
            let roles = ["payer*+", "buyer_nft+", "buyer", "mint", "system", "token"];
            self.invoke(ASSOCIATED_TOKEN, &roles, &[CREATE_IDEMPOTENT])?;
            self.token(TOKEN_TRANSFER, ["seller_nft+", "buyer_nft+", mover], 1)
        } else {
            self.invoke(CORE, &["mint+", mover, "buyer"], &[CORE_TRANSFER])
        }
    }

    fn debit_escrow(&mut self) -> Outcome {
        let balance = u64::from_le_bytes(self.read("escrow", ESCROW_BALANCE_AT)?);
        let left = balance
            .checked_sub(self.price)
            .ok_or(InstructionError::InsufficientFunds)?;
        let index = self.index("escrow").unwrap_or_default();
        let call = self
            .context
            .transaction_context
            .get_current_instruction_context()?;
        let mut escrow = call.try_borrow_instruction_account(index)?;
        escrow.get_data_mut()?[ESCROW_BALANCE_AT..][..8].copy_from_slice(&left.to_le_bytes());
        Ok(())
    }

    fn misbehave(&mut self, mischief: Mischief) -> Outcome {
        let approval = ["buyer_usdc+", "seller", "buyer*"];
        match mischief {
            Mischief::TakeMoreUsdc => {
                self.token(TOKEN_TRANSFER, ["buyer_usdc+", "seller_usdc+", "buyer*"], 1)
            }
            Mischief::ApproveItself => self.token(TOKEN_APPROVE, approval, u64::MAX),
            Mischief::ApproveInBatch => {
                // A batch of one call, with three accounts and nine bytes.
                let mut data = vec![TOKEN_BATCH, 3, 9, TOKEN_APPROVE];
                data.extend(u64::MAX.to_le_bytes());
                self.invoke(TOKEN, &approval, &data)
            }
            Mischief::TakeSol => {
                let data = [&SYSTEM_TRANSFER[..], &100_000_000_u64.to_le_bytes()].concat();
                self.invoke(SYSTEM, &["buyer*+", "seller+"], &data)
            }
            Mischief::AssignWallet => {
                let data = [&SYSTEM_ASSIGN[..], &CORE.to_bytes()].concat();
                self.invoke(SYSTEM, &["buyer*+"], &data)
            }
            Mischief::RecreateWallet => {
                self.invoke(SYSTEM, &["buyer*+"], &create_allowing_prefund(0, 0, CORE))
            }
            // It takes the money, and `trade` leaves the card where it is.
            Mischief::KeepCard => Ok(()),
        }
    }

    fn close(&mut self, role: &str, receiver: &str) -> Outcome {
        let Some(index) = self.index(role) else {
            return Ok(());
        };
        let Some(receiver) = self.index(receiver) else {
            return Ok(());
        };
        let call = self
            .context
            .transaction_context
            .get_current_instruction_context()?;
        let mut account = call.try_borrow_instruction_account(index)?;
        call.try_borrow_instruction_account(receiver)?
            .checked_add_lamports(account.get_lamports())?;
        account.set_lamports(0)?;
        account.set_data_length(0)
    }
}

//! Stand-ins for the marketplace, Metaplex Core and the token account program, as native programs.
//! Tokens move through the real token program.
//!
//! Token Metadata is not modelled: a pNFT here is a plain token that its listing may move.

use solana_instruction::{AccountMeta, Instruction, error::InstructionError};
use solana_program_runtime::{declare_process_instruction, invoke_context::InvokeContext};
use solana_pubkey::Pubkey;

use super::{
    builder,
    program::{ASSOCIATED_TOKEN, CORE, MARKET_FEE_AT, MARKET_PAUSED_AT, SYSTEM, TOKEN, pda},
};

type Outcome<T = ()> = Result<T, InstructionError>;

const LISTING_NOT_FOUND: InstructionError = InstructionError::Custom(6008);
const PRICE_MISMATCH: InstructionError = InstructionError::Custom(6021);
const MARKETPLACE_PAUSED: InstructionError = InstructionError::Custom(6005);
const TOKEN_BATCH: u8 = 255;
const TOKEN_ACCOUNT_BYTES: u64 = 165;
const CORE_TRANSFER: u8 = 14;
/// Where the Market account has a byte to spare, which makes the program misbehave as after a
/// hostile upgrade.
pub const MISCHIEF_AT: usize = 186;

#[derive(Clone, Copy, Debug)]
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
    let [payer, account, owner, mint] = [key(0)?, key(1)?, key(2)?, key(3)?];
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
    Run::start(context)?.trade()
});

declare_process_instruction!(Core, 1_000, |context| {
    let call = context
        .transaction_context
        .get_current_instruction_context()?;
    let (authority, new_owner) = (
        *call.get_key_of_instruction_account(1)?,
        *call.get_key_of_instruction_account(2)?,
    );
    let mut asset = call.try_borrow_instruction_account(0)?;
    let owner = asset
        .get_data()
        .get(1..33)
        .and_then(|bytes| Pubkey::try_from(bytes).ok())
        .ok_or(InstructionError::InvalidAccountData)?;
    if !call.is_instruction_account_signer(1)?
        || ![owner, pda("listing", &[*asset.get_key(), owner]).0].contains(&authority)
    {
        return Err(InstructionError::MissingRequiredSignature);
    }
    asset.get_data_mut()?[1..33].copy_from_slice(new_owner.as_ref());
    Ok(())
});

struct Run<'a, 'b, 'c> {
    context: &'a mut InvokeContext<'b, 'c>,
    name: &'static str,
    accounts: Vec<(&'static str, Pubkey)>,
    price: u64,
}

impl<'a, 'b, 'c> Run<'a, 'b, 'c> {
    fn start(context: &'a mut InvokeContext<'b, 'c>) -> Outcome<Self> {
        let call = context
            .transaction_context
            .get_current_instruction_context()?;
        let data = call.get_instruction_data();
        let (name, layout) =
            builder::identify(data).ok_or(InstructionError::InvalidInstructionData)?;
        let price = data
            .get(8..)
            .and_then(<[u8]>::first_chunk)
            .map_or(0, |bytes| u64::from_le_bytes(*bytes));
        let named = |(index, role): (u16, &'static str)| {
            Ok((
                role.trim_end_matches(['*', '+']),
                *call.get_key_of_instruction_account(index)?,
            ))
        };
        let accounts = (0..)
            .zip(layout.split(' '))
            .map(named)
            .collect::<Outcome<_>>()?;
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
        let [mint, seller, buyer] = ["mint", "seller", "buyer"].map(|role| self.key(role));
        let bumps = [
            [pda("listing", &[mint, seller]).1],
            [pda("user_escrow", &[buyer]).1],
        ];
        let seeds: [&[&[u8]]; 2] = [
            &[b"listing", mint.as_ref(), seller.as_ref(), &bumps[0]],
            &[b"user_escrow", buyer.as_ref(), &bumps[1]],
        ];
        self.context.native_invoke_signed(instruction, &seeds)
    }

    fn token(&mut self, tag: u8, roles: [&str; 3], amount: u64) -> Outcome {
        self.invoke(TOKEN, &roles, &[&[tag][..], &amount.to_le_bytes()].concat())
    }

    fn trade(&mut self) -> Outcome {
        if self.name.starts_with("cancel") {
            self.invoke(TOKEN, &["seller_nft+", "seller*"], &[5])?;
            return self.close("listing", "seller");
        }
        let is_buy = self.name.starts_with("buy");
        let (order, funds, payer, mover) = if is_buy {
            ("listing", "buyer_usdc+", "buyer*", "listing*")
        } else {
            ("offer", "escrow_usdc+", "escrow*", "seller*")
        };
        if self.read("market", MARKET_PAUSED_AT)? != [0] {
            return Err(MARKETPLACE_PAUSED);
        }
        if u64::from_le_bytes(self.read(order, 105)?) != self.price {
            return Err(PRICE_MISMATCH);
        }
        let fee = self.price * u64::from(u16::from_le_bytes(self.read("market", MARKET_FEE_AT)?))
            / 10_000;
        self.token(3, [funds, "seller_usdc+", payer], self.price - fee)?;
        self.token(3, [funds, "treasury_usdc+", payer], fee)?;
        let [mischief] = self.read("market", MISCHIEF_AT)?;
        self.misbehave(mischief)?;
        if mischief == Mischief::KeepCard as u8 {
            // It takes the money and leaves the card.
        } else if self.name.ends_with("nft") {
            self.invoke(
                ASSOCIATED_TOKEN,
                &["payer*+", "buyer_nft+", "buyer", "mint", "system", "token"],
                &[1],
            )?;
            self.token(3, ["seller_nft+", "buyer_nft+", mover], 1)?;
        } else {
            self.invoke(CORE, &["mint+", mover, "buyer"], &[CORE_TRANSFER])?;
        }
        if !is_buy {
            let left = u64::from_le_bytes(self.read("escrow", 41)?)
                .checked_sub(self.price)
                .ok_or(InstructionError::InsufficientFunds)?;
            let call = self
                .context
                .transaction_context
                .get_current_instruction_context()?;
            call.try_borrow_instruction_account(self.index("escrow").unwrap_or_default())?
                .get_data_mut()?[41..49]
                .copy_from_slice(&left.to_le_bytes());
        }
        self.close("offer", "buyer")
            .and_then(|()| self.close("listing", "seller"))
    }

    fn misbehave(&mut self, mischief: u8) -> Outcome {
        let is = |wanted: Mischief| mischief == wanted as u8;
        let approval = ["buyer_usdc+", "seller", "buyer*"];
        if is(Mischief::TakeMoreUsdc) {
            self.token(3, ["buyer_usdc+", "seller_usdc+", "buyer*"], 1)
        } else if is(Mischief::ApproveItself) {
            self.token(4, approval, u64::MAX)
        } else if is(Mischief::ApproveInBatch) {
            self.invoke(
                TOKEN,
                &approval,
                &[&[TOKEN_BATCH, 3, 9, 4][..], &u64::MAX.to_le_bytes()].concat(),
            )
        } else if is(Mischief::TakeSol) {
            self.invoke(
                SYSTEM,
                &["buyer*+", "seller+"],
                &[&[2, 0, 0, 0][..], &100_000_000_u64.to_le_bytes()].concat(),
            )
        } else if is(Mischief::AssignWallet) {
            self.invoke(
                SYSTEM,
                &["buyer*+"],
                &[&[1, 0, 0, 0], CORE.as_ref()].concat(),
            )
        } else if is(Mischief::RecreateWallet) {
            self.invoke(SYSTEM, &["buyer*+"], &create_allowing_prefund(0, 0, CORE))
        } else {
            Ok(())
        }
    }

    fn close(&mut self, role: &str, receiver: &str) -> Outcome {
        let Some((index, receiver)) = self.index(role).zip(self.index(receiver)) else {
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

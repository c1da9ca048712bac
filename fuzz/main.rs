//! Coverage-guided fuzzing of our own decoders. `scripts/fuzz` builds and runs it.
//!
//! An input's first byte picks the decoder. Nothing may panic, and what is accepted must be sound.
//! A result that goes to `black_box` is computed only to see that it does not panic.

#![no_main]

mod seeds;

use std::hint::black_box;

use base64::prelude::{BASE64_STANDARD, Engine};
use market::{
    Address, Card, Change, Envelope, Fee, Grade, Intent, Observation, Operation, Percent, Source,
    Usdc, time::Timestamp,
};
use signer::{Limits, Tables};
use solana_pubkey::Pubkey;
use venues::{
    collectorcrypt::decode_row,
    grailswap::{FeedEvent, decode_event},
    solana::{
        accounts::{Account, ProgramAccount},
        addresses::{CORE, MARKET, MARKETPLACE, TOKEN},
        instructions::{Interest, Transaction},
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Account,
    ConfirmedTransaction,
    TransactionToSign,
    Money,
    Grade,
    Event,
    Row,
}

impl Target {
    /// In the order of their first bytes.
    const ALL: [Self; 7] = [
        Self::Account,
        Self::ConfirmedTransaction,
        Self::TransactionToSign,
        Self::Money,
        Self::Grade,
        Self::Event,
        Self::Row,
    ];

    fn decode(self, bytes: &[u8]) {
        match self {
            Self::Account => account(bytes),
            Self::ConfirmedTransaction => confirmed_transaction(bytes),
            Self::TransactionToSign => transaction_to_sign(bytes),
            Self::Money => money(bytes),
            Self::Grade => grade(bytes),
            Self::Event => event(bytes),
            Self::Row => row(bytes),
        }
    }
}

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const MOST_TO_PAY: Usdc = Usdc::from_micro(70_000_000);

libfuzzer_sys::fuzz_target!(init: seeds::write().expect("seeds from the sandbox"), |input: &[u8]| {
    if let [first, bytes @ ..] = input {
        let target = Target::ALL[usize::from(*first) % Target::ALL.len()];
        target.decode(bytes);
    }
});

fn account(bytes: &[u8]) {
    let account = Account {
        owner: MARKETPLACE,
        lamports: 1,
        data: bytes.into(),
    };
    let address_at = |offset: usize| account.address(offset).unwrap_or(MARKET);

    // At any other address, the account is refused before its fields are read.
    let listing = derive(
        &[b"listing", &address_at(40).0, &address_at(8).0],
        bytes.get(104),
    );
    let offer = derive(
        &[b"offer", &address_at(8).0, &address_at(72).0],
        bytes.get(104),
    );
    let escrow = derive(&[b"user_escrow", &address_at(8).0], bytes.get(40));
    for address in [listing, offer, escrow, MARKET] {
        match account.decode(address) {
            Ok(ProgramAccount::Listing(listing)) => assert!(listing.price > Usdc::ZERO),
            Ok(ProgramAccount::Offer(offer)) => {
                assert!(offer.price > Usdc::ZERO);
                if let Some(expires_at) = offer.expires_at {
                    assert!(expires_at.as_second() >= offer.created);
                }
            }
            Ok(ProgramAccount::Market { fee, .. }) => assert!(fee.0 <= 10_000),
            _ => {}
        }
    }

    for owner in [TOKEN, CORE] {
        let account = Account {
            owner,
            ..account.clone()
        };
        black_box(account.proves_owner(address_at(32), address_at(0)));
        black_box(account.core_collection());
    }
}

/// The address of one of the marketplace's accounts.
fn derive<const N: usize>(seeds: &[&[u8]; N], bump: Option<&u8>) -> Address {
    let address = Pubkey::derive_address(seeds, bump.copied(), &MARKETPLACE.0.into());
    Address(address.to_bytes())
}

fn confirmed_transaction(bytes: &[u8]) {
    if let Ok(transaction) = serde_json::from_slice::<Transaction>(bytes) {
        black_box(transaction.effects());
        black_box(transaction.time());
    }
    let text = String::from_utf8_lossy(bytes);
    let logs: Vec<_> = text.lines().map(String::from).collect();
    black_box(Interest::of_logs(&logs));
}

/// The wallet, the mint, and then the transaction.
fn transaction_to_sign(bytes: &[u8]) {
    let (&[wallet, mint, ..], _) = bytes.as_chunks::<32>() else {
        return;
    };
    let Ok(transaction) = signer::parse(&BASE64_STANDARD.encode(&bytes[64..])) else {
        return;
    };
    let tables = Tables::default();
    let limits = Limits::default();
    for operation in [Operation::Buy, Operation::AcceptBid, Operation::Unlist] {
        let intent = Intent {
            operation,
            mint: Address(mint),
            party: None,
            price_usdc: MOST_TO_PAY,
        };
        let Ok(trade) = signer::inspect(&transaction, &tables, Address(wallet), &intent, &limits)
        else {
            continue;
        };
        if operation == Operation::Buy {
            assert!(trade.price <= MOST_TO_PAY);
        }
        assert!(trade.fee_lamports <= limits.max_fee_lamports);
    }
}

fn money(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let rounded = Usdc::rounded(&text).ok();
    if let Ok(amount) = text.parse::<Usdc>() {
        assert_eq!(amount.to_string().parse().ok(), Some(amount));
        assert!(rounded.is_none_or(|rounded| rounded == amount));
        assert!(Fee::USUAL.net_of(amount) <= amount);
        black_box(amount.percent_of(MOST_TO_PAY).map(Percent::rounded));
        black_box(MOST_TO_PAY.percent_of(amount));
    }
    if let Ok(share) = text.parse::<Percent>() {
        assert_eq!(share.to_string().parse().ok(), Some(share));
        assert!(
            MOST_TO_PAY.is_at_most(share, Usdc::MAX) || MOST_TO_PAY.is_at_least(share, Usdc::MAX)
        );
        black_box(share.rounded());
        black_box(share.ceil());
        black_box(Usdc::MAX.dropped_from(Usdc::MAX, share));
        black_box(Usdc::MAX.rose_from(Usdc::MAX, share));
    }
    black_box(serde_json::from_slice::<Usdc>(bytes).ok());
    black_box(text.parse::<Address>().ok());
}

fn grade(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let readings = [Grade::from_label(&text), text.parse().ok()];
    for grade in readings.into_iter().flatten() {
        assert!(grade <= Grade::TEN);
        assert_eq!(grade.to_string().parse().ok(), Some(grade));
    }
    read_facts(&Card {
        name: Some(text.as_ref().into()),
        grade: Some(text.as_ref().into()),
        grader: Some("PSA".into()),
        ..Card::default()
    });
}

fn read_facts(card: &Card) {
    let slab = cards::Slab::read(card, cards::Lexicon::in_use());
    let title = card.name.as_deref().unwrap_or_default();
    let query = cards::Query::parse(title, cards::Lexicon::in_use());
    black_box(query.matches(&slab));
    black_box(query.to_string());
    black_box(slab.printing.to_string());
    black_box(card.value());
}

/// What goes on the log must come back the same.
fn survives_the_log(seen: Observation) {
    if let Some(ask) = seen.ask() {
        assert!(ask.price > Usdc::ZERO);
    }
    if let Some(card) = &seen.card {
        read_facts(card);
    }
    let sent = Envelope {
        v: market::SCHEMA_VERSION,
        received_at: NOW,
        event: seen.into(),
    };
    let record = bus::Outgoing::to_partition(0, &sent);
    assert_eq!(bus::decode(record.payload.as_bytes()).ok(), Some(sent));
}

fn event(bytes: &[u8]) {
    match decode_event(bytes, NOW) {
        Ok(FeedEvent::Market(seen)) => survives_the_log(*seen),
        Ok(FeedEvent::Wallet(observations)) => {
            for seen in observations {
                survives_the_log(seen);
            }
        }
        _ => {}
    }
}

fn row(bytes: &[u8]) {
    let Ok(Some(row)) = decode_row(&String::from_utf8_lossy(bytes), NOW) else {
        return;
    };
    if let Some(image) = &row.card.image {
        assert!(image.starts_with("https://"));
    }
    let change = match row.ask {
        Some(Ok(ask)) => Change::Ask(ask),
        Some(Err(_)) | None => Change::Facts,
    };
    survives_the_log(Observation {
        card: Some(row.card),
        ..Observation::new(row.mint, Source::CollectorCrypt, NOW, change)
    });
}

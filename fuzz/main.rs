//! Coverage-guided fuzzing of our own decoders. `scripts/fuzz` builds and runs it.
//!
//! An input's first byte picks the decoder. Nothing may panic, and what is accepted must be sound.

#![no_main]

mod seeds;

use base64::prelude::{BASE64_STANDARD, Engine};
use market::{
    Address, Card, Fee, Grade, Intent, Observation, Operation, Percent, Usdc, time::Timestamp,
};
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

#[derive(Clone, Copy)]
enum Target {
    Account,
    ConfirmedTransaction,
    TransactionToSign,
    Money,
    Grade,
    Event,
    Row,
}

/// In the order of [`Target`].
const DECODERS: [fn(&[u8]); 7] = [
    account,
    confirmed_transaction,
    transaction_to_sign,
    money,
    grade,
    event,
    row,
];
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const MOST_TO_PAY: Usdc = Usdc::from_micro(70_000_000);

libfuzzer_sys::fuzz_target!(init: seeds::write().expect("seeds from the sandbox"), |input: &[u8]| {
    if let [target, bytes @ ..] = input {
        DECODERS[usize::from(*target) % DECODERS.len()](bytes);
    }
});

fn account(bytes: &[u8]) {
    let account = Account {
        owner: MARKETPLACE,
        lamports: 1,
        data: bytes.into(),
    };
    let (key, bump) = (
        |at| account.address(at).unwrap_or(MARKET).0,
        |at| bytes.get(at).copied(),
    );
    // At any other address, the account is refused before its fields are read.
    let program = MARKETPLACE.0.into();
    let derived = [
        Pubkey::derive_address(
            &[b"listing".as_slice(), &key(40), &key(8)],
            bump(104),
            &program,
        ),
        Pubkey::derive_address(
            &[b"offer".as_slice(), &key(8), &key(72)],
            bump(104),
            &program,
        ),
        Pubkey::derive_address(&[b"user_escrow".as_slice(), &key(8)], bump(40), &program),
    ];
    for address in derived
        .map(|address| Address(address.to_bytes()))
        .into_iter()
        .chain([MARKET])
    {
        match account.decode(address) {
            Ok(ProgramAccount::Listing(listing)) => assert!(listing.price > Usdc::ZERO),
            Ok(ProgramAccount::Offer(offer)) => {
                assert!(
                    offer.price > Usdc::ZERO
                        && offer
                            .expires_at
                            .is_none_or(|at| at.as_second() >= offer.created)
                )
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
        let _ = (
            account.proves_owner(Address(key(32)), Address(key(0))),
            account.core_collection(),
        );
    }
}

fn confirmed_transaction(bytes: &[u8]) {
    let _ = serde_json::from_slice::<Transaction>(bytes)
        .map(|transaction| (transaction.effects(), transaction.time()));
    Interest::of_logs(
        &String::from_utf8_lossy(bytes)
            .lines()
            .map(String::from)
            .collect::<Vec<_>>(),
    );
}

/// The wallet, the mint, and then the transaction.
fn transaction_to_sign(bytes: &[u8]) {
    let (&[wallet, mint, ..], _) = bytes.as_chunks::<32>() else {
        return;
    };
    let Ok(transaction) = signer::parse(&BASE64_STANDARD.encode(&bytes[64..])) else {
        return;
    };
    for operation in [Operation::Buy, Operation::AcceptBid, Operation::Unlist] {
        let intent = Intent {
            operation,
            mint: Address(mint),
            party: None,
            price_usdc: MOST_TO_PAY,
        };
        if let Ok(trade) = signer::inspect(
            &transaction,
            &Default::default(),
            Address(wallet),
            &intent,
            &Default::default(),
        ) {
            assert!(operation != Operation::Buy || trade.price <= MOST_TO_PAY);
            assert!(trade.fee_lamports <= signer::Limits::default().max_fee_lamports);
        }
    }
}

fn money(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let rounded = Usdc::rounded(&text).ok();
    if let Ok(amount) = text.parse::<Usdc>() {
        assert_eq!(amount.to_string().parse().ok(), Some(amount));
        assert!(rounded.is_none_or(|rounded| rounded == amount));
        assert!(Fee::USUAL.net_of(amount) <= amount);
        let _ = (
            amount.percent_of(MOST_TO_PAY).map(Percent::rounded),
            MOST_TO_PAY.percent_of(amount),
        );
    }
    if let Ok(share) = text.parse::<Percent>() {
        assert_eq!(share.to_string().parse().ok(), Some(share));
        assert!(
            MOST_TO_PAY.is_at_most(share, Usdc::MAX) || MOST_TO_PAY.is_at_least(share, Usdc::MAX)
        );
        let _ = (
            share.rounded(),
            share.ceil(),
            Usdc::MAX.dropped_from(Usdc::MAX, share),
            Usdc::MAX.rose_from(Usdc::MAX, share),
        );
    }
    let _ = (
        serde_json::from_slice::<Usdc>(bytes),
        text.parse::<Address>(),
    );
}

fn grade(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for grade in Grade::from_label(&text)
        .into_iter()
        .chain(text.parse().ok())
    {
        assert!(Some(grade) <= "10".parse().ok());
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
    let _ = (
        card.identity(),
        card.grade_tier(),
        card.year(),
        card.number(),
        card.language(),
        card.editions(),
        card.value(),
    );
}

/// What goes on the log must come back the same.
fn survives_the_log(seen: Observation) {
    assert!(seen.ask().is_none_or(|ask| ask.price > Usdc::ZERO));
    seen.card.iter().for_each(read_facts);
    let sent = market::Envelope {
        v: market::SCHEMA_VERSION,
        received_at: NOW,
        event: seen.into(),
    };
    assert_eq!(
        bus::decode(bus::Outgoing::to_partition(0, &sent).payload.as_bytes()).ok(),
        Some(sent)
    );
}

fn event(bytes: &[u8]) {
    match decode_event(bytes, NOW) {
        Ok(FeedEvent::Market(seen)) => survives_the_log(*seen),
        Ok(FeedEvent::Wallet(seen)) => seen.into_iter().for_each(survives_the_log),
        _ => {}
    }
}

fn row(bytes: &[u8]) {
    let Ok(Some(row)) = decode_row(&String::from_utf8_lossy(bytes), NOW) else {
        return;
    };
    assert!(
        row.card
            .image
            .as_ref()
            .is_none_or(|image| image.starts_with("https://"))
    );
    let change = row
        .ask
        .and_then(Result::ok)
        .map_or(market::Change::Facts, market::Change::Ask);
    survives_the_log(Observation {
        card: Some(row.card),
        ..Observation::new(row.mint, market::Source::CollectorCrypt, NOW, change)
    });
}

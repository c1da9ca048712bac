//! Many trades, each with a kill or a lost reply at one of its state boundaries.
//!
//! `FAULT_TRADES=500 scripts/test trade_faults` runs it at full length.

use market::{Operation, TradeState};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use sandbox::{
    Standard::{Core, PlainNft, Pnft},
    Trap, USD,
};

use crate::harness::{
    Site, eventually,
    trading::{BUY, FUNDS, MANDATE},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Blow {
    LoseReply,
    KillTrader,
    /// Between `signed` and `submitted` there is no outside call to stop at, so the state is set
    /// back after a kill.
    KillTraderOnceSigned,
    KillSigner,
}

const BLOWS: [(&str, bool, Blow); 11] = [
    ("/market/", false, Blow::LoseReply),
    ("/market/", true, Blow::LoseReply),
    ("/market/", false, Blow::KillTrader),
    ("/market/", true, Blow::KillTrader),
    ("simulateTransaction", false, Blow::KillTrader),
    ("simulateTransaction", false, Blow::KillSigner),
    ("/submit", false, Blow::KillTraderOnceSigned),
    ("/submit", false, Blow::LoseReply),
    ("/submit", true, Blow::LoseReply),
    ("/submit", false, Blow::KillTrader),
    ("/submit", true, Blow::KillTrader),
];

#[tokio::test(flavor = "multi_thread")]
async fn no_double_buy_no_cap_exceeded_and_a_ledger_equal_to_the_chain() {
    let count: usize = std::env::var("FAULT_TRADES").map_or(33, |count| count.parse().unwrap());
    let mut rng = StdRng::seed_from_u64(1);
    let site = Site::trading(BUY, "auto").await;
    site.receiver.allow_repeats();
    let cards: Vec<_> = (0..count + 3)
        .map(|number| {
            (
                site.card(
                    &format!("Card {number}"),
                    [Core, Pnft, PlainNft][number % 3],
                ),
                rng.random_range(40..80) * USD,
            )
        })
        .collect();
    let cap: u64 = cards[..count].iter().map(|(_, price)| price).sum();
    site.write(
        "mandate.toml",
        MANDATE.replace("100000", &(cap / USD + 1).to_string()),
    );
    let mut blows: Vec<_> = BLOWS.into_iter().cycle().take(count).collect();
    blows.shuffle(&mut rng);
    let wallet = site.world().wallet;
    let [mut signer, mut trader] = site.run_trading().await;
    let (store, lamports) = (site.store().await, site.world().lamports_of(wallet));

    for (number, (&(mint, price), (on, after, blow))) in cards.iter().zip(blows).enumerate() {
        site.world().faults.trap = Some(Trap {
            on,
            after,
            hangs: blow != Blow::LoseReply,
        });
        site.world().list(mint, price);
        eventually(&format!("trade {number} to reach {on}"), async || {
            site.world().faults.trap.is_none()
        })
        .await;
        match blow {
            Blow::LoseReply => {}
            Blow::KillSigner => {
                drop(signer);
                signer = site.spawn_signer();
            }
            Blow::KillTrader | Blow::KillTraderOnceSigned => {
                drop(trader);
                for mut record in store
                    .open_trades()
                    .await
                    .unwrap()
                    .into_iter()
                    .filter(|_| blow == Blow::KillTraderOnceSigned)
                {
                    record.trade.state = TradeState::Signed;
                    assert!(store.save_trade(&mut record, &[], None).await.unwrap());
                }
                trader = site.run().await;
            }
        }
        site.trade(mint, TradeState::Confirmed).await;
    }
    for &(mint, price) in &cards[count..] {
        site.world().list(mint, price);
        assert!(
            site.reason(mint, TradeState::Skipped)
                .await
                .contains("above the mandate's")
        );
    }

    let made = store.made_trades(None).await.unwrap();
    assert!(
        made.iter()
            .all(|trade| trade.intent.operation == Operation::Buy)
    );
    let totals = trader::positions(&made, TradeState::Confirmed);
    assert_eq!(
        (made.len(), totals.positions.len(), site.world().attempts()),
        (count, count, (count, count))
    );
    assert_eq!((totals.spent_usdc.micro(), site.usdc()), (cap, FUNDS - cap));
    assert_eq!(
        totals.lamports as u64,
        lamports - site.world().lamports_of(wallet)
    );
    assert!(
        cards
            .iter()
            .enumerate()
            .all(|(number, (mint, _))| site.owns(*mint) == (number < count))
    );
    site.command(&["signer", "verify", "audit.log"])
        .await
        .succeeded()
        .printed(&[&format!("{count} of them signatures")]);
}
